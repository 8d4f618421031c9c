//! Puts the findings of tasks together into one measurement for each constraint.

use super::outcome::TableOutcome;
use super::plan::{ParentRecipe, Plan, Recipe};
use super::task::{Findings, TaskId};
use crate::fault;
use crate::measurement::{Cause, Measurement, ParentMeasurement, TableMeasurements};
use crate::schema::Rule;
use anyhow::Result;
use roaring::MultiOps;
use std::collections::BTreeMap;

pub struct Results<'a> {
    pub plan: &'a Plan<'a>,
    /// One for each table.
    pub outcomes: &'a [TableOutcome],
}

impl Results<'_> {
    pub fn measurements(&self) -> Vec<TableMeasurements> {
        (0..self.outcomes.len()).map(|table| self.table(table)).collect()
    }

    fn table(&self, table: usize) -> TableMeasurements {
        let subject = &self.plan.subjects[table];
        let recipes = subject.table.constraints.iter().zip(&self.plan.recipes[table]);
        let constraints = recipes.enumerate().map(|(index, (constraint, recipe))| {
            let old_rows = subject.carried().map_or(0, |carried| carried.rows_checked[index]);
            self.measurement(&constraint.rule, recipe.as_ref().map_err(fault::copy)?, old_rows)
        });
        let old_rows = subject.carried().map_or(0, |carried| carried.rows);
        let rows =
            self.outcomes[table].rows.as_ref().map(|rows| rows + old_rows).map_err(fault::copy);
        TableMeasurements { rows, constraints: constraints.collect() }
    }

    fn measurement(&self, rule: &Rule, recipe: &Recipe, old_rows: u64) -> Result<Measurement> {
        let (TaskId { table, index }, main) = (recipe.main, self.findings(recipe.main)?);
        let rows = old_rows + main.rows;
        let mut causes: BTreeMap<_, _> =
            main.offenders.iter().map(|(cause, rows)| (*cause, rows.count)).collect();
        causes.insert(Cause::Duplicate, main.duplicates.rows);
        if let Rule::MinRows(least) = rule {
            causes.insert(Cause::Missing, least.saturating_sub(rows));
        }
        causes.retain(|_, rows| *rows > 0);
        let violations = main.offenders.iter().filter(|(cause, _)| cause.violates(rule));
        let inputs = self.plan.tasks[table][index].inputs();
        Ok(Measurement {
            rows,
            causes,
            repeated_keys: main.duplicates.keys,
            collides: self.merges_keys(main, recipe.loaded.as_slice())?,
            parent: recipe.parent.as_ref().map(|parent| self.parent(parent, main)).transpose()?,
            columns: inputs.iter().map(|input| input.path.to_string()).collect(),
            violating_rows: violations.map(|(_, rows)| &rows.all).union(),
            samples: self.outcomes[table].samples(index, rule),
        })
    }

    fn parent(&self, recipe: &ParentRecipe, child: &Findings) -> Result<ParentMeasurement> {
        let own = self.findings(recipe.own)?;
        Ok(ParentMeasurement {
            repeated_keys: own.duplicates.keys,
            extra_matches: child.extra_matches,
            collides: self.merges_keys(own, &recipe.other_forms)?,
            wrong_type: own.count(Cause::WrongType),
            type_mismatch: recipe.type_mismatch.clone(),
        })
    }

    /// Whether keys that differ in `own` are equal in any of the other forms.
    fn merges_keys(&self, own: &Findings, other_forms: &[TaskId]) -> Result<bool> {
        other_forms.iter().try_fold(false, |merges, other| {
            Ok(merges || self.findings(*other)?.duplicates.surplus() > own.duplicates.surplus())
        })
    }

    fn findings(&self, task: TaskId) -> Result<&Findings> {
        self.outcomes[task.table].findings(task.index)
    }
}
