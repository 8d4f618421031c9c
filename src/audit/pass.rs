//! One projected scan of one table, feeding all its tasks.

use super::entries::EntryJudge;
use super::outcome::TableOutcome;
use super::plan::Plan;
use super::running::{Running, Sink};
use super::samples::{self, Wanted};
use super::scan::{Step, scan};
use super::task::{Findings, Task, TaskId, Work};
use super::{Settings, repeats};
use crate::fault;
use crate::keys::{Keep, KeySet, KeySetBuilder, Probe, Purpose};
use crate::measurement::Cause;
use crate::schema::{Rule, Table};
use crate::table::{Batch, Snapshot};
use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The key sets that children will look in, or why one could not be built.
pub type Sets<'m> = HashMap<TaskId, Result<Box<KeySet<'m>>>>;

pub struct Pass<'a, 'm> {
    pub plan: &'a Plan<'a>,
    pub settings: &'a Settings<'m>,
    pub table: usize,
    pub parents: &'a Sets<'m>,
    pub is_parent: &'a (dyn Fn(TaskId) -> bool + Sync),
}

impl<'a, 'm> Pass<'a, 'm> {
    pub fn run(&self, tasks: &[usize]) -> (TableOutcome, Sets<'m>) {
        let measured = self
            .plan
            .snapshot(self.table)
            .and_then(|snapshot| fault::contain(|| self.measure(snapshot, tasks)));
        measured.unwrap_or_else(|error| {
            let parents =
                tasks.iter().map(|index| self.id(*index)).filter(|id| (self.is_parent)(*id));
            let sets = parents.map(|id| (id, Err(fault::copy(&error)))).collect();
            (TableOutcome::of(Err(error)), sets)
        })
    }

    fn id(&self, index: usize) -> TaskId {
        TaskId { table: self.table, index }
    }

