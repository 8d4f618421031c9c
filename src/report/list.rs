//! The constraints as they were understood, and where each came from.

use super::{Reference, sentences};
use crate::REPORT_VERSION;
use crate::project::{Project, Subject};
use crate::schema::{Constraint, Dialect, Kind, NotImported, Origin, Severity, Table};
use crate::wording::{counted, printable};
use anstyle::Style;
use itertools::Itertools;
use serde::Serialize;
use std::io::{self, Write};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// A longer cell pushes its own line out instead of every line.
const WIDEST_COLUMN: usize = 60;

/// What keeps the list from being complete. Data that is missing does not: none is needed.
pub fn errors(project: &Project) -> Vec<String> {
    let undeclared = project.tables.iter().filter(|subject| {
        subject.table.constraints.is_empty() && subject.table.location.path.is_some()
    });
    let unreadable = undeclared.filter_map(|Subject { table, snapshot, .. }| {
        snapshot.as_ref().err().map(|error| format!("{}: {error:#}", table.name))
    });
    let mut errors = project.problems.iter().cloned().chain(unreadable).collect_vec();
    if errors.is_empty()
        && project.tables.iter().all(|subject| subject.table.constraints.is_empty())
    {
        errors.push("the sources declare no constraints".into());
    }
    errors
}

pub fn text(project: &Project, out: &mut dyn Write) -> io::Result<()> {
    for Subject { table, snapshot, .. } in &project.tables {
        let data = snapshot
            .as_ref()
            .map_or("no data read, so its own metadata is not listed", |found| &found.location);
        writeln!(
            out,
            "{BOLD}{}{BOLD:#} {DIM}({}){DIM:#}",
            printable(&table.name.to_string()),
            printable(data)
        )?;
        let rows = table.constraints.iter().map(|constraint| {
            let cells = [
                constraint.label(&table.name),
                description(constraint),
                constraint.origins.iter().join(", "),
            ];
            cells.map(|cell| printable(&cell).into_owned())
        });
        let rows = rows.collect_vec();
        let [names, rules] = [0, 1].map(|column| {
            let widths = rows.iter().map(|row| row[column].chars().count());
            widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
        });
        for [name, rule, origins] in rows {
            writeln!(out, "  {name:<names$}  {rule:<rules$}  {DIM}{origins}{DIM:#}")?;
        }
        writeln!(out)?;
    }
    super::text::not_imported(&project.not_imported, out)?;
    let constraints =
        project.tables.iter().map(|subject| subject.table.constraints.len() as u64).sum();
    writeln!(
        out,
        "{} on {}{}",
        counted(constraints, "constraint"),
        counted(project.tables.len() as u64, "table"),
        sentences::not_imported(&project.not_imported)
    )
}

fn description(constraint: &Constraint) -> String {
    let rely = constraint.rule.key().and_then(|key| key.rely);
    let parts = [
        Some(sentences::rule(constraint)),
        rely.map(|rely| if rely { "RELY" } else { "NORELY" }.to_owned()),
        (constraint.severity == Severity::Warn).then(|| "(warns)".to_owned()),
        constraint.tolerance.map(|tolerance| format!("(tolerates {tolerance})")),
    ];
    parts.into_iter().flatten().join(" ")
}

pub fn rules(project: &Project, out: &mut dyn Write) -> io::Result<()> {
    let tables = project.tables.iter().map(|subject| subject.table.clone()).collect_vec();
    for each in &project.not_imported {
        writeln!(out, "# Not imported: {}", printable(&each.to_string()))?;
    }
    out.write_all(crate::declare::rules::write(&tables).as_bytes())
}

/// The keys are those of the audit's report, without the results.
pub fn json(project: &Project, out: &mut dyn Write) -> io::Result<()> {
    let tables = project.tables.iter().map(|Subject { table, snapshot, .. }| ListedTable {
        name: table.name.to_string(),
        dialect: table.dialect,
        path: snapshot.as_ref().ok().map(|snapshot| snapshot.location.as_str()),
    });
    let constraints = project.tables.iter().flat_map(|Subject { table, .. }| {
        table.constraints.iter().map(|constraint| Listed::new(table, constraint))
    });
    let list = List {
        report_version: REPORT_VERSION,
        tables: tables.collect(),
        constraints: constraints.collect(),
        errors: errors(project),
        not_imported: &project.not_imported,
    };
    serde_json::to_writer_pretty(&mut *out, &list)?;
    writeln!(out)
}

#[derive(Serialize)]
struct List<'a> {
    report_version: u32,
    tables: Vec<ListedTable<'a>>,
    constraints: Vec<Listed<'a>>,
    errors: Vec<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    not_imported: &'a [NotImported],
}

#[derive(Serialize)]
struct ListedTable<'a> {
    name: String,
    dialect: Dialect,
    path: Option<&'a str>,
}

#[derive(Serialize)]
struct Listed<'a> {
    table: String,
    name: String,
    kind: Kind,
    columns: Vec<String>,
    /// The whole rule in words.
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    references: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expression: Option<&'a str>,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    filter: Option<&'a str>,
    severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    tolerance: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rely: Option<DeclaredRely>,
    origins: &'a [Origin],
}

#[derive(Serialize)]
struct DeclaredRely {
    declared: Option<bool>,
}

impl<'a> Listed<'a> {
    fn new(table: &Table, constraint: &'a Constraint) -> Self {
        let rule = &constraint.rule;
        Self {
            table: table.name.to_string(),
            name: constraint.label(&table.name),
            kind: rule.kind(),
            columns: rule.columns().iter().map(ToString::to_string).collect(),
            description: sentences::rule(constraint),
            references: Reference::of(rule),
            expression: rule.expression().map(|sql| sql.text.as_str()),
            filter: constraint.filter.as_ref().map(|filter| filter.text.as_str()),
            severity: constraint.severity,
            tolerance: constraint.tolerance.map(|tolerance| tolerance.to_string()),
            rely: rule.key().map(|key| DeclaredRely { declared: key.rely }),
            origins: &constraint.origins,
        }
    }
}
