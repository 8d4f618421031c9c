//! Orders the scans: parents before children, each set kept only while a child needs it.

use super::Settings;
use super::outcome::TableOutcome;
use super::pass::{Pass, Sets};
use super::plan::Plan;
use super::task::{TaskId, Work};
use crate::table::WrongGuess;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::HashMap;

/// Smaller tables are scanned side by side. Larger ones take turns, each on all cores, so that
/// their sets are not all in memory at once.
const LARGE_TABLE_ROWS: u64 = 1_000_000;

/// Runs every task, or stops early and returns the tables whose types were guessed wrongly.
pub fn run(plan: &Plan, settings: &Settings) -> Result<Vec<TableOutcome>, Vec<usize>> {
    let waves = waves(plan);
    let rows = |table: usize| plan.snapshot(table).map_or(0, |snapshot| snapshot.estimated_rows());
    settings
        .progress
        .expect(waves.iter().flatten().map(|(table, _)| rows(*table)).fold(0, u64::saturating_add));
    let mut last_use = HashMap::new();
    for (wave, scans) in waves.iter().enumerate() {
        let tasks = scans.iter().flat_map(|(table, tasks)| {
            tasks.iter().map(|index| TaskId { table: *table, index: *index })
        });
        last_use.extend(tasks.filter_map(|task| Some((parent_of(plan, task)?, wave))));
    }

    let mut outcomes: Vec<_> = plan.tasks.iter().map(|_| TableOutcome::pending()).collect();
    let mut sets = Sets::new();
    for (wave, scans) in waves.iter().enumerate() {
        let scan = |(table, tasks): &(usize, Vec<usize>)| {
            let pass = Pass {
                plan,
                settings,
                table: *table,
                parents: &sets,
                is_parent: &|task| last_use.contains_key(&task),
            };
            (*table, pass.run(tasks))
        };
        let (large, small): (Vec<_>, Vec<_>) =
            scans.iter().partition(|(table, _)| rows(*table) >= LARGE_TABLE_ROWS);
        let mut done: Vec<_> = small.into_par_iter().map(scan).collect();
        done.extend(large.into_iter().map(scan));

        let is_wrong_guess = |error: &anyhow::Error| error.is::<WrongGuess>();
        let guessed = done.iter().filter(|(table, _)| {
            plan.snapshot(*table).is_ok_and(|snapshot| snapshot.types_are_guessed())
        });
        let wrong =
            guessed.filter(|(_, (outcome, _))| outcome.rows.as_ref().is_err_and(is_wrong_guess));
        let wrong = wrong.map(|(table, _)| *table).collect_vec();
        if !wrong.is_empty() {
            return Err(wrong);
        }
        for (table, (outcome, built)) in done {
            outcomes[table].absorb(outcome);
            sets.extend(built);
        }
        sets.retain(|task, _| last_use[task] > wave);
    }
    Ok(outcomes)
}

fn parent_of(plan: &Plan, task: TaskId) -> Option<TaskId> {
    match plan.tasks[task.table][task.index].work {
        Work::LookUp { parent, .. } => Some(parent),
        _ => None,
    }
}

/// Groups of scans, each a table and some of its tasks, that need only the groups before them.
/// A reference within a table or around a cycle gets a second scan, in the last group.
fn waves(plan: &Plan) -> Vec<Vec<(usize, Vec<usize>)>> {
    let tasks_of =
        |table: usize| (0..plan.tasks[table].len()).map(move |index| TaskId { table, index });
    let parents =
        |table| tasks_of(table).filter_map(|task| Some(parent_of(plan, task)?.table)).collect();
    let levels = levels(&(0..plan.tasks.len()).map(parents).collect_vec());
    let mut waves = vec![Vec::new(); levels.iter().max().map_or(0, |deepest| deepest + 1)];
    let mut second_scans = Vec::new();
    for (table, level) in levels.iter().enumerate() {
        let is_ready = |index: &usize| {
            parent_of(plan, TaskId { table, index: *index })
                .is_none_or(|parent| levels[parent.table] < *level)
        };
        let (ready, late): (Vec<_>, Vec<_>) = (0..plan.tasks[table].len()).partition(is_ready);
        waves[*level].push((table, ready));
        second_scans.extend((!late.is_empty()).then_some((table, late)));
    }
    waves.push(second_scans);
    waves
}

/// The length of each table's longest chain of parents, leaving out the links that close a cycle.
fn levels(parents: &[Vec<usize>]) -> Vec<usize> {
    let mut levels = vec![None; parents.len()];
    let mut is_entered = vec![false; parents.len()];
    for start in 0..parents.len() {
        let mut path = vec![start];
        while let Some(&table) = path.last() {
            is_entered[table] = true;
            if let Some(parent) = parents[table].iter().find(|parent| !is_entered[**parent]) {
                path.push(*parent);
            } else {
                let below = parents[table].iter().filter_map(|parent| levels[*parent]).max();
                levels[table].get_or_insert(below.map_or(0, |level: usize| level + 1));
                path.pop();
            }
        }
    }
    levels.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::levels;

    #[test]
    fn parents_come_first() {
        assert_eq!(levels(&[vec![1, 2], vec![2], vec![], vec![2]]), [2, 1, 0, 1]);
    }

    #[test]
    fn a_cycle_is_cut_at_one_link() {
        assert_eq!(levels(&[vec![0]]), [0]);
        assert_eq!(levels(&[vec![1], vec![2], vec![0]]), [2, 1, 0]);
    }
}
