//! Builds the set of a table's keys, in whichever way suits them.

use super::bitmap::DenseSet;
use super::common::{CommonKeys, LeftOut};
use super::encode::{Keys, scramble};
use super::examples::{Chosen, Examples};
use super::fingerprints::{Fingerprints, Suspects};
use super::guess::{NO_GUESSES, Seen};
use super::layout::Layout;
use super::memory::Memory;
use super::partitioned::{self, Lookup};
use super::runs::{Partitioning, Runs, Shape};
use super::set::{Duplicates, KeySet};
use super::tally::Tally;
use super::whole::WholeRecords;
use crate::bits::test_slice;
use anyhow::Result;
use itertools::Itertools;
use polars_arrow::bitmap::Bitmap;
use std::ops::RangeInclusive;

/// A bitmap is used while it is smaller than the words themselves.
const MOST_BITS_PER_ROW: u64 = 48;
/// Up to here, keeping whole keys costs less than reading the table twice would.
const MOST_ROWS_KEPT_WHOLE: u64 = 100_000;

/// What statistics say of the keys to come. It chooses the strategy and may be wrong.
pub struct Expected {
    pub rows: u64,
    /// Whether reading the keys again costs more than keeping them whole.
    pub is_slow_to_read: bool,
    /// One for each column.
    pub bounds: Vec<Option<RangeInclusive<i128>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Uniqueness,
    /// Uniqueness, and lookups by foreign keys.
    Parent,
}

pub struct KeySetBuilder<'m> {
    set: KeySet<'m>,
    is_parent: bool,
    records: WholeRecords<'m>,
    examples: Examples,
    left_out: LeftOut,
    stage: Stage<'m>,
}

enum Stage<'m> {
    First {
        /// Where words go if there is no bitmap, or once a parent's bitmap has them twice.
        words: Runs<'m>,
        common: Option<CommonKeys>,
        fingerprints: Option<Box<Fingerprints<'m>>>,
    },
    Confirming(Suspects),
}

