//! The parts of a date or a timestamp, and truncation to one of them.

use super::signature::Kind::*;
use super::signature::*;
use crate::predicate::cast::cast;
use crate::predicate::coerce::Interval;
use crate::predicate::engine::{Node, Value};
use crate::predicate::scalar::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::predicate::scalar::datetime_pattern::{MONTHS, WEEKDAYS, abbreviated};
use crate::predicate::scalar::interval::Unit;
use crate::schema::{Dialect, SqlType};
use anyhow::{Result, bail};

pub static FUNCTIONS: &[Function] = &[
    built(
        "year, quarter, month, day, dayofmonth, dayofyear, hour, minute, second",
        EVERY,
        &[Any],
        named_field,
    ),
    built("dayofweek, weekofyear", SPARK | SNOWFLAKE, &[Any], named_field),
    built("weekday", SPARK, &[Any], named_field),
    built("extract, date_part, datepart", EVERY, &[Text, Any], extract),
    rows("dayname", SPARK | SNOWFLAKE, &[Date], Plain, |a| {
        Ok(abbreviated(WEEKDAYS[calendar::weekday(a[0].int()) as usize], 3).into())
    }),
    rows("monthname", SPARK | SNOWFLAKE, &[Date], Plain, |a| {
        Ok(abbreviated(MONTHS[Civil::of(a[0].int()).month as usize - 1], 3).into())
    }),
    rows("last_day", EVERY & !ORACLE, &[Date], Date, |a| {
        let civil = Civil::of(a[0].int());
        Ok((a[0].int() + civil.month_length() - civil.day).into())
    }),
    built("date_trunc", EVERY & !BIGQUERY, &[Text, Any], |call| truncate(&call, 1, 0)),
    built("date_trunc, datetime_trunc, timestamp_trunc", BIGQUERY, &[Any, Text], |call| {
        truncate(&call, 0, 1)
    }),
    built("trunc", SPARK, &[Date, Text], |call| truncate(&call, 0, 1)),
];

fn named_field(call: Call) -> Result<Node> {
    field(&call, call.name, call.arguments[0].clone())
}

fn extract(call: Call) -> Result<Node> {
    let name = call.constant(0, "field")?.text().to_ascii_lowercase();
    let source = call.arguments[1].clone();
    let unit = Unit::parse(&name).filter(|_| name != "dayofyear");
    if let Some(kind) = Interval::of(&source.sql_type) {
        return interval_field(&call, kind, unit, source);
    }
    let has_fraction =
        matches!(call.context.dialect, Dialect::Databricks | Dialect::Postgres | Dialect::Oracle);
    let name = match unit {
        Some(Unit::Micros(SECOND)) if has_fraction => {
            let seconds = SqlType::Decimal { precision: 8, scale: 6 };
            let clock = call.coerce(source, Clock)?;
            return Node::map(seconds, clock, |wall: i64| {
                Some(i128::from(wall.rem_euclid(MINUTE)))
            });
        }
        Some(Unit::Months(12)) => "year",
        Some(Unit::Months(3)) => "quarter",
        Some(Unit::Months(_)) => "month",
        Some(Unit::WEEK) if call.context.dialect != Dialect::BigQuery => "weekofyear",
        Some(Unit::DAY) => "day",
        Some(Unit::Micros(HOUR)) => "hour",
        Some(Unit::Micros(MINUTE)) => "minute",
        Some(Unit::Micros(SECOND)) => "second",
        _ => &name,
    };
    field(&call, name, source)
}

