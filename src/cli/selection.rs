//! The options that choose what runs.

use crate::project::{Pattern, Selection};
use crate::schema::Kind;
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

const HEADING: &str = "Choosing what runs";

#[derive(Args)]
pub struct SelectionOptions {
    /// Only these tables, such as orders or 'shop.*'; can be repeated
    #[arg(long, value_name = "PATTERN", help_heading = HEADING)]
    table: Vec<Pattern>,

    /// Only the constraints with these names, such as '*_pk'; can be repeated
    #[arg(long, value_name = "PATTERN", help_heading = HEADING)]
    constraint: Vec<Pattern>,

    /// Only these kinds of constraint, with commas between them
    #[arg(long, value_delimiter = ',', ignore_case = true, help_heading = HEADING)]
    kind: Vec<Kind>,
}

impl SelectionOptions {
    pub fn selection(&self) -> Selection {
        Selection {
            tables: self.table.clone(),
            constraints: self.constraint.clone(),
            kinds: self.kind.clone(),
        }
    }
}

impl ValueEnum for Kind {
    fn value_variants<'a>() -> &'a [Self] {
        use Kind::*;
        &[PrimaryKey, Unique, ForeignKey, NotNull, Check, Identity, Generated, MinRows, Type]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}
