//! Unpacks numbers of one width in bits, which lie back to back with their lowest bits first.

use polars_parquet::parquet::encoding::bitpacked::Decoder;

/// Whole groups of up to this many are unpacked, so a vector needs that much room to spare.
pub const GROUP: usize = 32;

/// Appends `count` numbers, and maybe some more. `bits` may go on after them, which is quicker.
#[inline(always)]
pub fn append(bits: &[u8], width: usize, count: usize, values: &mut Vec<u32>) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    // Each number must lie within four bytes, wherever it starts in the first.
    if width <= 25 && bits.len() >= count / 8 * width + 32 && is_x86_feature_detected!("avx2") {
        // SAFETY: the feature was just detected.
        unsafe { append_with_avx2(bits, width, count, values) };
        return Some(());
    }
    let bits = bits.get(..(count * width).div_ceil(8))?;
    Decoder::try_new(bits, width, count).ok()?.collect_into(values);
    Some(())
}

/// Eight numbers take `width` bytes. Each half of a register gets the bytes of four.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn append_with_avx2(bits: &[u8], width: usize, count: usize, values: &mut Vec<u32>) {
    use bytemuck::cast;
    use std::arch::x86_64::*;
    let second_half = width / 2;
    let first_bits: [u32; 8] =
        std::array::from_fn(|at| (at * width - at / 4 * second_half * 8) as u32);
    let bytes = cast(first_bits.map(|bit| bit / 8 * 0x0101_0101 + 0x0302_0100));
    let (shifts, mask) = (cast(first_bits.map(|bit| bit % 8)), cast([(1u32 << width) - 1; 8]));
    let start = values.len();
    values.resize(start + count.next_multiple_of(8), 0);
    for (group, values) in values[start..].as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let bits = &bits[group * width..][..32];
        let half = |at: usize| bytemuck::pod_read_unaligned(&bits[at..][..16]);
        let placed = _mm256_shuffle_epi8(_mm256_set_m128i(half(second_half), half(0)), bytes);
        *values = cast(_mm256_and_si256(_mm256_srlv_epi32(placed, shifts), mask));
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    #[test]
    fn every_width_and_count_is_read_with_and_without_bytes_to_spare() {
        let noise: Vec<u8> =
            (0..400u32).map(|at| (at.wrapping_mul(0x9E37_79B9) >> 24) as u8).collect();
        let bit = |at: usize| u32::from(noise[at / 8] >> (at % 8) & 1);
        for (width, count, spare) in iproduct!(1..=32usize, 1..70usize, [0, 25, 31, 32, 64]) {
            let (bits, mut values) = (&noise[..(count * width).div_ceil(8) + spare], vec![7]);
            super::append(bits, width, count, &mut values).unwrap();
            let number = |at| (0..width).map(|place| bit(at * width + place) << place).sum();
            let expected: Vec<u32> = (0..count).map(number).collect();
            assert_eq!(values[1..=count], expected, "{count} of {width} bits");
        }
    }
}
