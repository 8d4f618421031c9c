//! Lists every row whose key repeats, by looking a table up in its own set. That spills like any
//! foreign key, so memory stays bounded however many rows there are.

use super::scan::{Step, scan};
use super::task::Task;
use crate::keys::{Keep, KeySetBuilder, Keys, Memory, Offenders, Outcome, Probe, Purpose};
use crate::table::Snapshot;
use anyhow::{Result, bail};
use chrono_tz::Tz;

pub fn list(snapshot: &Snapshot, task: &Task, memory: &Memory, time_zone: Tz) -> Result<Offenders> {
    let builder = KeySetBuilder::new(&task.expected(snapshot), Purpose::Parent, memory);
    for_each_batch_of_keys(
        snapshot,
        task,
        time_zone,
        |_| Step::Read,
        |keys, part| builder.insert(keys, part),
    )?;
    let Outcome::Finished(set) = builder.finish()? else { bail!("a parent's keys are read once") };
    let probe = Probe::for_repeats(&set, Keep::All);
    for_each_batch_of_keys(
        snapshot,
        task,
        time_zone,
        |_| Step::Read,
        |keys, part| probe.look_up(keys, part),
    )?;
    Ok(probe.finish()?.rows)
}

/// A scan for the keys of one task alone.
pub fn for_each_batch_of_keys(
    snapshot: &Snapshot,
    task: &Task,
    time_zone: Tz,
    step: impl Fn(usize) -> Step + Sync,
    visit: impl Fn(&Keys, usize) -> Result<()> + Sync,
) -> Result<()> {
    scan(snapshot, Task::projection([task]), step, |part, batch| {
        visit(&task.keys(batch, time_zone)?, part)
    })
}
