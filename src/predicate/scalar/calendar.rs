//! The proleptic Gregorian calendar on day numbers and microseconds, and time zones.
//!
//! Spark's dates run far past chrono's, so chrono is asked only for zone offsets.

use chrono::{DateTime, LocalResult, Offset, TimeZone};
use chrono_tz::Tz;

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// From 1 March of the year 0, where the 400-year cycle starts, to 1970.
const EPOCH_SHIFT: i64 = 719_468;
const CYCLE_DAYS: i64 = 146_097;

#[derive(Clone, Copy, PartialEq)]
pub struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    /// Neri and Schneider's method, on day numbers made positive by adding whole cycles.
    #[inline]
    pub fn of(days: i64) -> Self {
        const CYCLES: i64 = 1_000_000;
        // 2^32 divided by the 1,461 days of four years.
        const YEAR_FRACTION: u32 = 2_939_745;
        let quarters = 4 * (days + EPOCH_SHIFT + CYCLES * CYCLE_DAYS) as u64 + 3;
        let (century, within) = (quarters / CYCLE_DAYS as u64, quarters % CYCLE_DAYS as u64);
        let years = (within | 3) * u64::from(YEAR_FRACTION);
        let since_march = years as u32 / YEAR_FRACTION / 4;
        let month_and_day = 2141 * since_march + 197_913;
        let is_next_year = i64::from(since_march >= 306);
        Self {
            year: (100 * century + (years >> 32)) as i64 - 400 * CYCLES + is_next_year,
            month: i64::from(month_and_day >> 16) - 12 * is_next_year,
            day: i64::from((month_and_day & 0xFFFF) / 2141 + 1),
        }
    }

    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (cycle, year) = (year.div_euclid(400), year.rem_euclid(400));
        let since_march = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        cycle * CYCLE_DAYS + year * 365 + year / 4 - year / 100 + since_march - EPOCH_SHIFT
    }

    /// The day number, if there is such a date.
    pub fn checked(year: i64, month: i64, day: i64) -> Option<i64> {
        let civil = Self { year, month, day };
        let is_valid = year.unsigned_abs() < 1_000_000_000
            && (1..=12).contains(&month)
            && (1..=civil.month_length()).contains(&day);
        is_valid.then(|| civil.days())
    }

    pub fn month_length(self) -> i64 {
        let is_leap = self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0);
        match self.month {
            2 => 28 + i64::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub fn is_month_end(self) -> bool {
        self.day == self.month_length()
    }

    pub fn month_number(self) -> i64 {
        self.year * 12 + self.month - 1
    }
}

pub fn new_year(year: i64) -> i64 {
    Civil { year, month: 1, day: 1 }.days()
}

/// Monday is 0.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

pub fn day_of_year(days: i64) -> i64 {
    days - new_year(Civil::of(days).year) + 1
}

/// The ISO 8601 year and week, which are those of the week's Thursday.
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - weekday(days) + 3;
    (Civil::of(thursday).year, (day_of_year(thursday) - 1) / 7 + 1)
}

pub fn add_months(days: i64, months: i64) -> Option<i64> {
    let civil = Civil::of(days);
    let number = civil.month_number().checked_add(months)?;
    let moved = Civil { year: number.div_euclid(12), month: number.rem_euclid(12) + 1, ..civil };
    Civil::checked(moved.year, moved.month, civil.day.min(moved.month_length()))
}

pub fn add_months_to_clock(wall: i64, months: i64) -> Option<i64> {
    at_time(add_months(wall.div_euclid(DAY), months)?, wall.rem_euclid(DAY))
}

