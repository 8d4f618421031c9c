//! A set of words from a narrow range, one bit each, that all threads write at once.

use super::encode::scramble;
use super::examples::{EXAMPLES, Examples};
use super::memory::{Memory, Reservation};
use super::set::Duplicates;
use super::tally::Tally;
use crate::cpu::{LOOKAHEAD, prefetch, vectorised};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Built from zeroed memory, whose pages cost nothing until they are written.
pub(super) fn zeroed(words: usize) -> Vec<AtomicU64> {
    vec![0; words].into_iter().map(AtomicU64::new).collect()
}

pub(super) struct Bits(Vec<AtomicU64>);

impl Bits {
    pub fn new(count: u64) -> Self {
        Self(zeroed(count.div_ceil(64) as usize))
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64 * 64
    }

    #[inline]
    pub fn get(&self, bit: u64) -> bool {
        self.0[(bit / 64) as usize].load(Relaxed) >> (bit % 64) & 1 == 1
    }

    /// Sets a bit, and says whether it was set before.
    #[inline]
    pub fn set(&self, bit: u64) -> bool {
        let mask = 1 << (bit % 64);
        self.0[(bit / 64) as usize].fetch_or(mask, Relaxed) & mask != 0
    }

    fn ones(&self) -> impl Iterator<Item = u64> {
        (0..).zip(&self.0).flat_map(|(cell, bits)| ones(cell, bits.load(Relaxed)))
    }
}

fn ones(cell: u64, bits: u64) -> impl Iterator<Item = u64> {
    let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
    rest.take_while(|bits| *bits != 0).map(move |bits| cell * 64 + u64::from(bits.trailing_zeros()))
}

pub(super) struct DenseSet<'m> {
    seen: Bits,
    repeated: OnceLock<Bits>,
    /// Rows whose word an earlier row had.
    surplus: AtomicU64,
    /// The words that have a third row. Only in a parent, where joins depend on it.
    thrice: Option<OnceLock<Bits>>,
    _share: Reservation<'m>,
}

impl<'m> DenseSet<'m> {
    pub fn new(words: u64, is_parent: bool, memory: &'m Memory) -> Option<Self> {
        let _share =
            memory.reserve(usize::try_from(words / 8 * (2 + u64::from(is_parent))).ok()?)?;
        Some(Self {
            seen: Bits::new(words),
            repeated: OnceLock::new(),
            surplus: AtomicU64::new(0),
            thrice: is_parent.then(OnceLock::new),
            _share,
        })
    }

    /// For a parent, returns the words that it had twice already. The caller must count those.
    pub fn insert(&self, words: &[u64]) -> Vec<u64> {
        let mut repeats = Vec::new();
        // A tile that rises throughout comes from sorted data, and has no repeat within itself.
        if words.is_sorted_by(|a, b| a < b) {
            self.insert_rising(words, &mut repeats);
        } else {
            self.insert_scattered(words, &mut repeats);
        }
        if repeats.is_empty() { repeats } else { self.note_repeats(repeats) }
    }

    /// Neighbours share a cell, so they share one atomic write.
    fn insert_rising(&self, words: &[u64], repeats: &mut Vec<u64>) {
        let Some(first) = words.first() else { return };
        let (mut cells, mut masks) = (vec![first / 64; words.len()], vec![0; words.len()]);
        let (mut last, mut cell, mut mask) = (0, first / 64, 0u64);
        for word in words {
            let moved = word / 64 != cell;
            last += usize::from(moved);
            (cell, mask) =
                (word / 64, std::hint::select_unpredictable(moved, 0, mask) | 1 << (word % 64));
            (cells[last], masks[last]) = (cell, mask);
        }
        for (cell, mask) in cells.into_iter().zip(masks).take(last + 1) {
            let clashes = self.seen.0[cell as usize].fetch_or(mask, Relaxed) & mask;
            if clashes != 0 {
                repeats.extend(ones(cell, clashes));
            }
        }
    }

