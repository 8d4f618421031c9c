//! Turns key columns into words and records, a cache-sized tile at a time.

use super::layout::Layout;
use super::record;
use super::runs::Shape;
use crate::cpu::vectorised;
use anyhow::Result;
use polars_arrow::array::BinaryViewArray;
use polars_arrow::bitmap::Bitmap;
use polars_arrow::bitmap::bitmask::BitMask;
use polars_buffer::Buffer;
use std::ops::Range;
use std::sync::LazyLock;

const TILE_ROWS: usize = 2048;

/// For each byte, the places of its set bits and their number.
static ONES: LazyLock<[([u16; 8], usize); 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let mut places = (0..8).filter(|place| byte >> place & 1 == 1);
        (std::array::from_fn(|_| places.next().unwrap_or(0)), byte.count_ones() as usize)
    })
});

/// Values that are equal exactly when their bits are. `Narrow` and `Long` compare with each other;
/// the others only with their own kind.
#[derive(Clone)]
pub enum KeyColumn {
    Narrow(Buffer<i32>),
    Long(Buffer<i64>),
    Wide(Buffer<i128>),
    Bytes(BinaryViewArray),
}

/// The keys of one batch.
pub struct Keys {
    pub columns: Vec<KeyColumn>,
    pub rows: usize,
    /// The rows that have a key, if not all.
    pub present: Option<Bitmap>,
}

impl Keys {
    pub(super) fn for_each_tile(
        &self,
        layout: &Layout,
        mut visit: impl FnMut(&mut Tile) -> Result<()>,
    ) -> Result<()> {
        self.for_tiles_while(layout, |tile| visit(tile).map(|()| true))
    }

    pub(super) fn for_tiles_while(
        &self,
        layout: &Layout,
        mut visit: impl FnMut(&mut Tile) -> Result<bool>,
    ) -> Result<()> {
        let packs = layout.packs(&self.columns);
        let mut tile = Tile::default();
        for start in (0..self.rows).step_by(TILE_ROWS) {
            let rows = start..self.rows.min(start + TILE_ROWS);
            tile.select(&rows, self.present.as_ref());
            if packs {
                tile.words.resize(rows.len(), 0);
                if !layout.pack(&self.columns, &rows, &mut tile.words) {
                    tile.divert_misfits(&layout.fitting(&self.columns, &rows));
                }
                tile.keep_selected_words();
            } else {
                tile.record_rows.append(&mut tile.selected);
            }
            tile.write_records(&self.columns)?;
            if !visit(&mut tile)? {
                break;
            }
        }
        Ok(())
    }
}

/// The keys of up to [`TILE_ROWS`] rows. Each is in `words` or in `records`, never in both.
#[derive(Default)]
pub(super) struct Tile {
    pub words: Vec<u64>,
    /// Whole keys, back to back. See [`record`].
    pub records: Vec<u64>,
    /// The full hash of each record.
    pub fingerprints: Vec<u64>,
    first_row: usize,
    /// Rows that have a key, counted from `first_row`; after encoding, the rows of `words`.
    selected: Vec<u16>,
    record_rows: Vec<u16>,
}

impl Tile {
    pub fn row_of_word(&self, index: usize) -> usize {
        self.first_row + usize::from(self.selected[index])
    }

    pub fn row_of_record(&self, index: usize) -> usize {
        self.first_row + usize::from(self.record_rows[index])
    }

    /// The words and then the records, each with its row.
    pub fn keys(&self) -> impl Iterator<Item = (usize, &[u64])> {
        let words = self.words.iter().map(std::slice::from_ref).enumerate();
        let records = Shape::RECORDS.entries(&self.records).enumerate();
        let words = words.map(|(index, word)| (self.row_of_word(index), word));
        words.chain(records.map(|(index, record)| (self.row_of_record(index), record)))
    }

    /// Replaces each word by its hash. Distinct words keep distinct hashes, so nothing is lost.
    pub fn scramble_words(&mut self) {
        vectorised(
            #[inline(always)]
            || self.words.iter_mut().for_each(|word| *word = scramble(*word)),
        );
    }

    /// Follows the key of each chosen row with a copy. The keys lose their rows and fingerprints.
    pub fn repeat(&mut self, is_chosen: impl Fn(usize) -> bool) {
        let mut words = Vec::with_capacity(self.words.len() * 2);
        let mut records = Vec::with_capacity(self.records.len() * 2);
        self.keys().for_each(|(row, key)| {
            let keys = if key.len() == 1 { &mut words } else { &mut records };
            keys.extend_from_slice(key);
            if is_chosen(row) {
                keys.extend_from_slice(key);
            }
        });
        *self = Self { words, records, ..Self::default() };
    }

    fn select(&mut self, rows: &Range<usize>, present: Option<&Bitmap>) {
        self.first_row = rows.start;
        self.record_rows.clear();
        self.selected.clear();
        self.selected.extend(0..rows.len() as u16);
        let Some(present) = present else { return };
        self.selected.extend([0; 8]);
        let (selected, mut count, ones) = (self.selected.as_mut_slice(), 0, &*ONES);
        let mask = BitMask::from_bitmap(present).sliced(rows.start, rows.len());
        for first in (0..rows.len()).step_by(32) {
            for (first, byte) in (first as u16..).step_by(8).zip(mask.get_u32(first).to_le_bytes())
            {
                let (places, more) = &ones[usize::from(byte)];
                selected[count..count + 8].copy_from_slice(&places.map(|place| first + place));
                count += more;
            }
        }
        self.selected.truncate(count);
    }

    fn keep_selected_words(&mut self) {
        if self.selected.len() < self.words.len() {
            let words = self.words.as_mut_slice();
            for (index, row) in self.selected.iter().enumerate() {
                words[index] = words[usize::from(*row)];
            }
            self.words.truncate(self.selected.len());
        }
    }

    fn divert_misfits(&mut self, fitting: &[bool]) {
        let (selected, mut count) = (self.selected.as_mut_slice(), 0);
        for index in 0..selected.len() {
            let row = selected[index];
            if fitting[usize::from(row)] {
                selected[count] = row;
                count += 1;
            } else {
                self.record_rows.push(row);
            }
        }
        self.selected.truncate(count);
    }

    fn write_records(&mut self, columns: &[KeyColumn]) -> Result<()> {
        let rows = self.record_rows.iter().map(|row| self.first_row + usize::from(*row));
        record::write(columns, rows, &mut self.records, &mut self.fingerprints)
    }
}

pub(super) const ODD: [u64; 3] =
    [0x9E37_79B9_7F4A_7C15, 0xD6E8_FEB8_6659_FD93, 0xA076_1D64_78BD_642F];

/// A bijection, because each of its steps can be undone.
#[inline]
pub(super) fn scramble(word: u64) -> u64 {
    let mixed = word.wrapping_mul(ODD[0]);
    (mixed ^ mixed >> 32).wrapping_mul(ODD[1])
}
