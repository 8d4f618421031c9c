//! Which constraints a run is about, and so which tables it must open.

use super::Subject;
use crate::schema::{Constraint, Format, Kind, Rule, Table, TableName, did_you_mean};
use crate::storage::Place;
use crate::table::{is_delta, is_iceberg};
use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use regex::{Regex, RegexBuilder};
use std::str::FromStr;

/// A constraint is chosen if it meets one entry of each list that has any.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub tables: Vec<Pattern>,
    pub constraints: Vec<Pattern>,
    pub kinds: Vec<Kind>,
}

/// A name in any letter case, in which `*` stands for any text.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    regex: Regex,
}

impl FromStr for Pattern {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let source = format!("(?s)^{}$", text.split('*').map(regex::escape).join(".*"));
        let regex = RegexBuilder::new(&source).case_insensitive(true).build()?;
        Ok(Self { text: text.to_owned(), regex })
    }
}

impl Pattern {
    /// `orders` and `shop.orders` both stand for `main.shop.orders`.
    fn matches_table(&self, name: &TableName) -> bool {
        (0..name.0.len()).any(|start| self.regex.is_match(&name.0[start..].join(".")))
    }

    /// With a dot in it, the pattern may name the table too.
    fn matches_constraint(&self, table: &TableName, constraint: &Constraint) -> bool {
        let label = constraint.label(table);
        let qualified = |label| TableName([table.0.as_slice(), &[label]].concat());
        self.regex.is_match(&label)
            || self.text.contains('.') && self.matches_table(&qualified(label))
    }
}

fn admits<T>(wanted: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(matches)
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.tables.is_empty() && self.constraints.is_empty() && self.kinds.is_empty()
    }

    pub fn admits_table(&self, table: &Table) -> bool {
        admits(&self.tables, |pattern| pattern.matches_table(&table.name))
    }

    fn chosen<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Constraint> {
        table.constraints.iter().filter(|constraint| self.chooses(table, constraint))
    }

    fn chooses(&self, table: &Table, constraint: &Constraint) -> bool {
        self.admits_table(table)
            && admits(&self.kinds, |kind| *kind == constraint.rule.kind())
            && admits(&self.constraints, |name| name.matches_constraint(&table.name, constraint))
    }

    /// The tables that have a chosen constraint, and the parents of the chosen foreign keys.
    pub fn needed(&self, tables: impl IntoIterator<Item = Table>) -> HashSet<TableName> {
        let mut needed = HashSet::default();
        for table in tables {
            for constraint in self.chosen(&table) {
                needed.insert(table.name.clone());
                if let Rule::ForeignKey(key) = &constraint.rule {
                    needed.insert(key.parent.clone());
                }
            }
        }
        needed
    }

    /// Whether the table's own metadata could hold a chosen constraint. Only Iceberg's holds a key.
    pub fn looks_inside(&self, table: &Table, path: Option<&Place>) -> bool {
        let is_in_delta = |kind: &Kind| {
            !matches!(kind, Kind::PrimaryKey | Kind::Unique | Kind::ForeignKey | Kind::MinRows)
        };
        let is_in_iceberg = |kind: &Kind| matches!(kind, Kind::PrimaryKey | Kind::NotNull);
        // A table that is not there could have been either, and must not pass unseen.
        let is_lost = path.is_none_or(|path| {
            !path.exists().unwrap_or(false) && path.path().extension().is_none()
        });
        let could_be = |format: Format, is_one: fn(&Place) -> Result<bool>| {
            table.format.is_none_or(|declared| declared == format)
                && (path.is_some_and(|path| is_one(path).unwrap_or(true))
                    || is_lost && self.constraints.is_empty())
        };
        self.admits_table(table)
            && (admits(&self.kinds, is_in_delta) && could_be(Format::Delta, is_delta)
                || admits(&self.kinds, is_in_iceberg) && could_be(Format::Iceberg, is_iceberg))
    }

    /// Takes the constraints that are not chosen out of the table, and returns a table of them.
    pub fn split_off(&self, table: &mut Table) -> Table {
        let all = std::mem::take(&mut table.constraints);
        let (chosen, others) = all.into_iter().partition(|each| self.chooses(table, each));
        let left_out = Table { constraints: others, ..table.clone() };
        table.constraints = chosen;
        left_out
    }

    /// Whether a table that was opened for its metadata alone is part of the run. An unreadable
    /// one is, unless every name asked for is exact: those are found elsewhere or reported.
    pub fn keeps(&self, Subject { table, snapshot, .. }: &Subject) -> bool {
        !table.constraints.is_empty()
            || snapshot.is_err() && admits(&self.constraints, |name| name.text.contains('*'))
    }

    /// A message for each selector that matches nothing, as a misspelt one would pass for ever.
    pub fn misses(&self, chosen: &[Subject], left_out: &[Table]) -> Vec<String> {
        let chosen = || chosen.iter().flat_map(|subject| constraints_of(&subject.table));
        let among = |others: usize| if others > 0 { " that the other selectors allow" } else { "" };
        let names = left_out.iter().map(|table| &table.name);
        let tables = (self.tables.iter())
            .filter(|pattern| !names.clone().any(|name| pattern.matches_table(name)))
            .map(|Pattern { text, .. }| {
                let near = did_you_mean(text, names.clone().map(TableName::table));
                format!("--table {text} matches no table{near}")
            });
        let constraints = (self.constraints.iter())
            .filter(|pattern| {
                !chosen().any(|(table, each)| pattern.matches_constraint(table, each))
            })
            .map(|Pattern { text, regex }| {
                let all = left_out.iter().flat_map(constraints_of).chain(chosen());
                let labels = all.map(|(table, each)| each.label(table)).collect_vec();
                let others = labels.iter().map(String::as_str).filter(|each| !regex.is_match(each));
                let among = among(self.tables.len() + self.kinds.len());
                format!(
                    "--constraint {text} matches no constraint{among}{}",
                    did_you_mean(text, others)
                )
            });
        let kinds = (self.kinds.iter())
            .filter(|kind| !chosen().any(|(_, each)| each.rule.kind() == **kind))
            .map(|kind| {
                let among = among(self.tables.len() + self.constraints.len());
                format!("--kind {} matches no constraint{among}", kind.name())
            });
        // What is left of a selection says little once a table in it is misspelt.
        let tables = tables.collect_vec();
        if tables.is_empty() { constraints.chain(kinds).collect() } else { tables }
    }
}

fn constraints_of(table: &Table) -> impl Iterator<Item = (&TableName, &Constraint)> {
    table.constraints.iter().map(|constraint| (&table.name, constraint))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_parts_from_the_right() {
        let name = TableName(["main", "shop", "Order (EU)"].map(String::from).into());
        let matches = |text: &str| text.parse::<Pattern>().unwrap().matches_table(&name);
        assert!(["order (eu)", "SHOP.*", "main.*.ord*", "*"].into_iter().all(matches));
        assert!(!["order", "hop.*", "main.order*", "shop", "Order ?EU?"].into_iter().any(matches));
    }
}
