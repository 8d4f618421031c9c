//! Rewrites a platform's regular expression in the syntax of Rust's engines, with the same meaning.
//!
//! Every literal is written out as a code, and every class as its members, so that nothing is left
//! to the defaults of Rust, where `\d`, `\w` and case folding cover all of Unicode.

use crate::schema::Dialect;
use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub ignore_case: bool,
    pub unicode_case: bool,
    pub dot_all: bool,
    pub multiline: bool,
    pub comments: bool,
    pub unicode_classes: bool,
}

/// What is known of the end of the text to be searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Any,
    NoLineBreak,
}

const JAVA_BREAKS: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const MAX_NESTING: usize = 100;

/// POSIX classes: the name, the ASCII members, and the members in a Unicode locale.
const CLASSES: [(&str, &str, &str); 14] = [
    ("alnum", "0-9A-Za-z", r"\p{Alphabetic}\p{Nd}"),
    ("alpha", "A-Za-z", r"\p{Alphabetic}"),
    ("ascii", r"\x00-\x7F", r"\x00-\x7F"),
    ("blank", r"\x20\t", r"\p{Zs}\t"),
    ("cntrl", r"\x00-\x1F\x7F", r"\p{Cc}"),
    ("digit", "0-9", r"\p{Nd}"),
    ("graph", r"\x21-\x7E", r"[^\s\p{Cc}\p{Cn}]"),
    ("lower", "a-z", r"\p{Lowercase}"),
    ("print", r"\x20-\x7E", r"[^\p{Cc}\p{Cn}]"),
    ("punct", r"\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E", r"\p{P}[[\p{S}]&&\x00-\x7F]"),
    ("space", r"\t-\r\x20", r"\s"),
    ("upper", "A-Z", r"\p{Uppercase}"),
    ("word", "0-9A-Za-z_", r"\w"),
    ("xdigit", "0-9A-Fa-f", "0-9A-Fa-f"),
];

struct Translator<'a> {
    rest: &'a str,
    dialect: Dialect,
    flags: Flags,
    ending: Ending,
}

/// One character, or a set of them in Rust's syntax.
enum Atom {
    Char(char),
    Set(String),
}

pub fn translate(
    pattern: &str,
    dialect: Dialect,
    mut flags: Flags,
    ending: Ending,
) -> Result<String> {
    flags.unicode_case |= dialect != Dialect::Databricks;
    flags.unicode_classes |= matches!(dialect, Dialect::Postgres | Dialect::Oracle);
    flags.dot_all |= dialect == Dialect::Postgres;
    let mut translator = Translator { rest: pattern, dialect, flags, ending };
    let translated = translator.sequence(0)?;
    ensure!(translator.rest.is_empty(), "a `)` has no `(`");
    Ok(translated)
}

