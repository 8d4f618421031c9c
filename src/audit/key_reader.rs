//! Reads a key column from a batch, in a form whose bits are equal when the values are.

use super::input::{Input, Need};
use crate::keys::KeyColumn;
use crate::schema::{Collation, SqlType};
use crate::table::Snapshot;
use crate::table::conform::conform;
use crate::table::text::{self, Number};
use anyhow::{Result, bail};
use chrono_tz::Tz;
use md5::{Digest, Md5};
use polars::prelude::{
    ChunkApply, ChunkedArray, DataType, FillNullStrategy, Int128Chunked, IntoSeries,
    PolarsNumericType, Series,
};
use polars_buffer::Buffer;
use std::borrow::Cow;
use std::ops::RangeInclusive;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPart {
    pub input: Input,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    Folded(Collation),
    /// Converted exactly. A value that the type cannot hold equals nothing.
    As(SqlType),
    /// Text in which `7.0` is `7`, but `007` is not.
    TrimmedFraction,
    /// Codes, in which `7.0` is `7`, but `1.10` is not `1.1`.
    TrimmedCode,
    /// The number that text spells, so that `7.0`, `007` and `+7` are all 7.
    Number,
    /// Only whether the value is NULL. A key with such a part takes NULL to equal NULL.
    Nullness,
}

impl Form {
    pub fn folded(collation: Collation) -> Self {
        if collation == Collation::Binary { Self::Plain } else { Self::Folded(collation) }
    }
}

impl KeyPart {
    pub fn bounds(&self, snapshot: &Snapshot) -> Option<RangeInclusive<i128>> {
        let is_stored = self.form == Form::Plain
            && self.input.path.0.len() == 1
            && self.input.need == Need::Values;
        match self.input.sql_type {
            _ if self.form == Form::Nullness => Some(0..=1),
            SqlType::Boolean => Some(0..=1),
            SqlType::Float | SqlType::Double => None,
            _ => is_stored.then(|| snapshot.bounds(self.input.column))?,
        }
    }

    /// The result is NULL where a value cannot take the form.
    pub fn convert(&self, values: &Series, time_zone: Tz) -> Result<Series> {
        match &self.form {
            Form::Plain => Ok(values.clone()),
            Form::Nullness => Ok(values.is_null().into_series()),
            Form::Folded(collation) => rewrite(values, |text| collation.fold(text)),
            Form::TrimmedFraction => rewrite(values, |text| trim_fraction(text).into()),
            Form::TrimmedCode => rewrite(values, |text| trim_code(text).into()),
            Form::Number => {
                let texts = values.str()?.rechunk();
                let numbers = texts.downcast_as_array().values_iter().map(number_key).collect();
                Ok(Int128Chunked::from_vec_validity("".into(), numbers, values.rechunk_validity())
                    .into_series())
            }
            Form::As(to) if self.input.sql_type.is_string() => {
                text::parse(values.str()?, to, time_zone)
            }
            Form::As(to) => Ok(conform(values, &self.input.sql_type, to, time_zone)?.0),
        }
    }
}

fn rewrite(values: &Series, change: impl Fn(&str) -> Cow<str>) -> Result<Series> {
    let texts = values.str()?;
    let stays = |text| matches!(change(text), Cow::Borrowed(same) if std::ptr::eq(same, text));
    if texts.downcast_iter().all(|chunk| chunk.values_iter().all(stays)) {
        return Ok(values.clone());
    }
    Ok(texts.apply_values(&change).into_series())
}

/// With one value in the place of every NULL, where a buffer could hold anything.
pub fn with_nulls_alike(values: Series) -> Result<Series> {
    if *values.dtype() == DataType::Null {
        return Ok(values);
    }
    Ok(values.to_physical_repr().fill_null(FillNullStrategy::Zero)?)
}

