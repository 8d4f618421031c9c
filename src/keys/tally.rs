//! An exact count of each distinct key.

use super::record::{self, FORM_BITS, is_same};
use super::set::Duplicates;
use std::hint::select_unpredictable;

/// A key is a slice of words, the first of which is well mixed in its bits above [`FORM_BITS`].
#[derive(Clone)]
pub(super) struct Tally {
    /// Open addressing, at most half full, a power of two.
    slots: Vec<Slot>,
    /// Each record's count, followed by the record.
    records: Vec<u64>,
    len: usize,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    head: u64,
    /// Zero if vacant, a word's count, or [`RECORD`] and the place of a record's count.
    value: u64,
}

const RECORD: u64 = 1 << 63;

impl Default for Tally {
    fn default() -> Self {
        Self::with_capacity(4)
    }
}

impl Tally {
    pub fn with_capacity(keys: usize) -> Self {
        Self {
            slots: vec![Slot::default(); (keys.max(1) * 2).next_power_of_two()],
            records: Vec::new(),
            len: 0,
        }
    }

    /// The keys of one partition share their top bits, so the middle ones decide.
    #[inline(always)]
    fn home(&self, head: u64) -> usize {
        (head >> FORM_BITS ^ head >> 44) as usize & (self.slots.len() - 1)
    }

    /// The slot that holds `key`, or else the vacant one where it belongs.
    #[inline(always)]
    fn search(&self, key: &[u64]) -> usize {
        let mut at = self.home(key[0]);
        loop {
            let slot = &self.slots[at];
            // One branch for "same head or vacant", which is nearly always taken. Either alone is not.
            let may_end = select_unpredictable(slot.value == 0, key[0], slot.head) == key[0];
            if may_end
                && match key {
                    [_] => slot.value < RECORD,
                    _ => slot.value == 0 || is_same(self.key(slot), key),
                }
            {
                return at;
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn key<'a>(&'a self, slot: &'a Slot) -> &'a [u64] {
        match slot.value.checked_sub(RECORD) {
            Some(place) => &self.records[place as usize + 1..][..record::width(slot.head)],
            None => std::slice::from_ref(&slot.head),
        }
    }

    #[inline(always)]
    fn count_in(&self, slot: &Slot) -> u64 {
        slot.value.checked_sub(RECORD).map_or(slot.value, |place| self.records[place as usize])
    }

    #[inline(always)]
    pub fn add(&mut self, key: &[u64], count: u64) {
        let at = self.search(key);
        let slot = &mut self.slots[at];
        slot.head = key[0];
        if key.len() > 1 && slot.value == 0 {
            slot.value = RECORD | self.records.len() as u64;
            self.records.push(0);
            self.records.extend_from_slice(key);
        }
        let total = match key {
            [_] => &mut slot.value,
            _ => &mut self.records[(slot.value - RECORD) as usize],
        };
        self.len += usize::from(*total == 0);
        *total += count;
        if self.len * 2 > self.slots.len() {
            self.resize(self.slots.len() * 2);
        }
    }

    pub fn reserve(&mut self, keys: usize) {
        if self.slots.len() < keys * 2 {
            self.resize((keys * 2).next_power_of_two());
        }
    }

    #[cold]
    fn resize(&mut self, slots: usize) {
        let larger = vec![Slot::default(); slots];
        for slot in
            std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.value != 0)
        {
            let mut at = self.home(slot.head);
            while self.slots[at].value != 0 {
                at = (at + 1) & (self.slots.len() - 1);
            }
            self.slots[at] = slot;
        }
    }

    #[inline(always)]
    pub fn count(&self, key: &[u64]) -> u64 {
        self.count_in(&self.slots[self.search(key)])
    }

    /// A number below [`Self::ids`] that stands for `key`, until another key is added.
    #[inline(always)]
    pub fn id(&self, key: &[u64]) -> Option<usize> {
        Some(self.search(key)).filter(|at| self.slots[*at].value != 0)
    }

    pub fn ids(&self) -> usize {
        self.slots.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u64], u64)> {
        self.slots
            .iter()
            .filter(|slot| slot.value != 0)
            .map(|slot| (self.key(slot), self.count_in(slot)))
    }

    /// With zeros among them.
    pub fn counts(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().map(|slot| self.count_in(slot))
    }

    pub fn duplicates(&self) -> Duplicates {
        self.counts().fold(Duplicates::default(), |sum, count| {
            let keys = u64::from(count > 1);
            sum + Duplicates { keys, rows: keys * count }
        })
    }

    /// The repeated keys whose first word passes `test`.
    pub fn repeated(&self, test: impl Fn(u64) -> bool) -> impl Iterator<Item = (&[u64], u64)> {
        // A test for low hashes then fails for the other slots too, so the branch is predictable.
        let head = |slot: &Slot| select_unpredictable(slot.value > 1, slot.head, u64::MAX);
        let picked = self.slots.iter().filter(move |slot| test(head(slot)));
        picked.map(|slot| (self.key(slot), self.count_in(slot))).filter(|(_, count)| *count > 1)
    }

    pub fn record_words(&self) -> usize {
        self.records.len()
    }

    pub fn len(&self) -> usize {
        self.len
    }
}
