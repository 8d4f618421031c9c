//! Exact uniqueness and membership of keys, in bounded memory. Knows nothing of files.
//!
//! A key that fits a [`Layout`](layout::Layout) becomes one 64-bit word, and any other key becomes
//! a record of its full value. Words in a narrow range go into a bitmap. Everything else is
//! partitioned by hash, so that each partition is handled in cache and can be spilled. Keys that
//! mostly repeat are counted as they come, instead of being stored for every row.

mod bitmap;
mod builder;
mod common;
mod distinct;
mod encode;
mod examples;
mod fingerprints;
mod guess;
mod hex;
mod index;
mod layout;
mod memory;
mod offenders;
mod partitioned;
mod probe;
mod record;
mod runs;
mod set;
mod sieve;
mod spill;
mod tally;
#[cfg(test)]
mod tests;
mod whole;

pub use builder::{Expected, KeySetBuilder, Outcome, Purpose};
pub use encode::{KeyColumn, Keys};
pub use memory::Memory;
pub use offenders::{Keep, Offenders, Position, SAMPLES};
pub use probe::{Found, Probe};
pub use set::{Duplicates, KeySet};
