//! What names mean while a tree runs: the batch's columns, and the variables in force.

use super::mask::validity;
use super::{Values, Variable};
use crate::schema::{ColumnPath, SqlType};
use anyhow::{Result, bail};
use polars::prelude::{DataFrame, IdxCa, PlSmallStr, Series};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::compute::utils::combine_validities_and;

use recursive::recursive;

pub struct Scope<'a> {
    pub rows: usize,
    outer: Outer<'a>,
    variables: Vec<(Variable, Values)>,
}

enum Outer<'a> {
    Batch(&'a DataFrame),
    SameRows(&'a Scope<'a>),
    /// Inside a lambda there is a row for each element, and this is the outer row of each.
    Elements(&'a Scope<'a>, &'a IdxCa),
}

impl<'a> Scope<'a> {
    pub fn of(batch: &'a DataFrame) -> Self {
        Self { rows: batch.height(), outer: Outer::Batch(batch), variables: Vec::new() }
    }

    pub fn with(&'a self, variables: Vec<(Variable, Values)>) -> Self {
        Self { rows: self.rows, outer: Outer::SameRows(self), variables }
    }

    pub fn for_elements(&'a self, owners: &'a IdxCa, variables: Vec<(Variable, Values)>) -> Self {
        Self { rows: owners.len(), outer: Outer::Elements(self, owners), variables }
    }

    #[recursive]
    pub(super) fn column(&self, path: &ColumnPath, of: &SqlType) -> Result<Values> {
        match self.outer {
            Outer::Batch(batch) => read(batch, path, of),
            Outer::SameRows(outer) => outer.column(path, of),
            Outer::Elements(outer, owners) => gather(outer.column(path, of)?, owners),
        }
    }

    #[recursive]
    pub(super) fn variable(&self, wanted: Variable) -> Result<Values> {
        if let Some((_, values)) = self.variables.iter().find(|(name, _)| *name == wanted) {
            return Ok(values.clone());
        }
        match self.outer {
            Outer::Batch(_) => bail!("a variable is used outside its lambda"),
            Outer::SameRows(outer) => outer.variable(wanted),
            Outer::Elements(outer, owners) => gather(outer.variable(wanted)?, owners),
        }
    }
}

fn gather(values: Values, owners: &IdxCa) -> Result<Values> {
    if values.series.len() == 1 {
        return Ok(values);
    }
    let raised = values
        .raised
        .map(|raised| owners.into_no_null_iter().map(|row| raised.get_bit(row as usize)).collect());
    Ok(Values { raised, ..values.series.take(owners)?.into() })
}

fn read(batch: &DataFrame, path: &ColumnPath, of: &SqlType) -> Result<Values> {
    let rows = batch.height();
    let mut series = batch.column(path.root())?.as_materialized_series().clone();
    for field in path.0.iter().skip(1) {
        let child = series.struct_()?.field_by_name(field)?;
        series = null_with_parent(child, validity(&series, rows))?;
    }
    if matches!(of, SqlType::Other(_)) {
        return Ok(Values::booleans(Bitmap::new_zeroed(rows), validity(&series, rows)));
    }
    Ok(series.to_physical_repr().into_owned().into())
}

fn null_with_parent(child: Series, parent: Option<Bitmap>) -> Result<Series> {
    if parent.is_none() || child.null_count() == child.len() {
        return Ok(child);
    }
    let array = child.to_physical_repr().rechunk().chunks()[0].clone();
    let valid = combine_validities_and(array.validity(), parent.as_ref());
    Ok(Series::from_arrow(PlSmallStr::EMPTY, array.with_validity(valid))?)
}
