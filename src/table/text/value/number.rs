//! Numbers as written, read without passing through a float.

use crate::table::conform::numbers::ten_to;
use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    pub sign: Option<u8>,
    pub whole: &'a [u8],
    /// The digits after the point, if there is a point.
    pub fraction: Option<&'a [u8]>,
    pub exponent: Option<i16>,
}

impl<'a> Number<'a> {
    #[inline]
    pub fn scan(text: &'a str) -> Option<Self> {
        let (sign, rest) = match text.as_bytes() {
            [sign @ (b'+' | b'-'), rest @ ..] => (Some(*sign), rest),
            rest => (None, rest),
        };
        let (whole, rest) = split_digits(rest);
        let (fraction, rest) = match rest.strip_prefix(b".").map(split_digits) {
            Some((fraction, rest)) => (Some(fraction), rest),
            None => (None, rest),
        };
        let exponent = match rest {
            [] => None,
            [b'e' | b'E', power @ ..] => Some(str::from_utf8(power).ok()?.parse().ok()?),
            _ => return None,
        };
        let has_digits = !whole.is_empty() || fraction.is_some_and(|digits| !digits.is_empty());
        has_digits.then_some(Self { sign, whole, fraction, exponent })
    }

    /// The places after the point that the spelling shows, once the exponent is applied.
    pub fn scale(&self) -> i64 {
        self.fraction.map_or(0, <[u8]>::len) as i64 - i64::from(self.exponent.unwrap_or(0))
    }

    /// The value as a count of `10^-scale`, if it is a whole count of at most 38 digits.
    #[inline]
    pub fn units(&self, scale: u8) -> Option<i128> {
        let fraction = self.fraction.unwrap_or_default();
        let shift = i64::from(scale) - self.scale();
        let kept = (self.whole.len() + fraction.len()) as i64 + shift.min(0);
        let mut units = 0;
        for (position, digit) in (0..).zip(self.whole.iter().chain(fraction)) {
            if position < kept && units < ten_to(37) {
                units = units * 10 + i128::from(digit - b'0');
            } else if position < kept || *digit != b'0' {
                return None;
            }
        }
        if shift > 0 && units != 0 {
            let shift = u8::try_from(shift).ok()?;
            units = (units < ten_to(38u8.checked_sub(shift)?)).then(|| units * ten_to(shift))?;
        }
        Some(if self.sign == Some(b'-') { -units } else { units })
    }
}

#[inline]
pub fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    let are_digits = |word: &&[u8; 8]| word.iter().fold(true, |all, b| all & b.is_ascii_digit());
    let start = 8 * bytes.as_chunks().0.iter().take_while(are_digits).count();
    bytes.split_at(start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// `NaN` and the infinities, in any letter case.
pub fn is_non_finite(text: &str) -> bool {
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|name| word.eq_ignore_ascii_case(name))
}

/// The nearest float, unless the number is too large to have one.
pub fn float<F: FromStr + Into<f64> + Copy>(text: &str) -> Option<F> {
    let text = text.trim_ascii();
    text.parse().ok().filter(|&value: &F| value.into().is_finite() || is_non_finite(text))
}

/// Appends the sign and whole part of `text` without the marks between thousands, and returns the
/// rest. Groups have three digits, or two as in India except for the last.
pub fn ungroup<'a>(text: &'a str, mark: char, whole: &mut String) -> Option<&'a str> {
    let is_mark = |c: char| c == mark || (mark.is_whitespace() && c.is_whitespace());
    let text = text.trim_ascii();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    whole.push_str(&text[..text.len() - unsigned.len()]);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && !is_mark(c));
    let (digits, rest) = unsigned.split_at(end.unwrap_or(unsigned.len()));
    let last = digits.matches(is_mark).count();
    for (position, group) in digits.split(is_mark).enumerate() {
        let is_regular = match position {
            _ if last == 0 => true,
            0 => (1..=3).contains(&group.len()) && !group.starts_with('0'),
            _ => group.len() == 3 || (group.len() == 2 && position < last),
        };
        whole.push_str(is_regular.then_some(group)?);
    }
    (!rest.contains(is_mark)).then_some(rest)
}

/// Whether some choice of `decimal` and `thousands` would make a number of `text`.
pub fn is_foreign(text: &str) -> bool {
    let mut whole = String::new();
    text.ends_with(|c: char| c.is_ascii_digit())
        && [',', '.', ' ', '\'', '’'].into_iter().any(|mark| {
            whole.clear();
            ungroup(text, mark, &mut whole).is_some_and(|rest| {
                Number::scan(&format!("{whole}{}", rest.replace(',', "."))).is_some()
            })
        })
}

/// Whether `text` is a number as people dress one: `$5`, `(5)`, `5-`, `−5`, `5 kg`, `５`.
pub fn is_dressed(text: &str) -> bool {
    let is_dress = |c: char| c.is_whitespace() || "$€£¥₹%()-−–".contains(c);
    let is_unit = |word: &str| word.chars().count() <= 5 && !word.contains(char::is_numeric);
    let bare = text.rsplit_once(char::is_whitespace).filter(|(_, word)| is_unit(word));
    let bare = bare.map_or(text, |(number, _)| number).trim_matches(is_dress);
    bare.contains(char::is_numeric) && bare.chars().all(|c| c.is_numeric() || ".,．".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(text: &str, scale: u8) -> Option<i128> {
        Number::scan(text)?.units(scale)
    }

    #[test]
    fn numbers_are_read_exactly_or_not_at_all() {
        assert_eq!(units("7.0", 0), Some(7));
        assert_eq!(units("-1.2345E+03", 1), Some(-12345));
        assert_eq!(units("+.5", 2), Some(50));
        assert_eq!(units("1200e-2", 0), Some(12));
        assert_eq!(units("0e999", 0), Some(0));
        assert_eq!(units(&"9".repeat(38), 0), Some(ten_to(38) - 1));
        assert_eq!(units(&format!("{0}1.{0}", "0".repeat(50)), 0), Some(1));
        for text in ["7.5", "1e-1", "1e38", "", ".", "-", "1e", "1 2", "0x10", &"9".repeat(39)] {
            assert_eq!(units(text, 0), None, "{text}");
        }
    }

    #[test]
    fn only_regular_groups_are_thousands() {
        for text in ["1,234.5", "1.234,5", "-1\u{a0}234,5", "12,34,567", "2,5", "1'000"] {
            assert!(is_foreign(text), "{text}");
        }
        for text in ["1,2,3", "10.0.0.1", "12 34", "a,123"] {
            assert!(!is_foreign(text), "{text}");
        }
    }
}