fn field(call: &Call, name: &str, source: Node) -> Result<Node> {
    macro_rules! of_date {
        (|$days:ident| $field:expr) => {
            Node::map(SqlType::Int, call.coerce(source, Date)?, move |days: i32| {
                let $days = i64::from(days);
                Some($field as i32)
            })
        };
    }
    let sunday = i64::from(matches!(call.context.dialect, Dialect::Databricks | Dialect::BigQuery));
    let (unit, per_larger) = match name {
        "year" => return of_date!(|days| Civil::of(days).year),
        "quarter" => return of_date!(|days| (Civil::of(days).month + 2) / 3),
        "month" => return of_date!(|days| Civil::of(days).month),
        "day" | "dayofmonth" => return of_date!(|days| Civil::of(days).day),
        "dayofyear" | "doy" => return of_date!(|days| calendar::day_of_year(days)),
        "dayofweek" | "dow" => return of_date!(|days| (calendar::weekday(days) + 1) % 7 + sunday),
        "dayofweek_iso" | "dow_iso" | "isodow" => {
            return of_date!(|days| calendar::weekday(days) + 1);
        }
        "weekday" if call.context.is_spark() => return of_date!(|days| calendar::weekday(days)),
        "weekofyear" | "isoweek" => return of_date!(|days| calendar::iso_week(days).1),
        "yearofweek" | "isoyear" => return of_date!(|days| calendar::iso_week(days).0),
        "hour" => (HOUR, 24),
        "minute" => (MINUTE, 60),
        "second" => (SECOND, 60),
        _ => return Err(call.unsupported(&format!("of {}", name.to_uppercase()))),
    };
    Node::map(SqlType::Int, call.coerce(source, Clock)?, move |wall: i64| {
        Some(wall.div_euclid(unit).rem_euclid(per_larger) as i32)
    })
}

fn interval_field(call: &Call, kind: Interval, unit: Option<Unit>, source: Node) -> Result<Node> {
    let (size, per_larger) = match (kind, unit) {
        (Interval::Months, Some(Unit::Months(12))) => (12, i64::MAX),
        (Interval::Months, Some(Unit::Months(1))) => (1, 12),
        (Interval::Days | Interval::Time, Some(Unit::DAY)) => (DAY, i64::MAX),
        (Interval::Time, Some(Unit::Micros(HOUR))) => (HOUR, 24),
        (Interval::Time, Some(Unit::Micros(MINUTE))) => (MINUTE, 60),
        _ => return Err(call.unsupported("of this field of an interval")),
    };
    Node::map(SqlType::Int, source, move |span: i64| i32::try_from(span / size % per_larger).ok())
}

/// The start of the month, week or other unit that a wall-clock reading is in.
pub fn start_of(unit: Unit, wall: i64) -> Option<i64> {
    let days = wall.div_euclid(DAY);
    match unit {
        Unit::Months(months) => {
            let civil = Civil::of(days);
            let month = civil.month - (civil.month - 1) % months;
            calendar::at_time(Civil { month, day: 1, ..civil }.days(), 0)
        }
        Unit::WEEK => calendar::at_time(days - calendar::weekday(days), 0),
        Unit::Micros(size) => wall.checked_sub(wall.rem_euclid(size)),
    }
}

fn truncate(call: &Call, source_at: usize, unit_at: usize) -> Result<Node> {
    const SPARK_UNITS: &str =
        "year yyyy yy quarter month mon mm week day dd hour minute second millisecond microsecond";
    let (context, from) = (call.context, call.type_of(source_at));
    let name = call.constant(unit_at, "unit")?.text().to_ascii_lowercase();
    let is_trunc = call.name == "trunc";
    let keeps_type = is_trunc || (!context.is_spark() && !from.is_string());
    let result = if keeps_type { from } else { SqlType::Timestamp };
    let unit = match Unit::parse(&name) {
        // Spark answers NULL for a unit that it does not know.
        _ if context.is_spark() && !SPARK_UNITS.split(' ').any(|unit| unit == name) => {
            return Node::null(result);
        }
        Some(Unit::Micros(..=DAY)) if is_trunc => return Node::null(result),
        Some(Unit::WEEK) if context.dialect == Dialect::BigQuery => {
            return Err(call.unsupported("to WEEK"));
        }
        Some(unit) => unit,
        None => bail!("`{name}` is not a unit of time"),
    };
    let (source, zone) = (call.arguments[source_at].clone(), context.zone);
    let truncated = if result == SqlType::Timestamp && !unit.is_whole_days() {
        Node::map(SqlType::Timestamp, call.coerce(source, Instant)?, move |instant: i64| {
            zone.adjust(instant, |wall| start_of(unit, wall))
        })
    } else if is_trunc {
        Node::rows(SqlType::Date, vec![source], move |a| {
            let start = calendar::at_time(a[0].int(), 0).and_then(|wall| start_of(unit, wall));
            Ok(start.map_or(Value::Null, |wall| (wall / DAY).into()))
        })
    } else {
        Node::map(SqlType::TimestampNtz, call.coerce(source, Clock)?, move |wall| {
            start_of(unit, wall)
        })
    };
    cast(truncated?, &result, context)
}