pub enum Outcome<'m> {
    Finished(Box<KeySet<'m>>),
    /// The parts that it [wants](KeySetBuilder::wants) must be inserted once more.
    Again(Box<KeySetBuilder<'m>>),
}

impl<'m> KeySetBuilder<'m> {
    pub fn new(expected: &Expected, purpose: Purpose, memory: &'m Memory) -> Self {
        let (is_parent, rows) = (purpose == Purpose::Parent, expected.rows);
        let dense = Layout::tight(&expected.bounds)
            .filter(|(_, words)| *words / MOST_BITS_PER_ROW <= rows.max(1024))
            .and_then(|(layout, words)| {
                Some((layout, Some(DenseSet::new(words, is_parent, memory)?)))
            });
        let (layout, dense) = dense.unwrap_or_else(|| (Layout::roomy(&expected.bounds), None));
        let runs = |shape| Runs::new(shape, Partitioning::for_rows(rows), memory);
        // Shortcuts cost more than they save on few rows, and some forget what a parent must know.
        let common = |shape| (rows > MOST_ROWS_KEPT_WHOLE).then(|| CommonKeys::new(shape));
        let may_forget = !is_parent && rows > MOST_ROWS_KEPT_WHOLE;
        let stage = Stage::First {
            words: runs(Shape::WORDS),
            common: common(Shape::WORDS),
            fingerprints: may_forget
                .then(|| Box::new(Fingerprints::new(runs(Shape::WORDS), expected))),
        };
        let set = KeySet {
            duplicates: Duplicates::default(),
            layout,
            dense,
            words: Lookup::Empty,
            records: Lookup::Empty,
            left_out: Tally::default(),
            examples: Chosen::default(),
            parts_with_repeats: None,
        };
        let records = WholeRecords::new(common(Shape::RECORDS), runs(Shape::RECORDS));
        Self {
            set,
            is_parent,
            records,
            examples: Examples::new(),
            left_out: LeftOut::new(is_parent),
            stage,
        }
    }

    pub fn wants(&self, part: usize) -> bool {
        match &self.stage {
            Stage::First { .. } => true,
            Stage::Confirming(suspects) => suspects.parts.contains(&part),
        }
    }

    /// `None` before the first scan has ended.
    pub fn last_wanted(&self) -> Option<usize> {
        let Stage::Confirming(suspects) = &self.stage else { return None };
        suspects.parts.iter().max().copied()
    }

    /// Each part is inserted once in a scan. One that is not wanted is ignored, lest it count twice.
    pub fn insert(&self, keys: &Keys, part: usize) -> Result<()> {
        match &self.stage {
            Stage::First { fingerprints, .. } => {
                let is_hashed = fingerprints.as_ref().is_some_and(|hashes| hashes.takes(part));
                self.add(keys, is_hashed.then_some(part), &[])
            }
            Stage::Confirming(_) if !self.wants(part) => Ok(()),
            Stage::Confirming(suspects) => keys.for_each_tile(&self.set.layout, |tile| {
                self.records.insert(&suspects.among(tile), suspects.keys, &self.examples)
            }),
        }
    }

    pub fn takes_counts(&self) -> bool {
        self.left_out.has_room()
    }

    /// Instead of [`Self::insert`], for a part in which keys repeat: each key, and its number of
    /// rows. The part is never wanted again.
    pub fn insert_counted(&self, keys: &Keys, rows: &[u32]) -> Result<()> {
        let with_more_than = |least: u32| {
            let often = test_slice(rows, |rows| *rows > least);
            let present =
                Some(keys.present.as_ref().map_or(often.clone(), |present| present & &often));
            Keys { columns: keys.columns.clone(), rows: keys.rows, present }
        };
        self.add(&with_more_than(0), None, rows)?;
        let beyond_two = with_more_than(2);
        let chosen = beyond_two.present.iter().flat_map(Bitmap::true_idx_iter);
        if self.left_out.add_without_keys(chosen.map(|row| rows[row].into())) {
            return Ok(());
        }
        beyond_two.for_each_tile(&self.set.layout, |tile| {
            tile.scramble_words();
            self.left_out.add(tile.keys().map(|(row, key)| (key, u64::from(rows[row]))));
            Ok(())
        })
    }

    /// `counts` are the rows of each key, where they are known. Up to two of them are added.
    fn add(&self, keys: &Keys, hashed_part: Option<usize>, counts: &[u32]) -> Result<()> {
        let Stage::First { words, common, fingerprints } = &self.stage else {
            anyhow::bail!("keys came after the first scan");
        };
        keys.for_each_tile(&self.set.layout, |tile| {
            if !counts.is_empty() {
                tile.repeat(|row| counts[row] > 1);
            }
            match fingerprints {
                _ if tile.records.is_empty() => {}
                Some(fingerprints) if let Some(part) = hashed_part => {
                    fingerprints.insert(&tile.fingerprints, part)?
                }
                Some(fingerprints) => {
                    let times = || counts.iter().copied().map(u64::from);
                    let guesses = fingerprints.give_up(|| Seen::new(times().sum(), times(), 1));
                    self.records.insert(&tile.records, guesses, &self.examples)?;
                }
                None => self.records.insert(&tile.records, NO_GUESSES, &self.examples)?,
            }
            if let Some(dense) = &self.set.dense {
                let further = dense.insert(&tile.words);
                return words.push(&further.into_iter().map(scramble).collect_vec());
            }
            tile.scramble_words();
            let is_counted = common.as_ref().is_some_and(|common| common.count(&tile.words));
            if is_counted { Ok(()) } else { words.push(&tile.words) }
        })
    }

    pub fn finish(self) -> Result<Outcome<'m>> {
        let Self { mut set, is_parent, records, examples, left_out, stage } = self;
        if let Stage::First { words, common, fingerprints } = stage {
            common.map_or(Ok(()), |common| common.drain(&left_out, |keys| words.push(keys)))?;
            (set.duplicates, set.words) = match &set.dense {
                Some(dense) => {
                    let (_, further) = partitioned::settle(words, is_parent, &Examples::none())?;
                    (dense.duplicates(&examples), further)
                }
                None => partitioned::settle(words, is_parent, &examples)?,
            };
            set.dense = set.dense.filter(|_| is_parent);
            if let Some(suspects) = fingerprints.map_or(Ok(None), |hashes| hashes.finish())? {
                let stage = Stage::Confirming(suspects);
                return Ok(Outcome::Again(Box::new(Self {
                    set,
                    is_parent,
                    records,
                    examples,
                    left_out,
                    stage,
                })));
            }
        } else if let (Stage::Confirming(suspects), 0) = (stage, set.duplicates.keys) {
            set.parts_with_repeats = suspects.into_only_parts();
        }
        let (counted, runs) = records.finish(&left_out, &examples)?;
        let (stored, lookup) = partitioned::settle(runs, is_parent, &examples)?;
        (set.duplicates, set.records) = (set.duplicates + counted + stored, lookup);
        let rows;
        (rows, set.left_out) = left_out.finish();
        set.duplicates.rows += rows;
        set.examples = examples.finish();
        Ok(Outcome::Finished(Box::new(set)))
    }
}
