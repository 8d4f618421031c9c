//! LIKE patterns.

use anyhow::{Result, bail};
use itertools::Itertools;
use regex::Regex;
use wide::u8x16;

/// Stands for `_`. No UTF-8 text has this byte.
const ANY: u8 = 0xFF;

/// The pieces of a pattern between its `%`s, as bytes.
#[derive(Clone)]
pub struct Like {
    start: Vec<u8>,
    middle: Vec<Vec<u8>>,
    /// Absent if the pattern has no `%`.
    end: Option<Vec<u8>>,
    /// For a pattern with `_`, on text whose characters are not single bytes.
    by_character: Option<Regex>,
}

impl Like {
    /// Spark lets the escape character precede only a wildcard or itself, hence `is_strict`.
    pub fn new(pattern: &str, escape: Option<char>, is_strict: bool) -> Result<Self> {
        let (mut pieces, mut piece) = (Vec::new(), Vec::new());
        let mut characters = pattern.chars();
        while let Some(c) = characters.next() {
            match c {
                _ if Some(c) == escape => match characters.next() {
                    Some(next) if !is_strict || matches!(next, '%' | '_') || next == c => {
                        piece.extend(next.encode_utf8(&mut [0; 4]).bytes());
                    }
                    Some(next) => bail!("in a LIKE pattern, `{c}` cannot come before `{next}`"),
                    None => bail!("a LIKE pattern cannot end with its escape character"),
                },
                '%' => pieces.push(std::mem::take(&mut piece)),
                '_' => piece.push(ANY),
                _ => piece.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        pieces.push(piece);
        let by_character =
            pieces.iter().flatten().contains(&ANY).then(|| as_regex(&pieces)).transpose()?;
        let mut pieces = pieces.into_iter();
        let (start, end) = (pieces.next().unwrap_or_default(), pieces.next_back());
        Ok(Self { start, middle: pieces.collect(), end, by_character })
    }

    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        if let Some(regex) = self.by_character.as_ref().filter(|_| !text.is_ascii()) {
            return regex.is_match(text);
        }
        let text = text.as_bytes();
        let Some(end) = &self.end else {
            return text.len() == self.start.len() && begins(text, &self.start);
        };
        let Some(end_at) = text.len().checked_sub(end.len()).filter(|at| *at >= self.start.len())
        else {
            return false;
        };
        let find = |from, piece: &Vec<u8>| end_of_first(piece, &text[..end_at], from);
        begins(text, &self.start)
            && begins(&text[end_at..], end)
            && self.middle.iter().try_fold(self.start.len(), find).is_some()
    }
}

fn as_regex(pieces: &[Vec<u8>]) -> Result<Regex> {
    let literal = |bytes| regex::escape(&String::from_utf8_lossy(bytes));
    let source = pieces
        .iter()
        .map(|piece| piece.split(|byte| *byte == ANY).map(literal).join("."))
        .join(".*");
    Ok(Regex::new(&format!("(?s)^{source}$"))?)
}

/// Pieces are short, and a plain loop beats a call to `memcmp`.
#[inline]
fn begins(text: &[u8], piece: &[u8]) -> bool {
    piece.iter().zip(text).all(|(wanted, byte)| wanted == byte || *wanted == ANY)
}

#[inline]
fn end_of_first(piece: &[u8], text: &[u8], mut from: usize) -> Option<usize> {
    let Some(anchor) = piece.iter().position(|byte| *byte != ANY) else {
        return Some(from + piece.len()).filter(|end| *end <= text.len());
    };
    loop {
        let start = find_byte(piece[anchor], text, from + anchor)? - anchor;
        if begins(&text.get(start..start + piece.len())?[anchor + 1..], &piece[anchor + 1..]) {
            return Some(start + piece.len());
        }
        from = start + 1;
    }
}

/// On text of everyday length, two overlapping loads cost less than a call to `memchr`.
#[inline]
fn find_byte(byte: u8, text: &[u8], from: usize) -> Option<usize> {
    let rest = text.get(from..)?;
    let skipped = match (text.first_chunk(), text.last_chunk()) {
        (Some(head), Some(tail)) if text.len() <= 32 => {
            let hits = |bytes: &[u8; 16]| {
                u64::from(u8x16::from_array(*bytes).simd_eq(u8x16::splat(byte)).to_bitmask())
            };
            let found = (hits(head) | hits(tail) << (text.len() - 16)) >> from;
            (found != 0).then(|| found.trailing_zeros() as usize)
        }
        (Some(_), _) => memchr::memchr(byte, rest),
        (None, _) => rest.iter().position(|other| *other == byte),
    };
    Some(from + skipped?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn text_of(letters: &'static [char], most: usize) -> impl Strategy<Value = String> {
        prop::collection::vec(prop::sample::select(letters), 0..most).prop_map(String::from_iter)
    }

    proptest! {
        #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn matching_bytes_agrees_with_a_regular_expression(
            pattern in text_of(&['a', 'b', 'c', '_', '%', '%'], 9),
            texts in prop::collection::vec(text_of(&['a', 'a', 'a', 'b', 'c'], 40), 20),
        ) {
            let like = Like::new(&pattern, None, true).unwrap();
            let regex = Regex::new(&format!("^{}$", pattern.replace('_', ".").replace('%', ".*"))).unwrap();
            for text in texts {
                prop_assert_eq!(like.matches(&text), regex.is_match(&text), "{}", text);
            }
        }
    }
}