pub fn at_time(days: i64, time: i64) -> Option<i64> {
    days.checked_mul(DAY)?.checked_add(time)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    /// Microseconds east of UTC.
    Fixed(i64),
    Region(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    pub fn named(zone: Tz) -> Self {
        if matches!(zone, Tz::UTC | Tz::Etc__UTC) { Self::UTC } else { Self::Region(zone) }
    }

    /// Reads a region, or an offset such as `Z`, `+02:00` or `UTC-5`.
    pub fn parse(text: &str) -> Option<Self> {
        let prefix = ["UTC", "GMT", "UT"].iter().find_map(|prefix| text.strip_prefix(prefix));
        match prefix.unwrap_or(text) {
            "" if prefix.is_some() => Some(Self::UTC),
            "Z" if prefix.is_none() => Some(Self::UTC),
            offset if offset.starts_with(['+', '-']) => parse_offset(offset).map(Self::Fixed),
            _ => java_alias(text).parse().ok().map(Self::named),
        }
    }

    #[inline]
    pub fn wall_clock(self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset_at(instant)?)
    }

    #[inline]
    pub fn offset_at(self, instant: i64) -> Option<i64> {
        match self {
            Self::Fixed(offset) => Some(offset),
            Self::Region(zone) => Some(micros(zone.offset_from_utc_datetime(&in_tables(instant)?))),
        }
    }

    /// As in Java, a repeated time is its first occurrence, and a skipped one moves forward.
    #[inline]
    pub fn instant(self, wall: i64) -> Option<i64> {
        let offset = match self {
            Self::Fixed(offset) => offset,
            Self::Region(zone) => match zone.offset_from_local_datetime(&in_tables(wall)?) {
                LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => micros(offset),
                LocalResult::None => self.offset_at(wall.checked_sub(DAY)?)?,
            },
        };
        wall.checked_sub(offset)
    }

    /// Changes the wall clock, keeping the offset if the new reading occurs twice.
    pub fn adjust(self, instant: i64, change: impl Fn(i64) -> Option<i64>) -> Option<i64> {
        let offset = self.offset_at(instant)?;
        let wall = change(instant.checked_add(offset)?)?;
        let same_offset = wall.checked_sub(offset)?;
        if self.offset_at(same_offset)? == offset { Some(same_offset) } else { self.instant(wall) }
    }
}

fn micros(offset: impl Offset) -> i64 {
    i64::from(offset.fix().local_minus_utc()) * SECOND
}

/// chrono-tz lists changes only up to 2099, so a later time borrows a year with the same calendar.
fn in_tables(micros: i64) -> Option<chrono::NaiveDateTime> {
    let year = Civil::of(micros.div_euclid(DAY)).year;
    let shape = |year| (weekday(new_year(year)), new_year(year + 1) - new_year(year));
    let twin = match year {
        2099.. => (2071..2099).find(|twin| shape(*twin) == shape(year))?,
        _ => year.max(1),
    };
    let shift = if twin == year { 0 } else { new_year(year) - new_year(twin) };
    let seconds = micros.div_euclid(SECOND) - shift * (DAY / SECOND);
    Some(DateTime::from_timestamp(seconds, 0)?.naive_utc())
}

fn parse_offset(text: &str) -> Option<i64> {
    let (sign, digits) = text.split_at_checked(1)?;
    let parts: Vec<&str> = match digits.len() {
        _ if digits.contains(':') => digits.split(':').collect(),
        1 | 2 => vec![digits],
        4 => vec![digits.get(..2)?, digits.get(2..)?],
        6 => vec![digits.get(..2)?, digits.get(2..4)?, digits.get(4..)?],
        _ => return None,
    };
    let mut offset = 0;
    for (position, part) in parts.iter().enumerate() {
        let is_plain = part.len() <= 2 && part.bytes().all(|byte| byte.is_ascii_digit());
        let number = part.parse::<i64>().ok().filter(|number| is_plain && *number < 60)?;
        offset += number * [HOUR, MINUTE, SECOND].get(position)?;
    }
    (offset <= 18 * HOUR).then_some(if sign == "-" { -offset } else { offset })
}

/// Java's `ZoneId.SHORT_IDS`, which Spark accepts.
fn java_alias(name: &str) -> &str {
    const ALIASES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
        ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
        CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa \
        ECT=Europe/Paris IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo \
        MIT=Pacific/Apia NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
        PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh \
        EST=Etc/GMT+5 MST=Etc/GMT+7 HST=Etc/GMT+10";
    let region = |alias: &'static str| alias.strip_prefix(name)?.strip_prefix('=');
    if name.len() == 3 { ALIASES.split(' ').find_map(region).unwrap_or(name) } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;
    use chrono::{Datelike, NaiveDate};

    #[test]
    fn day_numbers_agree_with_chrono() {
        for days in (-800_000..3_000_000).step_by(7).chain(0..1500) {
            let date = NaiveDate::from_epoch_days(days).unwrap();
            let civil = Civil::of(days.into());
            let wanted = (date.year().into(), date.month().into(), date.day().into());
            assert_eq!((civil.year, civil.month, civil.day), wanted);
            assert_eq!(civil.days(), i64::from(days));
        }
    }
}
