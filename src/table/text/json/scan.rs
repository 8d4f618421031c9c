//! The grammar of JSON. Values are checked and located, never built, so numbers keep every digit.

use super::super::bits::find;
use super::super::cells::Span;
use super::super::value::number::split_digits;
use wide::u8x16;

pub const DEEPEST: usize = 128;

/// What is wrong, and at which byte.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    pub at: usize,
    pub cause: String,
}

pub type Scan<T> = Result<T, Box<Fault>>;

pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// The line ends passed so far.
    pub lines: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text: text.as_bytes(), at, lines: 0 }
    }

    #[cold]
    pub fn fault<T>(&self, cause: impl Into<String>) -> Scan<T> {
        Err(Box::new(Fault { at: self.at, cause: cause.into() }))
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Scan<T> {
        match self.rest() {
            [] => self.fault(format!("the JSON is cut short: {what} should follow")),
            [b'/', b'/' | b'*', ..] => self.fault("JSON does not allow comments"),
            [b'`', b'`', b'`', ..] => self.fault("a Markdown code fence is not JSON"),
            [b'}' | b']', ..] if self.text[..self.at].trim_ascii_end().ends_with(b",") => {
                self.fault("JSON does not allow a comma after the last item")
            }
            _ => self.fault(format!("this is not valid JSON: expected {what}")),
        }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// The next byte after any white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            match byte {
                b'!'.. => return Some(byte),
                b' ' | b'\t' => {}
                b'\n' => self.lines += 1,
                b'\r' => self.lines += u64::from(self.text.get(self.at + 1) != Some(&b'\n')),
                _ => return Some(byte),
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes the opening bracket under the cursor, then calls `item` for each item up to `close`.
    #[inline(always)]
    pub fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        self.at += 1;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            match self.peek() {
                Some(b',') => self.at += 1,
                _ if self.eat(close) => return Ok(()),
                _ => return self.expected("a comma or a closing bracket"),
            }
        }
    }

    /// A key with its quotes. The colon after it is passed too.
    pub fn key(&mut self) -> Scan<Span> {
        if self.peek() != Some(b'"') {
            return self.expected("a key in double quotes");
        }
        let start = self.at;
        self.string()?;
        let key = Span::new(start, self.at);
        if self.eat(b':') { Ok(key) } else { self.expected("a colon") }
    }

    /// A value as written, or [`Span::NULL`]. `NaN` and `Infinity` are taken as Python writes them.
    #[inline(always)]
    pub fn value(&mut self, depth: usize) -> Scan<Span> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'"') => self.string()?,
            Some(b'0'..=b'9' | b'-') => self.number()?,
            Some(b'{' | b'[') => self.nested(depth + 1)?,
            Some(b'n') => return self.word(b"null").map(|()| Span::NULL),
            Some(b't') => self.word(b"true")?,
            Some(b'f') => self.word(b"false")?,
            Some(b'N') => self.word(b"NaN")?,
            _ => self.word(b"Infinity")?,
        }
        Ok(Span::new(start, self.at))
    }

    fn nested(&mut self, depth: usize) -> Scan<()> {
        if depth > DEEPEST {
            return self.fault(format!("the JSON is nested more than {DEEPEST} levels deep"));
        }
        let is_object = self.rest().starts_with(b"{");
        self.items(if is_object { b'}' } else { b']' }, |scanner| {
            if is_object {
                scanner.key()?;
            } else {
                scanner.pass_plain_numbers();
            }
            scanner.value(depth).map(drop)
        })
    }

    /// Passes an array's next numbers and the comma after each, a block at a time, while they have
    /// no exponent and one space at most before them.
    fn pass_plain_numbers(&mut self) {
        while let Some(b'0'..=b'9' | b'-') = self.peek()
            && let Some(block) = self.rest().first_chunk::<64>()
        {
            let [commas, points, signs, spaces] = b",.- ".map(|byte| find(block, byte));
            let digits = mark(block.as_chunks().0, are_digits);
            // The carry from a point runs through the fraction, to the byte after it.
            let second_points = digits.wrapping_add(points << 1) & points;
            let (after_digit, after_comma) = (digits << 1, commas << 1);
            let starts = 1 | after_comma | spaces << 1;
            let marks = (commas | points ^ second_points) & after_digit;
            let in_place = digits | marks | (spaces & after_comma) | (signs & starts);
            let passed = commas & in_place & !in_place.wrapping_add(1);
            self.at += 64 - passed.leading_zeros() as usize;
            if passed == 0 || in_place != u64::MAX {
                return;
            }
        }
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8]) -> Scan<()> {
        if !self.rest().starts_with(word) {
            return self.expected("a value");
        }
        self.at += word.len();
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self) -> Scan<()> {
        self.at += usize::from(self.rest().starts_with(b"-"));
        if self.rest().starts_with(b"I") {
            return self.word(b"Infinity");
        }
        self.digits()?;
        if self.rest().starts_with(b".") {
            self.at += 1;
            self.digits()?;
        }
        if let [b'e' | b'E', rest @ ..] = self.rest() {
            self.at += 1 + usize::from(matches!(rest, [b'+' | b'-', ..]));
            self.digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Scan<()> {
        let count = match self.rest().first_chunk().map(are_digits) {
            Some(digits) if digits != 0xFFFF => digits.trailing_ones() as usize,
            _ => split_digits(self.rest()).0.len(),
        };
        self.at += count;
        if count > 0 { Ok(()) } else { self.expected("a digit") }
    }

    #[inline(always)]
    fn string(&mut self) -> Scan<()> {
        self.at += 1;
        loop {
            self.at += plain_text(self.rest());
            match self.text.get(self.at) {
                Some(b'"') => break,
                Some(b'\\') => self.escape()?,
                Some(b'\n' | b'\r') | None => return self.expected("a closing quote"),
                Some(_) => return self.fault("a JSON string has an unescaped control character"),
            }
        }
        self.at += 1;
        Ok(())
    }

    fn escape(&mut self) -> Scan<()> {
        let Some((_, size)) = escaped(self.rest()) else {
            return self.fault("a JSON string has an unknown escape, or one of half a character");
        };
        self.at += size;
        self.pass_simple_escapes();
        Ok(())
    }

    /// A string with one escape tends to have many, so a whole block of them is passed at once.
    fn pass_simple_escapes(&mut self) {
        // One if the block starts with the second byte of an escape.
        let mut carried = 0;
        while let Some(block) = self.rest().first_chunk::<33>() {
            let [first, second] = [0, 1].map(|from| block[from..].as_chunks().0);
            let escapes = first_of_each_two(mark(first, |lane| among(lane, b"\\")) & !carried);
            let are_simple = mark(second, |lane| among(lane, b"\"\\/nrt"));
            let others = mark(first, stops) & !(escapes & are_simple | escapes << 1 | carried);
            if others != 0 {
                self.at += others.trailing_zeros() as usize;
                return;
            }
            (self.at, carried) = (self.at + 32, escapes >> 31);
        }
        self.at += carried as usize;
    }
}

/// One bit for each byte of up to four lanes.
#[inline(always)]
fn mark(lanes: &[[u8; 16]], test: impl Fn(&[u8; 16]) -> u32) -> u64 {
    lanes.iter().rev().fold(0, |bits, lane| bits << 16 | u64::from(test(lane)))
}

#[inline(always)]
fn are_digits(lane: &[u8; 16]) -> u32 {
    at_most(u8x16::from_array(*lane) - u8x16::splat(b'0'), 9).to_bitmask()
}

/// In each run of set bits, the first, the third and so on.
#[inline(always)]
fn first_of_each_two(bits: u64) -> u64 {
    const EVEN: u64 = u64::MAX / 3;
    // Adding a run's first bit clears all of it.
    let starting_odd = bits & (bits + (bits & !(bits << 1) & EVEN));
    bits & (EVEN ^ starting_odd)
}

#[inline(always)]
fn among(lane: &[u8; 16], bytes: &[u8]) -> u32 {
    let is = |byte: &u8| u8x16::from_array(*lane).simd_eq(u8x16::splat(*byte));
    bytes.iter().fold(u8x16::ZERO, |any, byte| any | is(byte)).to_bitmask()
}

#[inline(always)]
fn at_most(lane: u8x16, most: u8) -> u8x16 {
    lane.min(u8x16::splat(most)).simd_eq(lane)
}

/// One bit for each quote, backslash or control character.
#[inline(always)]
fn stops(lane: &[u8; 16]) -> u32 {
    let lane = u8x16::from_array(*lane);
    let is = |byte| lane.simd_eq(u8x16::splat(byte));
    (is(b'"') | is(b'\\') | at_most(lane, 0x1F)).to_bitmask()
}

/// How many bytes come before the first of the [`stops`].
#[inline(always)]
fn plain_text(text: &[u8]) -> usize {
    let (lanes, rest) = text.as_chunks();
    for (index, stops) in lanes.iter().map(stops).enumerate() {
        if stops != 0 {
            return index * 16 + stops.trailing_zeros() as usize;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..=0x1F);
    lanes.len() * 16 + rest.iter().take_while(is_plain).count()
}

/// Whether a string that has been scanned has an escape.
#[inline(always)]
pub fn has_escape(text: &str, quoted: Span) -> bool {
    let inside = quoted.inside().range();
    plain_text(&text.as_bytes()[inside.start..]) < inside.len()
}

/// Appends the text of a string that has been scanned, given with its quotes.
pub fn unescape(quoted: &str, out: &mut String) {
    let mut rest = &quoted[1..];
    loop {
        let (plain, escape) = rest.split_at(plain_text(rest.as_bytes()));
        out.push_str(plain);
        let Some((character, size)) = escaped(escape.as_bytes()) else { return };
        out.push(character);
        rest = &escape[size..];
    }
}

/// The character that an escape at the start of `text` stands for, and the escape's size.
fn escaped(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let add = |unit, digit: &u8| Some(unit * 16 + char::from(*digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    };
    let character = match *text.strip_prefix(b"\\")?.first()? {
        same @ (b'"' | b'\\' | b'/') => same.into(),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let units = std::iter::once(unit(0)?).chain(unit(6));
            let character = char::decode_utf16(units).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((character, 2))
}

#[cfg(test)]
mod tests {
    use super::Scanner;
    use proptest::prelude::*;
    use serde::de::IgnoredAny;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(3000) })]

        #[test]
        fn an_array_of_many_numbers_ends_where_the_library_says(
            text in r"\[(-?[1-9]{1,9}(\.[1-9]{1,9})?, ?){0,20}[-.,e 1\]]{0,6}(-?[1-9]{1,3},){0,20}1\],[ 1,]{0,70}",
        ) {
            let mut library = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
            let end = library.next().unwrap().ok().map(|_| library.byte_offset());
            let mut scanner = Scanner::new(&text, 0);
            prop_assert_eq!(scanner.value(0).ok().map(|_| scanner.at), end);
        }

        #[test]
        fn a_string_of_many_escapes_ends_where_the_library_says(
            text in r#""(a{1,9}|\\["\\/bfnrt]|\\u00e9){0,40}(\\x|\t)?(a|\\\\|\\"){0,40}"[ "\\n]{0,40}"#,
        ) {
            let mut library = serde_json::Deserializer::from_str(&text).into_iter::<String>();
            let end = library.next().unwrap().ok().map(|_| library.byte_offset());
            let mut scanner = Scanner::new(&text, 0);
            prop_assert_eq!(scanner.string().ok().map(|()| scanner.at), end);
        }
    }
}
