//! The set of a table's keys: built once, it answers for uniqueness and serves every child.

use super::bitmap::DenseSet;
use super::encode::Keys;
use super::examples::Chosen;
use super::index::{RecordTable, WordTable};
use super::layout::Layout;
use super::partitioned::Lookup;
use super::runs::Shape;
use super::tally::Tally;
use anyhow::Result;
use itertools::Itertools;
use std::collections::HashSet;
use std::ops::Add;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Duplicates {
    /// Distinct keys that occur more than once.
    pub keys: u64,
    /// The rows that have them.
    pub rows: u64,
}

impl Duplicates {
    /// The rows that a DISTINCT would remove.
    pub fn surplus(self) -> u64 {
        self.rows - self.keys
    }
}

impl Add for Duplicates {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { keys: self.keys + other.keys, rows: self.rows + other.rows }
    }
}

pub struct KeySet<'m> {
    pub duplicates: Duplicates,
    pub(super) layout: Layout,
    pub(super) dense: Option<DenseSet<'m>>,
    pub(super) words: Lookup<'m, WordTable>,
    pub(super) records: Lookup<'m, RecordTable>,
    /// The rows that a parent has of some repeated keys, beyond those that the lookups know of.
    pub(super) left_out: Tally,
    /// Some repeated keys, the same on every run with the same memory limit.
    pub(super) examples: Chosen,
    /// These and maybe others, where that is known.
    pub(super) parts_with_repeats: Option<HashSet<usize>>,
}

impl KeySet<'_> {
    pub fn may_have_repeats_in(&self, part: usize) -> bool {
        self.parts_with_repeats.as_ref().is_none_or(|parts| parts.contains(&part))
    }

    /// The first two rows of `keys` for each of a fixed choice of repeated keys, in order, each
    /// with a number that stands for its key. It stops soon after `pairs` keys have had both.
    pub fn repeated_rows(&self, keys: &Keys, pairs: usize) -> Result<Vec<(usize, usize)>> {
        let (mut found, mut times_seen) = (Vec::new(), vec![0u8; self.examples.ids()]);
        let mut paired = 0;
        keys.for_tiles_while(&self.layout, |tile| {
            tile.scramble_words();
            let mut note = |row, key: &[u64]| {
                if let Some(id) = self.examples.id(key).filter(|id| times_seen[*id] < 2) {
                    paired += usize::from(times_seen[id]);
                    times_seen[id] += 1;
                    found.push((row, id));
                }
            };
            for at in tile.words.iter().positions(|word| self.examples.might_have(&[*word])) {
                note(tile.row_of_word(at), &tile.words[at..=at]);
            }
            let records = Shape::RECORDS.entries(&tile.records).enumerate();
            for (at, key) in records.filter(|(_, key)| self.examples.might_have(key)) {
                note(tile.row_of_record(at), key);
            }
            Ok(paired < pairs)
        })?;
        found.sort_unstable();
        Ok(found)
    }
}
