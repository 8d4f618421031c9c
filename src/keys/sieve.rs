//! Two cheap passes over a partition that clear most keys of repeating, so that few are counted.

use super::record::FORM_BITS;
use super::runs::{Partition, Partitioning, Shape};
use super::tally::Tally;
use crate::cpu::vectorised;
use anyhow::Result;
use wide::{i8x16, i16x8};

const FIRST_SLOT: Bucket = Bucket::from_array([-1, 0, 0, 0, 0, 0, 0, 0]);
const LAST_SLOT: Bucket = Bucket::from_array([0, 0, 0, 0, 0, 0, 0, -1]);
/// About one key in five hundred then finds its bucket full.
const KEYS_PER_BUCKET: usize = 3;

/// Counts exactly every key that might repeat, and returns how many entries the partition has.
pub(super) fn tally_suspects(partition: &Partition) -> Result<(Tally, usize)> {
    let (partitioning, shape) = (partition.runs.partitioning, partition.runs.shape);
    // A partition that is far larger than the rest has few keys in most of its rows.
    let words = partition.words().min(partition.runs.words() / partitioning.count() * 2 + 64);
    let most_keys = words / if shape.records { 3 } else { 1 };
    let count = (most_keys / KEYS_PER_BUCKET).min(partition.runs.memory.scratch() / 16) + 1;
    let mut sieve = Sieve { partitioning, flags: vec![0; count], picked: Vec::new() };
    let (mut buckets, mut heads, mut entries) = (vec![Bucket::ZERO; count], Vec::new(), 0);
    partition.for_each_slice(|words| {
        heads.clear();
        if shape.records {
            heads.extend(shape.entries(words).map(|key| key[0]));
        }
        let hashes = if shape.records { &heads } else { words };
        sieve.mark(hashes, &mut buckets);
        entries += hashes.len();
    })?;
    drop(buckets);
    let flagged: usize = sieve.flags.iter().map(|flags| flags.count_ones() as usize).sum();
    // A flag can stand for two keys, and few keys with many rows are found sooner among vacant slots.
    let mut suspects = Tally::with_capacity(flagged + flagged.min(entries / 16));
    partition.for_each_slice(|words| {
        if shape == Shape::WORDS {
            sieve.pick(words).iter().for_each(|word| suspects.add(&[*word], 1));
        } else {
            shape
                .entries(words)
                .filter(|key| is_flagged(&sieve.flags, partitioning, key[0]))
                .for_each(|key| suspects.add(key, 1));
        }
    })?;
    Ok((suspects, entries))
}

/// Fifteen bits of each of the last hashes that came here, the latest first. The sign bit is set in
/// a slot that is taken.
type Bucket = i16x8;

struct Sieve {
    partitioning: Partitioning,
    /// One bit for each narrow range of hashes, set if a key in it might repeat.
    flags: Vec<u8>,
    picked: Vec<u64>,
}

impl Sieve {
    /// Flags the hashes whose tag their bucket has, or may have lost by being full.
    fn mark(&mut self, hashes: &[u64], buckets: &mut [Bucket]) {
        let partitioning = self.partitioning;
        let suspects = gather(hashes, &mut self.picked, move |hash| {
            let bucket = &mut buckets[partitioning.slot(hash, buckets.len())];
            let (tag, held) = (i16x8::splat((hash >> FORM_BITS) as i16 | i16::MIN), *bucket);
            let moved =
                std::array::from_fn(|at| at.checked_sub(1).map_or(0, |at| held.as_array()[at]));
            *bucket = tag & FIRST_SLOT | i16x8::from_array(moved);
            let signs = held.simd_eq(tag) | held & LAST_SLOT;
            bytemuck::cast::<_, i8x16>(signs).to_bitmask() != 0
        });
        for hash in suspects {
            let bit = partitioning.slot(*hash, self.flags.len() * 8);
            self.flags[bit / 8] |= 1 << (bit % 8);
        }
    }

    fn pick(&mut self, words: &[u64]) -> &[u64] {
        let (partitioning, flags) = (self.partitioning, self.flags.as_slice());
        gather(words, &mut self.picked, move |word| is_flagged(flags, partitioning, word))
    }
}

/// The words that pass `test`, gathered without a branch.
#[inline(always)]
fn gather<'p>(
    words: &[u64],
    picked: &'p mut Vec<u64>,
    mut test: impl FnMut(u64) -> bool,
) -> &'p [u64] {
    picked.resize(picked.len().max(words.len()), 0);
    let picked = picked.as_mut_slice();
    vectorised(
        #[inline(always)]
        move || {
            let mut count = 0;
            for &word in words {
                picked[count] = word;
                count += usize::from(test(word));
            }
            &picked[..count]
        },
    )
}

#[inline(always)]
fn is_flagged(flags: &[u8], partitioning: Partitioning, hash: u64) -> bool {
    let bit = partitioning.slot(hash, flags.len() * 8);
    flags[bit / 8] >> (bit % 8) & 1 == 1
}
