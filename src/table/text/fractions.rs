//! Reads columns of printed decimals and doubles. Each function returns what [`Cells::fill`] does.

use super::cells::{Cells, Span};
use super::printed::{LONG, Printed, SHORT, any_double};
use super::quick::Spelling;
use std::ops::Range;

pub fn doubles(slots: &mut [f64], cells: &Cells, spelling: Spelling) -> Option<bool> {
    fill(slots, cells, spelling, Printed::double, |cell| any_double(&cells.text[cell]))
}

pub fn decimals<T>(
    slots: &mut [T],
    cells: &Cells,
    (precision, scale): (u8, u8),
    spelling: Spelling,
    keep: impl Fn(i128) -> T + Copy,
) -> Option<bool> {
    let whole_digits = precision.checked_sub(scale)?;
    fill(
        slots,
        cells,
        spelling,
        #[inline(always)]
        move |number| number.decimal(whole_digits, scale, spelling).map(keep),
        |_| None,
    )
}

/// Short numbers take half the time, and the first tells which kind to expect.
#[inline(always)]
fn fill<T>(
    slots: &mut [T],
    cells: &Cells,
    spelling: Spelling,
    convert: impl Fn(Printed) -> Option<T> + Copy,
    otherwise: impl Fn(Range<usize>) -> Option<T>,
) -> Option<bool> {
    let text = cells.text.as_bytes();
    let is_short = |span: &Span| Printed::scan::<SHORT>(text, span.range(), spelling).is_some();
    if !cells.spans.iter().find(|span| !span.is_null()).is_none_or(is_short) {
        return cells.fill(slots, reader::<LONG, T>(spelling, convert, &otherwise));
    }
    let long = reader::<LONG, T>(spelling, convert, &otherwise);
    let long = |cell: Range<usize>| long(text, cell.start, cell.end);
    cells.fill(slots, reader::<SHORT, T>(spelling, convert, &long))
}

#[inline(always)]
fn reader<const LANES: usize, T>(
    spelling: Spelling,
    convert: impl Fn(Printed) -> Option<T>,
    otherwise: &impl Fn(Range<usize>) -> Option<T>,
) -> impl Fn(&[u8], usize, usize) -> Option<T> {
    #[inline(always)]
    move |text, start, end| {
        if let Some(number) = Printed::scan::<LANES>(text, start..end, spelling)
            && let Some(value) = convert(number)
        {
            return Some(value);
        }
        seldom(otherwise, start..end)
    }
}

#[cold]
#[inline(never)]
fn seldom<T>(read: &impl Fn(Range<usize>) -> T, cell: Range<usize>) -> T {
    read(cell)
}
