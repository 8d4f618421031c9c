//! A column of results with its errors, and the mask arithmetic on them. An absent mask is empty.

use anyhow::Result;
use polars::prelude::{BooleanChunked, IntoSeries, PlSmallStr, Series};
use polars_arrow::array::BooleanArray;
use polars_arrow::bitmap::{Bitmap, and_not};
use polars_arrow::datatypes::ArrowDataType;

/// One chunk with a value for each row, or with a single value that stands for all of them.
#[derive(Clone)]
pub struct Values {
    pub series: Series,
    /// As long as the series. What the series holds in these rows means nothing.
    pub raised: Option<Bitmap>,
}

impl From<Series> for Values {
    fn from(series: Series) -> Self {
        let series = if series.n_chunks() == 1 { series } else { series.rechunk() };
        Self { series, raised: None }
    }
}

impl Values {
    pub fn booleans(values: Bitmap, validity: Option<Bitmap>) -> Self {
        let array = BooleanArray::new(ArrowDataType::Boolean, values, validity);
        BooleanChunked::with_chunk(PlSmallStr::EMPTY, array).into_series().into()
    }

    pub fn spread(self, rows: usize) -> Self {
        if self.series.len() == rows {
            return self;
        }
        Self { raised: self.raised_rows(rows), ..self.series.new_from_index(0, rows).into() }
    }

    pub fn raised_rows(&self, rows: usize) -> Option<Bitmap> {
        self.raised.as_ref().map(|raised| spread(raised, rows))
    }

    pub fn null_rows(&self, rows: usize) -> Option<Bitmap> {
        validity(&self.series, rows).map(|valid| !&valid)
    }

    /// Adds errors, given for each of `rows`.
    pub fn also_raised(self, more: Option<Bitmap>) -> Self {
        let Some(rows) = more.as_ref().map(Bitmap::len) else { return self };
        let Self { series, raised } = self.spread(rows);
        Self { series, raised: either(raised, more) }
    }

    /// Makes NULL of each error, as the `try_` functions do.
    pub fn forgiven(self) -> Result<Self> {
        let Some(raised) = self.raised else { return Ok(self) };
        let nulls = Series::full_null(PlSmallStr::EMPTY, raised.len(), self.series.dtype());
        let mask = BooleanChunked::from_bitmap(PlSmallStr::EMPTY, raised);
        Ok(nulls.zip_with(&mask, &self.series)?.into())
    }

    /// These values in the rows of `mask`, and `other` elsewhere. Errors are left to the caller.
    pub fn where_else(self, mask: &Bitmap, other: Self) -> Result<Self> {
        let rows = mask.len();
        if mask.unset_bits() == 0 || mask.set_bits() == 0 {
            return Ok(if mask.unset_bits() == 0 { self } else { other }.series.into());
        }
        let mask = BooleanChunked::from_bitmap(PlSmallStr::EMPTY, mask.clone());
        Ok(self.spread(rows).series.zip_with(&mask, &other.spread(rows).series)?.into())
    }
}

/// How many rows an operation on these arguments yields.
pub fn rows_of<'a>(arguments: impl IntoIterator<Item = &'a Series>) -> usize {
    arguments.into_iter().map(|series| series.len()).find(|rows| *rows != 1).unwrap_or(1)
}

fn spread(mask: &Bitmap, rows: usize) -> Bitmap {
    if mask.len() == rows { mask.clone() } else { Bitmap::new_with_value(mask.get_bit(0), rows) }
}

pub fn validity(series: &Series, rows: usize) -> Option<Bitmap> {
    if series.null_count() == 0 {
        return None;
    }
    Some(series.rechunk_validity().map_or_else(|| Bitmap::new_zeroed(rows), |v| spread(&v, rows)))
}

pub fn either(a: Option<Bitmap>, b: Option<Bitmap>) -> Option<Bitmap> {
    match (a, b) {
        (Some(a), Some(b)) => Some(&a | &b),
        (a, b) => a.or(b),
    }
}

pub fn without(mask: Bitmap, excluded: Option<&Bitmap>) -> Bitmap {
    excluded.map(|excluded| and_not(&mask, excluded)).unwrap_or(mask)
}

/// Booleans as disjoint masks. A row in none of them is false.
pub struct Logic {
    pub holds: Bitmap,
    pub null: Option<Bitmap>,
    pub raised: Option<Bitmap>,
}

impl Logic {
    pub fn of(values: &Values, rows: usize) -> Result<Self> {
        let booleans = values.series.bool()?.rechunk();
        let bits = spread(booleans.downcast_as_array().values(), rows);
        let raised = values.raised_rows(rows);
        let null = values.null_rows(rows).map(|null| without(null, raised.as_ref()));
        let holds = without(without(bits, null.as_ref()), raised.as_ref());
        Ok(Self { holds, null, raised })
    }
}