impl Translator<'_> {
    fn is_java(&self) -> bool {
        self.dialect == Dialect::Databricks
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Result<String> {
        let (inside, rest) =
            self.rest.split_once(end).with_context(|| format!("`{end}` is missing"))?;
        self.rest = rest;
        Ok(inside.to_owned())
    }

    /// Everything up to the end of the current group.
    fn sequence(&mut self, depth: usize) -> Result<String> {
        ensure!(depth < MAX_NESTING, "it is nested more than {MAX_NESTING} deep");
        let (mut out, mut last) = (String::new(), None);
        while !self.rest.starts_with(')')
            && let Some(c) = self.next()
        {
            let start = out.len();
            match c {
                _ if self.flags.comments && c.is_ascii_whitespace() => continue,
                '#' if self.flags.comments => {
                    self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
                    continue;
                }
                '*' | '+' | '?' | '{' if c != '{' || self.is_java() || self.sees_count() => {
                    let at = last.take().with_context(|| format!("`{c}` has nothing to repeat"))?;
                    let repeated = self.repetition(c, &out[at..])?;
                    out.replace_range(at.., &repeated);
                    continue;
                }
                '|' => out.push('|'),
                '(' => out += &self.group(depth)?,
                '[' => out += &self.class(depth).map(|set| self.folded(set))?,
                '.' => out += &self.dot(),
                '^' => out += &self.line_start(),
                '$' => out += &self.line_end(self.flags.multiline),
                '\\' if self.accept("Q") => {
                    let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                    self.rest = rest;
                    for c in quoted.chars() {
                        last = Some(out.len());
                        out += &self.single(c);
                    }
                    continue;
                }
                '\\' => out += &self.escape()?,
                _ => out += &self.single(c),
            }
            last = (c != '|' && out.len() > start).then_some(start);
        }
        Ok(out)
    }

    fn sees_count(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit())
    }

    fn repetition(&mut self, symbol: char, atom: &str) -> Result<String> {
        let mut count = symbol.to_string();
        if symbol == '{' {
            ensure!(self.sees_count(), "a `{{` that starts no count must be escaped");
            count = format!("{{{}}}", self.until("}")?);
            ensure!(count.bytes().all(|b| b"{},0123456789".contains(&b)), "{count} is not a count");
        }
        Ok(match () {
            () if self.accept("?") => format!("{atom}{count}?"),
            () if self.accept("+") => format!("(?>{atom}{count})"),
            () => format!("{atom}{count}"),
        })
    }

    fn group(&mut self, depth: usize) -> Result<String> {
        let outer = self.flags;
        let known =
            ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.accept(kind));
        let opening = match known {
            Some(kind) => kind.to_owned(),
            None if self.accept("?<") || self.accept("?P<") => format!("?P<{}>", self.until(">")?),
            None if !self.accept("?") => String::new(),
            // Flags alone last until the end of the enclosing group.
            None if self.read_flags()? == ')' => return Ok(String::new()),
            None => "?:".to_owned(),
        };
        let inside = self.sequence(depth + 1)?;
        ensure!(self.accept(")"), "a `(` is not closed");
        self.flags = outer;
        Ok(format!("({opening}{inside})"))
    }

    fn read_flags(&mut self) -> Result<char> {
        let mut on = true;
        loop {
            match self.next().context("a `(` is not closed")? {
                end @ (')' | ':') => return Ok(end),
                '-' => on = false,
                'i' => self.flags.ignore_case = on,
                's' => self.flags.dot_all = on,
                'm' => self.flags.multiline = on,
                'x' => self.flags.comments = on,
                'u' if self.is_java() => self.flags.unicode_case = on,
                'U' if self.is_java() => {
                    (self.flags.unicode_classes, self.flags.unicode_case) = (on, on)
                }
                other => bail!("the flag `{other}` is not supported"),
            }
        }
    }

    fn dot(&self) -> String {
        match self.flags.dot_all {
            true => "(?s:.)".to_owned(),
            false => format!("[^{}]", if self.is_java() { JAVA_BREAKS } else { r"\n" }),
        }
    }

    fn line_start(&self) -> String {
        match (self.flags.multiline, self.is_java()) {
            (false, _) => r"\A".to_owned(),
            (true, false) => "(?m:^)".to_owned(),
            (true, true) => format!(r"(?:(?:\A|(?<=[{JAVA_BREAKS}])(?!(?<=\r)\n))(?!\z))"),
        }
    }

    fn line_end(&self, multiline: bool) -> String {
        match (multiline, self.is_java()) {
            (true, false) => "(?m:$)".to_owned(),
            (true, true) => format!(r"(?:\z|(?=[{JAVA_BREAKS}])(?!(?<=\r)\n))"),
            (false, true) if self.ending == Ending::Any => {
                format!(r"(?:(?=(?:\r\n|[{JAVA_BREAKS}])?\z)(?!(?<=\r)\n))")
            }
            (false, false) if self.dialect == Dialect::Oracle && self.ending == Ending::Any => {
                r"(?=\n?\z)".to_owned()
            }
            _ => r"\z".to_owned(),
        }
    }

    fn single(&self, c: char) -> String {
        if self.flags.ignore_case {
            self.folded(format!("[{}]", self.range(c, c)))
        } else {
            code(c)
        }
    }

    fn folded(&self, set: String) -> String {
        if self.flags.ignore_case && self.flags.unicode_case { format!("(?i:{set})") } else { set }
    }

    /// The members from `first` to `last`, and under `(?i)` their ASCII letters in the other case.
    fn range(&self, first: char, last: char) -> String {
        let mut members = format!("{}-{}", code(first), code(last));
        if self.flags.ignore_case {
            let letters = ('A'..='Z').chain('a'..='z').filter(|c| (first..=last).contains(c));
            members.extend(letters.flat_map(|c| [c.to_ascii_lowercase(), c.to_ascii_uppercase()]));
        }
        members
    }

    fn escape(&mut self) -> Result<String> {
        let is_postgres = self.dialect == Dialect::Postgres;
        let boundary = if self.is_java() || is_postgres {
            r"\b"
        } else {
            r"(?:(?<![0-9A-Za-z_])(?=[0-9A-Za-z_])|(?<=[0-9A-Za-z_])(?![0-9A-Za-z_]))"
        };
        let start = self.rest;
        Ok(match self.next() {
            Some('A') => r"\A".to_owned(),
            Some('z') => r"\z".to_owned(),
            Some('Z') => self.line_end(false),
            Some('b') if !is_postgres && self.dialect != Dialect::Oracle => boundary.to_owned(),
            Some('y') if is_postgres => boundary.to_owned(),
            Some('B') if self.is_java() => r"\B".to_owned(),
            Some('R') if self.is_java() => format!(r"(?:\r\n|[\x0B\x0C{JAVA_BREAKS}])"),
            Some('k') if self.accept("<") => format!(r"\k<{}>", self.until(">")?),
            Some(number @ '1'..='9') if self.flags.ignore_case => format!(r"(?i:\{number})"),
            Some(number @ '1'..='9') if !self.sees_count() => format!(r"(?:\{number})"),
            _ => {
                self.rest = start;
                match self.escaped_atom()? {
                    Atom::Char(c) => self.single(c),
                    Atom::Set(set) => set,
                }
            }
        })
    }

    fn escaped_atom(&mut self) -> Result<Atom> {
        let c = self.next().context("it ends with a backslash")?;
        let members = match c.to_ascii_lowercase() {
            'd' => self.posix("digit")?,
            's' => self.posix("space")?,
            'w' => self.posix("word")?,
            'h' if self.is_java() => r"\t\x{180E}\p{Zs}".to_owned(),
            'v' if self.is_java() => format!(r"\x0B\x0C{JAVA_BREAKS}"),
            'p' if self.is_java() || self.dialect == Dialect::BigQuery => self.property()?,
            _ => return self.escaped_char(c).map(Atom::Char),
        };
        Ok(Atom::Set(format!("[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" })))
    }

    fn escaped_char(&mut self, c: char) -> Result<char> {
        let (digits, radix) = match c {
            _ if !c.is_ascii_alphanumeric() => return Ok(c),
            _ if self.dialect == Dialect::Oracle => bail!("`\\{c}` is not supported"),
            't' => return Ok('\t'),
            'n' => return Ok('\n'),
            'r' => return Ok('\r'),
            'f' => return Ok('\x0C'),
            'a' => return Ok('\x07'),
            'e' => return Ok('\x1B'),
            'x' if self.accept("{") => (self.until("}")?, 16),
            'x' => ((0..2).filter_map(|_| self.next()).collect(), 16),
            'u' => return self.utf16_char(),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let count = self.rest.chars().take(most).take_while(|c| c.is_digit(8)).count();
                ((0..count).filter_map(|_| self.next()).collect(), 8)
            }
            _ => bail!("`\\{c}` is not supported"),
        };
        let code = u32::from_str_radix(&digits, radix).ok().and_then(char::from_u32);
        code.with_context(|| format!("`\\{c}{digits}` is not a character"))
    }

    /// The digits after `\u`. Two such escapes can spell one character.
    fn utf16_char(&mut self) -> Result<char> {
        let mut units = Vec::new();
        while units.is_empty() || (matches!(units[..], [0xD800..0xDC00]) && self.accept(r"\u")) {
            let digits: String = (0..4).filter_map(|_| self.next()).collect();
            units.push(u16::from_str_radix(&digits, 16).context("`\\u` needs four digits")?);
        }
        char::decode_utf16(units)
            .next()
            .and_then(Result::ok)
            .context("a `\\u` escape is half a character")
    }

    fn posix(&self, name: &str) -> Result<String> {
        let name = if self.flags.ignore_case && matches!(name, "lower" | "upper") {
            "alpha"
        } else {
            name
        };
        let class = CLASSES.iter().find(|class| class.0 == name);
        let (_, ascii, unicode) = class.with_context(|| format!("there is no class `{name}`"))?;
        let is_ascii =
            !self.flags.unicode_classes || (name == "digit" && self.dialect == Dialect::Postgres);
        Ok((*if is_ascii { ascii } else { unicode }).to_owned())
    }

    fn property(&mut self) -> Result<String> {
        let name =
            if self.accept("{") { self.until("}")? } else { self.next().into_iter().collect() };
        let bare = name.strip_prefix("Is").unwrap_or(&name);
        let lower = bare.to_ascii_lowercase();
        match (name.as_str(), bare) {
            (_, "Lu" | "Ll" | "Lt") if self.flags.ignore_case => {
                Ok(r"\p{Lu}\p{Ll}\p{Lt}".to_owned())
            }
            (_, "Digit") if bare != name => Ok(r"\p{Nd}".to_owned()),
            _ if bare == name && CLASSES.iter().any(|class| class.0 == lower) => self.posix(&lower),
            _ if name.starts_with("In") || name.starts_with("java") => {
                bail!("`\\p{{{name}}}` is not supported")
            }
            _ if bare.chars().all(|c| c.is_ascii_alphanumeric() || "_=".contains(c)) => {
                Ok(format!(r"\p{{{bare}}}"))
            }
            _ => bail!("there is no property `{name}`"),
        }
    }

    /// A bracketed class, after its `[`.
    fn class(&mut self, depth: usize) -> Result<String> {
        ensure!(depth < MAX_NESTING, "it is nested more than {MAX_NESTING} deep");
        let opening = if self.accept("^") { "[^" } else { "[" };
        let mut members = String::new();
        while members.is_empty() || !self.accept("]") {
            if self.is_java() && self.accept("&&") {
                members += "&&";
                continue;
            }
            members += &match self.member(depth)? {
                Atom::Set(set) => set,
                Atom::Char(c) if self.flags.comments && c.is_ascii_whitespace() => {
                    bail!("a space in a class under `(?x)` is not supported")
                }
                Atom::Char(first) if self.sees_range() => {
                    self.next();
                    match self.member(depth)? {
                        Atom::Char(last) if first <= last => self.range(first, last),
                        _ => bail!("the range from `{first}` is not valid"),
                    }
                }
                Atom::Char(c) => self.range(c, c),
            };
        }
        Ok(format!("{opening}{members}]"))
    }

    fn sees_range(&self) -> bool {
        self.rest.strip_prefix('-').is_some_and(|after| !after.starts_with([']', '[']))
    }

    fn member(&mut self, depth: usize) -> Result<Atom> {
        Ok(match self.next().context("a `[` is not closed")? {
            '[' if self.is_java() => Atom::Set(self.class(depth + 1)?),
            '[' if self.accept(":") => {
                Atom::Set(self.until(":]").and_then(|name| self.posix(&name))?)
            }
            '[' if self.rest.starts_with(['.', '=']) => {
                bail!("collating elements are not supported")
            }
            // Oracle follows POSIX, where a backslash in brackets is itself.
            '\\' if self.dialect != Dialect::Oracle => self.escaped_atom()?,
            c => Atom::Char(c),
        })
    }
}

fn code(c: char) -> String {
    if c.is_ascii_alphanumeric() { c.to_string() } else { format!(r"\x{{{:X}}}", u32::from(c)) }
}
