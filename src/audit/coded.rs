//! A task's columns as few entries, and a code for each row. With one column the entries are its
//! dictionary; with several, every combination of theirs.

use super::task::{Task, Work};
use crate::bits::test_slice;
use crate::table::{Batch, Dictionary, DictionaryId};
use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{DataFrame, IdxCa, Series};
use polars_arrow::array::{Array, PrimitiveArray};
use polars_arrow::bitmap::Bitmap;

pub struct Coded<'b> {
    dictionaries: Vec<&'b Dictionary>,
    pub entries: usize,
    /// NULL where the row is, which only a single column may be.
    pub codes: PrimitiveArray<u32>,
}

impl<'b> Coded<'b> {
    /// `None` unless the values of dictionary columns are all that decide a row's fate, and there
    /// are few enough entries to gain by. Several columns must also have no NULL.
    pub fn of(task: &Task, batch: &'b Batch) -> Option<Self> {
        let names = task.inputs().into_iter().map(|input| input.path.root()).unique();
        let dictionaries: Vec<_> =
            names.map(|name| batch.dictionary(name)).collect::<Option<_>>()?;
        let (first, others) = dictionaries.split_first().filter(|_| task.judges_by_value())?;
        let entries =
            dictionaries.iter().try_fold(1, |count, each| each.values.len().checked_mul(count))?;
        let least_rows_per_entry = match (&task.work, others) {
            (_, [_, ..]) if dictionaries.iter().any(|each| each.codes.has_nulls()) => return None,
            // Counting pays only for a key that mostly repeats.
            (Work::Collect { .. }, _) => 2,
            (_, []) => 0,
            // Testing a row can cost less than building a combination; handling its key never does.
            (Work::Holds(_), _) => 8,
            _ => 2,
        };
        let mut codes = first.codes.clone();
        let values = codes.len() - codes.null_count();
        (entries.saturating_mul(least_rows_per_entry) <= values).then_some(())?;
        if !others.is_empty() {
            let mut combined = codes.values().as_slice().to_vec();
            for Dictionary { values, codes, .. } in others {
                let radix = values.len() as u32;
                combined
                    .iter_mut()
                    .zip(codes.values().iter())
                    .for_each(|(sum, code)| *sum = *sum * radix + code);
            }
            codes = PrimitiveArray::from_vec(combined);
        }
        Some(Self { dictionaries, entries, codes })
    }

    /// Equal ids mean equal entries.
    pub fn id(&self) -> Vec<DictionaryId> {
        self.dictionaries.iter().map(|dictionary| dictionary.id).collect()
    }

    /// One row for each entry.
    pub fn entries(&self) -> Result<Batch> {
        let (mut columns, mut period) = (Vec::new(), self.entries);
        for Dictionary { values, .. } in &self.dictionaries {
            period /= values.len().max(1);
            let digits = (0..self.entries).map(|entry| (entry / period % values.len()) as u32);
            let is_whole = values.len() == self.entries;
            columns.push(if is_whole {
                values.clone()
            } else {
                values.take(&IdxCa::from_vec("".into(), digits.collect()))?
            });
        }
        Ok(Batch::of(DataFrame::new(self.entries, columns.into_iter().map_into().collect())?))
    }

    /// One row that is NULL.
    pub fn null(&self) -> Result<Batch> {
        let null = |each: &&Dictionary| {
            Series::full_null(each.values.name().clone(), 1, each.values.dtype())
        };
        Ok(Batch::of(DataFrame::new(1, self.dictionaries.iter().map(null).map_into().collect())?))
    }

    /// The rows that hold any of the chosen entries.
    pub fn rows_with(&self, chosen: &Bitmap) -> Bitmap {
        const FEW: usize = 4;
        let codes = self.codes.values();
        let rows = if chosen.set_bits() <= FEW {
            let mut chosen = chosen.true_idx_iter();
            let few: [u32; FEW] =
                std::array::from_fn(|_| chosen.next().map_or(u32::MAX, |code| code as u32));
            test_slice(codes, |code| few.iter().fold(false, |any, one| any | (one == code)))
        } else {
            let is_chosen: Vec<bool> = chosen.iter().collect();
            test_slice(codes, |code| is_chosen.get(*code as usize) == Some(&true))
        };
        self.codes.validity().map_or(rows.clone(), |valid| &rows & valid)
    }

    /// How many rows hold each entry.
    pub fn counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.entries];
        let count = |code: &u32| counts[*code as usize] += 1;
        match self.codes.null_count() {
            0 => self.codes.values().iter().for_each(count),
            _ => self.codes.iter().flatten().for_each(count),
        }
        counts
    }
}
