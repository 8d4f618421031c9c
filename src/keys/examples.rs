//! Chooses some of the repeated keys, for samples: those with the lowest hashes. The choice does
//! not depend on the order in which rows arrived. A bitmap offers only its lowest words, so a memory
//! limit that rules one out can change it.

use super::bitmap::Bits;
use super::tally::Tally;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Enough that a scan soon meets both rows of a few.
pub(super) const EXAMPLES: usize = 8192;
/// Such a filter fits in the first-level cache.
const FILTER_BITS: u32 = 18;

/// The first word is repeated in front, where it is quick to compare.
type Example = (u64, Box<[u64]>);

pub(super) struct Examples {
    lowest: Mutex<Vec<Example>>,
    /// No key with a higher first word can be among them.
    cutoff: AtomicU64,
}

impl Examples {
    pub fn new() -> Self {
        Self { lowest: Mutex::default(), cutoff: AtomicU64::new(u64::MAX) }
    }

    /// For repeats that are never shown.
    pub fn none() -> Self {
        Self { cutoff: AtomicU64::new(0), ..Self::new() }
    }

    #[inline(always)]
    pub fn might_take(&self, first_word: u64) -> bool {
        first_word <= self.cutoff.load(Relaxed)
    }

    /// Each key is offered once.
    #[inline(always)]
    pub fn offer(&self, key: &[u64]) {
        if self.might_take(key[0]) {
            self.take(key);
        }
    }

    #[cold]
    fn take(&self, key: &[u64]) {
        let mut lowest = self.lowest.lock();
        lowest.push((key[0], key.into()));
        if lowest.len() >= EXAMPLES * 2 {
            self.keep_lowest(&mut lowest);
        }
    }

    fn keep_lowest(&self, offered: &mut Vec<Example>) {
        if offered.len() > EXAMPLES {
            self.cutoff.store(offered.select_nth_unstable(EXAMPLES).1.0, Relaxed);
            offered.truncate(EXAMPLES);
        }
    }

    pub fn finish(self) -> Chosen {
        let (mut chosen, mut lowest) = (Chosen::default(), self.lowest.lock());
        self.keep_lowest(&mut lowest);
        for (first_word, key) in lowest.drain(..) {
            chosen.keys.add(&key, 1);
            chosen
                .filter
                .get_or_insert_with(|| Bits::new(1 << FILTER_BITS))
                .set(bit_of(first_word));
        }
        chosen
    }
}

/// The examples, ready to be sought among all rows.
#[derive(Default)]
pub(super) struct Chosen {
    keys: Tally,
    /// Turns nearly every other key away, without the mispredicted branches of a search.
    filter: Option<Bits>,
}

impl Chosen {
    #[inline(always)]
    pub fn might_have(&self, key: &[u64]) -> bool {
        self.filter.as_ref().is_some_and(|filter| filter.get(bit_of(key[0])))
    }

    /// A number below [`Self::ids`] that stands for `key`.
    pub fn id(&self, key: &[u64]) -> Option<usize> {
        self.keys.id(key)
    }

    pub fn ids(&self) -> usize {
        self.keys.ids()
    }
}

#[inline(always)]
fn bit_of(first_word: u64) -> u64 {
    first_word >> (64 - FILTER_BITS)
}
