//! How Spark is told to read a table: through the protocol, and in SQL for a person to run.

use super::protocol::{DataSource, Empty, Expression, Project, Read, Relation, Sql};
use crate::predicate::spark_name;
use crate::schema::{Format, TableName};
use anyhow::{Result, bail};
use itertools::Itertools;

#[derive(Clone)]
pub struct Source {
    pub rows: Rows,
    /// A Delta version or an Iceberg snapshot.
    pub version: Option<u64>,
}

#[derive(Clone)]
pub enum Rows {
    Named(TableName),
    Delta(String),
    Iceberg(String),
    Parquet(String, Files),
}

/// Which files a path of Parquet stands for.
#[derive(Clone)]
pub enum Files {
    /// Those that Spark finds: in the folder, or in its partition folders.
    Usual,
    InAllSubfolders,
    /// These, in partition folders that start at the path. Spark's globs are not the same as ours.
    Listed(Vec<String>),
}

impl Rows {
    pub fn at(format: Format, path: String) -> Result<Self> {
        Ok(match format {
            Format::Delta => Self::Delta(path),
            Format::Iceberg => Self::Iceberg(path),
            Format::Parquet => Self::Parquet(path, Files::Usual),
            Format::Csv | Format::Json | Format::Arrow => bail!(
                "on Spark a path must hold Delta, Iceberg or Parquet, as Spark reads other files by \
             other rules; check these without --remote, or name a catalog table"
            ),
        })
    }

    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Named(_) => None,
            Self::Delta(_) => Some(Format::Delta),
            Self::Iceberg(_) => Some(Format::Iceberg),
            Self::Parquet(..) => Some(Format::Parquet),
        }
    }

    pub fn sql(&self) -> Result<String> {
        Ok(match self {
            Self::Named(name) => spark_name(&name.0)?,
            Self::Delta(path) => format!("delta.{}", spark_name(&[path])?),
            Self::Iceberg(path) => format!("iceberg.{}", spark_name(&[path])?),
            Self::Parquet(path, Files::Usual) => format!("parquet.{}", spark_name(&[path])?),
            Self::Parquet(path, Files::InAllSubfolders) => {
                format!("parquet.{} WITH (recursiveFileLookup = true)", spark_name(&[path])?)
            }
            Self::Parquet(_, Files::Listed(_)) => bail!("SQL cannot name a list of files"),
        })
    }
}

impl Source {
    pub fn sql(&self) -> Result<String> {
        let version = self.version.map(|number| format!(" VERSION AS OF {}", number.cast_signed()));
        Ok(self.rows.sql()? + &version.unwrap_or_default())
    }

    /// All the columns, and then these expressions.
    pub fn relation(&self, more: &[String]) -> Result<Relation> {
        let version =
            |option| self.version.map(|number| (option, number.cast_signed().to_string()));
        let mut paths = None;
        let (format, path, options) = match &self.rows {
            Rows::Named(_) => {
                let more =
                    more.iter().format_with("", |each, show| show(&format_args!(", {each}")));
                return Ok(Relation::sql(format!("SELECT *{more} FROM {}", self.sql()?)));
            }
            Rows::Delta(path) => ("delta", path, Vec::from_iter(version("versionAsOf"))),
            Rows::Iceberg(path) => ("iceberg", path, Vec::from_iter(version("snapshot-id"))),
            Rows::Parquet(path, files) => {
                let mut options = vec![("mergeSchema", "true".to_owned())];
                match files {
                    Files::Usual => {}
                    Files::InAllSubfolders => options.push(("recursiveFileLookup", "true".into())),
                    Files::Listed(listed) => {
                        options.push(("basePath", path.clone()));
                        paths = Some(listed.clone());
                    }
                }
                ("parquet", path, options)
            }
        };
        let options = options.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let data_source = Some(DataSource {
            format: format.into(),
            options,
            paths: paths.unwrap_or_else(|| vec![path.clone()]),
        });
        let input = Some(Relation { read: Some(Read { data_source }), ..Relation::default() });
        let all = Expression { unresolved_star: Some(Empty {}), expression_string: None };
        let more = more.iter().map(|text| Expression {
            expression_string: Some(Sql { query: text.clone() }),
            unresolved_star: None,
        });
        let expressions = std::iter::once(all).chain(more).collect();
        Ok(Relation {
            project: Some(Box::new(Project { input, expressions })),
            ..Relation::default()
        })
    }
}
