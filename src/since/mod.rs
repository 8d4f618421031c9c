//! `--since`: carries an earlier clean result forward, and reads only what can have changed it.
//!
//! A file is *old* if the earlier audit saw exactly its rows. Those rows held every constraint, so
//! they are not checked again. Some are still read, to supply the keys that new rows could repeat
//! or refer to. The audit itself is the ordinary one, run on fewer files.

mod carry;
mod earlier;

pub use carry::select;
pub use earlier::EarlierReport;

use crate::project::{Carried, Reading};
use crate::schema::{Constraint, Identity, Key, Rule, Table};
use crate::table::Snapshot;
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// What `--since` did for a table.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Since {
    Partial {
        /// The version that the earlier report covered.
        version: u64,
        files_read: usize,
        files: usize,
    },
    Full {
        /// Why the whole table was read.
        full_audit: String,
    },
}

impl From<&Reading> for Since {
    fn from(reading: &Reading) -> Self {
        match reading {
            Reading::Full(reason) => Self::Full { full_audit: reason.clone() },
            Reading::Partial(Carried { from_version, is_read, .. }) => Self::Partial {
                version: *from_version,
                files_read: is_read.iter().filter(|is_read| **is_read).count(),
                files: is_read.len(),
            },
        }
    }
}

/// Stands for all that decides which rows violate a constraint. It includes the release, whose
/// fixes could decide otherwise, and leaves out names, severities and RELY flags.
pub fn fingerprint(constraint: &Constraint, table: &Table) -> String {
    let mut rule = constraint.rule.clone();
    if let Some(key) = rule.key_mut() {
        *key = Key { columns: key.columns.clone(), nulls_equal: key.nulls_equal, ..Key::default() };
    }
    if let Rule::Identity(Identity { high_water_mark, .. }) = &mut rule {
        *high_water_mark = None;
    }
    hash((env!("CARGO_PKG_VERSION"), rule, &constraint.filter, table.dialect, table.time_zone))
}

/// Stands for a Delta table's files, and for the types in which its columns are read.
pub fn digest(snapshot: &Snapshot, table: &Table) -> Option<String> {
    Some(format!("{}-{}", snapshot.delta.as_ref()?.digest(), types_digest(snapshot, table)))
}

/// The zone and the dialect decide which of its values equal a child's.
fn types_digest(snapshot: &Snapshot, table: &Table) -> String {
    hash((snapshot.fields(), table.time_zone, table.dialect))
}

fn hash(value: impl std::fmt::Debug) -> String {
    hex::encode(&Sha256::digest(format!("{value:?}"))[..12])
}
