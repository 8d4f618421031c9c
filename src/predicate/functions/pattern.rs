//! LIKE, substring tests and regular expressions.

use super::compare::comparable;
use super::logic;
use super::signature::Kind::*;
use super::signature::*;
use super::text::ensure_modest;
use crate::predicate::coerce::{common_collation, string_type};
use crate::predicate::engine::{Fault, Node, Outcome, Value, kernel};
use crate::predicate::scalar::like::Like;
use crate::predicate::scalar::regex::{self, Flags, Regex};
use crate::schema::{Collation, Dialect, SqlType};
use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use parking_lot::Mutex;
use std::sync::Arc;

pub static FUNCTIONS: &[Function] = &[
    built("like, ilike", EVERY, &[Any, Text, Text], like).optional(1),
    built("like any, like all, ilike any, ilike all", EVERY, &[Any, Text], like_many).repeating(),
    built(
        "startswith, starts_with, endswith, ends_with, contains",
        EVERY & !ORACLE,
        &[Text, Text],
        has_part,
    ),
    built("rlike, regexp, regexp_like", SPARK, &[Text, Text], search),
    built("rlike, regexp, regexp_like", SNOWFLAKE | ORACLE | POSTGRES, &[Text, Text, Text], search)
        .optional(1),
    built("~, ~*", POSTGRES | REDSHIFT, &[Any, Text], search),
    built("regexp_contains", BIGQUERY, &[Text, Text], search),
    built("similar to", POSTGRES | REDSHIFT, &[Any, Text], similar),
    built("regexp_extract", SPARK, &[Plain, Plain, Int], |call| {
        with_regex(call, Text, |regex, a| {
            Ok(groups(regex, a).next().transpose()?.unwrap_or("").into())
        })
    })
    .optional(1),
    built("regexp_extract_all", SPARK, &[Plain, Plain, Int], |call| {
        with_regex(call, Texts, |regex, a| groups(regex, a).collect())
    })
    .optional(1),
    built("regexp_substr", SPARK, &[Plain, Plain], |call| {
        with_regex(call, Text, |regex, a| {
            let found = first_match(regex, a[0].text())?.filter(|range| !range.is_empty());
            Ok(found.map(|range| &a[0].text()[range]).into())
        })
    }),
    built("regexp_instr", SPARK, &[Plain, Plain], |call| {
        with_regex(call, Int, |regex, a| {
            let position = |start| a[0].text()[..start].chars().count() + 1;
            Ok(first_match(regex, a[0].text())?.map_or(0, |range| position(range.start)).into())
        })
    }),
    built("regexp_count", SPARK, &[Plain, Plain], |call| {
        with_regex(call, Int, |regex, a| {
            Ok(regex.matches(a[0].text()).process_results(|all| all.count())?.into())
        })
    }),
    built("regexp_replace", SPARK | SNOWFLAKE | BIGQUERY, &[Plain, Plain, Plain], |call| {
        let dialect = call.context.dialect;
        with_regex(call, Text, move |regex, a| replace(regex, a, 0, dialect))
    }),
    built("regexp_replace", SPARK, &[Plain, Plain, Plain, Int], |call| {
        ensure!(
            call.constant(3, "position")?.int() > 0,
            "the position of `regexp_replace` must be positive"
        );
        with_regex(call, Text, move |regex, a| {
            let skipped = a[0].text().char_indices().nth(a[3].int() as usize - 1);
            match skipped {
                Some((from, _)) => replace(regex, a, from, Dialect::Databricks),
                None if a[3].int() == 1 => replace(regex, a, 0, Dialect::Databricks),
                None => Ok(a[0].clone()),
            }
        })
    }),
    built("split", SPARK, &[Plain, Plain, Int], |call| with_regex(call, Texts, split)).optional(1),
];

/// Text to be matched, with the padding of a CHAR left on.
fn subject(call: &Call) -> Result<Node> {
    let node = call.arguments[0].clone();
    if node.sql_type.is_string() { Ok(node) } else { call.coerce(node, Text) }
}

/// The operands, folded so that matching bytes follows their collation.
fn folded(call: &Call, operands: [Node; 2], ignores_case: bool) -> Result<[Node; 2]> {
    let collation = common_collation(&operands)?;
    collation.ensure_supported()?;
    ensure!(
        !collation.ignores_trailing_spaces(),
        "`{}` is not supported with collation {collation}",
        call.name
    );
    let fold = |node: Node| match collation {
        _ if ignores_case => call.apply("lower", [node.retyped(SqlType::STRING)]),
        Collation::Binary => Ok(node),
        _ => comparable(node, &string_type(collation.clone()), call.context),
    };
    let [text, pattern] = operands;
    Ok([fold(text)?, fold(pattern)?])
}

