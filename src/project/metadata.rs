//! The constraints that a table has besides those that were declared for it.

use crate::declare::{self, unity};
use crate::schema::{ColumnPath, Constraint, Origin, Rule, Source, SqlType, Table};
use crate::table::Snapshot;
use std::collections::HashSet;

/// The table with the constraints that are known without its data.
pub fn unopened(table: &Table) -> Table {
    let mut table = table.clone();
    complete(&mut table, None);
    table
}

/// Adds the constraints that column types and the table's own metadata imply, and spells column
/// names as the data does. Returns what was not understood.
pub fn complete(table: &mut Table, snapshot: Option<&Snapshot>) -> Vec<String> {
    let mut problems = Vec::new();
    let declared = table.columns.iter();
    table
        .constraints
        .extend(declared.map(|column| typed(&column.name, &column.sql_type, &column.origin)));
    if let Some(snapshot) = snapshot {
        for column in
            table.constraints.iter_mut().flat_map(|constraint| constraint.rule.columns_mut())
        {
            if let Ok((spelt, _)) = column.resolve(snapshot.fields()) {
                *column = spelt;
            }
        }
        for constraint in own_constraints(snapshot) {
            match constraint {
                Ok(constraint) => table.constraints.push(constraint),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        add_lengths(table, snapshot);
    }
    declare::deduplicate(table, snapshot.map_or(&[], Snapshot::fields));
    unity::overrule_files(table);
    table.number_namesakes();
    problems
}

fn own_constraints(snapshot: &Snapshot) -> Vec<anyhow::Result<Constraint>> {
    match snapshot {
        Snapshot { delta: Some(delta), location, .. } => {
            declare::delta::constraints(&delta.schema(), delta.configuration(), location)
        }
        Snapshot { iceberg: Some(iceberg), location, .. } => {
            declare::iceberg::constraints(iceberg.schema(), location).into_iter().map(Ok).collect()
        }
        Snapshot { relation, .. } => {
            relation.iter().flat_map(|relation| relation.constraints.clone()).map(Ok).collect()
        }
    }
}

/// A CHAR or VARCHAR that only the table itself knows of is a constraint too.
fn add_lengths(table: &mut Table, snapshot: &Snapshot) {
    let origin =
        Origin { source: Source::TableMetadata, file: snapshot.location.clone(), line: None };
    let types =
        table.constraints.iter().filter(|constraint| matches!(constraint.rule, Rule::Type { .. }));
    let declared: HashSet<String> =
        types.map(|constraint| constraint.rule.columns()[0].root().to_owned()).collect();
    let limited = snapshot
        .fields()
        .iter()
        .filter(|field| field.sql_type.has_length() && !declared.contains(&field.name));
    table.constraints.extend(limited.map(|field| typed(&field.name, &field.sql_type, &origin)));
}

fn typed(name: &str, declared: &SqlType, origin: &Origin) -> Constraint {
    let rule = Rule::Type { column: ColumnPath::named(name), declared: declared.clone() };
    Constraint::new(rule, origin.clone())
}
