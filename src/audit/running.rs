//! A task during a scan: where its keys go, and what it has found so far.

use super::entries::{EntryJudge, Question};
use super::task::{Findings, Task};
use crate::fault;
use crate::keys::{Keep, KeySet, KeySetBuilder, Outcome, Probe};
use crate::measurement::Cause;
use crate::table::Batch;
use anyhow::Result;
use chrono_tz::Tz;
use parking_lot::Mutex;

/// Its failure is its own, and leaves the scan running.
pub struct Running<'a, 'm> {
    pub index: usize,
    pub task: &'a Task,
    pub sink: Sink<'a, 'm>,
    pub findings: Mutex<Result<Findings>>,
    pub entries: EntryJudge,
}

pub enum Sink<'a, 'm> {
    Nothing,
    Building(Box<KeySetBuilder<'m>>),
    Built(Box<KeySet<'m>>),
    Probing(Box<Probe<'a, 'm>>),
}

impl Running<'_, '_> {
    pub fn feed(&self, part: usize, batch: &Batch, is_old: bool, time_zone: Tz, keep: Keep) {
        let needs_old_rows = matches!(self.sink, Sink::Building(_));
        if is_old && !needs_old_rows || self.findings.lock().is_err() {
            return;
        }
        let found = fault::contain(|| {
            let found = self.take_in(part, batch, time_zone, keep)?;
            Ok(Findings { rows: if is_old { 0 } else { found.rows }, ..found })
        });
        match (&mut *self.findings.lock(), found) {
            (Ok(all), Ok(found)) => all.merge(found),
            (all @ Ok(_), Err(error)) => *all = Err(error),
            (Err(_), _) => {}
        }
    }

    fn take_in(&self, part: usize, batch: &Batch, time_zone: Tz, keep: Keep) -> Result<Findings> {
        let question = Question { task: self.task, sink: &self.sink, time_zone };
        if let Some(found) = self.entries.examine(question, batch, part, keep)? {
            return Ok(found);
        }
        let (found, keys) = self.task.examine(batch, part, time_zone, keep)?;
        match (&self.sink, &keys) {
            (Sink::Building(builder), Some(keys)) => builder.insert(keys, part)?,
            (Sink::Probing(probe), Some(keys)) => probe.look_up(keys, part)?,
            _ => {}
        }
        Ok(found)
    }

    pub fn finish(&mut self) {
        let sink = std::mem::replace(&mut self.sink, Sink::Nothing);
        let Ok(findings) = self.findings.get_mut() else { return };
        let finished = match sink {
            Sink::Building(builder) => builder.finish().map(|outcome| match outcome {
                Outcome::Again(builder) => Sink::Building(builder),
                Outcome::Finished(set) => {
                    findings.duplicates = set.duplicates;
                    Sink::Built(set)
                }
            }),
            Sink::Probing(probe) => probe.finish().map(|orphans| {
                findings.offenders.entry(Cause::Orphan).or_default().merge(orphans.rows);
                findings.extra_matches += orphans.extra_matches;
                Sink::Nothing
            }),
            other => Ok(other),
        };
        match finished {
            Ok(sink) => self.sink = sink,
            Err(error) => *self.findings.get_mut() = Err(error),
        }
    }
}
