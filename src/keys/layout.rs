//! Packs a key of integer columns into one word.

use super::encode::KeyColumn;
use crate::cpu::vectorised;
use std::ops::{Range, RangeInclusive};

/// The columns are digits of a mixed-radix number. A key with a value outside its axis becomes a
/// record instead, so wrong bounds cost time and never correctness.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    axes: Vec<Axis>,
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    min: i64,
    max_offset: u64,
}

impl Layout {
    /// Makes every key a record.
    const RECORDS: Self = Self { axes: Vec::new() };

    /// The layout that just holds `bounds`, and how many words it has, if that is below 2^64.
    pub fn tight(bounds: &[Option<RangeInclusive<i128>>]) -> Option<(Self, u64)> {
        let axes: Vec<Axis> =
            bounds.iter().map(|b| Axis::over(b.as_ref()?)).collect::<Option<_>>()?;
        let words =
            axes.iter().try_fold(1u64, |n, axis| n.checked_mul(axis.max_offset.checked_add(1)?))?;
        Some((Self { axes }, words))
    }

    /// Uses the whole word: columns without bounds share the bits that the others leave.
    pub fn roomy(bounds: &[Option<RangeInclusive<i128>>]) -> Self {
        if bounds.iter().flatten().any(|known| Axis::over(known).is_none()) {
            return Self::RECORDS;
        }
        if bounds.len() == 1 {
            return Self { axes: vec![Axis { min: i64::MIN, max_offset: u64::MAX }] };
        }
        let known: Vec<_> = bounds.iter().map(|b| b.as_ref().and_then(Axis::over)).collect();
        let taken: u32 =
            known.iter().flatten().map(|axis| 64 - axis.max_offset.leading_zeros()).sum();
        let unknown = known.iter().filter(|axis| axis.is_none()).count() as u32;
        let Some(spare) = 64u32.checked_sub(taken) else {
            return Self::tight(bounds).map_or(Self::RECORDS, |(layout, _)| layout);
        };
        let max_offset = u64::MAX.unbounded_shr(64 - spare / unknown.max(1)).min(i64::MAX as u64);
        let axes = known.into_iter().map(|axis| axis.unwrap_or(Axis { min: 0, max_offset }));
        Self { axes: axes.collect() }
    }

    pub fn packs(&self, columns: &[KeyColumn]) -> bool {
        !self.axes.is_empty() && !columns.iter().any(|column| matches!(column, KeyColumn::Bytes(_)))
    }

    /// Fills in a word for each of `rows`, and says whether every one of them fits.
    pub fn pack(&self, columns: &[KeyColumn], rows: &Range<usize>, words: &mut [u64]) -> bool {
        let mut all_fit = true;
        for (index, (axis, column)) in self.axes.iter().zip(columns).enumerate() {
            let radix = axis.max_offset.wrapping_add(1);
            all_fit &= if index == 0 {
                axis.visit(column, rows, words, |word, digit, _| *word = digit)
            } else {
                axis.visit(column, rows, words, |word, digit, _| {
                    *word = word.wrapping_mul(radix).wrapping_add(digit)
                })
            };
        }
        all_fit
    }

    /// Which of `rows` fit.
    pub fn fitting(&self, columns: &[KeyColumn], rows: &Range<usize>) -> Vec<bool> {
        let mut fitting = vec![true; rows.len()];
        for (axis, column) in self.axes.iter().zip(columns) {
            axis.visit(column, rows, &mut fitting, |so_far, _, fits| *so_far &= fits);
        }
        fitting
    }
}

impl Axis {
    fn over(bounds: &RangeInclusive<i128>) -> Option<Self> {
        let (min, max) = (i64::try_from(*bounds.start()).ok()?, i64::try_from(*bounds.end()).ok()?);
        Some(Self { min, max_offset: max.abs_diff(min) })
    }

    /// Hands each row's digit, and whether it fits, to `update`. Says whether all fit.
    fn visit<O>(
        self,
        column: &KeyColumn,
        rows: &Range<usize>,
        out: &mut [O],
        update: impl Fn(&mut O, u64, bool),
    ) -> bool {
        match column {
            KeyColumn::Narrow(values) => {
                self.each(&values[rows.clone()], |v| (v.into(), true), out, update)
            }
            KeyColumn::Long(values) => self.each(&values[rows.clone()], |v| (v, true), out, update),
            KeyColumn::Wide(values) => self.each(
                &values[rows.clone()],
                |v| (v as i64, i128::from(v as i64) == v),
                out,
                update,
            ),
            KeyColumn::Bytes(_) => false,
        }
    }

    fn each<T: Copy, O>(
        self,
        values: &[T],
        narrow: impl Fn(T) -> (i64, bool),
        out: &mut [O],
        update: impl Fn(&mut O, u64, bool),
    ) -> bool {
        vectorised(
            #[inline(always)]
            move || {
                let mut misfits = 0u64;
                for (out, value) in out.iter_mut().zip(values) {
                    let (value, is_exact) = narrow(*value);
                    let digit = value.wrapping_sub(self.min) as u64;
                    let fits = is_exact & (digit <= self.max_offset);
                    update(out, digit, fits);
                    misfits += u64::from(!fits);
                }
                misfits == 0
            },
        )
    }
}
