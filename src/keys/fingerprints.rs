//! Uniqueness of long keys at eight bytes a row. Distinct hashes prove distinct keys; equal hashes
//! prove nothing, so the keys whose hashes meet are read again and compared whole.

use super::bitmap::Bits;
use super::builder::Expected;
use super::encode::Tile;
use super::guess::{Guesses, NO_GUESSES, Seen};
use super::runs::{Runs, Shape};
use super::sieve::tally_suspects;
use super::tally::Tally;
use anyhow::Result;
use itertools::Itertools;
use parking_lot::{Mutex, RwLock};
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One hash in this many is watched for repeats.
const WATCHED: u64 = 512;

/// Lets about one other key in this many through the filter.
const BITS_PER_SUSPECT: u64 = 128;

pub(super) struct Fingerprints<'m> {
    hashes: Runs<'m>,
    rows: u64,
    is_slow_to_read: bool,
    watch: Mutex<Watch>,
    is_first: AtomicBool,
}

#[derive(Default)]
struct Watch {
    /// The parts whose keys were hashed.
    parts: HashSet<usize>,
    /// Rows of one key that follow each other count as one here, but not in `sampled`.
    sample: Tally,
    sampled: u64,
    /// Set once so many keys repeat that most would be read twice.
    given_up: Option<Guesses>,
}

/// The keys that must be read again.
pub(super) struct Suspects {
    pub parts: HashSet<usize>,
    pub keys: Guesses,
    /// Passes every repeated hash and a few others. Without it, all are suspect.
    filter: Option<Bits>,
}

impl<'m> Fingerprints<'m> {
    pub fn new(hashes: Runs<'m>, expected: &Expected) -> Self {
        let Expected { rows, is_slow_to_read, .. } = *expected;
        Self {
            hashes,
            rows,
            is_slow_to_read,
            watch: Mutex::default(),
            is_first: AtomicBool::new(true),
        }
    }

    /// Whether to hash a part's keys. If not, they must be kept whole.
    pub fn takes(&self, part: usize) -> bool {
        let mut watch = self.watch.lock();
        watch.given_up.is_none() && watch.parts.insert(part)
    }

    /// Once any key is kept whole without its hash, every hashed key is suspect. Only the first
    /// reason counts.
    pub fn give_up(&self, seen: impl FnOnce() -> Seen) -> Guesses {
        *self.watch.lock().given_up.get_or_insert_with(|| seen().keys_among(self.rows))
    }

    pub fn insert(&self, hashes: &[u64], part: usize) -> Result<()> {
        // Of a few hundred distinct keys, none might be watched.
        if hashes.len() >= WATCHED as usize && self.is_first.swap(false, Relaxed) {
            let times = hashes.iter().dedup().counts().into_values();
            if times.len() * 2 < hashes.len() {
                self.give_up(|| Seen::new(hashes.len() as u64, times.map(|times| times as u64), 1));
            }
        }
        for at in hashes.iter().positions(|hash| hash % WATCHED == 0) {
            self.watch(hashes[at], hashes[..at].last() != Some(&hashes[at]));
        }
        self.hashes.push_from(hashes, Some(part))
    }

    fn watch(&self, hash: u64, starts_run: bool) {
        let Watch { sample, sampled, given_up: given_up @ None, .. } = &mut *self.watch.lock()
        else {
            return;
        };
        sample.add(&[hash], starts_run.into());
        *sampled += 1;
        let repeats = *sampled - sample.len() as u64;
        if repeats >= 32 && repeats * 25 > *sampled {
            let seen = Seen::new(*sampled, sample.counts(), WATCHED);
            *given_up = Some(seen.keys_among(self.rows));
        } else if self.is_slow_to_read && repeats > 0 && *sampled * WATCHED < self.rows / 2 {
            // One repeat means a second reading, which giving up early keeps short. It does not
            // show that keys mostly repeat.
            *given_up = Some(NO_GUESSES);
        }
    }

    /// `None` if no key can repeat.
    pub fn finish(mut self) -> Result<Option<Suspects>> {
        let watch = self.watch.into_inner();
        if watch.parts.is_empty() {
            return Ok(None);
        }
        if let Some(keys) = watch.given_up {
            return Ok(Some(Suspects { parts: watch.parts, keys, filter: None }));
        }
        self.hashes.seal()?;
        if self.hashes.words() == 0 {
            return Ok(None);
        }
        let repeats = watch.sampled - watch.sample.len() as u64;
        let likely = (repeats + 4) * WATCHED;
        let most_bits = self.hashes.memory.scratch() as u64 * 8;
        let filter = Bits::new((likely * BITS_PER_SUSPECT).min(most_bits).max(64));
        let parts = RwLock::new(HashSet::new());
        let found = Runs::map_partitions([&self.hashes], |[partition]| {
            let suspects = tally_suspects(&partition)?.0;
            for (hash, _) in suspects.repeated(|_| true) {
                filter.set(bit_of(hash[0], &filter));
            }
            let count = suspects.duplicates().keys;
            if count > 0 && parts.read().len() < watch.parts.len() {
                partition.for_each_run(|hashes, from| {
                    let is_known = from.iter().all(|part| parts.read().contains(part));
                    if !is_known && hashes.iter().any(|hash| suspects.count(&[*hash]) > 1) {
                        parts.write().extend(from);
                    }
                })?;
            }
            Ok(count)
        })?;
        let (count, parts): (u64, _) = (found.iter().sum(), parts.into_inner());
        let keys = [Some(count + self.rows / BITS_PER_SUSPECT), None];
        Ok((count > 0).then_some(Suspects { parts, keys, filter: Some(filter) }))
    }
}

impl Suspects {
    /// The parts that hold every repeated record, unless some records were never hashed.
    pub fn into_only_parts(self) -> Option<HashSet<usize>> {
        self.filter.map(|_| self.parts)
    }

    /// Those of the tile's records that might repeat.
    pub fn among<'t>(&self, tile: &'t Tile) -> Cow<'t, [u64]> {
        let Some(filter) = &self.filter else { return Cow::Borrowed(&tile.records) };
        // Tested first and on their own, so that the cache misses overlap.
        let passes: Vec<bool> =
            tile.fingerprints.iter().map(|hash| filter.get(bit_of(*hash, filter))).collect();
        let mut kept = Vec::new();
        for (record, _) in
            Shape::RECORDS.entries(&tile.records).zip(passes).filter(|(_, passes)| *passes)
        {
            kept.extend_from_slice(record);
        }
        Cow::Owned(kept)
    }
}

fn bit_of(hash: u64, bits: &Bits) -> u64 {
    ((u128::from(hash) * u128::from(bits.len())) >> 64) as u64
}
