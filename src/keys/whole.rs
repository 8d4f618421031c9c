//! Where records are kept whole: in the first of several stores that has room for them.

use super::common::{CommonKeys, LeftOut};
use super::distinct::Distinct;
use super::examples::Examples;
use super::guess::{Guesses, NO_GUESSES};
use super::runs::Runs;
use super::set::Duplicates;
use anyhow::Result;
use std::borrow::Cow;
use std::sync::OnceLock;

pub(super) struct WholeRecords<'m> {
    common: Option<CommonKeys>,
    /// One for each guess, made when the first record reaches it, if there is memory.
    distinct: [OnceLock<Option<Distinct<'m>>>; 2],
    runs: Runs<'m>,
}

impl<'m> WholeRecords<'m> {
    pub fn new(common: Option<CommonKeys>, runs: Runs<'m>) -> Self {
        Self { common, distinct: Default::default(), runs }
    }

    pub fn insert(&self, records: &[u64], guesses: Guesses, examples: &Examples) -> Result<()> {
        if self.common.as_ref().is_some_and(|common| common.count(records)) {
            return Ok(());
        }
        self.store(records, guesses, examples)
    }

    /// The repeats that were counted on the way, and the runs, in which theirs are still to be found.
    pub fn finish(self, left_out: &LeftOut, examples: &Examples) -> Result<(Duplicates, Runs<'m>)> {
        if let Some(common) = &self.common {
            common.drain(left_out, |records| self.store(records, NO_GUESSES, examples))?;
        }
        let tables = self.distinct.into_iter().filter_map(|table| table.into_inner()?);
        Ok((tables.fold(Duplicates::default(), |sum, table| sum + table.duplicates()), self.runs))
    }

    fn store(&self, records: &[u64], guesses: Guesses, examples: &Examples) -> Result<()> {
        let mut records = Cow::Borrowed(records);
        for (table, keys) in self.distinct.iter().zip(guesses) {
            if !records.is_empty()
                && let Some(table) = table.get_or_init(|| Distinct::new(keys?, self.runs.memory))
            {
                records = table.insert(&records, examples).into();
            }
        }
        self.runs.push(&records)
    }
}
