//! The values that each file can hold, by the statistics in the Delta log.

use super::log::LiveFile;
use super::{DeltaTable, partition_value};
use crate::schema::{Collation, Field, Length, SqlType};
use crate::table::text;
use polars::prelude::{DataType, StringChunked};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::HashMap;

/// Some writers pass decimals through a double, which keeps this many digits.
const EXACT_DECIMAL_DIGITS: u8 = 15;
/// The log cuts timestamps to milliseconds.
const TIMESTAMP_SLACK: i128 = 1000;

/// Bounds that hold every value of a column in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueRange {
    Unknown,
    /// Of the values as a batch holds them: days, microseconds, or decimals without their point.
    Numbers(i128, i128),
    Text(Vec<u8>, Vec<u8>),
}

impl ValueRange {
    pub fn may_overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Numbers(min, max), Self::Numbers(from, to)) => min <= to && from <= max,
            (Self::Text(min, max), Self::Text(from, to)) => min <= to && from <= max,
            _ => true,
        }
    }

    /// Writers cut long strings and mark the cut in different ways, so both ends are read as
    /// prefixes, and only as far as they are plain ASCII.
    fn of_text(min: &str, max: &str) -> Self {
        let prefix = |text: &str| text.bytes().take_while(|byte| *byte < 0x7f).collect::<Vec<_>>();
        let mut max = prefix(max);
        max.push(u8::MAX);
        Self::Text(prefix(min), max)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statistics<'a> {
    #[serde(borrow)]
    min_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    max_values: HashMap<String, &'a RawValue>,
}

fn stated_bounds(file: &LiveFile, physical_name: &str) -> Option<(String, String)> {
    let statistics: Statistics = serde_json::from_str(file.statistics.as_ref()?).ok()?;
    let text = |values: &HashMap<String, &RawValue>| match values.get(physical_name)?.get() {
        "null" => None,
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).ok(),
        number => Some(number.to_owned()),
    };
    text(&statistics.min_values).zip(text(&statistics.max_values))
}

impl DeltaTable {
    /// One for each live file, of the column `wanted`. Where that is not of the log's own type,
    /// or compares otherwise than by its bytes, nothing is known.
    pub fn ranges(&self, wanted: &Field) -> Vec<ValueRange> {
        self.known_ranges(wanted).unwrap_or_else(|| vec![ValueRange::Unknown; self.file_count()])
    }

    fn known_ranges(&self, wanted: &Field) -> Option<Vec<ValueRange>> {
        let (stored_as, field) =
            self.columns.iter().find(|(_, field)| field.name == wanted.name)?;
        let bounds = self.log.files.iter().map(|file| {
            if self.is_partition(field) {
                partition_value(&file.listed, &stored_as.name)
                    .map(|value| (value.to_owned(), value.to_owned()))
            } else {
                stated_bounds(file, &stored_as.name)
            }
        });
        let is_integer = |of: &SqlType| of.as_decimal().is_some_and(|(_, scale)| scale == 0);
        let slack = match (&field.sql_type, &wanted.sql_type) {
            (
                SqlType::String { .. },
                SqlType::String {
                    collation: Collation::Binary,
                    length: None | Some(Length::Varchar(_)),
                },
            ) => {
                let range = |bounds: Option<(String, String)>| {
                    bounds.map_or(ValueRange::Unknown, |(min, max)| ValueRange::of_text(&min, &max))
                };
                return Some(bounds.map(range).collect());
            }
            (own, wanted) if own.is_integer() && is_integer(wanted) => 0,
            (own, wanted) if own != wanted => return None,
            (SqlType::Date | SqlType::Decimal { precision: ..=EXACT_DECIMAL_DIGITS, .. }, _) => 0,
            (SqlType::Timestamp | SqlType::TimestampNtz, _) => TIMESTAMP_SLACK,
            _ => return None,
        };
        let texts: StringChunked =
            bounds.flat_map(|bounds| <[_; 2]>::from(bounds.unzip())).collect();
        let values = text::parse(&texts, &field.sql_type, self.time_zone).ok()?;
        let numbers: Vec<_> =
            values.to_physical_repr().cast(&DataType::Int128).ok()?.i128().ok()?.iter().collect();
        let range = |pair: &[Option<i128>; 2]| match *pair {
            [Some(min), Some(max)] => ValueRange::Numbers(min - slack, max + slack),
            _ => ValueRange::Unknown,
        };
        Some(numbers.as_chunks().0.iter().map(range).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::ValueRange;

    #[test]
    fn a_cut_maximum_still_covers_what_it_was_cut_from() {
        let exactly = |text| ValueRange::of_text(text, text);
        for cut in ["order-9", "order-9\u{7f}", "order-9\u{fffd}", "order-9\u{10ffff}"] {
            let range = ValueRange::of_text("order-1", cut);
            assert!(
                range.may_overlap(&exactly("order-9\u{1f600}"))
                    && range.may_overlap(&exactly("order-99"))
            );
            assert!(
                !range.may_overlap(&exactly("order-:")) && !range.may_overlap(&exactly("order-0"))
            );
        }
    }
}
