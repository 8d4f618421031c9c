//! Snappy, decoded without a branch on the kind of each element.
//!
//! Most Parquet is Snappy, and unpacking it is the largest cost of an audit. Keys and text alternate
//! unpredictably between short literals and copies, which is what slows the `snap` crate.
//! The format: <https://github.com/google/snappy/blob/main/format_description.txt>.

use super::packed;
use crate::cpu::vectorised;
use std::hint::select_unpredictable;

/// No element on the quick path is longer, so it copies a fixed amount and then steps back.
const LONGEST: usize = 64;
/// It copies this much at a time, which is all of most elements.
const STEP: usize = 32;
const WINDOW: usize = 256;
/// An element of three bytes yields [`LONGEST`] at most.
const MOST_GROWTH: usize = 22;
/// Output is zeroed only this far ahead, so that it is still in the cache when it is written.
const ZEROED_AHEAD: usize = 64 << 10;
/// A window with more elements than this outside of [`pairs`] does not hold integers.
const MOST_UNPAIRED: usize = 6;
/// After such a one, this many are not searched for pairs.
const PAUSE_WINDOWS: usize = 64;

/// What the first byte of an element says.
#[derive(Clone, Copy)]
struct Tag {
    length: u16,
    /// Picks the offset from the next two bytes. A literal has none.
    offset_mask: u16,
    offset_high: u16,
    /// Below this, a step of a copy overlaps itself. It is out of reach for long literals and far copies.
    least_offset: u16,
}

impl Tag {
    #[inline(always)]
    fn offset(self, following: [u8; 2]) -> u16 {
        u16::from_le_bytes(following) & self.offset_mask | self.offset_high
    }
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag { length: 0, offset_mask: 0, offset_high: 0, least_offset: 1 }; 256];
    let mut byte = 0;
    while byte < tags.len() {
        let rest = byte as u16 >> 2;
        let (length, offset_mask, offset_high) = match byte & 3 {
            0 if rest < 60 => (rest + 1, 0, 0),
            1 => (4 + (rest & 7), 0xff, rest >> 3 << 8),
            2 => (rest + 1, 0xffff, 0),
            _ => (0, 0, 0),
        };
        if length > 0 {
            let step = if length > STEP as u16 { STEP as u16 } else { length };
            let least_offset = if offset_mask == 0 { 0 } else { step };
            tags[byte] = Tag { length, offset_mask, offset_high, least_offset };
        }
        byte += 1;
    }
    tags
};

/// `None` unless `input` is valid and holds exactly `size` bytes.
pub fn append(input: &[u8], bytes: &mut Vec<u8>, size: usize) -> Option<()> {
    let (elements, start) = (&input[preamble(input, size)?.len()..], bytes.len());
    let used = append_some(elements, bytes, start, size);
    (used == elements.len() && bytes.len() - start == size).then_some(())
}

/// The bytes before the first element, if they state this size.
pub fn preamble(input: &[u8], size: usize) -> Option<&[u8]> {
    let mut elements = input;
    (packed::number(&mut elements)? == size as u64).then(|| &input[..input.len() - elements.len()])
}

/// Continues the output that lies in `bytes` from `start`, by `most` bytes at most. Stops before an
/// element that is cut short or invalid, and returns how much of the input it used.
pub fn append_some(elements: &[u8], bytes: &mut Vec<u8>, start: usize, most: usize) -> usize {
    let written = bytes.len() - start;
    let output = Output { bytes, start, size: written + most };
    let (read, written) = vectorised(
        #[inline(always)]
        || all_elements(elements, output, written),
    );
    bytes.truncate(start + written);
    read
}

struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    start: usize,
    size: usize,
}

impl Output<'_> {
    /// At least the first `wanted` bytes, unless there are not that many.
    #[inline(always)]
    fn reaching(&mut self, wanted: usize) -> &mut [u8] {
        if self.bytes.len() - self.start < wanted {
            self.bytes.resize(self.start + self.size.min(wanted + ZEROED_AHEAD), 0);
        }
        &mut self.bytes[self.start..]
    }
}