fn like(call: Call) -> Result<Node> {
    let escape = match (call.arguments.len(), call.context.dialect) {
        (3, _) => match call.constant(2, "escape character")?.text().chars().at_most_one() {
            Ok(escape) => escape,
            Err(_) => bail!("ESCAPE takes one character"),
        },
        (_, Dialect::Snowflake | Dialect::Oracle) => None,
        _ => Some('\\'),
    };
    let [text, pattern] =
        folded(&call, [subject(&call)?, call.arguments[1].clone()], call.name == "ilike")?;
    let is_strict = matches!(call.context.dialect, Dialect::Databricks | Dialect::Oracle);
    if let Some(Value::Text(pattern)) = pattern.value() {
        return matching(text, Like::new(&pattern, escape, is_strict)?);
    }
    let latest = Latest::new(move |pattern| Like::new(pattern, escape, is_strict));
    Node::rows(SqlType::Boolean, vec![text, pattern], move |a| {
        Fault::unless(latest.get(a[1].text()).ok().map(|like| like.matches(a[0].text())))
    })
}

fn matching(text: Node, like: Like) -> Result<Node> {
    Node::strict(SqlType::Boolean, vec![text], move |a| {
        // A copy has its own scratch space, which threads would otherwise queue for.
        let like = like.clone();
        kernel::test_text(&a[0], |text| like.matches(text))
    })
}

fn like_many(call: Call) -> Result<Node> {
    let (operator, quantifier) = call.name.split_once(' ').unwrap_or_default();
    subject(&call)?.shared(|text| {
        let test = |pattern: &Node| call.apply(operator, [text.clone(), pattern.clone()]);
        let tests = call.arguments[1..].iter().map(test).try_collect()?;
        if quantifier == "all" { logic::all(tests) } else { logic::any(tests) }
    })
}

fn has_part(call: Call) -> Result<Node> {
    let [text, part] = folded(&call, call.exactly()?, false)?;
    let (before, after, test): (_, _, fn(&str, &str) -> bool) = match call.name {
        "contains" => ("%", "%", |text, part| text.contains(part)),
        "startswith" | "starts_with" => ("", "%", |text, part| text.starts_with(part)),
        _ => ("%", "", |text, part| text.ends_with(part)),
    };
    if let Some(Value::Text(part)) = part.value() {
        let part = part.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        return matching(text, Like::new(&format!("{before}{part}{after}"), Some('!'), true)?);
    }
    Node::rows(SqlType::Boolean, vec![text, part], move |a| {
        Ok(test(a[0].text(), a[1].text()).into())
    })
}

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// Keeps the last pattern compiled, for a pattern that is not a constant.
struct Latest<T> {
    compile: Box<Compile<T>>,
    latest: Mutex<Option<(String, Arc<T>)>>,
}

impl<T> Latest<T> {
    fn new(compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static) -> Self {
        Self { compile: Box::new(compile), latest: Mutex::new(None) }
    }

    fn get(&self, pattern: &str) -> Result<Arc<T>> {
        if let Some((_, compiled)) = self.latest.lock().as_ref().filter(|(text, _)| text == pattern)
        {
            return Ok(Arc::clone(compiled));
        }
        let compiled = Arc::new((self.compile)(pattern)?);
        *self.latest.lock() = Some((pattern.to_owned(), Arc::clone(&compiled)));
        Ok(compiled)
    }
}

fn search(call: Call) -> Result<Node> {
    let dialect = call.context.dialect;
    let operands = vec![subject(&call)?, call.arguments[1].clone()];
    let flags = match common_collation(&operands)? {
        Collation::Binary => flags(&call)?,
        Collation::Lowercase => Flags { ignore_case: true, unicode_case: true, ..Flags::default() },
        other => bail!("`{}` is not supported with collation {other}", call.name),
    };
    let compile = move |pattern: &str| match dialect {
        Dialect::Snowflake => Regex::new(&format!(r"\A(?:{pattern})\z"), dialect, flags),
        _ => Regex::new(pattern, dialect, flags),
    };
    if let Some(Value::Text(pattern)) = operands[1].value() {
        return searching(operands[0].clone(), compile(&pattern)?);
    }
    let latest = Latest::new(compile);
    Node::rows(SqlType::Boolean, operands, move |a| {
        Ok(latest.get(a[1].text())?.is_match(a[0].text())?.into())
    })
}

fn flags(call: &Call) -> Result<Flags> {
    let mut flags = Flags { ignore_case: call.name == "~*", ..Flags::default() };
    if call.arguments.len() < 3 {
        return Ok(flags);
    }
    for letter in call.constant(2, "match parameter")?.text().chars() {
        match (letter, call.context.dialect) {
            ('i' | 'c', _) => flags.ignore_case = letter == 'i',
            ('m', Dialect::Snowflake | Dialect::Oracle) => flags.multiline = true,
            ('s', Dialect::Snowflake) | ('n', Dialect::Oracle) => flags.dot_all = true,
            _ => return Err(call.unsupported(&format!("with the parameter `{letter}`"))),
        }
    }
    Ok(flags)
}

