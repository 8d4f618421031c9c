//! What a constraint must be like in any source. `at` is where it was declared.

use crate::schema::tokens::{Mistake, Parsed};
use crate::schema::{ColumnPath, ForeignKey, Identity, Key, Rule};
use itertools::Itertools;

pub fn key_on(columns: Vec<ColumnPath>, at: usize) -> Parsed<Key> {
    if columns.is_empty() {
        return Err(Mistake::new(at, "a key needs at least one column"));
    }
    if let Some(repeated) = columns.iter().duplicates().next() {
        return Err(Mistake::new(at, format!("the key names `{repeated}` twice")));
    }
    Ok(Key { columns, ..Key::default() })
}

pub fn paired(foreign_key: ForeignKey, at: usize) -> Parsed<Rule> {
    let (own, referenced) = (foreign_key.key.columns.len(), foreign_key.parent_columns.len());
    if referenced != 0 && referenced != own {
        let message = format!("the key and its parent differ in columns: {own} and {referenced}");
        return Err(Mistake::new(at, message));
    }
    Ok(Rule::ForeignKey(foreign_key))
}

pub fn stepping(identity: Identity, at: usize) -> Parsed<Rule> {
    if identity.step == 0 {
        return Err(Mistake::new(at, "an identity's step cannot be 0"));
    }
    Ok(Rule::Identity(identity))
}
