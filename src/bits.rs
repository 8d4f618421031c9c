//! One bit for each row, from a test of the row.

use crate::cpu::vectorised;
use polars_arrow::bitmap::Bitmap;
use wide::i8x16;

/// Collects answers 64 at a time as bytes and only then packs them, so that a simple test is
/// vectorised. `fill` is given the first row of a block, and a flag to set for each of its rows.
pub fn packed(rows: usize, mut fill: impl FnMut(usize, &mut [u8])) -> Bitmap {
    let mut bytes = vec![0; rows.div_ceil(64) * 8];
    let blocks = bytes.as_chunks_mut::<8>().0;
    vectorised(
        #[inline(always)]
        move || {
            for (block, bits) in blocks.iter_mut().enumerate() {
                let (start, mut flags) = (block * 64, [0; 64]);
                // With a length that is known, a whole block compiles to a few vector instructions.
                match rows - start {
                    64.. => fill(start, &mut flags),
                    rest => fill(start, &mut flags[..rest]),
                }
                let quarters: [i8x16; 4] = bytemuck::cast(flags);
                *bits =
                    bytemuck::cast(quarters.map(|flags| ((-flags).to_bitmask() as u16).to_le()));
            }
        },
    );
    Bitmap::from_u8_vec(bytes, rows)
}

pub fn test_slice<T>(items: &[T], test: impl Fn(&T) -> bool) -> Bitmap {
    packed(
        items.len(),
        #[inline(always)]
        move |start, flags| {
            let items = &items[start..][..flags.len()];
            for (flag, item) in flags.iter_mut().zip(items) {
                *flag = test(item).into();
            }
        },
    )
}
