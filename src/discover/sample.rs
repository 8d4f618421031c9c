//! A few runs of rows from across a table, with each value reduced to a number. A sample rules
//! candidates out and ranks them. It never proves one.

use crate::fault;
use crate::schema::SqlType;
use crate::table::{Projection, Snapshot, WrongGuess};
use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{AnyValue, Series};
use std::hash::{BuildHasher, Hash};

/// Neighbouring rows show a key's local repeats, and distant ones the repeats of sorted data.
const RUNS: usize = 8;
const LONGEST_CODE: usize = 64;
const NULL: i64 = i64::MIN;

#[derive(Default)]
pub struct Sample {
    pub rows: usize,
    /// Whether these are all the table's rows.
    pub is_whole: bool,
    pub columns: Vec<(String, Values)>,
    /// Why columns were left out.
    pub unreadable: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Whole,
    /// UUIDs, hashes and bytes, which are never equal by chance.
    Token,
    /// Short text without spaces.
    Code,
    /// Short text with spaces.
    Phrase,
    Date,
    Moment,
    /// Fractions, flags, long text and nested values.
    Other,
}

pub struct Values {
    pub shape: Shape,
    /// By row: a whole number as itself, however it is stored, and anything else as its hash.
    cells: Vec<i64>,
    /// In order, without NULL.
    pub distinct: Vec<i64>,
    pub has_nulls: bool,
    /// The chance that two rows have the same value.
    pub collision_chance: f64,
}

impl Sample {
    pub fn take(snapshot: &mut Snapshot, limit: usize) -> Result<Self> {
        match fault::contain(|| Self::read(snapshot, limit)) {
            Err(error) if error.is::<WrongGuess>() => fault::contain(|| {
                snapshot.settle_types()?;
                Self::read(snapshot, limit)
            }),
            sample => sample,
        }
    }

    fn read(snapshot: &Snapshot, limit: usize) -> Result<Self> {
        let fields = snapshot.fields();
        let named = (0..fields.len()).filter(|at| !fields[*at].name.is_empty());
        let (readable, unreadable): (Vec<_>, Vec<_>) = named
            .map(|at| snapshot.ensure_readable(at).map(|()| at).map_err(|why| format!("{why:#}")))
            .partition_result();
        let mut gathered = readable.iter().map(|_| Gathered::default()).collect_vec();
        let scan = snapshot.scan(Projection { values: readable.clone(), ..Projection::default() });
        let mut pace = Pace::new(usize::try_from(snapshot.estimated_rows())?, limit);
        for part in scan.parts() {
            let part = part?;
            if pace.skips() {
                continue;
            }
            let frame = part.read()?.frame;
            let frame = frame.head(Some(pace.take(frame.height())));
            for (at, column) in readable.iter().zip(&mut gathered) {
                column.add(frame.column(&fields[*at].name)?.as_materialized_series());
            }
            if pace.taken >= limit {
                break;
            }
        }
        let columns = readable
            .iter()
            .zip(gathered)
            .map(|(at, column)| (fields[*at].name.clone(), column.finish(&fields[*at].sql_type)));
        let is_whole = !pace.has_left_out && pace.taken < limit;
        Ok(Self { rows: pace.taken, is_whole, columns: columns.collect(), unreadable })
    }
}

/// Decides which parts are read, and how many rows of each are kept.
#[derive(Default)]
struct Pace {
    /// How many of the table's rows each sampled row stands for.
    stride: usize,
    limit: usize,
    taken: usize,
    in_run: usize,
    parts_to_skip: usize,
    has_left_out: bool,
}

impl Pace {
    fn new(rows: usize, limit: usize) -> Self {
        Self { stride: rows.div_ceil(limit).max(1), limit, ..Self::default() }
    }

    fn skips(&mut self) -> bool {
        let skips = self.parts_to_skip > 0;
        self.parts_to_skip -= usize::from(skips);
        self.has_left_out |= skips;
        skips
    }

    fn take(&mut self, height: usize) -> usize {
        let run = self.limit.div_ceil(RUNS);
        let wanted = (run - self.in_run).max(height / self.stride);
        let kept = wanted.min(height).min(self.limit - self.taken);
        self.has_left_out |= kept < height;
        self.taken += kept;
        self.in_run += kept;
        if self.in_run >= run {
            let passed = self.in_run - kept + height;
            self.parts_to_skip = (self.in_run * self.stride).saturating_sub(passed) / height.max(1);
            self.in_run = 0;
        }
        kept
    }
}

#[derive(Default)]
struct Gathered {
    cells: Vec<i64>,
    /// Whether any value is not a whole number.
    has_hashes: bool,
    has_spaces: bool,
    has_non_tokens: bool,
    longest: usize,
}

