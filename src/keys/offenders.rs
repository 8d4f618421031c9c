//! A count of rows, with the first few of them or with all.

use roaring::{RoaringBitmap, RoaringTreemap};

/// How many violations a report shows of each constraint.
pub const SAMPLES: usize = 3;

/// A row's place in its table's scan. The order is file order, whichever thread read the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub(super) u64);

impl Position {
    pub fn new(part: usize, offset: usize) -> Self {
        Self((part as u64) << 32 | offset as u64)
    }

    pub fn part(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn offset(self) -> usize {
        self.0 as u32 as usize
    }

    /// Each part that has any of `positions`, with their offsets.
    pub fn by_part(positions: &RoaringTreemap) -> impl Iterator<Item = (usize, &RoaringBitmap)> {
        positions.bitmaps().map(|(part, offsets)| (part as usize, offsets))
    }
}

impl From<Position> for u64 {
    fn from(position: Position) -> Self {
        position.0
    }
}

/// Which positions to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    First,
    All,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offenders {
    pub count: u64,
    /// The lowest positions, in order.
    pub first: Vec<Position>,
    /// Empty unless all are kept.
    pub all: RoaringTreemap,
}

impl Offenders {
    /// Counts `count` rows of one part. `offsets` lists them in rising order and is read lazily.
    pub fn add(
        &mut self,
        count: usize,
        part: usize,
        offsets: impl Iterator<Item = usize>,
        keep: Keep,
    ) {
        let kept = if keep == Keep::All { count } else { count.min(SAMPLES) };
        offsets.take(kept).for_each(|offset| self.add_one(Position::new(part, offset), keep));
        self.count += (count - kept) as u64;
    }

    pub fn add_one(&mut self, position: Position, keep: Keep) {
        self.count += 1;
        if keep == Keep::All {
            self.all.insert(position.0);
        }
        if self.first.get(SAMPLES - 1).is_none_or(|last| position < *last) {
            self.keep_first([position]);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.all |= other.all;
        self.keep_first(other.first);
    }

    fn keep_first(&mut self, more: impl IntoIterator<Item = Position>) {
        self.first.extend(more);
        self.first.sort_unstable();
        self.first.truncate(SAMPLES);
    }
}
