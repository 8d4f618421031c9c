//! Looks keys up in a set: a child's in its parent's, or a table's in its own.

use super::encode::Keys;
use super::index::{RecordTable, Table, WordTable};
use super::offenders::{Keep, Offenders, Position};
use super::partitioned::Lookup;
use super::runs::{Runs, Shape};
use super::set::KeySet;
use super::tally::Tally;
use anyhow::Result;
use parking_lot::Mutex;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// The rows that were sought.
    pub rows: Offenders,
    /// In a search for orphans, the rows that a join adds because the set's keys repeat.
    pub extra_matches: u64,
}

impl Found {
    fn merge(&mut self, other: Self) {
        self.rows.merge(other.rows);
        self.extra_matches += other.extra_matches;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sought {
    /// Rows whose key the set lacks.
    Orphans,
    /// Rows whose key the set has more than once.
    Repeats,
}

impl Sought {
    /// Judges a row whose key the set has `matches` times.
    #[inline(always)]
    fn is_hit(self, matches: u64, extra_matches: &mut u64) -> bool {
        match self {
            Self::Orphans => {
                *extra_matches += matches.saturating_sub(1);
                matches == 0
            }
            Self::Repeats => matches > 1,
        }
    }
}

pub struct Probe<'p, 'm> {
    set: &'p KeySet<'m>,
    sought: Sought,
    keep: Keep,
    words: Side<'p, 'm, WordTable>,
    records: Side<'p, 'm, RecordTable>,
    found: Mutex<Found>,
}

/// The lookups of either words or records.
struct Side<'p, 'm, T> {
    set: &'p Lookup<'m, T>,
    /// `None` if there are none, or if the bitmap's answers include them.
    left_out: Option<&'p Tally>,
    /// Keys that wait for a join, where the set has no index.
    waiting: Option<Runs<'m>>,
}

impl<'p, 'm> Probe<'p, 'm> {
    pub fn for_orphans(set: &'p KeySet<'m>, keep: Keep) -> Self {
        let (words, records) = (
            Side::new(&set.words, set.dense.is_none().then_some(&set.left_out)),
            Side::new(&set.records, Some(&set.left_out)),
        );
        Self { set, sought: Sought::Orphans, keep, words, records, found: Mutex::default() }
    }

    pub fn for_repeats(set: &'p KeySet<'m>, keep: Keep) -> Self {
        Self { sought: Sought::Repeats, ..Self::for_orphans(set, keep) }
    }

    /// Tells `visit` how often the set has each row's key, but may leave out those that it has once.
    /// Nothing is added to what was found. `None` if the set cannot answer in one step.
    pub fn count_matches(&self, keys: &Keys, mut visit: impl FnMut(usize, u64)) -> Option<()> {
        (self.words.waiting.is_none() && self.records.waiting.is_none()).then_some(())?;
        self.set.dense.as_ref().is_none_or(|dense| !dense.has_any_thrice()).then_some(())?;
        let mut missing = Vec::new();
        let counted = keys.for_each_tile(&self.set.layout, |tile| {
            if let Some(dense) = &self.set.dense {
                dense.find_missing(&tile.words, &mut missing);
                missing.iter().for_each(|at| visit(tile.row_of_word(*at as usize), 0));
                dense.count_repeated(&tile.words, &self.set.left_out, |at, matches| {
                    visit(tile.row_of_word(at), matches)
                });
            } else {
                tile.scramble_words();
                self.words
                    .count_matches(&tile.words, |at, matches| visit(tile.row_of_word(at), matches));
            }
            self.records
                .count_matches(&tile.records, |at, matches| visit(tile.row_of_record(at), matches));
            Ok(())
        });
        counted.ok()
    }

    pub fn look_up(&self, keys: &Keys, part: usize) -> Result<()> {
        let found = self.search(keys, part)?;
        self.found.lock().merge(found);
        Ok(())
    }

    fn search(&self, keys: &Keys, part: usize) -> Result<Found> {
        let (mut found, mut hits) = (Found::default(), Vec::new());
        keys.for_each_tile(&self.set.layout, |tile| {
            match (&self.set.dense, self.sought) {
                (Some(dense), Sought::Repeats) => dense.find_repeated(&tile.words, &mut hits),
                (Some(dense), Sought::Orphans) => {
                    dense.find_missing(&tile.words, &mut hits);
                    let add = |_, matches| found.extra_matches += matches - 1;
                    let further = dense.count_repeated(&tile.words, &self.set.left_out, add);
                    // None of these is an orphan, so their positions are never used.
                    let position = |_| Position::new(part, 0);
                    found.extra_matches +=
                        self.words.look_up(&further, self.sought, position, &mut Vec::new())?;
                }
                (None, sought) => {
                    tile.scramble_words();
                    let position = |index| Position::new(part, tile.row_of_word(index));
                    found.extra_matches +=
                        self.words.look_up(&tile.words, sought, position, &mut hits)?;
                }
            }
            let rows = hits.iter().map(|index| tile.row_of_word(*index as usize));
            found.rows.add(hits.len(), part, rows, self.keep);

            let position = |index| Position::new(part, tile.row_of_record(index));
            found.extra_matches +=
                self.records.look_up(&tile.records, self.sought, position, &mut hits)?;
            let rows = hits.iter().map(|index| tile.row_of_record(*index as usize));
            found.rows.add(hits.len(), part, rows, self.keep);
            Ok(())
        })?;
        Ok(found)
    }

    pub fn finish(self) -> Result<Found> {
        self.words.join(self.sought, self.keep, &self.found)?;
        self.records.join(self.sought, self.keep, &self.found)?;
        Ok(self.found.into_inner())
    }
}

impl<'p, 'm, T: Table> Side<'p, 'm, T> {
    fn new(set: &'p Lookup<'m, T>, left_out: Option<&'p Tally>) -> Self {
        let waiting = match set {
            Lookup::Unindexed(runs) => Some(Runs::new(
                Shape { positioned: true, ..T::SHAPE },
                runs.partitioning,
                runs.memory,
            )),
            _ => None,
        };
        Self { set, left_out: left_out.filter(|tally| tally.len() > 0), waiting }
    }

    /// Lists the keys that are known by now to be among those sought, and returns extra matches.
    fn look_up(
        &self,
        keys: &[u64],
        sought: Sought,
        position: impl Fn(usize) -> Position,
        hits: &mut Vec<u32>,
    ) -> Result<u64> {
        hits.clear();
        if let Some(waiting) = &self.waiting {
            let mut entries = Vec::with_capacity(keys.len() * 2);
            for (index, key) in T::SHAPE.entries(keys).enumerate() {
                entries.extend(key);
                entries.push(position(index).0);
            }
            return waiting.push(&entries).map(|()| 0);
        }
        let mut extra_matches = 0;
        self.count_matches(keys, |key, matches| {
            if sought.is_hit(matches, &mut extra_matches) {
                hits.push(key as u32);
            }
        });
        hits.sort_unstable();
        Ok(extra_matches)
    }

    /// For keys that need not wait. See [`Table::count_matches`].
    fn count_matches(&self, keys: &[u64], mut visit: impl FnMut(usize, u64)) {
        match self.set {
            Lookup::Indexed { tables, .. } if let Some(left_out) = self.left_out => {
                let each: Vec<_> = T::SHAPE.entries(keys).collect();
                T::count_matches(tables, keys, |index, matches| {
                    visit(
                        index,
                        matches + if matches > 1 { left_out.count(each[index]) } else { 0 },
                    )
                })
            }
            Lookup::Indexed { tables, .. } if !keys.is_empty() => {
                T::count_matches(tables, keys, visit)
            }
            _ => (0..T::SHAPE.entries(keys).count()).for_each(|index| visit(index, 0)),
        }
    }

    fn join(self, sought: Sought, keep: Keep, all: &Mutex<Found>) -> Result<()> {
        let (Lookup::Unindexed(set), Some(mut waiting)) = (self.set, self.waiting) else {
            return Ok(());
        };
        waiting.seal()?;
        let joined = Runs::map_partitions([set, &waiting], |[keys, rows]| {
            let (mut tally, mut found) = (Tally::default(), Found::default());
            keys.for_each_entry(|key| tally.add(key, 1))?;
            rows.for_each_entry(|entry| {
                let (key, position) = entry.split_at(entry.len() - 1);
                if sought.is_hit(
                    tally.count(key) + self.left_out.map_or(0, |rows| rows.count(key)),
                    &mut found.extra_matches,
                ) {
                    found.rows.add_one(Position(position[0]), keep);
                }
            })?;
            all.lock().merge(found);
            Ok(())
        });
        joined.map(drop)
    }
}
