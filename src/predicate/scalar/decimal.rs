//! Exact arithmetic on decimals, held as an unscaled integer and a scale. `None` is an overflow.

use crate::nearest;
use crate::schema::POWERS_OF_TEN;
use ethnum::I256;
use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    HalfUp,
    HalfEven,
    Down,
    Floor,
    Ceiling,
}

pub fn power_of_ten(exponent: impl TryInto<usize>) -> Option<i128> {
    POWERS_OF_TEN.get(exponent.try_into().ok()?).copied()
}

fn wide_power_of_ten(exponent: i64) -> Option<I256> {
    let half = exponent / 2;
    Some(I256::new(power_of_ten(half)?) * I256::new(power_of_ten(exponent - half)?))
}

fn raise_wide(unscaled: i128, digits: i64) -> Option<I256> {
    I256::new(unscaled).checked_mul(wide_power_of_ten(digits)?)
}

impl Rounding {
    /// What to add to the size of a dividend, so that cutting off the quotient rounds it.
    #[inline(always)]
    fn bias(self, divisor: u128, is_negative: bool) -> u128 {
        match (self, is_negative) {
            (Self::HalfUp | Self::HalfEven, _) => divisor / 2,
            (Self::Floor, true) | (Self::Ceiling, false) => divisor.saturating_sub(1),
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn divide(self, dividend: i128, divisor: i128) -> Option<i128> {
        let (b, is_negative) = (divisor.unsigned_abs(), (dividend < 0) != (divisor < 0));
        let a = dividend.unsigned_abs() + self.bias(b, is_negative);
        let mut size = match (u64::try_from(a), u64::try_from(b)) {
            (Ok(a), Ok(b)) => a.checked_div(b)?.into(),
            _ => i128::try_from(a.checked_div(b)?).ok()?,
        };
        // With the bias, a tie leaves no rest.
        if self == Self::HalfEven && b.is_multiple_of(2) && a.is_multiple_of(b) {
            size &= !1;
        }
        Some(if is_negative { -size } else { size })
    }

    fn divide_wide(self, dividend: I256, divisor: I256) -> Option<i128> {
        let (whole, rest) = dividend.checked_div_rem(divisor)?;
        let (whole, rest) = (i128::try_from(whole).ok()?, rest.abs());
        // Any rest rounds as some number of quarters does.
        let quarters = if rest == 0 { 0 } else { 2 + rest.cmp(&(divisor.abs() - rest)) as i128 };
        self.complete(whole, if (dividend < 0) != (divisor < 0) { -quarters } else { quarters }, 4)
    }

    /// Rounds `whole + rest / unit`, whose two parts must not differ in sign.
    fn complete(self, whole: i128, rest: i128, unit: i128) -> Option<i128> {
        (whole - whole % 2).checked_add(self.divide(whole % 2 * unit + rest, unit)?)
    }

    /// Multiplies by ten to the power of `digits`, rounding if that is negative.
    #[inline(always)]
    pub fn shift(self, unscaled: i128, digits: i64) -> Option<i128> {
        match digits {
            _ if digits == 0 || unscaled == 0 => Some(unscaled),
            1.. => multiply(unscaled, power_of_ten(digits)?),
            -38..=-1 => self.divide(unscaled, power_of_ten(-digits)?),
            _ => self.divide(unscaled.signum(), 10),
        }
    }

    fn shift_wide(self, unscaled: I256, digits: i64) -> Option<i128> {
        if digits >= 0 {
            return self.shift(unscaled.try_into().ok()?, digits);
        }
        self.divide_wide(unscaled, wide_power_of_ten(-digits)?)
    }
}

/// Checked multiplication of 128 bits is slow, and most factors have 64.
#[inline]
pub fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// The scales of two operands and of their result.
#[derive(Clone, Copy)]
pub struct Scales {
    pub left: i64,
    pub right: i64,
    pub result: i64,
}

impl Scales {
    fn common(self) -> i64 {
        self.left.max(self.right)
    }

    #[inline]
    fn aligned(self, a: i128, b: i128) -> Option<(i128, i128)> {
        let raise = |n, scale| multiply(n, power_of_ten(self.common() - scale)?);
        raise(a, self.left).zip(raise(b, self.right))
    }

    fn aligned_wide(self, a: i128, b: i128) -> Option<(I256, I256)> {
        raise_wide(a, self.common() - self.left).zip(raise_wide(b, self.common() - self.right))
    }

    #[inline(always)]
    pub fn add(self, a: i128, b: i128) -> Option<i128> {
        let digits = self.result - self.common();
        if let Some(sum) = self.aligned(a, b).and_then(|(a, b)| a.checked_add(b)) {
            return Rounding::HalfUp.shift(sum, digits);
        }
        let (a, b) = self.aligned_wide(a, b)?;
        Rounding::HalfUp.shift_wide(a.checked_add(b)?, digits)
    }

    #[inline(always)]
    pub fn multiply(self, a: i128, b: i128) -> Option<i128> {
        let digits = self.result - self.left - self.right;
        match multiply(a, b) {
            Some(product) => Rounding::HalfUp.shift(product, digits),
            None => Rounding::HalfUp.shift_wide(I256::new(a) * I256::new(b), digits),
        }
    }

    #[inline(always)]
    pub fn divide(self, a: i128, b: i128, rounding: Rounding) -> Option<i128> {
        let digits = self.result + self.right - self.left;
        match power_of_ten(digits).and_then(|power| multiply(a, power)) {
            Some(dividend) => rounding.divide(dividend, b),
            None => {
                rounding.divide_wide(raise_wide(a, digits.max(0))?, raise_wide(b, -digits.min(0))?)
            }
        }
    }

    pub fn remainder(self, a: i128, b: i128) -> Option<i128> {
        if let Some((a, b)) = self.aligned(a, b) {
            return a.checked_rem(b);
        }
        let (a, b) = self.aligned_wide(a, b)?;
        a.checked_rem(b)?.try_into().ok()
    }
}

/// Reads what Java's `BigDecimal` reads, and rounds it to `scale`.
pub fn parse(text: &str, scale: i64, rounding: Rounding) -> Option<i128> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // The digits that stay, and the rest boiled down to two that round in the same way.
    let kept = whole.chars().count() as i64 + i64::from(exponent) + scale;
    let (mut unscaled, mut rest, mut count) = (0_i128, 0, 0);
    for c in whole.chars().chain(fraction.chars()) {
        let digit = digit(c)?;
        match count.cmp(&kept) {
            Ordering::Less => unscaled = multiply(unscaled, 10)?.checked_add(digit)?,
            Ordering::Equal => rest = digit * 10,
            Ordering::Greater => rest |= i128::from(digit != 0),
        }
        count += 1;
    }
    let sign = if mantissa.starts_with('-') { -1 } else { 1 };
    rounding.complete(rounding.shift(sign * unscaled, (kept - count).max(0))?, sign * rest, 100)
}

/// Java reads the decimal digits of every script.
pub fn digit(c: char) -> Option<i128> {
    const ZEROS: &str = "٠۰߀०০੦૦୦௦౦೦൦෦๐໐༠၀႐០᠐᥆᧐᪀᪐᭐᮰᱀᱐꘠꣐꤀꧐꧰꩐꯰０";
    let value = |zero: char| u32::from(c).checked_sub(zero.into()).filter(|value| *value < 10);
    value('0').or_else(|| ZEROS.chars().find_map(value)).map(i128::from)
}

pub fn to_text(unscaled: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let mut digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        digits.insert(digits.len() - scale, '.');
    }
    if unscaled < 0 { format!("-{digits}") } else { digits }
}

