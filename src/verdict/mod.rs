//! From counts to a status and a RELY verdict. Pure: nothing here reads data.

mod rely;
#[cfg(test)]
mod tests;

pub use rely::{Circumstances, Verdict, judge_rely};

use crate::measurement::Measurement;
use crate::schema::{Constraint, Rule, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// From the best to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Warn,
    Fail,
    Error,
}

impl Status {
    pub fn of(constraint: &Constraint, measurement: &Measurement) -> Self {
        let violations = measurement.violations(&constraint.rule);
        let base = match constraint.rule {
            Rule::MinRows(least) => least,
            _ => measurement.rows,
        };
        let is_tolerated =
            constraint.tolerance.is_some_and(|tolerance| tolerance.allows(violations, base));
        match violations {
            0 => Self::Pass,
            _ if is_tolerated || constraint.severity == Severity::Warn => Self::Warn,
            _ => Self::Fail,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass | Self::Warn => 0,
            Self::Fail => 1,
            Self::Error => 2,
        }
    }
}
