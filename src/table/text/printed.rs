//! Reads a number as programs print it, all its digits at once.

use super::evidence::DOUBLE_DIGITS;
use super::quick::Spelling;
use super::value::number::Number;
use crate::nearest;
use crate::table::conform::numbers::ten_to;
use bytemuck::{cast, pod_read_unaligned};
use std::hint::select_unpredictable;
use std::ops::Range;
use wide::{i16x8, u8x16, u16x8};

const LANE: usize = 16;
/// How many lanes the digits may take. Only a long number may have an exponent besides.
pub const SHORT: usize = 1;
pub const LONG: usize = 2;

/// Digits with no zero in front, and maybe a minus sign, a fraction and an exponent.
#[derive(Clone, Copy)]
pub struct Printed {
    is_negative: bool,
    /// All the digits as one number.
    units: i128,
    whole_digits: usize,
    places: usize,
    exponent: isize,
}

impl Printed {
    #[inline(always)]
    pub fn scan<const LANES: usize>(
        text: &[u8],
        cell: Range<usize>,
        spelling: Spelling,
    ) -> Option<Self> {
        let (start, cell) = (cell.start, text.get(cell)?);
        let is_negative = *cell.first()? == b'-';
        let may_have_exponent = spelling.is_loose && LANES == LONG;
        let (signed, exponent) = if may_have_exponent { split_exponent(cell)? } else { (cell, 0) };
        let mantissa = signed.get(is_negative.into()..).filter(|it| it.len() < LANES * LANE)?;
        let (before_end, spare) = (&text[..start + signed.len()], &mut None);
        let ending = before_end.last_chunk().unwrap_or_else(|| spare.insert(padded(before_end)));
        // Counted from the end, and `early` bytes before that.
        let lane = |at: usize, early: usize| -> u8x16 {
            pod_read_unaligned(&ending[ending.len() - LANE * (at + 1) - early..][..LANE])
        };

        // One bit for each of the last 32 bytes. The first is never the cell's, and ends the count.
        let marks = |at| {
            lane(at, 0).simd_eq(u8x16::splat(spelling.mark)).to_bitmask() << (LANE - LANE * at)
        };
        let after_mark = (0..LANES).fold(1, |all, at| all | marks(at)).leading_zeros() as usize;
        let has_mark = after_mark < mantissa.len();
        let places = select_unpredictable(has_mark, after_mark, 0);
        let count = mantissa.len() - usize::from(has_mark);
        let whole_digits = count - places;
        let is_padded = (*mantissa.first()? == b'0') & (whole_digits > 1);
        if (after_mark == 0) | (whole_digits == 0) | is_padded {
            return None;
        }
        let mut digits = [u8x16::ZERO; LONG];
        for (at, digits) in digits[..LANES].iter_mut().enumerate() {
            // What is before the mark comes from one byte earlier, which closes the gap.
            let joined = lane(at, 0) & last(after_mark, at) | lane(at, 1) & !last(after_mark, at);
            *digits = (joined ^ u8x16::splat(b'0')) & last(count, at);
        }
        let [low, high] = numbers(digits)?.map(i128::from);
        let units = if LANES == SHORT { low } else { high * 10i128.pow(LANE as u32) + low };
        Some(Self { is_negative, units, whole_digits, places, exponent })
    }

    /// In units of `10^-scale`. `None` if it shows more digits on either side of the mark than fit.
    #[inline(always)]
    pub fn decimal(self, most_whole_digits: u8, scale: u8, spelling: Spelling) -> Option<i128> {
        let Self { is_negative, units, whole_digits, places, exponent } = self;
        let Spelling { is_loose, most_digits, .. } = spelling;
        let missing = u8::try_from(isize::from(scale) - places as isize + exponent).ok()?;
        let fits = whole_digits as isize + exponent <= most_whole_digits.into()
            && (whole_digits + places <= most_digits.into() || units < ten_to(most_digits))
            && (is_loose || missing == 0 && !(is_negative & (units == 0)));
        // The digits take longest to work out, so the sign goes with the other factor.
        fits.then(|| units * if is_negative { -ten_to(missing) } else { ten_to(missing) })
    }

    /// The commonest of what [`any_double`] reads.
    #[inline(always)]
    pub fn double(self) -> Option<f64> {
        let Self { is_negative, units, whole_digits, places, exponent } = self;
        (units < ten_to(DOUBLE_DIGITS + 2) && whole_digits <= DOUBLE_DIGITS.into()).then_some(())?;
        let size = nearest::double((units as u64).into(), places.checked_add_signed(-exponent)?)?;
        Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
    }
}

/// `None` for a code, a long id, or a number that is more exact than a double.
#[inline(never)]
pub fn any_double(text: &str) -> Option<f64> {
    let Number { sign, whole, fraction, .. } = Number::scan(text)?;
    let fraction = fraction.unwrap_or_default();
    let significant = match whole {
        b"0" => fraction.iter().skip_while(|digit| **digit == b'0').count(),
        [b'0', ..] => return None,
        _ => whole.len() + fraction.len(),
    };
    let most = usize::from(DOUBLE_DIGITS);
    let is_plain = sign != Some(b'+') && whole.len() <= most && significant <= most + 2;
    text.parse().ok().filter(|value: &f64| is_plain && value.is_finite())
}

