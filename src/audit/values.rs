//! Values as text, for samples and for rejects.

use super::input::Input;
use crate::schema::SqlType;
use crate::table::Batch;
use crate::wording::shortened;
use anyhow::Result;
use chrono::{DateTime, NaiveDate};
use chrono_tz::Tz;
use polars::prelude::{AnyValue, Series, StringChunked, TimeUnit};
use serde_json::Value;

pub const MOST_CHARACTERS: usize = 200;

/// A value that is not of its declared type is shown as the file has it. NULL is `None`.
pub fn show(input: &Input, batch: &Batch, row: usize, time_zone: Tz) -> Result<Option<String>> {
    let misfits = input
        .misfits(batch)
        .filter(|misfits| misfits.rows.get(row) == Some(true) && input.path.0.len() == 1);
    let values =
        misfits.map_or_else(|| input.values(batch), |misfits| Ok(misfits.stored.clone()))?;
    let is_instant =
        matches!(input.sql_type, SqlType::Timestamp | SqlType::TimestampNanos { ntz: false });
    let text = match values.get(row)? {
        AnyValue::Datetime(ticks, unit, _) => {
            Some(timestamp(ticks, unit, is_instant.then_some(time_zone)))
        }
        other => text(&other, time_zone),
    };
    Ok(text.map(|text| shortened(&text, MOST_CHARACTERS)))
}

/// Nothing is cut or rounded. Nested values become JSON.
pub fn as_text(values: &Series, time_zone: Tz) -> Result<StringChunked> {
    match values.str() {
        Ok(strings) => Ok(strings.clone()),
        Err(_) => Ok(values.rechunk().iter().map(|value| text(&value, time_zone)).collect()),
    }
}

fn text(value: &AnyValue, time_zone: Tz) -> Option<String> {
    Some(match value {
        AnyValue::Null => return None,
        AnyValue::Binary(bytes) => format!("0x{}", hex::encode(bytes)),
        AnyValue::Float32(number) => format!("{number:?}"),
        AnyValue::Float64(number) => format!("{number:?}"),
        AnyValue::Date(days) => NaiveDate::from_epoch_days(*days)
            .map_or_else(|| format!("{days} days after 1970"), |date| date.to_string()),
        AnyValue::Datetime(ticks, unit, zone) => timestamp(*ticks, *unit, zone.map(|_| time_zone)),
        AnyValue::List(_) | AnyValue::Struct(..) => json(value, time_zone).to_string(),
        other => other.str_value().into_owned(),
    })
}

fn json(value: &AnyValue, time_zone: Tz) -> Value {
    match value {
        AnyValue::List(items) => {
            items.rechunk().iter().map(|item| json(&item, time_zone)).collect()
        }
        AnyValue::Struct(_, _, fields) => {
            let members = fields.iter().zip(value._iter_struct_av());
            members
                .map(|(field, member)| (field.name.to_string(), json(&member, time_zone)))
                .collect()
        }
        AnyValue::Boolean(truth) => (*truth).into(),
        whole if whole.is_integer() => whole.extract::<i64>().into(),
        other => text(other, time_zone).into(),
    }
}

fn timestamp(ticks: i64, unit: TimeUnit, zone: Option<Tz>) -> String {
    let moment = match unit {
        TimeUnit::Nanoseconds => Some(DateTime::from_timestamp_nanos(ticks)),
        TimeUnit::Microseconds => DateTime::from_timestamp_micros(ticks),
        TimeUnit::Milliseconds => DateTime::from_timestamp_millis(ticks),
    };
    match (moment, zone) {
        (Some(moment), Some(zone)) => moment.with_timezone(&zone).to_rfc3339(),
        (Some(moment), None) => moment.naive_utc().to_string(),
        (None, _) => format!("{ticks} {unit} after 1970"),
    }
}
