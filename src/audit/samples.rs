//! Goes back for a few violating rows. It runs only where something failed, and stops early.

use super::input::Input;
use super::scan::{Step, scan};
use super::task::Task;
use super::values;
use crate::keys::{KeySet, Position, SAMPLES};
use crate::measurement::{Cause, Place, Sample};
use crate::schema::{Rule, SqlType, Table};
use crate::table::{Batch, Projection, Snapshot, Typing};
use anyhow::{Context, Result};
use itertools::Itertools;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Where keys mostly repeat, this many rows have all the samples.
const LIKELY_ROWS: usize = 2048;

pub struct Wanted<'a, 'm> {
    pub index: usize,
    pub task: &'a Task,
    pub rows: Vec<(Cause, Position)>,
    /// A set with repeated keys, whose rows are still to be found.
    pub repeats: Option<&'a KeySet<'m>>,
}

struct Pick {
    index: usize,
    cause: Cause,
    position: Position,
    same_as: Option<Position>,
    shown: Vec<Input>,
}

/// The samples of each task, by its index.
pub fn collect(
    snapshot: &Snapshot,
    table: &Table,
    wanted: &[Wanted],
    show_values: bool,
) -> Result<BTreeMap<usize, Vec<Sample>>> {
    let mut picks = Vec::new();
    for wanted in wanted {
        let shown = if show_values { shown(wanted.task, table, snapshot) } else { Vec::new() };
        let pairs =
            wanted.repeats.map(|set| find_pairs(snapshot, table, wanted.task, set)).transpose()?;
        let pairs = pairs
            .into_iter()
            .flatten()
            .map(|(earlier, later)| (Cause::Duplicate, later, Some(earlier)));
        let rows =
            pairs.chain(wanted.rows.iter().map(|(cause, position)| (*cause, *position, None)));
        picks.extend(rows.map(|(cause, position, same_as)| Pick {
            index: wanted.index,
            cause,
            position,
            same_as,
            shown: shown.clone(),
        }));
    }
    let samples = fetch(snapshot, table, &picks)?;
    let mut by_task: BTreeMap<usize, Vec<Sample>> = BTreeMap::new();
    picks
        .iter()
        .zip(samples)
        .for_each(|(pick, sample)| by_task.entry(pick.index).or_default().push(sample));
    Ok(by_task)
}

/// The columns that the task involves, then the table's primary key.
pub fn shown(task: &Task, table: &Table, snapshot: &Snapshot) -> Vec<Input> {
    let mut rules = table.constraints.iter().map(|constraint| &constraint.rule);
    let primary_key =
        rules.find(|rule| matches!(rule, Rule::PrimaryKey(_))).map_or(&[][..], Rule::columns);
    let primary_key =
        primary_key.iter().filter_map(|column| Some(Input::find(column, snapshot).ok()?.spelt()));
    // The scale of such a decimal depends on other rows.
    let own = task.inputs().into_iter().map(|input| match (&input.sql_type, input.typing) {
        (SqlType::Decimal { .. }, Typing::InferredLoosely) => input.spelt(),
        _ => input.clone(),
    });
    own.chain(primary_key).unique_by(|input| input.path.clone()).collect()
}

/// The first rows, in file order, that repeat an earlier row's key, each with that earlier row.
fn find_pairs(
    snapshot: &Snapshot,
    table: &Table,
    task: &Task,
    set: &KeySet,
) -> Result<Vec<(Position, Position)>> {
    let enough = SAMPLES.min(set.duplicates.keys as usize);
    let search = Mutex::new(PairSearch { enough, ..PairSearch::default() });
    let step = |part| match &mut *search.lock() {
        search if search.is_over() => Step::Stop,
        _ if set.may_have_repeats_in(part) => Step::Read,
        search => {
            search.add(part, Vec::new());
            Step::Skip
        }
    };
    scan(snapshot, Task::projection([task]), step, |part, batch| {
        let repeated =
            |batch: &Batch| set.repeated_rows(&task.keys(batch, table.time_zone)?, enough);
        let mut rows = repeated(&batch.head(LIKELY_ROWS))?;
        if rows.iter().duplicates_by(|(_, key)| *key).count() < enough {
            rows = repeated(batch)?;
        }
        search.lock().add(part, rows);
        Ok(())
    })?;
    Ok(search.into_inner().pairs)
}

