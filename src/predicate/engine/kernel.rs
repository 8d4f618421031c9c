//! Loops over columns. Each takes a function of one row and deals with NULLs, errors and constants.

use super::mask::validity;
use super::{Builder, Cells, Fault, Outcome, Value, Values, rows_of};
use crate::bits::{packed, test_slice};
use crate::predicate::coerce::exact_range;
use crate::schema::SqlType;
use anyhow::{Context, Result, bail};
use polars::prelude::{PlSmallStr, Series};
use polars_arrow::array::{ListArray, MutableBinaryViewArray, PrimitiveArray, Utf8ViewArray};
use polars_arrow::bitmap::{Bitmap, MutableBitmap};
use polars_arrow::compute::utils::combine_validities_and;
use polars_arrow::types::NativeType;

pub(super) fn by_row(
    arguments: &[Series],
    result: &SqlType,
    skips_nulls: bool,
    function: &dyn for<'a> Fn(&'a [Value<'a>]) -> Outcome<'a>,
) -> Result<Values> {
    let rows = rows_of(arguments);
    let mut row_values = vec![Value::Null; arguments.len()];
    let mut varying = Vec::new();
    for (position, series) in arguments.iter().enumerate() {
        match series.len() {
            1 => row_values[position] = Cells::of(series).get(0),
            _ => varying.push((position, Cells::of(series))),
        }
    }
    let range = exact_range(result);
    let fits = |value: &Value| range.as_ref().is_none_or(|range| range.contains(&value.unscaled()));
    let mut builder = Builder::new(result, rows);
    let mut raised = None;
    for row in 0..rows {
        for (position, cells) in &varying {
            row_values[*position] = cells.get(row);
        }
        if skips_nulls && row_values.iter().any(Value::is_null) {
            builder.push(&Value::Null);
            continue;
        }
        match function(&row_values) {
            Ok(value) if fits(&value) => builder.push(&value),
            Ok(_) | Err(Fault::Raised) => {
                raised.get_or_insert_with(|| MutableBitmap::from_len_zeroed(rows)).set(row, true);
                builder.push(&Value::Null);
            }
            Err(Fault::Refused(why)) => bail!(why),
        }
    }
    Ok(Values { raised: raised.map(MutableBitmap::freeze), ..builder.finish()?.into() })
}

pub fn array<A: 'static>(series: &Series) -> Result<&A> {
    let array = series.chunks().first().and_then(|chunk| chunk.as_any().downcast_ref());
    array.with_context(|| format!("a column is held as {}, unlike its type", series.dtype()))
}

fn numbers<T: NativeType>(series: &Series) -> Result<&[T]> {
    Ok(array::<PrimitiveArray<T>>(series)?.values().as_slice())
}

/// Applies `function`, whose `None` is an error, to a column of numbers.
pub fn map<A: NativeType, R: NativeType>(
    series: &Series,
    function: impl Fn(A) -> Option<R>,
) -> Result<Values> {
    collect(numbers(series)?.iter().copied(), function, validity(series, series.len()))
}

/// Applies `function`, whose `None` is an error, to two columns of numbers.
pub fn zip<A: NativeType, B: NativeType, R: NativeType>(
    pair: &[Series],
    function: impl Fn(A, B) -> Option<R>,
) -> Result<Values> {
    let valid = both_valid([&pair[0], &pair[1]]);
    let (left, right) = (numbers::<A>(&pair[0])?, numbers::<B>(&pair[1])?);
    match (left, right) {
        (_, &[b]) => collect(left.iter().map(move |a| (*a, b)), on_pairs(function), valid),
        (&[a], _) => collect(right.iter().map(move |b| (a, *b)), on_pairs(function), valid),
        _ => collect(left.iter().copied().zip(right.iter().copied()), on_pairs(function), valid),
    }
}

fn on_pairs<A, B, R>(function: impl Fn(A, B) -> R) -> impl Fn((A, B)) -> R {
    #[inline(always)]
    move |(a, b)| function(a, b)
}

/// Errors are rare, so the first pass only notes that there is one, and a second finds them.
fn collect<A, R: NativeType>(
    rows: impl ExactSizeIterator<Item = A> + Clone,
    function: impl Fn(A) -> Option<R>,
    valid: Option<Bitmap>,
) -> Result<Values> {
    let (mut values, mut failed) = (vec![R::default(); rows.len()], false);
    for (value, row) in values.iter_mut().zip(rows.clone()) {
        let result = function(row);
        (*value, failed) = (result.unwrap_or_default(), failed | result.is_none());
    }
    let array = PrimitiveArray::from_vec(values);
    let raised = failed.then(|| {
        let failures: Bitmap = rows.map(|row| function(row).is_none()).collect();
        valid.as_ref().map(|valid| valid & &failures).unwrap_or(failures)
    });
    let series = Series::from_arrow(PlSmallStr::EMPTY, array.with_validity(valid).boxed())?;
    Ok(Values { series, raised: raised.filter(|raised| raised.set_bits() > 0) })
}

