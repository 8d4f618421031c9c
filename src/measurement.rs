//! What an audit finds in the data, before anything is judged.

use crate::schema::{Match, Rule};
use anyhow::Result;
use indexmap::IndexMap;
use roaring::RoaringTreemap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What is the matter with a row. For one constraint, a row has at most one cause.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Another row has the same key.
    Duplicate,
    /// No parent row has the key.
    Orphan,
    /// A column that needs a value has none.
    Null,
    /// Some columns of a foreign key are NULL, and some are not.
    PartlyNull,
    /// The expression is false.
    False,
    /// The expression is NULL.
    NullResult,
    /// The expression raises an error.
    Raised,
    /// An identity value is not the start plus a number of steps.
    OffGrid,
    /// An identity value is beyond the high-water mark.
    PastMark,
    /// The value does not parse as, or fit in, the declared type.
    WrongType,
    /// The row is not there.
    Missing,
}

impl Cause {
    /// As the JSON report has it.
    pub fn name(self) -> String {
        serde_json::to_value(self)
            .ok()
            .and_then(|name| name.as_str().map(String::from))
            .unwrap_or_default()
    }

    /// Whether a row with this cause violates `rule`. The meaning of NULL is settled here alone.
    pub fn violates(self, rule: &Rule) -> bool {
        match (self, rule) {
            (Self::Null, Rule::Unique(_) | Rule::ForeignKey(_)) => false,
            (Self::PartlyNull, Rule::ForeignKey(key)) => key.matching == Match::Full,
            (Self::NullResult, Rule::Check { null_passes, .. }) => !null_passes,
            (Self::OffGrid | Self::PastMark, Rule::Identity(identity)) => identity.always,
            // Such a value is a violation of its column's type, and of nothing else.
            (Self::WrongType, rule) => matches!(rule, Rule::Type { .. }),
            _ => true,
        }
    }
}

/// What was found in one table.
pub struct TableMeasurements {
    pub rows: Result<u64>,
    /// One for each of the table's constraints.
    pub constraints: Vec<Result<Measurement>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurement {
    /// The live rows inside the constraint's filter.
    pub rows: u64,
    /// How many of them have each cause, violations or not.
    pub causes: BTreeMap<Cause, u64>,
    /// The distinct keys that occur more than once.
    pub repeated_keys: u64,
    /// Whether untyped text keys that are spelt differently would be equal as values.
    pub collides: bool,
    pub parent: Option<ParentMeasurement>,
    /// The columns that an expression reads.
    pub columns: Vec<String>,
    pub samples: Vec<Sample>,
    /// Their positions in a scan of the table, if they were asked for.
    pub violating_rows: RoaringTreemap,
}

/// What a foreign key found in the columns that it references.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParentMeasurement {
    pub repeated_keys: u64,
    /// The rows that a join from the child adds, because those keys repeat.
    pub extra_matches: u64,
    /// Whether distinct keys become equal in the type in which they are compared.
    pub collides: bool,
    /// The rows whose key is not of its declared type.
    pub wrong_type: u64,
    /// A pair of columns whose types the platform would not accept, in words.
    pub type_mismatch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub cause: Cause,
    #[serde(flatten)]
    pub place: Place,
    /// For a duplicate, an earlier row with the same key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_as: Option<Place>,
    /// The columns involved, then the row's primary key. Present only when values are shown.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub values: IndexMap<String, Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub file: String,
    /// Counted from 1: the line in a text file, and otherwise the row, deleted rows included.
    /// Absent where a cluster does not know it, and `file` is then the table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<u64>,
}

impl Measurement {
    pub fn count(&self, cause: Cause) -> u64 {
        self.causes.get(&cause).copied().unwrap_or(0)
    }

    pub fn violations(&self, rule: &Rule) -> u64 {
        self.causes.iter().filter(|(cause, _)| cause.violates(rule)).map(|(_, rows)| rows).sum()
    }
}
