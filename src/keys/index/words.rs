//! A table of words, in which each word is its own slot.

use super::{Table, Tables, Vacancies, after};
use crate::cpu::{LOOKAHEAD, prefetch, vectorised};
use crate::keys::runs::{Partition, Partitioning, Shape};
use anyhow::Result;
use wide::i64x4;

const SLOTS: usize = 8;
/// Leaves about one key in forty overflowing into the next bucket.
const KEYS_PER_BUCKET: usize = 5;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Bucket([u64; SLOTS]);

pub(in crate::keys) struct WordTable {
    partitioning: Partitioning,
    buckets: Box<[Bucket]>,
    /// A word of another partition.
    vacant: u64,
    /// For each slot, how many more rows than one have its key. Empty if no key repeats.
    extras: Vec<[u32; SLOTS]>,
}

impl Table for WordTable {
    const SHAPE: Shape = Shape::WORDS;

    fn bytes_for(words: usize) -> usize {
        // Where keys repeat there are extras too, but mostly fewer buckets.
        words / KEYS_PER_BUCKET * size_of::<Bucket>()
    }

    fn build(partition: &Partition, distinct: usize, has_repeats: bool) -> Result<Self> {
        let vacant = if partition.number == 0 { u64::MAX } else { 0 };
        let count = distinct / KEYS_PER_BUCKET + 1;
        let mut table = Self {
            partitioning: partition.runs.partitioning,
            buckets: vec![Bucket([vacant; SLOTS]); count].into(),
            vacant,
            extras: vec![[0; SLOTS]; if has_repeats { count } else { 0 }],
        };
        let mut vacancies = Vacancies::<{ SLOTS as u8 }>::new(count);
        partition.for_each_slice(|words| {
            for &word in words {
                if has_repeats && let Some((bucket, slot)) = table.find(word) {
                    table.extras[bucket][slot] = table.extras[bucket][slot].saturating_add(1);
                } else {
                    let (bucket, slot) = vacancies.take(table.home(word));
                    table.buckets[bucket].0[slot] = word;
                }
            }
        })?;
        Ok(table)
    }

    fn count_matches(tables: &Tables<Self>, words: &[u64], mut visit: impl FnMut(usize, u64)) {
        vectorised(
            #[inline(always)]
            move || {
                let has_repeats = tables.has_repeats;
                let unsure = if has_repeats {
                    (0..words.len()).collect()
                } else {
                    not_at_home(tables, words)
                };
                for turn in 0..unsure.len() + LOOKAHEAD {
                    if let Some(&index) = unsure.get(turn.wrapping_sub(LOOKAHEAD)) {
                        visit(index, tables.of(words[index]).rows_with(words[index]));
                    }
                    if let Some(&index) = unsure.get(turn) {
                        tables.of(words[index]).ask_for(words[index], has_repeats);
                    }
                }
            },
        );
    }
}

/// The positions of the words that are not in their own bucket. The common case, without a branch.
#[inline(always)]
fn not_at_home(tables: &Tables<WordTable>, words: &[u64]) -> Vec<usize> {
    let ask = |word: u64| {
        let table = tables.of(word);
        let home = &table.buckets[tables.partitioning.slot(word, table.buckets.len())];
        prefetch(home);
        home
    };
    let mut asked: [_; LOOKAHEAD] = std::array::from_fn(|at| ask(*words.get(at).unwrap_or(&0)));
    let mut is_home = vec![0; words.len()];
    for (at, (word, is_home)) in words.iter().zip(&mut is_home).enumerate() {
        let home = &mut asked[at % LOOKAHEAD];
        *is_home = home.0.iter().fold(false, |found, slot| found | (slot == word)).into();
        if let Some(ahead) = words.get(at + LOOKAHEAD) {
            *home = ask(*ahead);
        }
    }
    memchr::memchr_iter(0, &is_home).collect()
}

impl WordTable {
    #[inline(always)]
    fn home(&self, word: u64) -> usize {
        self.partitioning.slot(word, self.buckets.len())
    }

    /// Where the keys go that a full bucket has no room for.
    #[inline(always)]
    fn overflow(&self, bucket: usize) -> Option<usize> {
        (self.buckets[bucket].0[SLOTS - 1] != self.vacant)
            .then(|| after(bucket, self.buckets.len()))
    }

    /// Prefetches for a first look at the word's own bucket, or for a look past it.
    #[inline(always)]
    fn ask_for(&self, word: u64, is_first_look: bool) {
        let home = self.home(word);
        if is_first_look {
            prefetch(&self.buckets[home]);
            prefetch(self.extras.get(home).unwrap_or(&[0; SLOTS]));
        } else if let Some(next) = self.overflow(home) {
            prefetch(&self.buckets[next]);
        }
    }

    /// The word's bucket and slot.
    #[inline(always)]
    fn find(&self, word: u64) -> Option<(usize, usize)> {
        let mut bucket = self.home(word);
        loop {
            let [front, back] = bytemuck::cast::<_, [i64x4; 2]>(self.buckets[bucket].0)
                .map(|slots| slots.simd_eq(i64x4::splat(word as i64)).to_bitmask());
            match front | back << 4 {
                0 => bucket = self.overflow(bucket)?,
                slots => return Some((bucket, slots.trailing_zeros() as usize)),
            }
        }
    }

    #[inline(always)]
    fn rows_with(&self, word: u64) -> u64 {
        let Some((bucket, slot)) = self.find(word) else { return 0 };
        1 + self.extras.get(bucket).map_or(0, |extras| u64::from(extras[slot]))
    }
}
