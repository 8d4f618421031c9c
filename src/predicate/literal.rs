//! The type and value of each literal.

use super::Context;
use super::cast::{cast, parse_type};
use super::coerce::exact_range;
use super::engine::Node;
use super::scalar::decimal::{self, Rounding};
use super::scalar::interval;
use super::syntax::Literal;
use crate::schema::{Dialect, SqlType};
use anyhow::{Context as _, Result, ensure};

pub fn bind(literal: &Literal, context: Context) -> Result<Node> {
    let mut node = match literal {
        Literal::Null => Node::null(SqlType::Void),
        Literal::Boolean(value) => Node::constant(SqlType::Boolean, *value),
        Literal::Number(text) => number(text, context),
        Literal::Text(text) if text.is_empty() && context.dialect == Dialect::Oracle => {
            Node::null(SqlType::Void)
        }
        Literal::Text(text) => Node::constant(SqlType::STRING, text.as_str()),
        Literal::Bytes(bytes) => Node::constant(SqlType::Binary, bytes.as_slice()),
        Literal::Typed { type_name, text } => typed(type_name, text, context),
        Literal::Interval { text, range } => {
            let (kind, amount) = interval::parse(text, range.as_ref())?;
            Node::constant(kind.sql_type(), amount)
        }
    }?;
    node.is_literal = !matches!(literal, Literal::Typed { .. });
    Ok(node)
}

fn typed(type_name: &str, text: &str, context: Context) -> Result<Node> {
    if type_name.eq_ignore_ascii_case("numeric") {
        return exact(text);
    }
    // Oracle's DATE type has a time of day, but its DATE literal has none.
    let is_date = type_name.eq_ignore_ascii_case("date");
    let sql_type = if is_date { SqlType::Date } else { parse_type(type_name, context)? };
    let node = cast(Node::constant(SqlType::STRING, text)?, &sql_type, context)?;
    ensure!(node.value().is_some(), "'{text}' is not a valid {sql_type}");
    Ok(node)
}

pub fn number(text: &str, context: Context) -> Result<Node> {
    let invalid = || format!("`{text}` is not a valid number");
    let digits = text.trim_end_matches(|c: char| c.is_alphabetic());
    let integer = |sql_type: SqlType| {
        let fits =
            |n: &i64| exact_range(&sql_type).is_some_and(|all| all.contains(&i128::from(*n)));
        let value = digits.parse().ok().filter(fits)?;
        Node::constant(sql_type, value).ok()
    };
    let double = || Node::constant(SqlType::Double, digits.parse::<f64>().with_context(invalid)?);
    let is_float = digits.contains(['e', 'E'])
        && matches!(context.dialect, Dialect::Databricks | Dialect::BigQuery);
    match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" if is_float => double(),
        "" => match integer(SqlType::Int).or_else(|| integer(SqlType::BigInt)) {
            Some(node) => Ok(node),
            None => exact(digits),
        },
        "Y" => integer(SqlType::TinyInt).with_context(invalid),
        "S" => integer(SqlType::SmallInt).with_context(invalid),
        "L" => integer(SqlType::BigInt).with_context(invalid),
        "D" => double(),
        "F" => Node::constant(
            SqlType::Float,
            f64::from(digits.parse::<f32>().ok().with_context(invalid)?),
        ),
        "BD" => exact(digits),
        _ => Err(anyhow::anyhow!("{}; a name that starts with a digit needs quoting", invalid())),
    }
}

/// A decimal with just the digits written.
fn exact(text: &str) -> Result<Node> {
    let invalid = || format!("`{text:.60}` is not a number of at most 38 digits");
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale =
        (fraction as i64 - i64::from(exponent.parse::<i32>().with_context(invalid)?)).max(0);
    let unscaled = decimal::parse(text, scale, Rounding::Down).with_context(invalid)?;
    let digits = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
    let precision = scale.max(digits.into());
    ensure!(precision <= SqlType::MAX_PRECISION.into(), invalid());
    Node::constant(SqlType::Decimal { precision: precision as u8, scale: scale as u8 }, unscaled)
}