/// Tests `items`, of which there is one for each row of `series`.
pub fn test_each<T>(items: &[T], series: &Series, test: impl Fn(&T) -> bool) -> Values {
    Values::booleans(test_slice(items, test), validity(series, items.len()))
}

pub fn test_numbers<T: NativeType>(series: &Series, test: impl Fn(T) -> bool) -> Result<Values> {
    Ok(test_each(numbers(series)?, series, |number| test(*number)))
}

pub fn test_pairs<T: NativeType>(
    pair: [&Series; 2],
    test: impl Fn(T, T) -> bool,
) -> Result<Values> {
    let answers = match (numbers(pair[0])?, numbers(pair[1])?) {
        (all, &[b]) => test_slice(all, |a| test(*a, b)),
        (&[a], all) => test_slice(all, |b| test(a, *b)),
        (left, right) => packed(
            left.len(),
            #[inline(always)]
            move |start, flags| {
                let pairs = left[start..][..flags.len()].iter().zip(&right[start..][..flags.len()]);
                for (flag, (a, b)) in flags.iter_mut().zip(pairs) {
                    *flag = test(*a, *b).into();
                }
            },
        ),
    };
    Ok(Values::booleans(answers, both_valid(pair)))
}

fn both_valid(pair: [&Series; 2]) -> Option<Bitmap> {
    let [left, right] = pair.map(|series| validity(series, rows_of(pair)));
    combine_validities_and(left.as_ref(), right.as_ref())
}

/// Calls `test` on each row in order, NULLs included.
pub fn test_text(series: &Series, mut test: impl FnMut(&str) -> bool) -> Result<Values> {
    let strings = array::<Utf8ViewArray>(series)?;
    let answers = packed(strings.len(), |start, flags| {
        flags
            .iter_mut()
            .zip(start..)
            .for_each(|(flag, row)| *flag = test(strings.value(row)).into());
    });
    Ok(Values::booleans(answers, validity(series, series.len())))
}

/// Applies `change`, which writes the new string into its buffer, to the strings that `needs` it.
/// In checks such as `x = trim(x)` usually none does, and then nothing is copied.
pub fn change_text(
    series: &Series,
    needs: impl Fn(&str) -> bool,
    change: impl Fn(&str, &mut String),
) -> Result<Values> {
    let strings = array::<Utf8ViewArray>(series)?;
    if !strings.values_iter().any(&needs) {
        return Ok(series.clone().into());
    }
    let (mut changed, mut buffer) =
        (MutableBinaryViewArray::<str>::with_capacity(strings.len()), String::new());
    for text in strings.values_iter() {
        buffer.clear();
        change(text, &mut buffer);
        changed.push_value(&buffer);
    }
    let changed = changed.freeze().with_validity(validity(series, series.len()));
    Ok(Series::from_arrow(PlSmallStr::EMPTY, changed.boxed())?.into())
}

pub fn text_lengths(series: &Series) -> Result<Values> {
    // A view holds the length in bytes, and then the whole of a short string.
    const NOT_ASCII: u128 =
        u128::from_ne_bytes(*b"\0\0\0\0\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80");
    let strings = array::<Utf8ViewArray>(series)?;
    let lengths = strings.views().iter().enumerate().map(|(row, view)| {
        let is_ascii = if view.is_inline() {
            view.as_u128() & NOT_ASCII == 0
        } else {
            strings.value(row).is_ascii()
        };
        if is_ascii { view.length as i32 } else { strings.value(row).chars().count() as i32 }
    });
    collect(lengths, Some, validity(series, series.len()))
}

pub fn list_lengths(series: &Series) -> Result<Values> {
    let offsets = array::<ListArray<i64>>(series)?.offsets().as_slice();
    let lengths = offsets.windows(2).map(|ends| ends[1] - ends[0]);
    collect(lengths, |length| i32::try_from(length).ok(), validity(series, series.len()))
}

/// Runs `$body` with `$native` as the integer type in which a series is held.
macro_rules! with_integers {
    ($series:expr, $native:ident => $body:expr) => {
        with_integers!(@ $series, $native, $body, Int8 i8, Int16 i16, Int32 i32, Int64 i64, Int128 i128)
    };
    (@ $series:expr, $native:ident, $body:expr, $($dtype:ident $integer:ty),*) => {
        match $series.dtype() {
            $(polars::prelude::DataType::$dtype => {
                type $native = $integer;
                $body
            })*
            other => anyhow::bail!("a column is held as {other}, unlike its type"),
        }
    };
}
pub(crate) use with_integers;

/// Applies `function` to integers of any width, or to dates, timestamps or unscaled decimals.
pub fn map_exact<R: NativeType>(
    series: &Series,
    function: impl Fn(i128) -> Option<R>,
) -> Result<Values> {
    with_integers!(series, T => map(series, |number: T| function(widen(number))))
}

pub fn widen(number: impl Into<i128>) -> i128 {
    number.into()
}
