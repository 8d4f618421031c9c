//! Counts lines, for the places in messages and samples.

use crate::cpu::vectorised;

/// Lines end as they do in an editor: at LF, CRLF or a lone CR.
pub fn count_lines(text: &[u8]) -> u64 {
    const LANES: usize = 64;
    let ends_line =
        |byte: u8, next: u8| u8::from((byte == b'\n') | (byte == b'\r') & (next != b'\n'));
    let nexts = text.get(1..).unwrap_or_default().as_chunks::<LANES>().0;
    let (blocks, rest) = text.split_at(nexts.len() * LANES);
    let mut count = 0;
    // Each lane counts in one byte.
    for (blocks, nexts) in blocks.as_chunks::<LANES>().0.chunks(255).zip(nexts.chunks(255)) {
        let lanes = vectorised(
            #[inline(always)]
            || {
                blocks.iter().zip(nexts).fold([0; LANES], |lanes, (bytes, next)| {
                    std::array::from_fn(|at| lanes[at] + ends_line(bytes[at], next[at]))
                })
            },
        );
        count += lanes.into_iter().map(u64::from).sum::<u64>();
    }
    let nexts = rest.iter().skip(1).chain(&[0]);
    count
        + rest.iter().zip(nexts).map(|(byte, next)| u64::from(ends_line(*byte, *next))).sum::<u64>()
}

/// The line of each of `offsets`, which rise.
pub fn lines_at(text: &[u8], first_line: u64, offsets: &[u32]) -> Vec<u64> {
    let lines = offsets.iter().scan((0, first_line), |(counted, line), offset| {
        *line += count_lines(&text[*counted..*offset as usize]);
        *counted = *offset as usize;
        Some(*line)
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::count_lines;

    #[test]
    fn every_kind_of_line_end_counts_once_wherever_it_falls() {
        for (lines, end) in [0, 1, 21, 64, 40_000]
            .into_iter()
            .flat_map(|n| ["\n", "\r", "\r\n"].map(|end| (n, end)))
        {
            for line in ["", "a", "abc"] {
                let text = format!("{line}{end}").repeat(lines) + line;
                assert_eq!(count_lines(text.as_bytes()), lines as u64, "{line:?} {end:?}");
            }
        }
    }
}