/// Parts arrive in any order and are looked at in file order, so that every run finds the same.
#[derive(Default)]
struct PairSearch {
    enough: usize,
    next_part: usize,
    early: HashMap<usize, Vec<(usize, usize)>>,
    /// Where each key was first seen, until it has been paired.
    firsts: HashMap<usize, Option<Position>>,
    pairs: Vec<(Position, Position)>,
}

impl PairSearch {
    fn is_over(&self) -> bool {
        self.pairs.len() >= self.enough
    }

    fn add(&mut self, part: usize, rows: Vec<(usize, usize)>) {
        self.early.insert(part, rows);
        while let Some(rows) = self.early.remove(&self.next_part) {
            for (offset, key) in rows {
                let here = Position::new(self.next_part, offset);
                let pair = |first: &mut Option<Position>| {
                    self.pairs.extend(first.take().map(|first| (first, here)))
                };
                self.firsts.entry(key).and_modify(pair).or_insert(Some(here));
            }
            self.pairs.truncate(self.enough);
            self.next_part += 1;
        }
    }
}

/// Reads only the parts that hold a pick.
fn fetch(snapshot: &Snapshot, table: &Table, picks: &[Pick]) -> Result<Vec<Sample>> {
    let positions: BTreeSet<Position> =
        picks.iter().flat_map(|pick| [Some(pick.position), pick.same_as]).flatten().collect();
    let Some(last) = positions.last() else { return Ok(Vec::new()) };
    let mut projection = Projection::default();
    picks.iter().flat_map(|pick| &pick.shown).for_each(|input| input.add_to(&mut projection));
    projection.dictionaries = projection.values.clone();
    let within = |part: usize| positions.range(Position::new(part, 0)..Position::new(part + 1, 0));
    let step = |part| match within(part).next() {
        Some(_) => Step::Read,
        None if part > last.part() => Step::Stop,
        None => Step::Skip,
    };
    let (places, shown) = (Mutex::new(HashMap::new()), Mutex::new(HashMap::new()));
    scan(snapshot, projection, step, |part, batch| {
        let batch = &batch.head(within(part).last().map_or(0, |position| position.offset() + 1));
        places
            .lock()
            .extend(within(part).map(|position| (*position, place(snapshot, batch, *position))));
        for (number, pick) in
            picks.iter().enumerate().filter(|(_, pick)| pick.position.part() == part)
        {
            let value = |input: &Input| {
                Ok((
                    input.path.to_string(),
                    values::show(input, batch, pick.position.offset(), table.time_zone)?,
                ))
            };
            let row = pick.shown.iter().map(value).collect::<Result<_>>()?;
            shown.lock().insert(number, row);
        }
        Ok(())
    })?;
    let (places, mut shown) = (places.into_inner(), shown.into_inner());
    let place = |position: Position| {
        places.get(&position).cloned().context("a row was not found a second time")
    };
    let sample = |(number, pick): (usize, &Pick)| {
        let (same_as, values) =
            (pick.same_as.map(place).transpose()?, shown.remove(&number).unwrap_or_default());
        Ok(Sample { cause: pick.cause, place: place(pick.position)?, same_as, values })
    };
    picks.iter().enumerate().map(sample).collect()
}

fn place(snapshot: &Snapshot, batch: &Batch, position: Position) -> Place {
    Place {
        file: snapshot.files()[batch.file].to_string(),
        row: Some(batch.places.of(position.offset())),
    }
}
