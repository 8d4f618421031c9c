//! A column as a file often stores it: each distinct value once, and for each row which it has.

use super::Shared;
use anyhow::Result;
use polars::prelude::{BooleanChunked, ChunkFilter, IdxCa, Series};
use polars_arrow::array::PrimitiveArray;

/// Within one column, batches with the same id have the same values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DictionaryId {
    pub(super) file: usize,
    pub(super) byte: u64,
}

pub struct Dictionary {
    pub id: DictionaryId,
    /// Under the column's name. No value is NULL, and some may belong to no row.
    pub values: Series,
    /// NULL where the row is.
    pub codes: PrimitiveArray<u32>,
    expanded: Shared<Series>,
}

impl Dictionary {
    pub(super) fn new(id: DictionaryId, values: Series, codes: PrimitiveArray<u32>) -> Self {
        Self { id, values, codes, expanded: Shared::default() }
    }

    pub(super) fn head(&self, rows: usize) -> Self {
        Self::new(self.id, self.values.clone(), self.codes.clone().sliced(0, rows))
    }

    pub(super) fn filter(&self, kept: &BooleanChunked) -> Result<Self> {
        let codes = IdxCa::from(self.codes.clone()).filter(kept)?;
        Ok(Self::new(self.id, self.values.clone(), codes.rechunk().downcast_as_array().clone()))
    }

    /// One value for each row.
    pub fn expanded(&self) -> Result<Series> {
        self.expanded.get(|| Ok(self.values.take(&self.codes.clone().into())?)).cloned()
    }
}
