//! Holds each distinct record once, in a table that all threads fill together. It suits keys that
//! mostly repeat, which runs would hold once for every row.
//!
//! A slot is filled once and never emptied. So every row of one key meets the same fate: all are
//! counted here, or all are turned away, to be counted elsewhere.

use super::bitmap::zeroed;
use super::examples::Examples;
use super::memory::{Memory, Reservation};
use super::record;
use super::runs::Shape;
use super::set::Duplicates;
use crate::cpu::prefetch;
use crate::per_thread::PerThread;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// A key is turned away if this many slots from its home on hold other keys.
const REACH: usize = 16;
/// Most keys are within this many.
const USUAL_REACH: usize = 4;
/// How many keys take each step together.
const GROUP: usize = 128;
const BLOCK_WORDS: usize = 1 << 16;
const MOST_BLOCKS: usize = (1 << 32) / BLOCK_WORDS;

/// From its low bits up, a slot holds the place of a key's values, this flag, and the key's mark.
const REPEATED: u64 = 1 << 32;
const MARK_SHIFT: u32 = 33;
const VACANT: u64 = 0;
/// Taken by a key that there was no memory for. It turns away every key that gets this far.
const CLOSED: u64 = 1;

pub(super) struct Distinct<'m> {
    slots: Vec<AtomicU64>,
    /// Records without their heads.
    blocks: Vec<OnceLock<Block<'m>>>,
    blocks_used: AtomicUsize,
    writers: PerThread<Writer>,
    memory: &'m Memory,
    _share: Reservation<'m>,
}

struct Block<'m> {
    words: Vec<AtomicU64>,
    _share: Reservation<'m>,
}

#[derive(Default)]
struct Writer {
    /// What is left of this thread's block.
    room: Range<usize>,
    found: Duplicates,
}

/// Some rows that have one key.
struct Arrival<'a> {
    key: &'a [u64],
    rows: u64,
    reach: &'a [AtomicU64],
}

impl<'m> Distinct<'m> {
    pub fn new(keys: u64, memory: &'m Memory) -> Option<Self> {
        let slots = usize::try_from(keys.checked_add(keys / 3)?).ok()?.checked_add(REACH + 1)?;
        let _share = memory.reserve_spillable(slots.checked_mul(8)?)?;
        let blocks = (slots / 1024 + rayon::current_num_threads()).min(MOST_BLOCKS);
        let blocks = (0..blocks).map(|_| OnceLock::new()).collect();
        let (blocks_used, writers) = Default::default();
        Some(Self { slots: zeroed(slots), blocks, blocks_used, writers, memory, _share })
    }

    /// Returns the records that were turned away.
    pub fn insert(&self, records: &[u64], examples: &Examples) -> Vec<u64> {
        let (mut writer, mut turned_away) = (self.writers.mine(), Vec::new());
        let mut keys = Shape::RECORDS.entries(records);
        let (mut group, mut twins) =
            (Vec::<Arrival>::with_capacity(GROUP), Vec::with_capacity(GROUP));
        loop {
            group.clear();
            for key in keys.by_ref().take(GROUP) {
                match group.last_mut() {
                    // In sorted data, the rows of a key follow each other.
                    Some(last) if record::is_same(last.key, key) => last.rows += 1,
                    _ => group.push(Arrival { key, rows: 1, reach: self.reach(key) }),
                }
            }
            if group.is_empty() {
                return turned_away;
            }
            twins.clear();
            twins.extend(group.iter().map(|arrival| self.likely_twin(arrival)));
            for (arrival, twin) in group.iter().zip(&twins) {
                let Arrival { key, rows, .. } = *arrival;
                let found = match twin {
                    Some((slot, values)) if are_same(values, &key[1..]) => Some((*slot, false)),
                    _ => self.find_or_store(arrival, &mut writer.room),
                };
                let Some((slot, is_new)) = found else {
                    (0..rows).for_each(|_| turned_away.extend_from_slice(key));
                    continue;
                };
                writer.found.rows += rows - u64::from(is_new);
                let is_newly_repeated = if is_new { rows > 1 } else { is_first_to_repeat(slot) };
                if is_newly_repeated {
                    writer.found = writer.found + Duplicates { keys: 1, rows: 1 };
                    examples.offer(key);
                }
            }
        }
    }

    pub fn duplicates(self) -> Duplicates {
        self.writers.take_all().fold(Duplicates::default(), |sum, writer| sum + writer.found)
    }