#[cold]
fn padded(text: &[u8]) -> [u8; LONG * LANE + 1] {
    let mut padded = [0; _];
    padded[LONG * LANE + 1 - text.len()..].copy_from_slice(text);
    padded
}

/// Only an exponent of one digit or two is split off.
#[inline(always)]
fn split_exponent(cell: &[u8]) -> Option<(&[u8], isize)> {
    let (mantissa, sign, tens, ones) = match *cell {
        [ref mantissa @ .., b'e' | b'E', sign @ (b'-' | b'+'), tens, ones] => {
            (mantissa, sign, tens, ones)
        }
        [ref mantissa @ .., b'e' | b'E', b'-', ones] => (mantissa, b'-', b'0', ones),
        [ref mantissa @ .., b'e' | b'E', tens, ones] => (mantissa, b'+', tens, ones),
        [ref mantissa @ .., b'e' | b'E', ones] => (mantissa, b'+', b'0', ones),
        _ => return Some((cell, 0)),
    };
    let size = (char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?) as isize;
    Some((mantissa, if sign == b'-' { -size } else { size }))
}

/// One lane of a mask of the last `count` bytes.
#[inline(always)]
fn last(count: usize, lane: usize) -> u8x16 {
    static EDGE: [[u8; LONG * LANE]; 2] = [[0; _], [0xFF; _]];
    pod_read_unaligned(&EDGE.as_flattened()[count + LANE - LANE * lane..][..LANE])
}

/// Joins each lane's digits in pairs, then fours, then eights. `None` if any is above 9.
#[inline(always)]
fn numbers(lanes: [u8x16; LONG]) -> Option<[u64; LONG]> {
    let nines = u8x16::splat(9);
    lanes[0].max(lanes[1]).max(nines).simd_eq(nines).all().then_some(())?;
    let fours = |digits: u8x16| {
        let pairs = (cast::<_, u16x8>(digits) * u16x8::splat(10 << 8 | 1)) >> 8u32;
        cast::<_, i16x8>(pairs).dot(cast([[100i16, 1]; 4]))
    };
    let fours = i16x8::from_i32x8_saturate(cast([fours(lanes[0]), fours(lanes[1])]));
    let eights: [[u32; 2]; LONG] = cast(fours.dot(cast([[10_000i16, 1]; 4])));
    Some(eights.map(|[high, low]| u64::from(high) * 100_000_000 + u64::from(low)))
}

#[cfg(test)]
mod tests {
    use super::{LONG, Printed, SHORT, Spelling, any_double};
    use proptest::prelude::*;

    fn quick_among(before: &str, cell: &str) -> Option<f64> {
        let (text, at) = (format!("{before}{cell}.1"), before.len()..before.len() + cell.len());
        let [short, long] = [Printed::scan::<SHORT>, Printed::scan::<LONG>].map(|scan| {
            scan(text.as_bytes(), at.clone(), Spelling::any(b'.')).and_then(Printed::double)
        });
        assert!(short.is_none() || short.map(f64::to_bits) == long.map(f64::to_bits));
        long
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::with_cases(20_000) })]

        #[test]
        fn a_quick_double_has_the_bits_that_the_standard_library_gives_it(
            before in "[-.,0-9]{0,33}",
            cell in "-?(0|[0-9]{0,3}|[0-9]{0,17})([.e:/]|\\.{0,2})0{0,5}[0-9]{0,19}([eE][-+]?[0-5:]?[0-9]{0,2})?",
        ) {
            let quick = quick_among(&before, &cell);
            prop_assert!(quick.is_none() || quick.map(f64::to_bits) == any_double(&cell).map(f64::to_bits));
        }

        #[test]
        fn a_printed_double_is_read_back(size in 1.0..10.0f64, power in -45..17) {
            let value = size * 10f64.powi(power);
            let read = quick_among(",", &format!("{value:e}"));
            prop_assert!(read.is_none_or(|read| read == value));
        }
    }

    #[test]
    fn a_number_beyond_the_largest_double_is_left_to_the_general_reader() {
        assert_eq!(["1.5e308", "1.5e309"].map(any_double), [Some(1.5e308), None]);
    }

    #[test]
    fn seventeen_digits_are_read_quickly() {
        for cell in [
            "-142857.14285714287",
            "0.012345678901234567",
            "123456789012345.5",
            "-0.0",
            "4.717996019076358e-37",
            "1.2345678E7",
            "2.5E-3",
            "7",
            "1e-05",
        ] {
            assert_eq!(
                quick_among("1.5,", cell).map(f64::to_bits),
                cell.parse().ok().map(f64::to_bits)
            );
        }
    }
}
