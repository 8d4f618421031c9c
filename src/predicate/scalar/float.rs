//! Floating-point numbers as Java reads, writes and rounds them.

use super::decimal::{self, Rounding};
use std::fmt::{Debug, UpperExp};
use std::str::FromStr;

pub fn parse<F: FromStr>(text: &str) -> Option<F> {
    let text = text.trim_matches(|c| c <= ' ');
    let is_number = |digits: &&str| digits.ends_with(|c: char| c.is_ascii_digit() || c == '.');
    let text = text.strip_suffix(['d', 'D', 'f', 'F']).filter(is_number).unwrap_or(text);
    // Spark takes `nan` in any case, but with a sign only as Java spells it.
    let signed = text.strip_prefix(['+', '-']).unwrap_or("");
    if signed.eq_ignore_ascii_case("nan") && signed != "NaN" {
        return None;
    }
    text.parse().ok().or_else(|| hexadecimal(text)?.to_string().parse().ok())
}

/// Such as `0x1.8p3`.
fn hexadecimal(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    let (mantissa, exponent) = digits.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let number = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()? as f64;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    Some(number * 2_f64.powi(exponent) * if text.starts_with('-') { -1.0 } else { 1.0 })
}

/// The shortest digits that read back as the same number: plain from 0.001 up to ten million.
pub fn to_text<F: Copy + Debug + UpperExp + Into<f64>>(number: F) -> String {
    let wide: f64 = number.into();
    if wide.is_infinite() {
        return if wide > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if wide == 0.0 || wide.is_nan() || (1e-3..1e7).contains(&wide.abs()) {
        return format!("{number:?}");
    }
    let shortest = format!("{number:E}");
    // Java always writes two digits, and picks the nearest such pair.
    if shortest.contains('.') { shortest } else { format!("{number:.1E}") }
}

/// The unscaled decimal nearest to the number's shortest digits, which is what Spark rounds.
pub fn to_decimal(number: f64, scale: i64, rounding: Rounding) -> Option<i128> {
    decimal::parse(&format!("{number:e}"), scale, rounding)
}

pub fn round(number: f64, scale: i64, rounding: Rounding) -> f64 {
    if let (Some(power), 0..=15) = (decimal::power_of_ten(scale), scale) {
        let power = power as i64 as f64;
        let scaled = number * power;
        // Far from a tie, the error of this product cannot change the answer.
        let is_clear = scaled.abs() < 1e12 && (scaled.fract().abs() - 0.5).abs() > 1e-3;
        if is_clear && matches!(rounding, Rounding::HalfUp | Rounding::HalfEven) {
            return scaled.round() / power + 0.0;
        }
    }
    let rounded = to_decimal(number, scale, rounding);
    rounded.and_then(|unscaled| format!("{unscaled}e{}", -scale).parse().ok()).unwrap_or(number)
}
