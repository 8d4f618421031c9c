//! MD5 digests and UUIDs, the usual text keys, in half the bytes.

use wide::u8x16;

const DASHES: [usize; 4] = [8, 13, 18, 23];

/// A spelling from 1 to 4, and 128 bits. No other text gives the same two.
#[inline(always)]
pub(super) fn pack(text: &[u8]) -> Option<(u64, u128)> {
    let (digits, spelling) = match text.split_first_chunk::<32>()? {
        (digits, []) => (*digits, 1),
        (start, rest @ [_, _, _, _]) if DASHES.iter().all(|at| start[*at] == b'-') => {
            let mut digits = *start;
            DASHES.iter().zip(rest).for_each(|(at, digit)| digits[*at] = *digit);
            (digits, 3)
        }
        _ => return None,
    };
    match nibbles(digits, b'a') {
        Some(bits) => Some((spelling, bits)),
        None => Some((spelling + 1, nibbles(digits, b'A')?)),
    }
}

/// Four bits for each digit, in no meaningful order. `ten` is the first of the letters.
#[inline(always)]
fn nibbles(digits: [u8; 32], ten: u8) -> Option<u128> {
    let all = u8x16::splat;
    let half = |digits: u8x16| {
        let (number, letter) = (digits - all(b'0'), digits - all(ten));
        let (is_number, is_letter) =
            (number.min(all(9)).simd_eq(number), letter.min(all(5)).simd_eq(letter));
        (is_number | is_letter, is_number & number | is_letter & (letter + all(10)))
    };
    let [front, back]: [u8x16; 2] = bytemuck::cast(digits);
    let ((is_front_valid, front), (is_back_valid, back)) = (half(front), half(back));
    let (front, back): (u128, wide::u64x2) = (bytemuck::cast(front), bytemuck::cast(back));
    (is_front_valid & is_back_valid).all().then(|| front | bytemuck::cast::<_, u128>(back << 4))
}

#[cfg(test)]
mod tests {
    use super::pack;
    use itertools::Itertools;

    #[test]
    fn texts_that_differ_in_any_byte_never_pack_alike() {
        let digest = "0123456789abcdef9876543210fedcba";
        let uuid = "01234567-89ab-cdef-9876-543210fedcba";
        let starts = [digest, uuid, &"0".repeat(32), "00000000-0000-0000-0000-000000000000"];
        let starts = starts.iter().flat_map(|text| [text.to_lowercase(), text.to_uppercase()]);
        let texts = starts.flat_map(|text| {
            assert!(pack(text.as_bytes()).is_some(), "{text}");
            (0..text.len()).cartesian_product(0..=u8::MAX).map(move |(at, byte)| {
                let mut changed = text.clone().into_bytes();
                changed[at] = byte;
                changed
            })
        });
        assert!(texts.unique().filter_map(|text| pack(&text)).all_unique());
    }
}
