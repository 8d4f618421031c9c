//! Keys gathered into runs, each sorted by hash partition and kept in memory or spilled.

use super::memory::{Memory, Reservation};
use super::record;
use super::spill::{Spill, Spilled};
use crate::cpu::prefetch;
use crate::per_thread::PerThread;
use anyhow::Result;
use parking_lot::Mutex;
use rayon::prelude::*;
use std::ops::Range;

/// About as many keys as can be checked within a core's own cache.
const KEYS_PER_PARTITION: u64 = 16_000;

/// How entries are laid out. Each starts with a word whose top bits are a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub records: bool,
    /// Whether the key is followed by the position of its row.
    pub positioned: bool,
}

impl Shape {
    pub const WORDS: Self = Self { records: false, positioned: false };
    pub const RECORDS: Self = Self { records: true, positioned: false };

    #[inline]
    pub fn entries(self, mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
        std::iter::from_fn(move || {
            let key_width = if self.records { record::width(*words.first()?) } else { 1 };
            words.split_off(..key_width + usize::from(self.positioned))
        })
    }
}

/// Splits hashes by their top bits, of which it uses at least one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Partitioning {
    bits: u32,
}

impl Partitioning {
    pub fn for_rows(rows: u64) -> Self {
        let ideal = (rows / KEYS_PER_PARTITION).next_power_of_two().ilog2();
        // Scattering slows down past a thousand destinations, so more are added only reluctantly.
        Self { bits: ideal.min(10).max(ideal.saturating_sub(4)).clamp(1, 14) }
    }

    pub fn count(self) -> usize {
        1 << self.bits
    }

    #[inline]
    pub fn of(self, hash: u64) -> usize {
        (hash >> (64 - self.bits)) as usize
    }

    /// One of `slots` places within a partition, from the bits that did not choose the partition.
    #[inline]
    pub fn slot(self, hash: u64, slots: usize) -> usize {
        ((u128::from(hash << self.bits) * slots as u128) >> 64) as usize
    }
}

pub(super) struct Runs<'m> {
    pub shape: Shape,
    pub partitioning: Partitioning,
    pub memory: &'m Memory,
    run_words: usize,
    staged: PerThread<Staged>,
    finished: Mutex<Vec<Run<'m>>>,
    sealed: Vec<Run<'m>>,
    spill: Spill<'m>,
}

/// Entries not yet in a run.
#[derive(Default)]
struct Staged {
    words: Vec<u64>,
    parts: Vec<usize>,
}

struct Run<'m> {
    /// Those that were named for its entries.
    parts: Vec<usize>,
    /// Where each partition begins, and then the end.
    starts: Vec<usize>,
    place: Place<'m>,
}

enum Place<'m> {
    Memory { words: Vec<u64>, _share: Reservation<'m> },
    Disk(Spilled),
}

impl<'m> Runs<'m> {
    pub fn new(shape: Shape, partitioning: Partitioning, memory: &'m Memory) -> Self {
        // A longer run is sorted outside the cache, and a shorter one is read in scraps.
        let wanted = (partitioning.count() * 128).max(1 << 16);
        Self {
            shape,
            partitioning,
            memory,
            run_words: wanted.min(memory.scratch() / 16),
            staged: PerThread::default(),
            finished: Mutex::default(),
            sealed: Vec::new(),
            spill: Spill::new(memory),
        }
    }

    pub fn push(&self, entries: &[u64]) -> Result<()> {
        self.push_from(entries, None)
    }

    /// See [`Partition::for_each_run`].
    pub fn push_from(&self, entries: &[u64], part: Option<usize>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut staged = self.staged.mine();
        if staged.words.len() + entries.len() > self.run_words {
            self.flush(&mut staged)?;
        }
        staged.words.extend_from_slice(entries);
        let is_new = |part: &usize| staged.parts.last() != Some(part);
        let part = part.filter(is_new);
        staged.parts.extend(part);
        Ok(())
    }

    /// Ends the pushing, so that partitions can be read.
    pub fn seal(&mut self) -> Result<()> {
        self.staged.take_all().try_for_each(|mut staged| self.flush(&mut staged))?;
        self.sealed.append(self.finished.get_mut());
        Ok(())
    }

    pub fn words(&self) -> usize {
        self.words_in(&(0..self.partitioning.count()))
    }

    fn words_in(&self, partitions: &Range<usize>) -> usize {
        self.sealed.iter().map(|run| run.span(partitions).len()).sum()
    }

    fn flush(&self, staged: &mut Staged) -> Result<()> {
        if staged.words.is_empty() {
            return Ok(());
        }
        let (words, starts) = self.scatter(&staged.words);
        staged.words.clear();
        let place = match self.memory.reserve_spillable(size_of_val(&words[..])) {
            Some(_share) => Place::Memory { words, _share },
            None => Place::Disk(self.spill.append(&words)?),
        };
        self.finished.lock().push(Run { parts: std::mem::take(&mut staged.parts), starts, place });
        Ok(())
    }

