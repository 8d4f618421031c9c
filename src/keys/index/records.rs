//! A table of records, in which a slot is a byte of the hash and the place of the record.

use super::{Table, Tables, Vacancies, after};
use crate::cpu::{prefetch, vectorised};
use crate::keys::record::{self, FORM_BITS};
use crate::keys::runs::{Partition, Partitioning, Shape};
use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use wide::u8x16;

const SLOTS: usize = 12;
/// Leaves about one key in a hundred overflowing into the next bucket.
const KEYS_PER_BUCKET: usize = 7;
/// How many keys take each step of a lookup together.
const GROUP: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Bucket {
    /// Zero where vacant.
    tags: [u8; SLOTS],
    /// The spare one stays zero, which is the place of no record.
    places: [u32; SLOTS + 1],
}

pub(in crate::keys) struct RecordTable {
    partitioning: Partitioning,
    buckets: Box<[Bucket]>,
    /// Each head holds, instead of the hash, how many rows have the key.
    records: Vec<u64>,
}

impl Table for RecordTable {
    const SHAPE: Shape = Shape::RECORDS;

    fn bytes_for(words: usize) -> usize {
        words / 3 / KEYS_PER_BUCKET * size_of::<Bucket>() + words * 8
    }

    fn build(partition: &Partition, distinct: usize, has_repeats: bool) -> Result<Self> {
        let count = distinct / KEYS_PER_BUCKET + 1;
        let mut records = Vec::with_capacity(if has_repeats { 0 } else { partition.words() + 1 });
        records.push(0);
        let buckets = vec![Bucket::zeroed(); count].into();
        let mut table = Self { partitioning: partition.runs.partitioning, buckets, records };
        let mut vacancies = Vacancies::<{ SLOTS as u8 }>::new(count);
        partition.for_each_entry(|key| {
            let place = has_repeats.then(|| table.find(key)).flatten().unwrap_or_else(|| {
                let ((bucket, slot), place) =
                    (vacancies.take(table.home(key)), table.records.len());
                table.buckets[bucket].tags[slot] = tag(key);
                table.buckets[bucket].places[slot] = place as u32;
                table.records.extend_from_slice(key);
                table.records[place] = record::form(key[0]);
                place
            });
            table.records[place] += 1 << FORM_BITS;
        })?;
        table.records.shrink_to_fit();
        ensure!(u32::try_from(table.records.len()).is_ok(), "a parent has too many long keys");
        Ok(table)
    }

    /// A lookup can miss the cache on the bucket and again on the record, so a group of keys takes
    /// each step before any takes the next.
    fn count_matches(tables: &Tables<Self>, keys: &[u64], mut visit: impl FnMut(usize, u64)) {
        vectorised(
            #[inline(always)]
            move || {
                let mut keys = Shape::RECORDS.entries(keys).enumerate().peekable();
                let (mut homes, mut likely) =
                    (Vec::with_capacity(GROUP), Vec::with_capacity(GROUP));
                let mut unsure = Vec::new();
                while let Some(&(first, _)) = keys.peek() {
                    homes.clear();
                    for (_, key) in keys.by_ref().take(GROUP) {
                        let table = tables.of(key[0]);
                        let bucket = &table.buckets[table.home(key)];
                        prefetch(bucket);
                        homes.push((key, table, bucket));
                    }
                    likely.clear();
                    for (key, table, bucket) in &homes {
                        let slot = (bucket.tagged_like(key) | 1 << SLOTS).trailing_zeros();
                        let held = &table.records[bucket.places[slot as usize] as usize..];
                        prefetch_words(held.as_ptr(), key.len());
                        likely.push(held);
                    }
                    for (index, ((key, ..), held)) in (first..).zip(homes.iter().zip(&likely)) {
                        match starts_with(held, key) {
                            true => visit(index, held[0] >> FORM_BITS),
                            false => unsure.push((index, *key)),
                        }
                    }
                }
                for (index, key) in unsure {
                    let table = tables.of(key[0]);
                    visit(index, table.find(key).map_or(0, |at| table.records[at] >> FORM_BITS));
                }
            },
        );
    }
}

impl RecordTable {
    #[inline(always)]
    fn home(&self, key: &[u64]) -> usize {
        self.partitioning.slot(key[0], self.buckets.len())
    }

    /// The whole search. Gives the place of the key's record.
    #[inline(always)]
    fn find(&self, key: &[u64]) -> Option<usize> {
        let mut at = self.home(key);
        loop {
            let bucket = &self.buckets[at];
            let mut slots = bucket.tagged_like(key);
            while slots != 0 {
                let place = bucket.places[slots.trailing_zeros() as usize] as usize;
                if starts_with(&self.records[place..], key) {
                    return Some(place);
                }
                slots &= slots - 1;
            }
            at = (bucket.tags[SLOTS - 1] != 0).then(|| after(at, self.buckets.len()))?;
        }
    }
}

impl Bucket {
    /// One bit for each slot that has the key's tag.
    #[inline(always)]
    fn tagged_like(&self, key: &[u64]) -> u32 {
        let [tags, ..]: &[u8x16; 4] = bytemuck::cast_ref(self);
        tags.simd_eq(u8x16::splat(tag(key))).to_bitmask() & ((1 << SLOTS) - 1)
    }
}

/// Hash bits that choose neither the partition nor, in all but huge tables, the bucket.
#[inline(always)]
fn tag(key: &[u64]) -> u8 {
    ((key[0] >> FORM_BITS) as u8).max(1)
}

/// Whether the first of the `held` records is `key`.
#[inline(always)]
fn starts_with(held: &[u64], key: &[u64]) -> bool {
    held.get(..key.len()).is_some_and(|held| {
        record::form(held[0] ^ key[0]) == 0 && record::is_same(&held[1..], &key[1..])
    })
}

/// All of a record that spans up to three cache lines. The processor follows a longer one itself.
#[inline(always)]
fn prefetch_words(start: *const u64, words: usize) {
    prefetch(start);
    if words > 9 {
        prefetch(start.wrapping_add(8));
    }
    prefetch(start.wrapping_add(words - 1));
}
