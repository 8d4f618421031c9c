//! Text as blocks of 64 bytes, with one bit for each byte.

use wide::u8x16;

/// Marks where `byte` is.
#[inline(always)]
pub fn find(block: &[u8; 64], byte: u8) -> u64 {
    let mut mask = 0;
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let hits = u8x16::from_array(*lane).simd_eq(u8x16::splat(byte)).to_bitmask();
        mask |= u64::from(hits) << (16 * index);
    }
    mask
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline(always)]
pub fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// The whole blocks of `text`, and one more with the rest of it and zeros.
pub fn blocks(text: &[u8]) -> (&[[u8; 64]], [u8; 64]) {
    let (blocks, rest) = text.as_chunks();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    (blocks, last)
}
