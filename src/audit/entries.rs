//! Judges each entry of a dictionary once, instead of every row that holds it.

use super::coded::Coded;
use super::running::Sink;
use super::task::{Findings, Task};
use crate::keys::{Keep, Keys};
use crate::measurement::Cause;
use crate::per_thread::PerThread;
use crate::table::{Batch, DictionaryId};
use anyhow::Result;
use chrono_tz::Tz;
use polars_arrow::bitmap::{Bitmap, MutableBitmap};

/// One task's verdicts on the entries that each thread met last, which often serve several parts.
#[derive(Default)]
pub struct EntryJudge(PerThread<(Vec<DictionaryId>, Option<Verdicts>)>);

struct Verdicts {
    blamed: Vec<(Cause, Bitmap)>,
    keys: Option<Keys>,
    /// The entries that the parent has more than once, each with the rows that a join adds.
    extra_matches: Vec<(usize, u64)>,
}

/// A task, and what it needs to judge a value.
#[derive(Clone, Copy)]
pub struct Question<'a, 'p, 'm> {
    pub task: &'a Task,
    pub sink: &'a Sink<'p, 'm>,
    pub time_zone: Tz,
}

impl EntryJudge {
    /// `None` if the rows must decide. So they must where judging fails, since the error may be
    /// about an entry that no live row holds.
    pub fn examine(
        &self,
        question: Question,
        batch: &Batch,
        part: usize,
        keep: Keep,
    ) -> Result<Option<Findings>> {
        if matches!(question.sink, Sink::Building(builder) if !builder.takes_counts()) {
            return Ok(None);
        }
        let Some(coded) = Coded::of(question.task, batch) else { return Ok(None) };
        let (id, mut verdicts) = std::mem::take(&mut *self.0.mine());
        if id != coded.id() {
            verdicts = question.put_to(&coded.entries()?);
        }
        let found =
            verdicts.as_ref().map_or(Ok(None), |them| question.apply(them, &coded, part, keep));
        *self.0.mine() = (coded.id(), verdicts);
        found
    }
}

impl Question<'_, '_, '_> {
    fn put_to(self, entries: &Batch) -> Option<Verdicts> {
        let (judged, keys) = self.task.judge(entries, self.time_zone).ok()?;
        let (mut blamed, mut extra_matches) = (judged.blamed, Vec::new());
        if let (Sink::Probing(probe), Some(keys)) = (self.sink, &keys) {
            let mut orphans = MutableBitmap::from_len_zeroed(keys.rows);
            probe.count_matches(keys, |entry, matches| match matches {
                0 => orphans.set(entry, true),
                1 => {}
                _ => extra_matches.push((entry, matches - 1)),
            })?;
            let orphans = Some(orphans.freeze()).filter(|orphans| orphans.set_bits() > 0);
            blamed.extend(orphans.map(|orphans| (Cause::Orphan, orphans)));
        }
        let keys = keys.filter(|_| matches!(self.sink, Sink::Building(_)));
        Some(Verdicts { blamed, keys, extra_matches })
    }

    /// From the entries to the rows that hold them.
    fn apply(
        self,
        verdicts: &Verdicts,
        coded: &Coded,
        part: usize,
        keep: Keep,
    ) -> Result<Option<Findings>> {
        let blamed = verdicts.blamed.iter();
        let mut blamed: Vec<_> =
            blamed.map(|(cause, entries)| (*cause, coded.rows_with(entries))).collect();
        if let Some(valid) = coded.codes.validity().filter(|valid| valid.unset_bits() > 0) {
            let Some(on_null) = self.put_to(&coded.null()?) else { return Ok(None) };
            blamed.extend(on_null.blamed.iter().map(|(cause, _)| (*cause, !valid)));
        }
        let mut found = Findings::of(coded.codes.len(), blamed, part, keep);
        if let (Sink::Building(builder), Some(keys)) = (self.sink, &verdicts.keys) {
            builder.insert_counted(keys, &coded.counts())?;
        } else if !verdicts.extra_matches.is_empty() {
            let rows = coded.counts();
            let added =
                verdicts.extra_matches.iter().map(|(entry, each)| each * u64::from(rows[*entry]));
            found.extra_matches = added.sum();
        }
        Ok(Some(found))
    }
}
