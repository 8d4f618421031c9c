//! Names of tables and columns, which match in any letter case unless one matches exactly.

use super::{Field, SqlType};
use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use std::fmt;

pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        a.eq_ignore_ascii_case(b)
    } else {
        a.to_lowercase() == b.to_lowercase()
    }
}

/// The position of `wanted` among `names`. Two that differ from it only in case are an error.
pub fn find_name<'a>(
    wanted: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<Option<usize>> {
    if let Some(exact) = names.clone().position(|name| name == wanted) {
        return Ok(Some(exact));
    }
    let mut alike = names.enumerate().filter(|(_, name)| same_name(name, wanted));
    match (alike.next(), alike.next()) {
        (Some((_, a)), Some((_, b))) => bail!("`{wanted}` could be `{a}` or `{b}`"),
        (found, _) => Ok(found.map(|(position, _)| position)),
    }
}

/// A clause to end a message with, such as "; did you mean `id`?", or nothing if no name is near.
pub fn did_you_mean<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let wanted = wanted.to_lowercase();
    names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}

/// `table`, `schema.table` or `catalog.schema.table`, without quotes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName(pub Vec<String>);

impl TableName {
    pub const MAX_PARTS: usize = 8;

    pub fn bare(name: impl Into<String>) -> Self {
        Self(vec![name.into()])
    }

    pub fn table(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// The catalog and schema, as far as they are given.
    pub fn qualifiers(&self) -> &[String] {
        self.0.split_last().map_or(&[], |(_, rest)| rest)
    }

    /// This name, with the outer parts that it lacks taken from `neighbour`.
    pub fn beside(&self, neighbour: &Self) -> Self {
        Self([&neighbour.0[..neighbour.0.len().saturating_sub(self.0.len())], &self.0].concat())
    }

    /// Whether the two agree in every part that both have.
    pub fn could_be(&self, other: &Self) -> bool {
        self.0.iter().rev().zip(other.0.iter().rev()).all(|(a, b)| same_name(a, b))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(".").fmt(f)
    }
}

/// A column, then the struct fields to follow inside it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnPath(pub Vec<String>);

impl ColumnPath {
    /// A name as a person wrote it. `resolve` decides whether its dots are part of the name.
    pub fn named(name: impl Into<String>) -> Self {
        Self(vec![name.into()])
    }

    pub fn root(&self) -> &str {
        self.0.first().map_or("", String::as_str)
    }

    pub fn child(&self, name: &str) -> Self {
        Self([self.0.as_slice(), &[name.to_owned()]].concat())
    }

    /// The path as `fields` spell it, and its type. A column named `a.b` wins over field `b` of `a`.
    pub fn resolve<'a>(&self, fields: &'a [Field]) -> Result<(Self, &'a SqlType)> {
        let mut found: Vec<&Field> = Vec::new();
        for part in &self.0 {
            let scope = found.last().map_or(fields, |parent| children(parent));
            let Some(steps) = descend(part, scope)? else {
                let names = scope.iter().map(|field| field.name.as_str());
                bail!("there is no column `{self}`{}", did_you_mean(part, names));
            };
            found.extend(steps);
        }
        let leaf = found.last().ok_or_else(|| anyhow!("a column name is empty"))?;
        let spelt = found.iter().map(|field| field.name.clone()).collect();
        Ok((Self(spelt), &leaf.sql_type))
    }
}

fn children(field: &Field) -> &[Field] {
    match &field.sql_type {
        SqlType::Struct(fields) => fields,
        _ => &[],
    }
}

/// The fields that `name` passes through, trying the longest reading of its first part first.
fn descend<'a>(name: &str, scope: &'a [Field]) -> Result<Option<Vec<&'a Field>>> {
    let names = scope.iter().map(|field| field.name.as_str());
    if let Some(position) = find_name(name, names.clone())? {
        return Ok(Some(vec![&scope[position]]));
    }
    for (dot, _) in name.rmatch_indices('.') {
        if let Some(position) = find_name(&name[..dot], names.clone())?
            && let Some(rest) = descend(&name[dot + 1..], children(&scope[position]))?
        {
            return Ok(Some([vec![&scope[position]], rest].concat()));
        }
    }
    Ok(None)
}

impl fmt::Display for ColumnPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(".").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(name: &str, fields: &[Field]) -> Result<Vec<String>> {
        Ok(ColumnPath::named(name).resolve(fields)?.0.0)
    }

    #[test]
    fn a_dotted_column_wins_over_a_field() {
        let nested = Field::new("Box", SqlType::Struct(vec![Field::new("kg", SqlType::Int)]));
        let both = [nested, Field::new("box.kg", SqlType::Int)];
        assert_eq!(resolve("BOX.KG", &both).unwrap(), ["box.kg"]);
        assert_eq!(resolve("BOX.KG", &both[..1]).unwrap(), ["Box", "kg"]);
    }

    #[test]
    fn an_exact_match_wins_and_a_tie_is_an_error() {
        let fields = [Field::new("id", SqlType::Int), Field::new("ID", SqlType::Int)];
        assert_eq!(resolve("ID", &fields).unwrap(), ["ID"]);
        let tie = resolve("Id", &fields).unwrap_err();
        assert_eq!(tie.to_string(), "`Id` could be `id` or `ID`");
    }

    #[test]
    fn a_near_miss_is_suggested() {
        let error = resolve("costumer_id", &[Field::new("customer_id", SqlType::Int)]).unwrap_err();
        assert!(error.to_string().ends_with("did you mean `customer_id`?"));
    }
}
