//! Dates and timestamps to and from text, as CAST does it in Spark.

use super::calendar::{Civil, DAY, HOUR, MINUTE, SECOND, Zone, at_time};
use super::trim_blanks;
use std::ops::RangeInclusive;

/// Takes up to the most digits allowed, if at least the fewest are there.
pub fn take_digits(rest: &mut &str, count: RangeInclusive<usize>) -> Option<i64> {
    let found = rest.bytes().take(*count.end()).take_while(u8::is_ascii_digit).count();
    let (digits, after) = rest.split_at(found);
    *rest = after;
    digits.parse().ok().filter(|_| count.contains(&found))
}

pub fn take(rest: &mut &str, c: char) -> bool {
    rest.strip_prefix(c).map(|after| *rest = after).is_some()
}

/// `[+-]yyyy[-m[-d]]`. Only a whole date may be followed by anything.
fn take_date(rest: &mut &str, year_digits: usize) -> Option<i64> {
    let sign = if !take(rest, '+') && take(rest, '-') { -1 } else { 1 };
    let year = sign * take_digits(rest, 4..=year_digits)?;
    let mut next = || match *rest {
        "" => Some(1),
        _ => take(rest, '-').then(|| take_digits(rest, 1..=2))?,
    };
    Civil::checked(year, next()?, next()?)
}

pub fn parse_date(text: &str) -> Option<i64> {
    let mut rest = trim_blanks(text);
    take_date(&mut rest, 7).filter(|_| rest.is_empty() || rest.starts_with([' ', 'T']))
}

/// `h[:m[:s[.fraction][zone]]]`, leaving the zone.
fn take_time(rest: &mut &str) -> Option<i64> {
    let mut time = take_digits(rest, 1..=2).filter(|hour| *hour < 24)? * HOUR;
    for unit in [MINUTE, SECOND] {
        if rest.is_empty() {
            return Some(time);
        }
        time += take(rest, ':').then(|| take_digits(rest, 1..=2))?.filter(|n| *n < 60)? * unit;
    }
    if take(rest, '.') {
        time += take_fraction(rest, usize::MAX);
    }
    Some(time)
}

/// The microseconds in up to `most` digits after a decimal point.
pub fn take_fraction(rest: &mut &str, most: usize) -> i64 {
    let (digits, after) =
        rest.split_at(rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
    *rest = after;
    let padded = digits.bytes().chain(std::iter::repeat(b'0')).take(6);
    padded.fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
}

/// The wall clock and the zone, if one is named. A time alone is on `today`, where that is given.
pub fn parse_timestamp(text: &str, today: Option<i64>) -> Option<(i64, Option<Zone>)> {
    let mut rest = trim_blanks(text);
    let is_time = take(&mut rest, 'T') || rest.bytes().take(3).any(|byte| byte == b':');
    let days = if is_time { today? } else { take_date(&mut rest, 6)? };
    if !is_time && rest.is_empty() {
        return Some((at_time(days, 0)?, None));
    }
    if !(is_time || take(&mut rest, ' ') || take(&mut rest, 'T')) {
        return None;
    }
    let wall = at_time(days, take_time(&mut rest)?)?;
    let zone = if rest.is_empty() { None } else { Some(Zone::parse(rest.trim())?) };
    Some((wall, zone))
}

pub fn date_text(days: i64) -> String {
    let Civil { year, month, day } = Civil::of(days);
    let sign = match year {
        ..0 => "-",
        10_000.. => "+",
        _ => "",
    };
    format!("{sign}{:04}-{month:02}-{day:02}", year.abs())
}

pub fn timestamp_text(wall: i64) -> String {
    let time = wall.rem_euclid(DAY);
    let (hour, minute, second) = (time / HOUR, time / MINUTE % 60, time / SECOND % 60);
    let fraction = format!(".{:06}", time % SECOND);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{} {hour:02}:{minute:02}:{second:02}{fraction}", date_text(wall.div_euclid(DAY)))
}
