//! Counts the rows of a key that has few distinct values on the spot, instead of storing each.

use super::runs::Shape;
use super::tally::Tally;
use crate::per_thread::PerThread;
use anyhow::Result;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// As many as stay in a core's cache.
const MOST_KEYS: usize = 16_384;
const MOST_RECORD_WORDS: usize = MOST_KEYS * 16;

fn has_room(tally: &Tally) -> bool {
    tally.len() < MOST_KEYS && tally.record_words() < MOST_RECORD_WORDS
}

/// A thread that fills its own tally stops using it.
pub(super) struct CommonKeys {
    shape: Shape,
    tallies: PerThread<Tally>,
}

impl CommonKeys {
    pub fn new(shape: Shape) -> Self {
        Self { shape, tallies: PerThread::default() }
    }

    /// Says whether the keys were counted.
    pub fn count(&self, keys: &[u64]) -> bool {
        let mut tally = self.tallies.mine();
        let has_room = has_room(&tally);
        if has_room && !keys.is_empty() {
            // Nearly empty, it finds almost every key at the first try.
            tally.reserve(MOST_KEYS);
            match self.shape {
                Shape::WORDS => keys.iter().for_each(|word| tally.add(&[*word], 1)),
                shape => shape.entries(keys).for_each(|key| tally.add(key, 1)),
            }
        }
        has_room
    }

    /// Stores each thread's keys at most twice, which shows that it repeats, and leaves out its other rows.
    pub fn drain(&self, left_out: &LeftOut, store: impl Fn(&[u64]) -> Result<()>) -> Result<()> {
        for tally in self.tallies.take_all() {
            let mut keys = Vec::new();
            for (key, count) in tally.iter() {
                (0..count.min(2)).for_each(|_| keys.extend_from_slice(key));
            }
            left_out.add(tally.iter());
            store(&keys)?;
        }
        Ok(())
    }
}

/// Rows that were counted and not stored, each of a key that was stored at least twice.
pub(super) struct LeftOut {
    rows: AtomicU64,
    /// Only in a parent, where joins depend on it.
    by_key: Option<Mutex<Tally>>,
}

impl LeftOut {
    pub fn new(is_parent: bool) -> Self {
        Self { rows: AtomicU64::new(0), by_key: is_parent.then(Mutex::default) }
    }

    /// The tally is outside the memory limit, so it must stay small.
    pub fn has_room(&self) -> bool {
        self.by_key.as_ref().is_none_or(|tally| has_room(&tally.lock()))
    }

    /// Instead of [`Self::add`], unless the keys are needed. Says whether it took the rows.
    pub fn add_without_keys(&self, counts: impl Iterator<Item = u64>) -> bool {
        if self.by_key.is_none() {
            self.rows.fetch_add(counts.map(|count| count.saturating_sub(2)).sum(), Relaxed);
        }
        self.by_key.is_none()
    }

    /// Takes what each key has beyond two rows.
    pub fn add<'k>(&self, counts: impl Iterator<Item = (&'k [u64], u64)>) {
        let (mut by_key, mut rows) = (self.by_key.as_ref().map(Mutex::lock), 0);
        for (key, count) in counts.filter(|(_, count)| *count > 2) {
            rows += count - 2;
            by_key.iter_mut().for_each(|tally| tally.add(key, count - 2));
        }
        self.rows.fetch_add(rows, Relaxed);
    }

    pub fn finish(self) -> (u64, Tally) {
        (self.rows.into_inner(), self.by_key.map(Mutex::into_inner).unwrap_or_default())
    }
}
