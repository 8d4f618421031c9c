//! A key of any size as a run of words: a head with its hash and its width, then its values.

use super::encode::{KeyColumn, ODD};
use super::hex;
use crate::cpu::{LOOKAHEAD, prefetch, vectorised};
use anyhow::{Result, ensure};
use polars_arrow::array::View;
use polars_buffer::Buffer;

/// From its low bits up, the head holds the width in words, the spelling, and the hash.
pub(super) const WIDTH_BITS: u32 = 24;
const WIDTH_MASK: u64 = (1 << WIDTH_BITS) - 1;
pub(super) const FORM_BITS: u32 = WIDTH_BITS + 4;
/// A key that is one long text has no word for its length. Its spelling is this plus the length
/// modulo eight, or else that of [`hex`]. Every other key's is zero.
const LONG_TEXT: u64 = 8;

/// The head without the hash.
#[inline(always)]
pub(super) fn form(head: u64) -> u64 {
    head & ((1 << FORM_BITS) - 1)
}

#[inline(always)]
pub(super) fn width(head: u64) -> usize {
    (head & WIDTH_MASK) as usize
}

#[inline(always)]
pub(super) fn is_same(a: &[u64], b: &[u64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

/// Replaces `records` by those of `rows`, back to back, and `hashes` by their full hashes.
pub(super) fn write(
    columns: &[KeyColumn],
    rows: impl ExactSizeIterator<Item = usize> + Clone,
    records: &mut Vec<u64>,
    hashes: &mut Vec<u64>,
) -> Result<()> {
    let columns: Vec<_> = columns.iter().map(Values::of).collect();
    let words: usize = columns.iter().map(|values| values.words(rows.clone())).sum();
    records.resize(rows.len() + words, 0);
    hashes.resize(rows.len(), 0);
    let (written, widest) = vectorised(
        #[inline(always)]
        || match columns[..] {
            // The usual keys each get a loop of their own, which need not ask what it writes.
            [only @ Values::Wide(_)] => write_rows(&[only], rows, records, hashes),
            [only @ Values::Bytes(..)] => write_rows(&[only], rows, records, hashes),
            _ => write_rows(&columns, rows, records, hashes),
        },
    );
    records.truncate(written);
    ensure!(widest <= WIDTH_MASK as usize, "a key is longer than 128 MB");
    Ok(())
}

/// Returns the words written, and the greatest width.
#[inline(always)]
fn write_rows(
    columns: &[Values],
    rows: impl Iterator<Item = usize>,
    records: &mut [u64],
    hashes: &mut [u64],
) -> (usize, usize) {
    let (room, mut rest, mut widest) = (records.len(), records, 0);
    for (row, hash) in rows.zip(hashes) {
        let (mut record, mut spelling) = (Writer { words: rest, width: 1, state: ODD[0] }, 0);
        match columns {
            [Values::Bytes(views, buffers)] if let Some(text) = long_bytes(views, buffers, row) => {
                if let Some((hex_spelling, bits)) = hex::pack(text) {
                    spelling = hex_spelling;
                    record.pair(bits);
                } else {
                    spelling = LONG_TEXT + text.len() as u64 % 8;
                    record.bytes(text);
                }
            }
            _ => {
                for values in columns {
                    values.write(row, &mut record);
                }
            }
        }
        let Writer { words, width, state } = record;
        *hash = fold(state ^ spelling ^ (width as u64) << 8, ODD[2]);
        words[0] = *hash >> FORM_BITS << FORM_BITS | spelling << WIDTH_BITS | width as u64;
        (rest, widest) = (&mut words[width..], widest.max(width));
    }
    (room - rest.len(), widest)
}

/// Hashes a record while it writes it.
struct Writer<'w> {
    words: &'w mut [u64],
    width: usize,
    state: u64,
}

impl Writer<'_> {
    #[inline(always)]
    fn word(&mut self, word: u64) {
        self.words[self.width] = word;
        self.width += 1;
        self.state = fold(word ^ self.state, ODD[1]);
    }

    #[inline(always)]
    fn pair(&mut self, bits: u128) {
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        self.words[self.width..self.width + 2].copy_from_slice(&[low, high]);
        self.width += 2;
        self.state = fold(low ^ ODD[1], high ^ self.state);
    }

    /// Eight bytes or more. The last word may overlap the one before.
    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        let (pairs, rest) = bytes.as_chunks();
        pairs.iter().for_each(|pair| self.pair(u128::from_le_bytes(*pair)));
        if let (Some(word), 9..) = (rest.first_chunk(), rest.len()) {
            self.word(u64::from_le_bytes(*word));
        }
        if let (Some(word), 1..) = (bytes.last_chunk(), rest.len()) {
            self.word(u64::from_le_bytes(*word));
        }
    }
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Narrow(&'a [i32]),
    Long(&'a [i64]),
    Wide(&'a [i128]),
    Bytes(&'a [View], &'a [Buffer<u8>]),
}

impl<'a> Values<'a> {
    fn of(column: &'a KeyColumn) -> Self {
        match column {
            KeyColumn::Narrow(values) => Self::Narrow(values),
            KeyColumn::Long(values) => Self::Long(values),
            KeyColumn::Wide(values) => Self::Wide(values),
            KeyColumn::Bytes(values) => Self::Bytes(values.views(), values.data_buffers()),
        }
    }

    /// The most words that all of `rows` take.
    fn words(self, rows: impl ExactSizeIterator<Item = usize>) -> usize {
        let of_view = |view: &View| {
            if view.is_inline() { 2 } else { 1 + (view.length as usize).div_ceil(8) }
        };
        match self {
            Self::Narrow(_) | Self::Long(_) => rows.len(),
            Self::Wide(_) => rows.len() * 2,
            Self::Bytes(views, _) => rows.map(|row| of_view(&views[row])).sum(),
        }
    }

    #[inline(always)]
    fn write(self, row: usize, record: &mut Writer) {
        match self {
            Self::Narrow(values) => record.word(i64::from(values[row]) as u64),
            Self::Long(values) => record.word(values[row] as u64),
            Self::Wide(values) => record.pair(values[row] as u128),
            Self::Bytes(views, buffers) => write_bytes(views, buffers, row, record),
        }
    }
}

/// `None` for a value that is short enough to be in its view.
#[inline(always)]
fn long_bytes<'a>(views: &[View], buffers: &'a [Buffer<u8>], row: usize) -> Option<&'a [u8]> {
    let view = Some(&views[row]).filter(|view| !view.is_inline())?;
    let buffer = &buffers[view.buffer_idx as usize];
    // The values of a dictionary-encoded column lie in no order.
    if let Some(ahead) = views.get(row + LOOKAHEAD / 2) {
        prefetch(buffer.as_ptr().wrapping_add(ahead.offset as usize));
    }
    Some(&buffer[view.offset as usize..][..view.length as usize])
}

/// The length comes first, so that ("ab", "c") and ("a", "bc") differ.
#[inline(always)]
fn write_bytes(views: &[View], buffers: &[Buffer<u8>], row: usize, record: &mut Writer) {
    let (view, length) = (views[row], views[row].length as usize);
    let Some(bytes) = long_bytes(views, buffers, row) else {
        // Such a view is the length and then the bytes. Its padding is not trusted to be zero.
        return record.pair(view.as_u128() & u128::MAX >> (8 * (12 - length)));
    };
    record.word(length as u64);
    record.bytes(bytes);
}
