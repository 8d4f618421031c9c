//! Backslash escapes in string literals, which every dialect reads in its own way.

use crate::schema::Dialect;
use anyhow::{Result, anyhow, bail};

/// The string that the text between two `quote`s stands for.
pub fn read(mut rest: &str, quote: char, dialect: Dialect) -> Result<String> {
    // UTF-16, because a character can be written as two `\u` escapes.
    let mut units: Vec<u16> = Vec::with_capacity(rest.len());
    while let Some(c) = next_char(&mut rest) {
        if c == quote {
            rest = rest.strip_prefix(quote).unwrap_or(rest);
        }
        let code = if c == '\\' { escape(&mut rest, dialect)? } else { c.into() };
        match char::from_u32(code) {
            Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            None => units.push(u16::try_from(code).unwrap_or(0xD800)),
        }
    }
    String::from_utf16(&units).map_err(|_| anyhow!("an escape in this string is not a character"))
}

fn next_char(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn escape(rest: &mut &str, dialect: Dialect) -> Result<u32> {
    let spark = dialect == Dialect::Databricks;
    // Spark keeps the backslash before a LIKE wildcard.
    if spark && rest.starts_with(['%', '_']) {
        return Ok('\\'.into());
    }
    if let Some(code) = numeric_escape(rest, dialect) {
        return Ok(code);
    }
    let c = next_char(rest).unwrap_or('\\');
    Ok(u32::from(match c {
        '0' => '\0',
        'b' => '\x08',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'Z' if spark => '\x1A',
        'f' if !spark => '\x0C',
        'a' if dialect == Dialect::BigQuery => '\x07',
        'v' if dialect == Dialect::BigQuery => '\x0B',
        '\\' | '?' | '"' | '\'' | '`' => c,
        _ if dialect == Dialect::BigQuery => bail!("BigQuery has no escape \\{c}; write r'...'"),
        _ => c,
    }))
}

fn numeric_escape(rest: &mut &str, dialect: Dialect) -> Option<u32> {
    let spark = dialect == Dialect::Databricks;
    let (skip, digits, radix) = match rest.chars().next()? {
        'u' => (1, 4, 16),
        'U' if dialect != Dialect::Snowflake => (1, 8, 16),
        'x' if !spark => (1, 2, 16),
        '0' | '1' => (0, 3, 8),
        '2' | '3' if !spark => (0, 3, 8),
        _ => return None,
    };
    let number = rest.get(skip..skip + digits).filter(|text| !text.starts_with('+'))?;
    let code = u32::from_str_radix(number, radix).ok()?;
    *rest = &rest[skip + digits..];
    Some(code)
}