/// Returns how far it read, and how far it wrote.
#[inline(always)]
fn all_elements(input: &[u8], mut output: Output, mut written: usize) -> (usize, usize) {
    let (mut read, mut pause) = (0, 0);
    while let Some(window) = input[read..].first_chunk::<{ WINDOW + LONGEST }>() {
        if pause == 0 {
            let used;
            (used, written) = pairs(window, &mut output, written);
            (read, pause) = (read + used, if used < WINDOW { PAUSE_WINDOWS } else { 0 });
            continue;
        }
        pause -= 1;
        // Each element waits for the size of the one before. Worked out beforehand for every byte
        // that might start one, that size is a single load away.
        let sizes: [u8; WINDOW] = std::array::from_fn(|at| usual_size(window[at]));
        let mut at = 0;
        while at < WINDOW {
            let bytes = output.reaching(written + WINDOW * MOST_GROWTH);
            while at < WINDOW
                && let Some(following) = window[at + 1..].first_chunk()
                && let Some(length) = usual_element(window[at], following, bytes, written)
            {
                (at, written) = (at + usize::from(sizes[at]), written + length);
            }
            if at < WINDOW {
                let Some(next) = any_element(&input[read..], &mut output, at, written) else {
                    return (read + at, written);
                };
                (at, written) = next;
            }
        }
        read += at;
    }
    while read < input.len()
        && let Some(next) = any_element(input, &mut output, read, written)
    {
        (read, written) = next;
    }
    (read, written)
}

/// A 64-bit integer mostly becomes a literal of its low bytes and a copy of the rest, and the two
/// are quicker taken as one. Returns how far it read, and how far it wrote.
#[inline(always)]
fn pairs(
    window: &[u8; WINDOW + LONGEST],
    output: &mut Output,
    mut written: usize,
) -> (usize, usize) {
    // The size of the pair that would start at each byte, or zero. It is wrong unless the second
    // element is a near copy, but any other has the offset zero, which `short_pair` refuses.
    let mut sizes = [0; WINDOW];
    for literal in 1..=4 {
        let seconds = &window[1 + usize::from(literal)..];
        for ((size, first), second) in sizes.iter_mut().zip(window).zip(seconds) {
            let mask = u8::from(*first == (literal - 1) << 2).wrapping_neg();
            *size |= mask & (literal + 2 + (second & 3));
        }
    }
    let mut at = 0;
    for _ in 0..MOST_UNPAIRED {
        let bytes = output.reaching(written + WINDOW * MOST_GROWTH);
        while let Some(&size @ 1..) = sizes.get(at)
            && let Some(pair) = window[at..].first_chunk()
            && let Some(length) = short_pair(pair, bytes, written)
        {
            (at, written) = (at + usize::from(size), written + length);
        }
        match (at < WINDOW).then(|| any_element(window, output, at, written)) {
            Some(Some(next)) => (at, written) = next,
            _ => break,
        }
    }
    (at, written)
}

/// `pair` starts with a literal of four bytes at most. Returns how many bytes were written, or `None`
/// unless a copy of eight at most follows, from before the pair.
#[inline(always)]
fn short_pair(pair: &[u8; 8], output: &mut [u8], written: usize) -> Option<usize> {
    let literal = usize::from(pair[0] >> 2 & 3) + 1;
    let tag = TAGS[usize::from(pair[1 + literal])];
    let offset = usize::from(tag.offset([pair[2 + literal], pair[3 + literal]]));
    let length = literal + usize::from(tag.length);
    if tag.length > 8 || offset < length {
        return None;
    }
    let output = output.get_mut(..written.checked_add(16)?)?;
    let earlier: [u8; 8] = *output[written.checked_sub(offset)? + literal..].first_chunk()?;
    output[written..][..4].copy_from_slice(&pair[1..5]);
    output[written + literal..][..8].copy_from_slice(&earlier);
    Some(length)
}

