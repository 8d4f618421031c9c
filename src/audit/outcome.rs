//! What the tasks of one table came to, whichever engine ran them.

use super::task::Findings;
use crate::fault;
use crate::keys::SAMPLES;
use crate::measurement::{Cause, Sample};
use crate::schema::Rule;
use anyhow::{Context, Result};
use std::collections::BTreeMap;

pub struct TableOutcome {
    pub rows: Result<u64>,
    pub findings: BTreeMap<usize, Result<Findings>>,
    pub samples: BTreeMap<usize, Vec<Sample>>,
}

impl TableOutcome {
    pub fn pending() -> Self {
        Self::of(Ok(0))
    }

    pub fn of(rows: Result<u64>) -> Self {
        Self { rows, findings: BTreeMap::new(), samples: BTreeMap::new() }
    }

    /// Adds the outcome of another scan of the same table. A failure of either is the table's.
    pub fn absorb(&mut self, mut other: Self) {
        if self.rows.is_ok() {
            self.rows = other.rows;
        }
        self.findings.append(&mut other.findings);
        self.samples.append(&mut other.samples);
    }

    pub fn findings(&self, task: usize) -> Result<&Findings> {
        self.rows.as_ref().map_err(fault::copy)?;
        self.findings.get(&task).context("the check was never run")?.as_ref().map_err(fault::copy)
    }

    /// A few violations, with one of every cause before a second of any.
    pub fn samples(&self, task: usize, rule: &Rule) -> Vec<Sample> {
        let violations = self
            .samples
            .get(&task)
            .into_iter()
            .flatten()
            .filter(|sample| sample.cause.violates(rule));
        let mut seen: BTreeMap<Cause, usize> = BTreeMap::new();
        let mut ranked: Vec<_> = violations
            .map(|sample| (*seen.entry(sample.cause).and_modify(|n| *n += 1).or_default(), sample))
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.truncate(SAMPLES);
        ranked.sort_by_key(|(rank, sample)| (sample.cause, *rank));
        ranked.into_iter().map(|(_, sample)| sample.clone()).collect()
    }
}