pub fn key_column(values: &Series) -> Result<KeyColumn> {
    let physical = values.to_physical_repr();
    Ok(match physical.dtype() {
        DataType::Null => KeyColumn::Narrow(vec![0; values.len()].into()),
        DataType::Boolean | DataType::Int8 | DataType::Int16 | DataType::Int32 => {
            KeyColumn::Narrow(buffer(physical.cast(&DataType::Int32)?.i32()?))
        }
        DataType::Int64 => KeyColumn::Long(buffer(physical.i64()?)),
        DataType::Int128 => KeyColumn::Wide(buffer(physical.i128()?)),
        DataType::Float32 | DataType::Float64 => KeyColumn::Long(
            buffer(physical.cast(&DataType::Float64)?.f64()?).iter().map(float_bits).collect(),
        ),
        DataType::String => {
            KeyColumn::Bytes(physical.str()?.rechunk().downcast_as_array().to_binview())
        }
        DataType::Binary => {
            KeyColumn::Bytes(physical.binary()?.rechunk().downcast_as_array().clone())
        }
        other => bail!("values stored as {other} cannot be part of a key"),
    })
}

fn buffer<T: PolarsNumericType>(values: &ChunkedArray<T>) -> Buffer<T::Native> {
    values.rechunk().downcast_as_array().values().clone()
}

/// Both zeros are one key, and so are all NaNs.
fn float_bits(value: &f64) -> i64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64
}

fn trim_fraction(text: &str) -> &str {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    if !text.ends_with(['0', '.']) {
        return text;
    }
    match text.split_once('.') {
        Some((whole, fraction))
            if is_digits(whole.trim_start_matches(['-', '+']))
                && is_digits(fraction)
                && !whole.is_empty() =>
        {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        _ => text,
    }
}

/// Undoes only what a round trip through a float does to a whole number.
fn trim_code(text: &str) -> &str {
    let is_padded = |whole: &str| matches!(whole.as_bytes(), [b'0', _, ..]);
    let whole = text.strip_suffix(".0");
    whole.filter(|whole| trim_fraction(text) == *whole && !is_padded(whole)).unwrap_or(text)
}

/// A whole number of up to 38 digits is itself, and any other a digest. Two digests that met by
/// chance would only put a verdict in doubt.
#[inline]
fn number_key(text: &str) -> i128 {
    text::code(text).map_or_else(|| any_number_key(text), i128::from)
}

fn any_number_key(text: &str) -> i128 {
    let digest = |bytes: &[u8]| i128::from_le_bytes(Md5::digest(bytes).into());
    let Some(number) = Number::scan(text.trim()) else { return digest(text.as_bytes()) };
    number.units(0).unwrap_or_else(|| {
        let digits = [number.whole, number.fraction.unwrap_or_default()].concat();
        let is_zero = |digit: &&u8| **digit == b'0';
        let before = digits.iter().take_while(is_zero).count();
        let after = digits.iter().rev().take_while(is_zero).count();
        let power = after as i64 - number.scale();
        let sign = [u8::from(number.sign == Some(b'-'))];
        digest(&[&sign[..], &power.to_le_bytes(), &digits[before..digits.len() - after]].concat())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    #[test]
    fn only_a_numbers_fraction_is_trimmed() {
        let trimmed = ["7.0", "70", "-1.50", "007", "100.", "v1.0", "1.0.0"].map(trim_fraction);
        assert_eq!(trimmed, ["7", "70", "-1.5", "007", "100", "v1.0", "1.0.0"]);
    }

    #[test]
    fn a_code_loses_only_the_zero_that_a_float_adds() {
        assert_eq!(["7.0", "0.0"].map(trim_code), ["7", "0"]);
        let codes = ["1.10", "1.100", "250.00", "008.0", "v.0"];
        assert_eq!(codes.map(trim_code), codes);
    }

    #[test]
    fn spellings_of_one_number_meet_and_no_others() {
        assert!(
            ["70", "070", "+70", "70.00", "7e1", "0.7E2", " 70"].map(number_key).iter().all_equal()
        );
        for zeros in 10..45 {
            let (long, short) = (format!("07{}", "0".repeat(zeros)), format!("7e{zeros}"));
            assert_eq!(number_key(&long), number_key(&short));
        }
        assert!(["0.5", "00.50", "+5e-1"].map(number_key).iter().all_equal());
        assert!(["0", "-0", "0.00"].map(number_key).iter().all_equal());
        assert!(
            ["7", "70", "-7", "0.7", "0.07", "-0.7", "0.17", "7e40", "x7"]
                .map(number_key)
                .iter()
                .all_unique()
        );
    }
}
