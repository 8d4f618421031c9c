//! Regular expressions with each platform's meaning.

pub use super::regex_syntax::Flags;
use super::regex_syntax::{Ending, translate};
use crate::schema::Dialect;
use anyhow::{Result, anyhow, bail};
use fancy_regex::Captures;

#[derive(Clone)]
pub struct Regex {
    exact: fancy_regex::Regex,
    /// Java's `$` also matches before a final line break, which takes slow look-ahead. For text
    /// that ends otherwise, this plain automaton gives the same answers.
    quick: Option<regex::Regex>,
    /// The same where the plain automaton cannot be used.
    unterminated: fancy_regex::Regex,
}

impl Regex {
    pub fn new(pattern: &str, dialect: Dialect, flags: Flags) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            let why = why.to_string();
            anyhow!("the regular expression cannot be used: {}", why.lines().last().unwrap_or(""))
        };
        let written =
            |ending| translate(pattern, dialect, flags, ending).map_err(|why| invalid(&why));
        let compile = |source: &str| fancy_regex::Regex::new(source).map_err(|why| invalid(&why));
        let (exact, simple) = (written(Ending::Any)?, written(Ending::NoLineBreak)?);
        let unterminated = compile(&simple)?;
        Ok(Self {
            exact: if exact == simple { unterminated.clone() } else { compile(&exact)? },
            quick: regex::Regex::new(&simple).ok(),
            unterminated,
        })
    }

    fn for_text(&self, text: &str) -> &fancy_regex::Regex {
        if ends_with_line_break(text) { &self.exact } else { &self.unterminated }
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match &self.quick {
            Some(quick) if !ends_with_line_break(text) => Ok(quick.is_match(text)),
            _ => self.for_text(text).is_match(text).map_err(gave_up),
        }
    }

    pub fn groups(&self) -> usize {
        self.exact.captures_len() - 1
    }

    /// The matches in order. As in Java, an empty match may directly follow another match.
    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t, str>>> {
        let (regex, mut from) = (self.for_text(text), Some(0));
        std::iter::from_fn(move || {
            let found = regex.captures_from_pos(text, from.take()?).map_err(gave_up).transpose()?;
            if let Some(whole) = found.as_ref().ok().and_then(|groups| groups.get(0)) {
                let next = text[whole.end()..].chars().next().map(|c| whole.end() + c.len_utf8());
                from = if whole.range().is_empty() { next } else { Some(whole.end()) };
            }
            Some(found)
        })
    }
}

#[inline]
fn ends_with_line_break(text: &str) -> bool {
    matches!(text.as_bytes().last(), Some(b'\n' | b'\r' | 0x80..))
        && text.ends_with(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
}

fn gave_up(error: fancy_regex::Error) -> anyhow::Error {
    anyhow!("a regular expression needs too much backtracking on some value ({error})")
}

/// Appends a replacement, in which Java writes a group as `$1` and the others as `\1`.
pub fn expand(
    template: &str,
    groups: &Captures<str>,
    dialect: Dialect,
    out: &mut String,
) -> Result<()> {
    let is_java = dialect == Dialect::Databricks;
    let mut rest = template.chars().peekable();
    let group = |number: usize| groups.get(number).map_or("", |group| group.as_str());
    let digit = |c: &char| c.to_digit(10).map(|digit| digit as usize);
    while let Some(c) = rest.next() {
        match (c, rest.peek().and_then(digit)) {
            ('$', Some(_)) if is_java => {
                let mut number = rest.next().as_ref().and_then(digit).unwrap_or(0);
                while let Some(longer) = rest.peek().and_then(digit).map(|d| number * 10 + d)
                    && longer < groups.len()
                {
                    number = longer;
                    rest.next();
                }
                if number >= groups.len() {
                    bail!("the replacement refers to group {number}, which the pattern lacks");
                }
                *out += group(number);
            }
            ('$', None) if is_java => {
                if rest.next() != Some('{') {
                    bail!("in a replacement, `$` must come before a group, or be escaped");
                }
                let name: String = rest.by_ref().take_while(|c| *c != '}').collect();
                *out += groups.name(&name).map_or("", |group| group.as_str());
            }
            ('\\', Some(number)) if !is_java => {
                *out += group(number);
                rest.next();
            }
            ('\\', _) => out.extend(rest.next()),
            _ => out.push(c),
        }
    }
    Ok(())
}