    fn insert_scattered(&self, words: &[u64], repeats: &mut Vec<u64>) {
        for (index, word) in words.iter().enumerate() {
            if let Some(ahead) = words.get(index + LOOKAHEAD) {
                prefetch(&self.seen.0[(ahead / 64) as usize]);
            }
            // Reading first keeps a much repeated key from bouncing its cell between cores.
            if self.seen.get(*word) || self.seen.set(*word) {
                repeats.push(*word);
            }
        }
    }

    fn note_repeats(&self, mut repeats: Vec<u64>) -> Vec<u64> {
        self.surplus.fetch_add(repeats.len() as u64, Relaxed);
        let repeated = self.repeated.get_or_init(|| Bits::new(self.seen.len()));
        repeats.retain(|word| repeated.get(*word) || repeated.set(*word));
        let Some(thrice) = self.thrice.as_ref().filter(|_| !repeats.is_empty()) else {
            return Vec::new();
        };
        let thrice = thrice.get_or_init(|| Bits::new(self.seen.len()));
        repeats.iter().for_each(|word| _ = thrice.get(*word) || thrice.set(*word));
        repeats
    }

    fn thrice(&self) -> Option<&Bits> {
        self.thrice.as_ref()?.get()
    }

    pub fn has_any_thrice(&self) -> bool {
        self.thrice().is_some()
    }

    /// Counts the repeats, and offers the lowest repeated words to `examples`, scrambled.
    pub fn duplicates(&self, examples: &Examples) -> Duplicates {
        let Some(repeated) = self.repeated.get() else { return Duplicates::default() };
        repeated.ones().take(EXAMPLES).for_each(|word| examples.offer(&[scramble(word)]));
        let keys: u64 =
            repeated.0.iter().map(|cell| u64::from(cell.load(Relaxed).count_ones())).sum();
        Duplicates { keys, rows: keys + self.surplus.load(Relaxed) }
    }

    /// Lists the positions in `words` of those that the set lacks.
    pub fn find_missing(&self, words: &[u64], missing: &mut Vec<u32>) {
        const GROUP: usize = 8;
        let cells = self.seen.0.as_slice();
        let bit = |word: &u64| cells[(word / 64) as usize].load(Relaxed) >> (word % 64);
        missing.clear();
        vectorised(
            #[inline(always)]
            move || {
                let (groups, rest) = words.as_chunks::<GROUP>();
                let mut list = |first: usize, group: &[u64]| {
                    missing.extend(
                        (first as u32..)
                            .zip(group)
                            .filter(|(_, word)| bit(word) & 1 == 0)
                            .map(|(index, _)| index),
                    );
                };
                for (number, group) in groups.iter().enumerate() {
                    if group.iter().fold(1, |all, word| all & bit(word)) == 0 {
                        list(number * GROUP, group);
                    }
                }
                list(words.len() - rest.len(), rest);
            },
        );
    }

    /// Lists the positions in `words` of those that occur more than once.
    pub fn find_repeated(&self, words: &[u64], found: &mut Vec<u32>) {
        found.clear();
        if let Some(repeated) = self.repeated.get() {
            found.extend(
                (0..).zip(words).filter(|(_, word)| repeated.get(**word)).map(|(index, _)| index),
            );
        }
    }

    /// Tells `visit` how often a parent has each of `words` that it has more than once, counting
    /// no more than one of the rows that [`Self::insert`] returned. Returns the words that have any
    /// such rows, scrambled.
    pub fn count_repeated(
        &self,
        words: &[u64],
        left_out: &Tally,
        mut visit: impl FnMut(usize, u64),
    ) -> Vec<u64> {
        let (Some(repeated), mut further) = (self.repeated.get(), Vec::new()) else {
            return Vec::new();
        };
        for (index, word) in words.iter().enumerate().filter(|(_, word)| repeated.get(**word)) {
            let is_thrice = self.thrice().is_some_and(|thrice| thrice.get(*word));
            further.extend(is_thrice.then(|| scramble(*word)));
            visit(index, 2 + u64::from(is_thrice) + left_out.count(&[scramble(*word)]));
        }
        further
    }
}