/// The input that a usual element takes, by its first byte.
#[inline(always)]
fn usual_size(byte: u8) -> u8 {
    if byte & 3 == 0 { (byte >> 2) + 2 } else { (byte & 3) + 1 }
}

/// Returns how many bytes were written, or `None` if the element is unusual or near the end.
#[inline(always)]
fn usual_element(
    byte: u8,
    following: &[u8; LONGEST],
    output: &mut [u8],
    written: usize,
) -> Option<usize> {
    let tag = TAGS[usize::from(byte)];
    let offset = tag.offset([following[0], following[1]]);
    if offset < tag.least_offset {
        return None;
    }
    let output = output.get_mut(..written.checked_add(LONGEST)?)?;
    let from = written.checked_sub(offset.into())?;
    let mut copy = |at: usize| {
        let (literal, earlier) =
            (following[at..].first_chunk()?, output[from + at..].first_chunk()?);
        let step: [u8; STEP] = *select_unpredictable(byte & 3 == 0, literal, earlier);
        output[written + at..][..STEP].copy_from_slice(&step);
        Some(())
    };
    copy(0)?;
    if usize::from(tag.length) > STEP {
        copy(STEP)?;
    }
    Some(tag.length.into())
}

#[inline(always)]
fn any_element(
    input: &[u8],
    output: &mut Output,
    read: usize,
    written: usize,
) -> Option<(usize, usize)> {
    let (kind, rest) = (input[read] & 3, usize::from(input[read] >> 2));
    let number = |bytes: usize| {
        let digits = input[read + 1..].get(..bytes)?.iter().rev();
        Some(digits.fold(0, |number, byte| number << 8 | usize::from(*byte)))
    };
    let (extra, length, offset) = match kind {
        0 => {
            let extra = rest.saturating_sub(59);
            let length = if extra == 0 { rest } else { number(extra)? }.checked_add(1)?;
            let literal = input[read + 1 + extra..].get(..length)?;
            output.reaching(written + length)[written..]
                .get_mut(..length)?
                .copy_from_slice(literal);
            return Some((read + 1 + extra + length, written + length));
        }
        1 => (1, 4 + (rest & 7), rest >> 3 << 8 | number(1)?),
        2 => (2, rest + 1, number(2)?),
        _ => (4, rest + 1, number(4)?),
    };
    let from = written.checked_sub(offset).filter(|_| offset > 0)?;
    let span = output.reaching(written + length).get_mut(from..written + length)?;
    // A copy that overlaps itself repeats a pattern, which doubles with each round.
    let mut filled = offset;
    while filled < span.len() {
        let more = filled.min(span.len() - filled);
        span.copy_within(..more, filled);
        filled += more;
    }
    Some((read + 1 + extra, written + length))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    /// Runs of short patterns, stretches of noise and integers give every kind of element.
    fn data() -> impl Strategy<Value = Vec<u8>> {
        let run =
            (vec(0..4u8, 1..70), 1..20usize).prop_map(|(pattern, times)| pattern.repeat(times));
        let integers = (1..40u32).prop_flat_map(|bits| vec(0..1u64 << bits, 0..400));
        let integers =
            integers.prop_map(|all| all.into_iter().flat_map(u64::to_le_bytes).collect());
        let piece = prop_oneof![run, vec(any::<u8>(), 0..300), integers];
        vec(piece, 0..30).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::with_cases(600) })]

        #[test]
        fn intact_or_damaged_it_agrees_with_the_library(data in data(), damage in vec(any::<(usize, u8)>(), 0..3)) {
            let mut packed = snap::raw::Encoder::new().compress_vec(&data).unwrap();
            for (at, byte) in damage {
                let at = at % packed.len();
                packed[at] = byte;
            }
            let (mut ours, mut theirs) = (vec![7], vec![0; data.len()]);
            let is_valid = snap::raw::Decoder::new().decompress(&packed, &mut theirs).ok() == Some(data.len());
            prop_assert_eq!(super::append(&packed, &mut ours, data.len()).map(|()| ours.split_off(1)), is_valid.then_some(theirs));
        }
    }
}