/// The nearest double.
pub fn to_float(unscaled: i128, scale: u8) -> f64 {
    match power_of_ten(scale) {
        // Both are exact as doubles, so one division rounds once.
        Some(power) if scale <= 18 && unscaled.unsigned_abs() < 1 << 53 => {
            unscaled as i64 as f64 / power as i64 as f64
        }
        _ if let Some(size) = nearest::double(unscaled.unsigned_abs(), scale.into()) => {
            if unscaled < 0 { -size } else { size }
        }
        _ => format!("{unscaled}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}

#[cfg(test)]
mod tests {
    use super::{I256, Rounding::*};

    #[test]
    fn quotients_round_alike_at_every_width() {
        let tenths = [-26, -25, -20, -15, -4, 0, 4, 15, 20, 25, 26];
        for (rounding, wholes) in [
            (HalfUp, [-3, -3, -2, -2, 0, 0, 0, 2, 2, 3, 3]),
            (HalfEven, [-3, -2, -2, -2, 0, 0, 0, 2, 2, 2, 3]),
            (Down, [-2, -2, -2, -1, 0, 0, 0, 1, 2, 2, 2]),
            (Floor, [-3, -3, -2, -2, -1, 0, 0, 1, 2, 2, 2]),
            (Ceiling, [-2, -2, -2, -1, 0, 0, 1, 2, 2, 3, 3]),
        ] {
            for factor in [1, -1, 1 << 100, -1 << 100] {
                let wide = |n: i128| I256::new(n * factor) << 100;
                assert_eq!(
                    tenths.map(|n| rounding.divide(n * factor, 10 * factor)),
                    wholes.map(Some)
                );
                assert_eq!(
                    tenths.map(|n| rounding.divide_wide(wide(n), wide(10))),
                    wholes.map(Some)
                );
            }
            assert_eq!(rounding.divide(1, 0).or(rounding.divide_wide(I256::MAX, I256::ONE)), None);
        }
    }
}
