//! Lookup tables over a parent's keys, one for each partition, probed a tile at a time.
//!
//! A bucket is one cache line, filled from the front. Keys that find theirs full go on to the next.

mod records;
mod words;

pub(super) use records::RecordTable;
pub(super) use words::WordTable;

use super::runs::{Partition, Partitioning, Shape};
use anyhow::Result;

pub(super) trait Table: Sized + Send + Sync {
    const SHAPE: Shape;

    /// About what the tables of `words` words of keys take.
    fn bytes_for(words: usize) -> usize;

    fn build(partition: &Partition, distinct: usize, has_repeats: bool) -> Result<Self>;

    /// Tells `visit` how many rows have each of `keys`, in no particular order. It may leave out
    /// the keys that exactly one row has.
    fn count_matches(tables: &Tables<Self>, keys: &[u64], visit: impl FnMut(usize, u64));
}

/// The tables of all partitions.
pub(super) struct Tables<T> {
    pub partitioning: Partitioning,
    pub tables: Vec<T>,
    pub has_repeats: bool,
}

impl<T> Tables<T> {
    #[inline(always)]
    fn of(&self, hash: u64) -> &T {
        &self.tables[self.partitioning.of(hash)]
    }
}

#[inline(always)]
fn after(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

/// Hands out the vacant slots of a table that is being built.
struct Vacancies<const SLOTS: u8>(Vec<u8>);

impl<const SLOTS: u8> Vacancies<SLOTS> {
    fn new(buckets: usize) -> Self {
        Self(vec![0; buckets])
    }

    /// The first bucket from `home` on that has room, and the slot in it.
    #[inline(always)]
    fn take(&mut self, home: usize) -> (usize, usize) {
        let mut bucket = home;
        while self.0[bucket] == SLOTS {
            bucket = after(bucket, self.0.len());
        }
        self.0[bucket] += 1;
        (bucket, usize::from(self.0[bucket] - 1))
    }
}
