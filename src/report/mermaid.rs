//! The tables and their keys as a Mermaid entity-relationship diagram.

use crate::project::{Project, Subject};
use crate::schema::{ColumnPath, Constraint, ForeignKey, Kind, Rule, Table};
use crate::wording::printable;
use foldhash::HashMap;
use itertools::Itertools;
use std::io::{self, Write};

/// Tables go by numbers, as a name could be one of Mermaid's own words.
pub fn render(project: &Project, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "erDiagram")?;
    let numbered = || project.tables.iter().zip(1usize..);
    for (subject, number) in numbered() {
        entity(subject, number, out)?;
    }
    let numbers: HashMap<_, _> =
        numbered().map(|(subject, number)| (&subject.table.name, number)).collect();
    for (Subject { table, .. }, child) in numbered() {
        for constraint in &table.constraints {
            if let Rule::ForeignKey(key) = &constraint.rule
                && let Some(parent) = numbers.get(&key.parent)
            {
                let flag = if key.key.rely == Some(true) { " RELY" } else { "" };
                let label = quoted(&format!("{}{flag}", constraint.label(&table.name)));
                writeln!(out, "    t{parent} {} t{child} : {label}", cardinality(table, key))?;
            }
        }
    }
    Ok(())
}

fn entity(subject: &Subject, number: usize, out: &mut dyn Write) -> io::Result<()> {
    let table = &subject.table;
    writeln!(out, "    t{number}[{}] {{", quoted(&table.name.to_string()))?;
    let keys = table.constraints.iter().filter(|each| each.rule.key().is_some());
    let keys = keys.sorted_by_key(|key| key.rule.kind()).collect_vec();
    for column in keys.iter().flat_map(|key| key.rule.columns()).unique() {
        let own = keys.iter().filter(|key| key.rule.columns().contains(column));
        let marks = own.map(|key| mark(key)).dedup().join(", ");
        let (name, sql_type) = (column.to_string(), word(&type_name(subject, column)));
        let spelling =
            if word(&name) == name { String::new() } else { format!(" {}", quoted(&name)) };
        writeln!(out, "        {sql_type} {} {marks}{spelling}", word(&name))?;
    }
    writeln!(out, "    }}")
}

fn mark(key: &Constraint) -> &'static str {
    match key.rule.kind() {
        Kind::PrimaryKey => "PK",
        Kind::ForeignKey => "FK",
        _ => "UK",
    }
}

/// The declared or stored type, without its length or precision.
fn type_name(Subject { table, snapshot, .. }: &Subject, column: &ColumnPath) -> String {
    let stored = snapshot.as_ref().ok().and_then(|found| column.resolve(found.fields()).ok());
    let declared = || table.columns.iter().find(|each| each.name == column.root());
    let sql_type = stored.map(|(_, found)| found).or_else(|| Some(&declared()?.sql_type));
    let name = sql_type.map_or("unknown".into(), ToString::to_string);
    name.split(['(', '<', ' ']).next().unwrap_or_default().to_owned()
}

/// A child has exactly one parent if its key cannot be NULL, and a parent at most one child if the
/// key is unique.
fn cardinality(table: &Table, foreign: &ForeignKey) -> String {
    let rules =
        table.constraints.iter().filter(|each| each.filter.is_none()).map(|each| &each.rule);
    let of_kinds =
        |kinds: [Kind; 2]| rules.clone().filter(move |rule| kinds.contains(&rule.kind()));
    let columns = &foreign.key.columns;
    let is_required = columns.iter().all(|column| {
        of_kinds([Kind::PrimaryKey, Kind::NotNull]).any(|rule| rule.columns().contains(column))
    });
    let is_unique = of_kinds([Kind::PrimaryKey, Kind::Unique])
        .any(|rule| rule.columns().iter().all(|column| columns.contains(column)));
    format!("{}--{}", if is_required { "||" } else { "|o" }, if is_unique { "o|" } else { "o{" })
}

/// What Mermaid takes as an attribute's name or type.
fn word(text: &str) -> String {
    let word = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_mark = ["PK", "FK", "UK"].iter().any(|mark| mark.eq_ignore_ascii_case(&word));
    let starts_well = word.starts_with(|c: char| !c.is_ascii_digit());
    if starts_well && !is_mark { word } else { format!("_{word}") }
}

/// Mermaid reads Markdown and HTML inside quotes, so punctuation becomes its entity codes.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '_' | '.' | '-' => c.to_string(),
        _ if c.is_ascii_punctuation() => format!("#{};", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", printable(text).chars().map(escape).join(""))
}
