//! `relycheck list`

use super::options::SourceOptions;
use super::output;
use crate::audit::script::{self, Script};
use crate::project::Engine;
use crate::report::{list, mermaid};
use crate::verdict::Status;
use anyhow::Result;
use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Arguments {
    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,

    #[command(flatten)]
    sources: SourceOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// A rules file that declares the same constraints
    #[value(alias = "yaml")]
    Rules,
    /// An entity-relationship diagram
    Mermaid,
    /// The queries that --remote runs, for a SQL editor
    AuditSql,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let wants_queries = matches!(arguments.format, Format::AuditSql);
    let engine = if wants_queries { Engine::Editor } else { Engine::Local };
    let (queries, project) = arguments.sources.with_project(engine, |project| {
        (if wants_queries { script::write(&project) } else { Script::default() }, project)
    })?;
    let errors = [list::errors(&project), queries.errors].concat();
    errors.iter().for_each(|error| output::complain(error));
    output::print(|out| match arguments.format {
        Format::Text => list::text(&project, out),
        Format::Json => list::json(&project, out),
        Format::Rules => list::rules(&project, out),
        Format::Mermaid => mermaid::render(&project, out),
        Format::AuditSql => out.write_all(queries.text.as_bytes()),
    })?;
    Ok(if errors.is_empty() { Status::Pass } else { Status::Error })
}
