//! Units of time, and interval literals.

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::decimal::{self, Rounding};
use crate::predicate::coerce::Interval;
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Months(i64),
    Micros(i64),
}

impl Unit {
    pub const DAY: Self = Self::Micros(DAY);
    pub const WEEK: Self = Self::Micros(7 * DAY);

    pub fn parse(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "year" | "years" | "yyyy" | "yy" | "y" | "yr" | "yrs" => Self::Months(12),
            "quarter" | "quarters" | "qtr" | "q" => Self::Months(3),
            "month" | "months" | "mon" | "mons" | "mm" => Self::Months(1),
            "week" | "weeks" | "w" | "wk" => Self::WEEK,
            "day" | "days" | "dd" | "d" | "dayofyear" => Self::DAY,
            "hour" | "hours" | "h" | "hh" | "hr" | "hrs" => Self::Micros(HOUR),
            "minute" | "minutes" | "min" | "mins" | "mi" => Self::Micros(MINUTE),
            "second" | "seconds" | "sec" | "secs" | "s" => Self::Micros(SECOND),
            "millisecond" | "milliseconds" | "ms" => Self::Micros(1000),
            "microsecond" | "microseconds" | "us" => Self::Micros(1),
            _ => return None,
        })
    }

    pub fn is_whole_days(self) -> bool {
        !matches!(self, Self::Micros(..DAY))
    }
}

/// Reads `1 day 2 hours`, or `1 02:00` over the range DAY TO MINUTE.
pub fn parse(text: &str, range: Option<&(String, String)>) -> Result<(Interval, i64)> {
    let invalid = || format!("`{text}` is not a valid interval");
    let parts = match range {
        Some((first, last)) => ranged(text, first, last),
        None => listed(text),
    };
    let (mut kind, mut total) = (None, 0_i64);
    for (amount, unit) in parts.with_context(invalid)? {
        let (Unit::Months(size) | Unit::Micros(size)) = unit;
        ensure!(!amount.contains('.') || unit == Unit::Micros(SECOND), invalid());
        let amount = decimal::parse(&amount, 6, Rounding::Down)
            .and_then(|millionths| millionths.checked_mul(size.into()))
            .and_then(|millionths| i64::try_from(millionths / 1_000_000).ok());
        total = amount.and_then(|amount| total.checked_add(amount)).with_context(invalid)?;
        kind = Some(match (kind, unit) {
            (None | Some(Interval::Months), Unit::Months(_)) => Interval::Months,
            (Some(Interval::Months), _) | (_, Unit::Months(_)) => {
                bail!("an interval cannot mix years or months with days or time")
            }
            (None | Some(Interval::Days), _) if unit.is_whole_days() => Interval::Days,
            _ => Interval::Time,
        });
    }
    Ok((kind.with_context(invalid)?, total))
}

fn listed(text: &str) -> Option<Vec<(String, Unit)>> {
    let words = text.split_whitespace().skip_while(|word| word.eq_ignore_ascii_case("interval"));
    let mut parts = Vec::new();
    for pair in words.collect_vec().chunks(2) {
        match pair {
            [amount, unit] => parts.push(((*amount).to_owned(), Unit::parse(unit)?)),
            // PostgreSQL prints the time as a clock.
            _ => parts.extend(ranged(pair.first()?, "hour", "second")?),
        }
    }
    Some(parts)
}

fn ranged(text: &str, first: &str, last: &str) -> Option<Vec<(String, Unit)>> {
    const FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
    let position = |name| FIELDS.iter().position(|field| *field == name);
    let units = FIELDS.get(position(first)?..=position(last)?)?;
    let sign = if text.starts_with('-') { "-" } else { "" };
    let amounts =
        text.strip_prefix(['-', '+']).unwrap_or(text).split([' ', ':', '-']).collect_vec();
    let part =
        |(amount, unit): (&&str, &&str)| Some((format!("{sign}{amount}"), Unit::parse(unit)?));
    (amounts.len() == units.len()).then(|| amounts.iter().zip(units).map(part).collect())?
}
