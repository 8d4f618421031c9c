//! A table whose files are on this machine too, so that Spark can be held to the same files.

use super::source::{Files, Rows};
use crate::schema::{DeclaredColumn, Field, Format, Origin, Source, SqlType, Table, same_name};
use crate::storage::Place;
use crate::table::{self, Snapshot, Typing};
use anyhow::{Result, bail};

/// Opens a log, a metadata file or footers, and says how Spark is to read the same rows.
pub fn open(table: &Table, place: &Place) -> Result<(Snapshot, Rows)> {
    let root = table::before_wildcards(place)?.absolute().to_string();
    match table::format_at(table, place)? {
        Format::Parquet => {}
        format => {
            let rows = Rows::at(format, root)?;
            return Ok((table::open(table, place)?, rows));
        }
    }
    let footers = table::open(&Table { columns: Vec::new(), ..table.clone() }, place)?;
    let is_declared = |name: &str| table.columns.iter().any(|column| same_name(&column.name, name));
    if let Some(name) = footers.ambiguous_partitions().find(|name| !is_declared(name)) {
        bail!("the folders of `{name}` spell one value in several ways; declare the column's type");
    }
    let is_below = |file: &table::DataFile| {
        file.place() != place && file.place().parent().as_ref() != Some(place)
    };
    let rows = if !place.exists()? {
        let files =
            footers.files().iter().map(|file| literal(&file.place().absolute().to_string()));
        Rows::Parquet(root, Files::Listed(files.collect()))
    } else if partitions(&footers).next().is_none() && footers.files().iter().any(is_below) {
        Rows::Parquet(literal(&root), Files::InAllSubfolders)
    } else {
        Rows::Parquet(literal(&root), Files::Usual)
    };
    Ok((footers, rows))
}

/// Spark takes every path for a glob.
fn literal(path: &str) -> String {
    path.chars().flat_map(|c| "*?[]{}".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

pub fn partitions(footers: &Snapshot) -> impl Iterator<Item = (&Field, Typing)> {
    let typed = footers.fields().iter().enumerate().map(|(at, field)| (field, footers.typing(at)));
    typed.filter(|(_, typing)| matches!(typing, Typing::Inferred | Typing::InferredLoosely))
}

/// Spark is made to read partition folders as text, as it would take `007` for 7. This gives each
/// the type that the local engine finds, where that keeps different spellings apart.
pub fn with_partition_types(table: &Table, footers: &Snapshot) -> Table {
    let origin =
        Origin { source: Source::TableMetadata, file: footers.location.clone(), line: None };
    let typed = partitions(footers)
        .filter(|(field, typing)| *typing == Typing::Inferred && field.sql_type != SqlType::Void);
    let declared = typed.map(|(field, _)| DeclaredColumn {
        name: field.name.clone(),
        sql_type: field.sql_type.clone(),
        origin: origin.clone(),
    });
    // Of two declarations of a column, the later holds.
    Table { columns: declared.chain(table.columns.iter().cloned()).collect(), ..table.clone() }
}
