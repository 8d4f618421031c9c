//! The keys of a rules file. These types are both its parser and its JSON Schema, where their
//! comments become the help that editors show.

use crate::declare::yaml::{Either, List, Located, Named, Text};
use crate::schema::{CsvOptions, Dialect, Format, Match, Severity};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Tables and the constraints that their rows must meet.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "relycheck rules", extend("patternProperties" = { "^(x-|\\$schema$)": true }))]
pub struct RulesFile {
    /// The platform whose SQL, types and NULL rules apply. Databricks by default.
    pub dialect: Option<Dialect>,
    /// The zone of timestamps that have none, such as `Europe/Oslo`. UTC by default.
    pub time_zone: Option<Located<String>>,
    /// Tables by name: `table`, `schema.table` or `catalog.schema.table`.
    #[schemars(with = "Named<Option<TableRules>>")]
    #[serde(rename = "tables")]
    _tables: IgnoredAny,
}

/// The keys of a table that each declare constraints and change nothing else.
pub const CONSTRAINT_KEYS: [&str; 8] = [
    "primary_key",
    "unique",
    "foreign_keys",
    "not_null",
    "checks",
    "identity",
    "generated",
    "min_rows",
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TableRules {
    /// A file, folder or glob, relative to this file. Without it the table is looked up by name.
    /// `${VAR}` and `${VAR:-default}` are taken from the environment.
    pub path: Option<Located<Text>>,
    /// Needed only where the files do not show it.
    pub format: Option<Format>,
    /// The version of a Delta table, or the snapshot id of an Iceberg table. The latest by default.
    pub version: Option<u64>,
    pub csv: CsvOptions,
    /// This table's dialect, where it is not the file's.
    pub dialect: Option<Dialect>,
    /// This table's time zone, where it is not the file's.
    pub time_zone: Option<Located<String>>,
    /// SQL types by column name.
    pub columns: Named<String>,
    /// A column, a list of columns, or the long form.
    pub primary_key: Option<Located<Either<List<Text>, KeyRules>>>,
    /// Keys, each a column, a list of columns, or the long form.
    pub unique: List<Located<Either<List<Text>, KeyRules>>>,
    pub foreign_keys: List<Located<ForeignKeyRules>>,
    /// Columns or struct fields, such as `address.city`.
    pub not_null: List<Located<Either<Text, NotNullRules>>>,
    /// SQL conditions by name, or a list of them.
    pub checks: Option<Either<List<Located<Check>>, Named<Check>>>,
    /// Columns whose values are neither NULL nor repeated.
    pub identity: List<Located<Either<Text, IdentityRules>>>,
    /// SQL expressions by the name of the column that must equal them.
    pub generated: Named<Either<Text, GeneratedRules>>,
    /// The fewest rows that the table may have.
    pub min_rows: List<Located<Either<u64, MinRowsRules>>>,
}

pub type Check = Either<Text, CheckRules>;

/// What every long form takes.
#[derive(Default)]
pub struct Common {
    pub name: Option<Text>,
    pub filter: Option<Text>,
    pub severity: Option<Severity>,
    pub tolerance: Option<Located<Text>>,
}

pub trait LongForm {
    fn take_common(&mut self) -> Common;
}

/// Serde's `flatten` would let unknown keys through, so the common keys are written into each form.
macro_rules! long_form {
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($fields)*
            /// The name in reports and in the RELY script.
            name: Option<Text>,
            /// A SQL condition. Only rows for which it is true are checked.
            r#where: Option<Text>,
            /// With `warn`, violations do not fail the run.
            severity: Option<Severity>,
            /// How many violations are only a warning: rows, or a percentage such as `0.1%`.
            tolerance: Option<Located<Text>>,
        }

        impl LongForm for $name {
            fn take_common(&mut self) -> Common {
                Common {
                    name: self.name.take(),
                    filter: self.r#where.take(),
                    severity: self.severity,
                    tolerance: self.tolerance.take(),
                }
            }
        }
    };
}

long_form!(KeyRules {
    pub columns: List<Text>,
    /// Whether the catalog marks the key RELY today. Leave it out if the catalog lacks the key.
    pub rely: Option<bool>,
    /// The key's columns that are marked TIMESERIES.
    #[serde(default)]
    pub timeseries: List<Text>,
    /// Whether NULL equals NULL in a unique key, as in GROUP BY. By default it does not.
    #[serde(default)]
    pub nulls_equal: bool,
    /// Clauses that the key keeps when the RELY script adds it again, such as `DEFERRABLE`.
    pub options: Option<Located<String>>,
});

long_form!(ForeignKeyRules {
    pub columns: List<Text>,
    /// `parent` for its primary key, or `parent(a, b)`.
    pub references: Located<Text>,
    /// With `full`, a key that is NULL in only some columns is a violation.
    pub r#match: Option<Match>,
    /// A SQL condition. Only parent rows for which it is true count.
    pub parent_where: Option<Text>,
    /// Whether the catalog marks the key RELY today. Leave it out if the catalog lacks the key.
    pub rely: Option<bool>,
    /// Clauses that the key keeps when the RELY script adds it again, such as `DEFERRABLE`.
    pub options: Option<Located<String>>,
});

long_form!(NotNullRules {
    /// A column, or a list of columns that are each checked alone.
    #[serde(alias = "column")]
    pub columns: List<Text>,
});

long_form!(CheckRules {
    /// A SQL condition.
    pub expr: Text,
    /// Whether a row passes when the condition is NULL. By default, as in the dialect.
    pub null_passes: Option<bool>,
});

long_form!(IdentityRules {
    pub column: Text,
    /// The first value. 1 by default.
    pub start: Option<i64>,
    /// The distance between values. 1 by default.
    pub step: Option<i64>,
    /// Whether every value must be `start` plus some steps. By default, if either is given.
    pub always: Option<bool>,
});

long_form!(GeneratedRules {
    /// A SQL expression.
    pub expr: Text,
});

long_form!(MinRowsRules {
    pub rows: u64,
});
