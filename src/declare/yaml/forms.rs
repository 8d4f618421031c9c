//! Building blocks for the serde types of a YAML file, each with its JSON Schema.

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use std::borrow::Cow;

/// The serde names by which the deserializer knows `Located` and `Either`.
pub const LOCATED: &str = "Located";
pub const EITHER: &str = "Either";

/// The byte offset that a value was read from, and the value.
#[derive(Debug, Deserialize)]
pub struct Located<T>(pub usize, pub T);

/// A short form, or a long one that is a mapping. The shape chooses: trying each in turn would
/// lose the cause of a mistake.
#[derive(Debug, Deserialize)]
pub enum Either<S, L> {
    Short(S),
    Long(L),
}

/// Text, even where YAML would see a number or a flag.
#[derive(Debug, Deserialize)]
pub struct Text(pub String);

/// A list, or its only item.
#[derive(Debug, Deserialize)]
pub struct List<T>(pub Vec<T>);

/// A mapping from names to values, in the order written.
pub type Named<T> = IndexMap<String, Located<T>>;

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

macro_rules! described_inline {
    ($name:ident $(<$($part:ident),*>)?, $describe:expr) => {
        impl $(<$($part: JsonSchema),*>)? JsonSchema for $name $(<$($part),*>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let describe: fn(&mut SchemaGenerator) -> Schema = $describe;
                describe(generator)
            }
        }
    };
}

described_inline!(Located<T>, SchemaGenerator::subschema_for::<T>);
described_inline!(Text, |_| json_schema!({ "type": ["string", "number", "boolean"] }));
described_inline!(List<T>, SchemaGenerator::subschema_for::<Either<T, Vec<T>>>);
described_inline!(Either<S, L>, |generator| {
    json_schema!({ "anyOf": [generator.subschema_for::<S>(), generator.subschema_for::<L>()] })
});
