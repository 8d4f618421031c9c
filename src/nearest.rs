//! The double that is nearest to a decimal, without a detour through text.

/// For each power of ten, its inverse in 62 bits, and by how many bits that is shifted.
static INVERSES: [(u64, u32); 55] = {
    let (mut inverses, mut places) = ([(0, 0); 55], 0);
    while places < inverses.len() {
        // Long division by the power of five. The power of two is only a shift.
        let divisor = 5u128.pow(places as u32);
        let (mut inverse, mut rest, mut shift) = (1 / divisor, 1 % divisor, places as u32);
        while inverse < 1 << 61 {
            (inverse, rest, shift) =
                (inverse * 2 + rest * 2 / divisor, rest * 2 % divisor, shift + 1);
        }
        inverses[places] = (inverse as u64, shift);
        places += 1;
    }
    inverses
};

/// For `units / 10^places`. `None` where it is too close to call, which up to one in 85 is.
#[inline(always)]
pub fn double(units: u128, places: usize) -> Option<f64> {
    let ((inverse, shift), zeros) = (*INVERSES.get(places)?, (units | 1).leading_zeros());
    // Both factors and the product are rounded down, so the truth lies less than 3 above.
    let least = (((units << zeros >> 64) * u128::from(inverse)) >> 64) as i64;
    let unscale = f64::from_bits(u64::from(1023 + 128 - shift - zeros) << 52);
    (units == 0 || least as f64 == (least + 3) as f64).then_some(least as f64 * unscale)
}

#[cfg(test)]
mod tests {
    use super::double;
    use proptest::prelude::*;

    fn parsed(units: u128, places: usize) -> f64 {
        format!("{units}e-{places}").parse().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::with_cases(20_000) })]

        #[test]
        fn it_is_what_the_standard_library_reads(units: u128, dropped in 0..128, places in 0..55usize) {
            let units = units >> dropped;
            prop_assert!(double(units, places).is_none_or(|near| near == parsed(units, places)));
        }

        #[test]
        fn so_it_is_on_both_sides_of_a_tie(bits in 1u128 << 52..1 << 53, places in 0..22usize, step in -2..=2i128) {
            let units = ((bits * 2 + 1) * 10u128.pow(places as u32)).wrapping_add_signed(step);
            prop_assert!(double(units, places).is_none_or(|near| near == parsed(units, places)));
        }
    }

    #[test]
    fn ordinary_numbers_are_decided() {
        let near =
            [(0, 3), (5, 1), (u128::MAX, 0), (1, 54)].map(|(units, places)| double(units, places));
        assert_eq!(near, [0.0, 0.5, u128::MAX as f64, 1e-54].map(Some));
    }
}
