//! Reads columns of plainly spelt numbers, booleans and dates many bytes at a time. One value that is
//! spelt any other way ends the attempt, and the column goes to the general reader.

use super::cells::Cells;
use super::fractions;
use super::value::number::split_digits;
use super::value::time::days_since_epoch;
use crate::schema::SqlType;
use polars::prelude::{
    BooleanChunked, ChunkCompareEq, ChunkedArray, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, Int128Type, IntoSeries, PolarsNumericType, Series,
};
use std::convert::identity;
use std::hint::select_unpredictable;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// How values may be spelt.
#[derive(Clone, Copy)]
pub struct Spelling {
    pub mark: u8,
    /// Whether a decimal may have an exponent or fewer places than the scale, and a boolean capitals.
    pub is_loose: bool,
    /// How many significant digits a decimal may have.
    pub most_digits: u8,
}

impl Spelling {
    pub fn any(mark: u8) -> Self {
        Self { mark, is_loose: true, most_digits: SqlType::MAX_PRECISION }
    }
}

pub fn read(cells: &Cells, to: &SqlType, spelling: Spelling) -> Option<Series> {
    Some(match *to {
        SqlType::TinyInt => integers::<Int8Type>(cells)?.into_series(),
        SqlType::SmallInt => integers::<Int16Type>(cells)?.into_series(),
        SqlType::Int => integers::<Int32Type>(cells)?.into_series(),
        SqlType::BigInt => integers::<Int64Type>(cells)?.into_series(),
        SqlType::Double if spelling.mark == b'.' => {
            filled::<Float64Type>(cells, |slots| fractions::doubles(slots, cells, spelling))?
                .into_series()
        }
        SqlType::Boolean => booleans(cells, spelling.is_loose)?.into_series(),
        SqlType::Date => column::<Int32Type>(cells, date)?.into_date().into_series(),
        SqlType::Decimal { precision, scale } => {
            let units = filled::<Int128Type>(cells, |slots| {
                fractions::decimals(slots, cells, (precision, scale), spelling, identity)
            })?;
            units.into_decimal_unchecked(precision.into(), scale.into()).into_series()
        }
        _ => return None,
    })
}

/// Whether [`read`] would succeed. Decimals are only looked over, which takes half the time.
pub fn can_read(cells: &Cells, to: &SqlType, spelling: Spelling) -> bool {
    let SqlType::Decimal { precision, scale } = *to else {
        return read(cells, to, spelling).is_some();
    };
    // With nothing to keep, the compiler leaves the arithmetic out.
    let nothing = &mut vec![(); cells.spans.len()];
    fractions::decimals(nothing, cells, (precision, scale), spelling, drop).is_some()
}

#[inline(always)]
fn column<T: PolarsNumericType>(
    cells: &Cells,
    read: impl Fn(&[u8], usize, usize) -> Option<T::Native>,
) -> Option<ChunkedArray<T>> {
    filled(cells, |slots| cells.fill(slots, read))
}

fn filled<T: PolarsNumericType>(
    cells: &Cells,
    fill: impl FnOnce(&mut [T::Native]) -> Option<bool>,
) -> Option<ChunkedArray<T>> {
    let mut values = vec![T::Native::default(); cells.spans.len()];
    let validity = if fill(&mut values)? { cells.validity() } else { None };
    Some(ChunkedArray::from_vec_validity("".into(), values, validity))
}

fn integers<T: PolarsNumericType<Native: TryFrom<i64>>>(cells: &Cells) -> Option<ChunkedArray<T>> {
    column(
        cells,
        #[inline(always)]
        |text, start, end| {
            let value = if *text.get(start)? == b'-' {
                -i64::try_from(whole(text, start + 1, end)?).ok().filter(|value| *value != 0)?
            } else {
                whole(text, start, end)?.try_into().ok()?
            };
            value.try_into().ok()
        },
    )
}

