//! Finds the repeats among partitioned keys, and makes a parent's keys searchable.

use super::examples::Examples;
use super::index::{Table, Tables};
use super::memory::Reservation;
use super::runs::{Partition, Runs};
use super::set::Duplicates;
use super::sieve::tally_suspects;
use anyhow::Result;

/// A parent's words or records, in the form in which children look them up.
pub(super) enum Lookup<'m, T> {
    Empty,
    Indexed {
        tables: Tables<T>,
        _share: Reservation<'m>,
    },
    /// Too large to index: children are partitioned alike, and joined a partition at a time.
    Unindexed(Runs<'m>),
}

struct Settled<T> {
    duplicates: Duplicates,
    table: Option<T>,
}

/// Counts the repeats in `runs`, and offers them to `examples`.
pub(super) fn settle<'m, T: Table>(
    mut runs: Runs<'m>,
    is_parent: bool,
    examples: &Examples,
) -> Result<(Duplicates, Lookup<'m, T>)> {
    runs.seal()?;
    if runs.words() == 0 {
        return Ok((Duplicates::default(), Lookup::Empty));
    }
    let share = is_parent.then(|| runs.memory.reserve(T::bytes_for(runs.words()))).flatten();
    let settled = Runs::map_partitions([&runs], |[partition]| {
        settle_partition(&partition, share.is_some(), examples)
    })?;

    let duplicates = settled.iter().fold(Duplicates::default(), |sum, each| sum + each.duplicates);
    let lookup = match share {
        Some(_share) => {
            let tables = settled.into_iter().filter_map(|each| each.table).collect();
            let has_repeats = duplicates.keys > 0;
            let tables = Tables { partitioning: runs.partitioning, tables, has_repeats };
            Lookup::Indexed { tables, _share }
        }
        None if is_parent => Lookup::Unindexed(runs),
        None => Lookup::Empty,
    };
    Ok((duplicates, lookup))
}

fn settle_partition<T: Table>(
    partition: &Partition,
    indexed: bool,
    examples: &Examples,
) -> Result<Settled<T>> {
    let (suspects, entries) = tally_suspects(partition)?;
    let duplicates = suspects.duplicates();
    suspects.repeated(|hash| examples.might_take(hash)).for_each(|(key, _)| examples.offer(key));
    let distinct = entries - duplicates.surplus() as usize;
    let table = indexed.then(|| T::build(partition, distinct, duplicates.keys > 0)).transpose()?;
    Ok(Settled { duplicates, table })
}
