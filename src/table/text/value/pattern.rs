//! Dates and times written to a Spark pattern, such as `dd/MM/yyyy`.

use super::time::{Clock, Cursor};
use crate::table::conform::times::Moment;
use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use std::sync::LazyLock;

const MONTHS: &str =
    "January February March April May June July August September October November December";
const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";

#[derive(Clone, Debug)]
pub struct Pattern(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    /// A pattern letter, and how often it is repeated.
    Field(char, usize),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let mut pieces = Vec::new();
        for (position, section) in text.split('\'').enumerate() {
            if position % 2 == 1 {
                pieces.push(Piece::Literal(if section.is_empty() { "'" } else { section }.into()));
                continue;
            }
            for (count, letter) in section.chars().dedup_with_count() {
                pieces.push(match letter {
                    _ if "yMdHhmsSaEXxZ".contains(letter) => Piece::Field(letter, count),
                    _ if letter.is_ascii_alphabetic() => {
                        bail!("`{letter}` has no meaning in `{text}`; write it like dd/MM/yyyy")
                    }
                    _ => Piece::Literal(letter.to_string().repeat(count)),
                });
            }
        }
        let pattern = Self(pieces);
        ensure!(
            "yMd".chars().all(|letter| pattern.has(letter)),
            "`{text}` needs a year (yyyy), a month (MM) and a day (dd)"
        );
        Ok(pattern)
    }

    fn has(&self, wanted: char) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Field(letter, _) if *letter == wanted))
    }

    /// A pattern with no hour also reads a date that is followed by a time in ISO form.
    pub fn read(&self, text: &str) -> Option<Moment> {
        let rest = &mut Cursor(text.as_bytes());
        let mut clock = self.read_start(rest)?;
        if !rest.0.is_empty() && (self.has('H') || self.has('h')) {
            return None;
        }
        clock.read_time(rest)?;
        clock.moment()
    }

    fn read_start(&self, rest: &mut Cursor) -> Option<Clock> {
        let mut clock = Clock::default();
        let mut afternoon = 0;
        for piece in &self.0 {
            match *piece {
                Piece::Literal(ref text) => rest.eat_word(text).then_some(())?,
                // Spark puts every two-digit year in this century.
                Piece::Field('y', 2) => clock.year = 2000 + rest.number(2..=2)?,
                Piece::Field('y', _) => clock.year = rest.number(4..=4)?,
                Piece::Field('M', 3..) => clock.month = name(rest, MONTHS)?,
                Piece::Field('M', _) => clock.month = rest.number(1..=2)?,
                Piece::Field('d', _) => clock.day = rest.number(1..=2)?,
                Piece::Field('H', _) => clock.hour = rest.number(1..=2)?,
                Piece::Field('h', _) => clock.hour = rest.number(1..=2).filter(|h| *h <= 12)? % 12,
                Piece::Field('m', _) => clock.minute = rest.number(1..=2)?,
                Piece::Field('s', _) => clock.second = rest.number(1..=2)?,
                Piece::Field('S', _) => clock.nanos = rest.nanos()?,
                Piece::Field('a', _) => afternoon = name(rest, "AM PM")? - 1,
                Piece::Field('E', _) => name(rest, WEEKDAYS).map(drop)?,
                Piece::Field(..) => clock.offset = Some(rest.offset()?),
            }
        }
        if clock.hour < 12 {
            clock.hour += 12 * afternoon;
        }
        Some(clock)
    }
}

/// Which of `names` comes next, in full or as three letters, counted from 1.
fn name(rest: &mut Cursor, names: &str) -> Option<u32> {
    let mut is_next =
        |name: &str| rest.eat_word(name) || name.get(..3).is_some_and(|short| rest.eat_word(short));
    names.split(' ').zip(1..).find(|(name, _)| is_next(name)).map(|(_, number)| number)
}

/// Whether `text` starts with a date that some `date_format` would read.
pub fn is_foreign(text: &str) -> bool {
    static USUAL: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
        let orders = ["d/M/y", "M/d/y", "y/M/d", "d/MMM/y", "MMM/d/y", "MMM/d,/y", "d/MMM/yy"];
        let spelt = orders.iter().cartesian_product(["/", ".", "-", " "]);
        let spelt = spelt.map(|(order, mark)| order.replace('/', mark));
        let short = ["d/M/yy", "M/d/yy", "dd.MM.yy"].map(String::from);
        spelt.chain(short).filter_map(|text| Pattern::new(&text).ok()).collect()
    });
    USUAL.iter().any(|pattern| {
        let rest = &mut Cursor(text.as_bytes());
        pattern.read_start(rest).is_some_and(|clock| clock.moment().is_some())
            && matches!(rest.0, [] | [b' ' | b'T', b'0'..=b'9', ..])
    })
}

#[cfg(test)]
mod tests {
    use super::super::time::iso;
    use super::*;

    #[test]
    fn patterns_read_what_they_describe() {
        for (pattern, text, meaning) in [
            ("dd/MM/yyyy", "03/04/2024", Some("2024-04-03")),
            ("dd/MM/yyyy", "3/4/2024 10:30", Some("2024-04-03 10:30")),
            ("dd/MM/yyyy", "03/04/24", None),
            ("dd/MM/yyyy", "31/04/2024", None),
            ("yyyyMMdd", "20240403", Some("2024-04-03")),
            ("dd-MMM-yy", "03-APR-24", Some("2024-04-03")),
            ("M/d/yyyy h:mm a", "4/3/2024 12:05 AM", Some("2024-04-03 00:05")),
            ("d.M.yyyy'T'HH:mmXXX", "3.4.2024T10:00+02:00", Some("2024-04-03 08:00Z")),
        ] {
            assert_eq!(Pattern::new(pattern).unwrap().read(text), meaning.and_then(iso), "{text}");
        }
    }

    #[test]
    fn patterns_of_other_languages_are_refused() {
        for pattern in ["%d/%m/%Y", "DD/MM/YYYY", "dd/mm/yyyy"] {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
    }
}
