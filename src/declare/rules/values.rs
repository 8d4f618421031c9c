//! The small languages inside a rules file's values: names, references and tolerances.

use crate::schema::{ColumnPath, TableName, Tolerance};

const QUOTES: [char; 2] = ['`', '"'];

/// `a.b.c`, where a part in backticks or double quotes can hold anything.
pub fn table_name(text: &str) -> Option<TableName> {
    let (parts, rest) = names(text, '.', None)?;
    (rest.is_empty() && parts.len() <= TableName::MAX_PARTS).then_some(TableName(parts))
}

/// `parent` or `parent(a, b)`.
pub fn reference(text: &str) -> Option<(TableName, Vec<ColumnPath>)> {
    let (parts, rest) = names(text, '.', Some('('))?;
    let columns = match rest.strip_prefix('(') {
        Some(inside) => names(inside.trim_end().strip_suffix(')')?, ',', None)?,
        None => (Vec::new(), rest),
    };
    let paths = columns.0.into_iter().map(ColumnPath::named).collect();
    (columns.1.is_empty() && parts.len() <= TableName::MAX_PARTS)
        .then_some((TableName(parts), paths))
}

/// A name as `table_name` and `reference` read it back.
pub fn quoted_if_needed(name: &str) -> String {
    if name.trim() == name && !name.contains(['.', ',', '(', ')', '`', '"']) {
        name.to_owned()
    } else {
        crate::schema::Dialect::Databricks.quoted(name)
    }
}

/// The names with `separator` between them, and what follows them.
fn names(mut text: &str, separator: char, end: Option<char>) -> Option<(Vec<String>, &str)> {
    let mut found = Vec::new();
    loop {
        text = text.trim_start();
        let (name, rest) = match text.chars().next().filter(|first| QUOTES.contains(first)) {
            Some(quote) => unquote(&text[1..], quote)?,
            None => {
                let length = text.find(|c| c == separator || Some(c) == end).unwrap_or(text.len());
                (text[..length].trim_end().to_owned(), &text[length..])
            }
        };
        found.push(Some(name).filter(|name| !name.is_empty())?);
        match rest.trim_start().strip_prefix(separator) {
            Some(more) => text = more,
            None => return Some((found, rest.trim_start())),
        }
    }
}

fn unquote(mut text: &str, quote: char) -> Option<(String, &str)> {
    let mut name = String::new();
    loop {
        let (part, rest) = text.split_once(quote)?;
        name.push_str(part);
        let Some(after_doubled) = rest.strip_prefix(quote) else { return Some((name, rest)) };
        name.push(quote);
        text = after_doubled;
    }
}

/// A number of rows, or a percentage.
pub fn tolerance(text: &str) -> Option<Tolerance> {
    text.split(" and ").map(limit).reduce(|a, b| Some(a?.and(b?)))?
}

fn limit(text: &str) -> Option<Tolerance> {
    let Some(percentage) = text.strip_suffix('%') else {
        return text.replace('_', "").parse().ok().map(Tolerance::Rows);
    };
    let percentage: f64 = percentage.trim().parse().ok()?;
    let share = (percentage * 1e7).round() as u64;
    (0.0..=100.0).contains(&percentage).then_some(Tolerance::PerBillion(share))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_take_quoted_names() {
        let (parent, columns) = reference("shop.`a.``b` (\"x, y\", unit price)").unwrap();
        assert_eq!(parent.0, ["shop", "a.`b"]);
        assert_eq!(columns, [ColumnPath::named("x, y"), ColumnPath::named("unit price")]);
        for broken in ["", "a..b", "t(", "t()", "t(a) b", "`t", "`t` u"] {
            assert_eq!(reference(broken), None, "{broken}");
        }
    }

    #[test]
    fn a_tolerance_is_rows_or_a_percentage() {
        assert_eq!(tolerance("12"), Some(Tolerance::Rows(12)));
        assert_eq!(tolerance("0.1 %"), Some(Tolerance::PerBillion(1_000_000)));
        for broken in ["0.1", "-1", "101%", "NaN%"] {
            assert_eq!(tolerance(broken), None, "{broken}");
        }
    }
}