    fn declared(&self) -> &'a Table {
        &self.plan.subjects[self.table].table
    }

    fn measure(&self, snapshot: &Snapshot, tasks: &[usize]) -> Result<(TableOutcome, Sets<'m>)> {
        let mut running: Vec<_> = tasks.iter().map(|index| self.start(*index, snapshot)).collect();
        let (rows, name) = (AtomicU64::new(0), self.declared().name.to_string());
        self.feed(snapshot, &running, |batch| {
            if !snapshot.is_old(batch.file) {
                rows.fetch_add(batch.frame.height() as u64, Relaxed);
            }
            self.settings.progress.advance(&name, batch.frame.height() as u64);
        })?;
        running.iter_mut().for_each(Running::finish);

        self.confirm_repeats(snapshot, &mut running)?;

        let mut outcome = TableOutcome::of(Ok(rows.into_inner()));
        let wanted = self.wanted_samples(&mut running);
        outcome.samples =
            samples::collect(snapshot, self.declared(), &wanted, self.settings.show_values)?;
        if self.settings.keep == Keep::All {
            self.list_repeats(snapshot, &mut running)?;
        }
        snapshot.files().iter().try_for_each(|file| file.ensure_unchanged())?;
        let mut sets = Sets::new();
        for Running { index, sink, findings, .. } in running {
            let findings = findings.into_inner();
            match (&findings, sink) {
                _ if !(self.is_parent)(self.id(index)) => {}
                (Ok(_), Sink::Built(set)) => drop(sets.insert(self.id(index), Ok(set))),
                (Ok(_), _) => {}
                (Err(error), _) => drop(sets.insert(self.id(index), Err(fault::copy(error)))),
            }
            outcome.findings.insert(index, findings);
        }
        Ok((outcome, sets))
    }

    fn start(&self, index: usize, snapshot: &Snapshot) -> Running<'a, 'm> {
        let task = &self.plan.tasks[self.table][index];
        let sink = match &task.work {
            Work::Collect { .. } => {
                let purpose = if (self.is_parent)(self.id(index)) {
                    Purpose::Parent
                } else {
                    Purpose::Uniqueness
                };
                Ok(Sink::Building(Box::new(KeySetBuilder::new(
                    &task.expected(snapshot),
                    purpose,
                    self.settings.memory,
                ))))
            }
            Work::LookUp { parent, .. } => match self.parents.get(parent) {
                Some(Ok(set)) => {
                    Ok(Sink::Probing(Box::new(Probe::for_orphans(set, self.settings.keep))))
                }
                Some(Err(error)) => Err(fault::copy(error).context(format!(
                    "parent table {}",
                    self.plan.subjects[parent.table].table.name
                ))),
                None => Err(anyhow!("the parent's keys were never read")),
            },
            _ => Ok(Sink::Nothing),
        };
        let findings = Mutex::new(sink.as_ref().map(|_| Findings::default()).map_err(fault::copy));
        Running {
            index,
            task,
            sink: sink.unwrap_or(Sink::Nothing),
            findings,
            entries: EntryJudge::default(),
        }
    }

    fn feed(
        &self,
        snapshot: &Snapshot,
        running: &[Running],
        each: impl Fn(&Batch) + Sync,
    ) -> Result<()> {
        let projection = Task::projection(running.iter().map(|running| running.task));
        let time_zone = self.declared().time_zone;
        scan(
            snapshot,
            projection,
            |_| Step::Read,
            |part, batch| {
                let is_old = snapshot.is_old(batch.file);
                running.iter().for_each(|running| {
                    running.feed(part, batch, is_old, time_zone, self.settings.keep)
                });
                each(batch);
                Ok(())
            },
        )
    }

    /// Keys whose hashes met are read once more, to compare their values.
    fn confirm_repeats(&self, snapshot: &Snapshot, running: &mut [Running]) -> Result<()> {
        for running in running {
            if let Sink::Building(builder) = &running.sink {
                let last = builder.last_wanted();
                let step = |part| match builder.wants(part) {
                    true => Step::Read,
                    false if Some(part) < last => Step::Skip,
                    false => Step::Stop,
                };
                let insert = |keys: &_, part| builder.insert(keys, part);
                repeats::for_each_batch_of_keys(
                    snapshot,
                    running.task,
                    self.declared().time_zone,
                    step,
                    insert,
                )?;
                running.finish();
            }
        }
        Ok(())
    }

    fn list_repeats(&self, snapshot: &Snapshot, running: &mut [Running]) -> Result<()> {
        let recipes = self.plan.recipes[self.table].iter().flatten();
        for Running { index, task, findings, .. } in running {
            if let Ok(findings) = findings.get_mut()
                && findings.duplicates.keys > 0
                && recipes.clone().any(|recipe| recipe.main.index == *index)
            {
                let rows =
                    repeats::list(snapshot, task, self.settings.memory, self.declared().time_zone)?;
                findings.offenders.insert(Cause::Duplicate, rows);
            }
        }
        Ok(())
    }

    /// Only what violates some constraint is worth reading again.
    fn wanted_samples<'r>(&self, running: &'r mut [Running<'a, 'm>]) -> Vec<Wanted<'r, 'm>> {
        let constraints = self.declared().constraints.iter().zip(&self.plan.recipes[self.table]);
        let mut rules: HashMap<usize, Vec<&Rule>> = HashMap::new();
        for (constraint, recipe) in constraints {
            recipe.iter().for_each(|recipe| {
                rules.entry(recipe.main.index).or_default().push(&constraint.rule)
            });
        }
        let wanted = running.iter_mut().filter_map(|running| {
            let (rules, findings) =
                (rules.get(&running.index)?, running.findings.get_mut().as_ref().ok()?);
            let violations = findings
                .offenders
                .iter()
                .filter(|(cause, _)| rules.iter().any(|rule| cause.violates(rule)));
            let rows = violations
                .flat_map(|(cause, offenders)| {
                    offenders.first.iter().map(|position| (*cause, *position))
                })
                .collect();
            let repeats = match &running.sink {
                Sink::Built(set) if set.duplicates.keys > 0 => Some(&**set),
                _ => None,
            };
            Some(Wanted { index: running.index, task: running.task, rows, repeats })
        });
        wanted
            .filter(|wanted: &Wanted| !wanted.rows.is_empty() || wanted.repeats.is_some())
            .collect()
    }
}