impl Gathered {
    fn add(&mut self, series: &Series) {
        if series.dtype().is_nested() {
            let cell = |is_null| if is_null == Some(true) { NULL } else { 0 };
            return self.cells.extend(series.is_null().iter().map(cell));
        }
        for value in series.to_physical_repr().rechunk().iter() {
            let cell = match (value, series.dtype()) {
                (AnyValue::Null, _) => NULL,
                (AnyValue::String(text), _) => self.text(text),
                (AnyValue::Binary(bytes), _) => self.hash(bytes),
                (AnyValue::Int128(digits), polars::prelude::DataType::Decimal(_, scale)) => {
                    let one = 10_i128.pow(*scale as u32);
                    let whole = i64::try_from(digits / one).ok().filter(|_| digits % one == 0);
                    whole.unwrap_or_else(|| self.hash(digits))
                }
                (value, of) if of.is_float() => match value.extract::<f64>().unwrap_or(f64::NAN) {
                    whole if whole as i64 as f64 == whole => whole as i64,
                    fraction => self.hash(fraction.to_bits()),
                },
                (value, _) => value.extract().unwrap_or(0),
            };
            self.cells.push(cell);
        }
    }

    fn text(&mut self, text: &str) -> i64 {
        let is_hex = |byte: u8| byte.is_ascii_hexdigit() || b"-{}".contains(&byte);
        self.longest = self.longest.max(text.len());
        self.has_spaces |= text.trim().contains(' ');
        self.has_non_tokens |= text.len() < 24 || !text.bytes().all(is_hex);
        let is_plain = text == "0" || !text.starts_with(['0', '+', '-']);
        text.parse().ok().filter(|_| is_plain).unwrap_or_else(|| self.hash(text.as_bytes()))
    }

    fn hash(&mut self, value: impl Hash) -> i64 {
        self.has_hashes = true;
        hash(value)
    }

    fn shape(&self, of: &SqlType) -> Shape {
        match of {
            SqlType::Date => Shape::Date,
            SqlType::Timestamp | SqlType::TimestampNtz | SqlType::TimestampNanos { .. } => {
                Shape::Moment
            }
            _ if !self.has_hashes && (of.is_numeric() || of.is_string()) => Shape::Whole,
            SqlType::Decimal { scale: 0, .. } | SqlType::Binary => Shape::Token,
            SqlType::String { .. } if !self.has_non_tokens => Shape::Token,
            SqlType::String { .. } if !self.has_spaces => Shape::Code,
            SqlType::String { .. } if self.longest <= LONGEST_CODE => Shape::Phrase,
            _ => Shape::Other,
        }
    }

    fn finish(self, of: &SqlType) -> Values {
        let present = self.cells.iter().copied().filter(|cell| *cell != NULL).sorted_unstable();
        let (counts, distinct): (Vec<usize>, Vec<i64>) = present.dedup_with_count().unzip();
        let pairs = |rows: usize| (rows * rows.saturating_sub(1)) as f64;
        let equal_pairs: f64 = counts.into_iter().map(pairs).sum();
        Values {
            shape: self.shape(of),
            distinct,
            has_nulls: self.cells.contains(&NULL),
            collision_chance: equal_pairs / pairs(self.cells.len()).max(1.0),
            cells: self.cells,
        }
    }
}

fn hash(value: impl Hash) -> i64 {
    foldhash::quality::FixedState::default().hash_one(value) as i64
}

/// One number for each sampled row that has no NULL in any of the columns.
pub fn tuples(columns: Vec<&Values>) -> impl Iterator<Item = i64> {
    let rows = columns.first().map_or(0, |values| values.cells.len());
    (0..rows).filter_map(move |row| {
        let mut cells = columns.iter().map(|values| values.cells[row]);
        cells.try_fold(0, |all, cell| (cell != NULL).then(|| hash((all, cell))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_parts(heights: &[usize], limit: usize) -> (Vec<usize>, Pace) {
        let mut pace = Pace::new(heights.iter().sum(), limit);
        let read = (0..heights.len()).filter(|at| !pace.skips() && pace.take(heights[*at]) > 0);
        (read.collect(), pace)
    }

    #[test]
    fn runs_are_spread_over_a_large_table() {
        let (read, pace) = read_parts(&[1000; 80], 800);
        assert_eq!((read, pace.taken), (vec![0, 10, 20, 30, 40, 50, 60, 70], 800));
    }

    #[test]
    fn a_small_table_is_read_whole() {
        let (_, pace) = read_parts(&[0, 1, 500, 3, 200], 800);
        assert_eq!((pace.taken, pace.has_left_out), (704, false));
    }
}