fn booleans(cells: &Cells, any_case: bool) -> Option<BooleanChunked> {
    const TRUE: u64 = u64::from_le_bytes(*b"\0\0\0\0true");
    const FALSE: u64 = u64::from_le_bytes(*b"\0\0\0false");
    let lower = if any_case { u64::from_le_bytes([b'a' - b'A'; 8]) } else { 0 };
    let values = column::<Int8Type>(
        cells,
        #[inline(always)]
        |text, start, end| {
            let length = Some(end - start).filter(|length| (4..=5).contains(length))?;
            let (letters, is_true) =
                ((word(text, start) | lower) << (64 - 8 * length), length == 4);
            (letters == select_unpredictable(is_true, TRUE, FALSE)).then_some(is_true.into())
        },
    );
    Some(values?.equal(1))
}

/// Whether every cell is a row of digits, perhaps after a plus sign.
pub fn are_codes(cells: &Cells) -> bool {
    cells.iter().flatten().all(|cell| {
        let digits = cell.strip_prefix('+').unwrap_or(cell).as_bytes();
        matches!(split_digits(digits), ([_, ..], []))
    })
}

/// The value of up to 19 digits, perhaps after a plus sign.
#[inline]
pub fn code(text: &str) -> Option<u64> {
    digits(text.as_bytes(), text.starts_with('+').into(), text.len())
}

#[inline(always)]
fn date(text: &[u8], start: usize, end: usize) -> Option<i32> {
    let bytes: &[u8; 10] = text.get(start..end)?.try_into().ok()?;
    let (head, day) = (word(bytes, 0), u64::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    let packed = (head & 0xFFFF_FFFF | (head >> 8) & 0xFFFF_0000_0000 | day << 48) ^ ZEROS;
    if bytes[4] != b'-' || bytes[7] != b'-' || !are_digits(packed) {
        return None;
    }
    let pairs = packed * 10 + (packed >> 8);
    let pair = |index: u32| u32::from((pairs >> (16 * index)) as u8);
    days_since_epoch(pair(0) * 100 + pair(1), pair(2), pair(3))
}

/// Digits with no zero in front.
#[inline(always)]
fn whole(text: &[u8], start: usize, end: usize) -> Option<u64> {
    let is_padded = (*text.get(start)? == b'0') & (end > start + 1);
    if is_padded { None } else { digits(text, start, end) }
}

#[inline(always)]
fn digits(text: &[u8], start: usize, end: usize) -> Option<u64> {
    const EIGHT: u64 = 100_000_000;
    match end.wrapping_sub(start) {
        count @ 1..=8 => group(text, start, count),
        // One arm, because long numbers have a digit more or less by chance.
        count @ 9..=19 => {
            let (high, middle) = (count.saturating_sub(16), (count - 8).min(8));
            let front = group(text, start, high)? * EIGHT + group(text, start + high, middle)?;
            Some(front * EIGHT + group(text, end - 8, 8)?)
        }
        _ => None,
    }
}

/// Up to eight digits.
#[inline(always)]
fn group(text: &[u8], start: usize, count: usize) -> Option<u64> {
    let digits = (word(text, start) ^ ZEROS).unbounded_shl(64 - 8 * count as u32);
    are_digits(digits).then(|| combine(digits))
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> u64 {
    #[cold]
    fn last(bytes: &[u8]) -> u64 {
        bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
    let bytes = text.get(at..).unwrap_or_default();
    bytes.first_chunk().map_or_else(|| last(bytes), |bytes| u64::from_le_bytes(*bytes))
}

#[inline(always)]
fn are_digits(word: u64) -> bool {
    non_digits(word) == 0
}

/// Marks the first byte above 9, and maybe later ones: adding 0x76 to it sets its top bit.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word | word.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080
}

/// Eight digits, the first in the lowest byte, joined in pairs, then fours, then all.
#[inline(always)]
fn combine(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
