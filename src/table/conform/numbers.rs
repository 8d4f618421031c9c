//! Exact conversions between numeric types.

use crate::schema::{POWERS_OF_TEN, SqlType};
use crate::table::text::Number;
use anyhow::Result;
use polars::prelude::{
    ChunkedArray, DataType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    Int128Type, IntoSeries, PolarsNumericType, Series,
};
use polars_arrow::bitmap::BitmapBuilder;
use std::fmt::{LowerExp, Write};
use std::str::FromStr;

/// Saturates at 38, the most digits that a decimal has.
pub fn ten_to(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent.min(SqlType::MAX_PRECISION))]
}

pub fn widens(from: &SqlType, to: &SqlType) -> bool {
    use SqlType::*;
    match (from, to) {
        (TinyInt | SmallInt, Float) | (TinyInt | SmallInt | Int | Float, Double) => true,
        (Decimal { precision, scale }, _) if to.is_integer() => {
            *scale == 0 && to.as_decimal().is_some_and(|(most, _)| *precision < most.min(19))
        }
        _ => from.as_decimal().zip(to.as_decimal()).is_some_and(|(from, to)| {
            from.1 <= to.1 && from.0.saturating_sub(from.1) <= to.0.saturating_sub(to.1)
        }),
    }
}

/// A value that `to` cannot hold exactly becomes NULL.
pub fn convert(values: &Series, from: &SqlType, to: &SqlType) -> Result<Series> {
    if (from.is_integer() && to.is_integer()) || (to.is_float() && widens(from, to)) {
        return Ok(values.cast(&to.polars())?);
    }
    let mut digits = String::new();
    let Some((_, scale)) = from.as_decimal() else {
        let scale = to.as_decimal().map(|(_, scale)| scale);
        return Ok(match (from, scale) {
            (SqlType::Float, Some(scale)) => {
                exact(values.f32()?.iter().map(|x| unscaled(x?, scale, &mut digits)), to)
            }
            (_, Some(scale)) => {
                exact(values.f64()?.iter().map(|x| unscaled(x?, scale, &mut digits)), to)
            }
            _ => gather::<Float32Type>(values.f64()?.iter().map(|x| narrow(x?))).into_series(),
        });
    };
    let physical = values.to_physical_repr().cast(&DataType::Int128)?;
    let units = physical.i128()?.iter();
    Ok(match (to, to.as_decimal()) {
        (_, Some((_, wanted))) => exact(units.map(|n| rescale(n?, scale, wanted)), to),
        (SqlType::Float, _) => {
            gather::<Float32Type>(units.map(|n| float(n?, scale, &mut digits))).into_series()
        }
        _ => gather::<Float64Type>(units.map(|n| double(n?, scale, &mut digits))).into_series(),
    })
}

/// An integer or decimal column from counts of its smallest unit. One out of range becomes NULL.
pub fn exact(units: impl Iterator<Item = Option<i128>>, to: &SqlType) -> Series {
    fn integers<T: PolarsNumericType<Native: TryFrom<i128>>>(
        units: impl Iterator<Item = Option<i128>>,
    ) -> ChunkedArray<T> {
        gather(units.map(|n| n?.try_into().ok()))
    }
    match *to {
        SqlType::TinyInt => integers::<Int8Type>(units).into_series(),
        SqlType::SmallInt => integers::<Int16Type>(units).into_series(),
        SqlType::Int => integers::<Int32Type>(units).into_series(),
        SqlType::Decimal { precision, scale } => {
            let limit = ten_to(precision).unsigned_abs();
            gather::<Int128Type>(units.map(|n| n.filter(|n| n.unsigned_abs() < limit)))
                .into_decimal_unchecked(precision.into(), scale.into())
                .into_series()
        }
        _ => integers::<Int64Type>(units).into_series(),
    }
}

pub fn gather<T: PolarsNumericType>(
    items: impl Iterator<Item = Option<T::Native>>,
) -> ChunkedArray<T> {
    let mut values = Vec::with_capacity(items.size_hint().0);
    let mut valid = BitmapBuilder::with_capacity(values.capacity());
    for item in items {
        values.push(item.unwrap_or_default());
        valid.push(item.is_some());
    }
    ChunkedArray::from_vec_validity("".into(), values, valid.into_opt_validity())
}

fn rescale(units: i128, from: u8, to: u8) -> Option<i128> {
    if to >= from {
        return units.checked_mul(ten_to(to - from));
    }
    let divisor = ten_to(from - to);
    (units % divisor == 0).then(|| units / divisor)
}

/// A whole float counts by its value, and any other by the shortest digits that identify it.
fn unscaled<F: Into<f64> + LowerExp + Copy>(x: F, scale: u8, digits: &mut String) -> Option<i128> {
    let wide: f64 = x.into();
    if wide.abs() < 1e15 && wide as i64 as f64 == wide {
        return rescale((wide as i64).into(), 0, scale);
    }
    if wide.fract() == 0.0 {
        return rescale((wide.abs() < 1.5e38).then_some(wide as i128)?, 0, scale);
    }
    digits.clear();
    write!(digits, "{x:e}").ok()?;
    Number::scan(digits)?.units(scale)
}

fn float<F>(units: i128, scale: u8, digits: &mut String) -> Option<F>
where
    F: Into<f64> + LowerExp + Copy + FromStr,
{
    digits.clear();
    write!(digits, "{units}e-{scale}").ok()?;
    let nearest = digits.parse().ok()?;
    (unscaled(nearest, scale, digits) == Some(units)).then_some(nearest)
}

fn double(units: i128, scale: u8, digits: &mut String) -> Option<f64> {
    // Fifteen digits always survive, and a quotient of two exact doubles is correctly rounded.
    if units.unsigned_abs() < 10u128.pow(15) && scale <= 18 {
        return Some(units as i64 as f64 / ten_to(scale) as i64 as f64);
    }
    float(units, scale, digits)
}

fn narrow(x: f64) -> Option<f32> {
    let near = x as f32;
    let same_digits = || x.fract() != 0.0 && format!("{near:e}").parse() == Ok(x);
    (f64::from(near) == x || x.is_nan() || same_digits()).then_some(near)
}
