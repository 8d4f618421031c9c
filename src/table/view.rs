//! Arrow's 16-byte views of text.

use polars_arrow::array::View;

/// Of the first `length` of `bytes`, which unless they fit in the view are at `offset` in `buffer`.
#[inline(always)]
pub fn view(bytes: &[u8], length: u32, buffer: u32, offset: u32) -> View {
    match bytes.first_chunk() {
        // One load of a fixed size is much faster than a copy of a few bytes.
        Some(ahead) if length <= View::MAX_INLINE_SIZE => {
            let kept = u128::from_le_bytes(*ahead) & ((1 << (8 * length)) - 1);
            bytemuck::cast(kept << 32 | u128::from(length))
        }
        _ => View::new_from_bytes(&bytes[..length as usize], buffer, offset),
    }
}