fn searching(text: Node, regex: Regex) -> Result<Node> {
    Node::strict(SqlType::Boolean, vec![text], move |a| {
        let (regex, mut failure) = (regex.clone(), None);
        let values = kernel::test_text(&a[0], |text| {
            failure.is_none()
                && regex.is_match(text).map_err(|why| failure = Some(why)).unwrap_or(false)
        });
        failure.map_or(values, Err)
    })
}

/// SQL's regular expressions: LIKE's wildcards, and a literal dot.
fn similar(call: Call) -> Result<Node> {
    let (mut pattern, mut in_class, mut escaped) = (String::new(), false, false);
    for c in call.constant(1, "pattern")?.text().chars() {
        match c {
            _ if escaped => pattern.push(c),
            '%' if !in_class => pattern += ".*",
            '_' if !in_class => pattern.push('.'),
            '.' | '^' | '$' if !in_class => pattern.extend(['\\', c]),
            _ => {
                in_class = c == '[' || (in_class && c != ']');
                pattern.push(c);
            }
        }
        escaped = c == '\\' && !escaped;
    }
    let flags = Flags { dot_all: true, ..Flags::default() };
    searching(
        subject(&call)?,
        Regex::new(&format!("^(?:{pattern})$"), call.context.dialect, flags)?,
    )
}

/// A function whose second argument is a regular expression.
fn with_regex(
    call: Call,
    result: Kind,
    function: impl for<'a> Fn(&Regex, &'a [Value<'a>]) -> Outcome<'a> + Send + Sync + 'static,
) -> Result<Node> {
    let dialect = call.context.dialect;
    let compile = move |pattern: &str| Regex::new(pattern, dialect, Flags::default());
    let result = call.result(result)?;
    if let Some(Value::Text(pattern)) = call.arguments[1].value() {
        let regex = compile(&pattern)?;
        return Node::rows(result, call.arguments, move |a| function(&regex, a));
    }
    let latest = Latest::new(compile);
    Node::rows(result, call.arguments, move |a| function(&*latest.get(a[1].text())?, a))
}

fn first_match(regex: &Regex, text: &str) -> Result<Option<std::ops::Range<usize>>> {
    let found = regex.matches(text).next().transpose()?;
    Ok(found.and_then(|groups| groups.get(0)).map(|whole| whole.range()))
}

/// The chosen group of each match. A group that the pattern lacks is an error only on a match.
fn groups<'a>(regex: &Regex, a: &'a [Value<'a>]) -> impl Iterator<Item = Result<&'a str, Fault>> {
    let number =
        usize::try_from(a.get(2).map_or(1, Value::int)).ok().filter(|n| *n <= regex.groups());
    regex.matches(a[0].text()).map(move |groups| {
        Ok(groups?.get(number.ok_or(Fault::Raised)?).map_or("", |group| group.as_str()))
    })
}

fn replace<'a>(regex: &Regex, a: &'a [Value<'a>], from: usize, dialect: Dialect) -> Outcome<'a> {
    let (before, text) = a[0].text().split_at(from);
    let (mut result, mut copied) = (before.to_owned(), 0);
    for groups in regex.matches(text) {
        let groups = groups?;
        let Some(whole) = groups.get(0) else { continue };
        result += &text[copied..whole.start()];
        regex::expand(a[2].text(), &groups, dialect, &mut result).map_err(|_| Fault::Raised)?;
        ensure_modest(result.len().saturating_sub(a[0].text().len()))?;
        copied = whole.end();
    }
    Ok((result + &text[copied..]).into())
}

fn split<'a>(regex: &Regex, a: &'a [Value<'a>]) -> Outcome<'a> {
    let text = a[0].text();
    let limit =
        a.get(2).and_then(|limit| usize::try_from(limit.int()).ok()).filter(|limit| *limit > 0);
    let (mut parts, mut start) = (Vec::new(), 0);
    for groups in regex.matches(text) {
        let Some(whole) = groups?.get(0) else { continue };
        // Java yields no empty first part, and Spark no empty last one for an empty pattern.
        let is_at_edge =
            whole.end() == 0 || (a[1].text().is_empty() && whole.start() == text.len());
        if Some(parts.len() + 1) == limit {
            break;
        } else if !is_at_edge {
            parts.push(&text[start..whole.start()]);
            start = whole.end();
        }
    }
    Ok(parts.into_iter().chain([&text[start..]]).collect())
}