    /// A counting sort by partition.
    fn scatter(&self, staged: &[u64]) -> (Vec<u64>, Vec<usize>) {
        let (shape, partitioning) = (self.shape, self.partitioning);
        let mut starts = vec![0; partitioning.count() + 1];
        if shape == Shape::WORDS {
            staged.iter().for_each(|word| starts[partitioning.of(*word) + 1] += 1);
        } else {
            shape
                .entries(staged)
                .for_each(|entry| starts[partitioning.of(entry[0]) + 1] += entry.len());
        }
        for partition in 1..starts.len() {
            starts[partition] += starts[partition - 1];
        }
        let (mut words, mut next) = (vec![0; staged.len()], starts.clone());
        if shape == Shape::WORDS {
            for word in staged {
                let at = &mut next[partitioning.of(*word)];
                words[*at] = *word;
                *at += 1;
            }
        } else {
            for entry in shape.entries(staged) {
                let at = &mut next[partitioning.of(entry[0])];
                words[*at..][..entry.len()].copy_from_slice(entry);
                *at += entry.len();
            }
        }
        (words, starts)
    }

    /// Visits every partition, on all cores, together with the same partition of each of `others`.
    pub fn map_partitions<const N: usize, T: Send>(
        stores: [&Self; N],
        visit: impl Fn([Partition; N]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (count, scratch) = (stores[0].partitioning.count(), stores[0].memory.scratch());
        // Neighbouring partitions are loaded together, so that a spill file is read in long pieces.
        let bytes_each = stores.iter().map(|store| store.words()).sum::<usize>() * 8 / count;
        let most = count.div_ceil(4 * rayon::current_num_threads());
        let step = (scratch / 2 / bytes_each.max(1)).clamp(1, most);
        let groups = (0..count).into_par_iter().step_by(step).map(|first| {
            let group = first..count.min(first + step);
            let loaded =
                stores.iter().map(|store| store.load(&group)).collect::<Result<Vec<_>>>()?;
            let partition = |number, store: usize| Partition {
                runs: stores[store],
                number,
                loaded: loaded[store].as_ref(),
            };
            group
                .map(|number| visit(std::array::from_fn(|store| partition(number, store))))
                .collect()
        });
        let groups: Vec<Vec<T>> = groups.collect::<Result<_>>()?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// Reads the spilled part of `group`, unless one key is so common that it would not fit.
    fn load(&self, group: &Range<usize>) -> Result<Option<Loaded>> {
        if self.words_in(group) * 8 > self.memory.scratch() {
            return Ok(None);
        }
        let pieces = self.sealed.iter().map(|run| self.read(run, group));
        Ok(Some(Loaded { first: group.start, pieces: pieces.collect::<Result<_>>()? }))
    }

    fn read(&self, run: &Run, partitions: &Range<usize>) -> Result<Vec<u64>> {
        let Place::Disk(spilled) = run.place else { return Ok(Vec::new()) };
        self.spill.read(spilled, run.span(partitions))
    }
}

impl Run<'_> {
    fn span(&self, partitions: &Range<usize>) -> Range<usize> {
        self.starts[partitions.start]..self.starts[partitions.end]
    }
}

struct Loaded {
    first: usize,
    /// One for each run; empty for those in memory.
    pieces: Vec<Vec<u64>>,
}

/// All entries whose hashes share their top bits. Equal keys are always in the same partition.
pub(super) struct Partition<'a, 'm> {
    pub runs: &'a Runs<'m>,
    pub number: usize,
    loaded: Option<&'a Loaded>,
}

impl Partition<'_, '_> {
    pub fn words(&self) -> usize {
        self.runs.words_in(&(self.number..self.number + 1))
    }

    pub fn for_each_slice(&self, mut visit: impl FnMut(&[u64])) -> Result<()> {
        self.for_each_run(|words, _| visit(words))
    }

    /// The entries from each run, with the parts that the whole run came from.
    pub fn for_each_run(&self, mut visit: impl FnMut(&[u64], &[usize])) -> Result<()> {
        let mut coming = self.held(0);
        for (index, run) in self.runs.sealed.iter().enumerate() {
            let held = std::mem::replace(&mut coming, self.held(index + 1));
            coming.unwrap_or_default().iter().step_by(8).take(32).for_each(|word| prefetch(word));
            match held {
                Some(words) => visit(words, &run.parts),
                None => visit(&self.runs.read(run, &(self.number..self.number + 1))?, &run.parts),
            }
        }
        Ok(())
    }

    /// The entries from one run, unless they are still on disk.
    fn held(&self, index: usize) -> Option<&[u64]> {
        let run = self.runs.sealed.get(index)?;
        let span = run.span(&(self.number..self.number + 1));
        if let Place::Memory { words, .. } = &run.place {
            return Some(&words[span]);
        }
        let Loaded { first, pieces } = self.loaded?;
        Some(&pieces[index][span.start - run.starts[*first]..][..span.len()])
    }

    pub fn for_each_entry(&self, mut visit: impl FnMut(&[u64])) -> Result<()> {
        self.for_each_slice(|words| self.runs.shape.entries(words).for_each(&mut visit))
    }
}