    /// The slots that the key can be in, which are asked for.
    #[inline(always)]
    fn reach(&self, key: &[u64]) -> &[AtomicU64] {
        let home = (u128::from(key[0]) * (self.slots.len() - REACH) as u128) >> 64;
        let reach = &self.slots[home as usize..][..REACH];
        prefetch(&reach[0]);
        prefetch(&reach[USUAL_REACH - 1]);
        reach
    }

    /// A slot nearby that has the key's mark, and its values, which are asked for.
    #[inline(always)]
    fn likely_twin<'s>(
        &'s self,
        arrival: &Arrival<'s>,
    ) -> Option<(&'s AtomicU64, &'s [AtomicU64])> {
        let (mark, mut likely) = (mark(arrival.key)?, (&arrival.reach[0], VACANT));
        for slot in &arrival.reach[..USUAL_REACH] {
            let held = slot.load(Acquire);
            likely = select_unpredictable(held >> MARK_SHIFT == mark, (slot, held), likely);
        }
        let (slot, held) = Some(likely).filter(|(_, held)| *held != VACANT)?;
        let values = self.values(held as u32 as usize, arrival.key.len() - 1)?;
        prefetch(values.first()?);
        prefetch(values.last()?);
        Some((slot, values))
    }

    /// The key's slot and whether it is new, or `None` if the key is turned away.
    #[inline(always)]
    fn find_or_store<'s>(
        &self,
        arrival: &Arrival<'s>,
        room: &mut Range<usize>,
    ) -> Option<(&'s AtomicU64, bool)> {
        let (mark, values) = (mark(arrival.key)?, &arrival.key[1..]);
        for slot in arrival.reach {
            let mut held = slot.load(Acquire);
            if held == VACANT {
                let stored = self.store(values, room);
                let head = mark << MARK_SHIFT | if arrival.rows > 1 { REPEATED } else { 0 };
                let claim = stored.map_or(CLOSED, |place| head | place as u64);
                match slot.compare_exchange(VACANT, claim, AcqRel, Acquire) {
                    Ok(_) => return stored.map(|_| (slot, true)),
                    Err(earlier) => held = earlier,
                }
            }
            if held == CLOSED {
                return None;
            }
            if held >> MARK_SHIFT == mark
                && are_same(self.values(held as u32 as usize, values.len())?, values)
            {
                return Some((slot, false));
            }
        }
        None
    }

    #[inline(always)]
    fn values(&self, place: usize, count: usize) -> Option<&[AtomicU64]> {
        self.blocks.get(place / BLOCK_WORDS)?.get()?.words[place % BLOCK_WORDS..].get(..count)
    }

    /// Returns the place.
    #[inline(always)]
    fn store(&self, values: &[u64], room: &mut Range<usize>) -> Option<usize> {
        if room.len() < values.len() {
            *room = self.new_block()?;
        }
        let place = room.start;
        room.start += values.len();
        self.values(place, values.len())?
            .iter()
            .zip(values)
            .for_each(|(to, word)| to.store(*word, Relaxed));
        Some(place)
    }

    #[cold]
    fn new_block(&self) -> Option<Range<usize>> {
        let _share = self.memory.reserve_spillable(BLOCK_WORDS * 8)?;
        let number = self.blocks_used.fetch_add(1, Relaxed);
        self.blocks.get(number)?.set(Block { words: zeroed(BLOCK_WORDS), _share }).ok()?;
        Some(number * BLOCK_WORDS..(number + 1) * BLOCK_WORDS)
    }
}

#[inline(always)]
fn are_same(held: &[AtomicU64], values: &[u64]) -> bool {
    held.iter().zip(values).all(|(held, value)| held.load(Relaxed) == *value)
}

/// Reading first keeps a much repeated key from bouncing its slot between cores.
#[inline(always)]
fn is_first_to_repeat(slot: &AtomicU64) -> bool {
    slot.load(Relaxed) & REPEATED == 0 && slot.fetch_or(REPEATED, Relaxed) & REPEATED == 0
}

/// All of the record's form and some of its hash, in 31 bits that are never all zero. `None` for a
/// record that is too wide.
#[inline(always)]
fn mark(key: &[u64]) -> Option<u64> {
    let width = u8::try_from(key.len()).ok()?;
    Some((key[0] >> record::WIDTH_BITS << 8 | u64::from(width)) & u64::MAX >> MARK_SHIFT)
}
