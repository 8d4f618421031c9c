//! What the names and the sample suggest that each column is for.

use super::sample::{self, Sample, Shape, Values};
use super::words::{Label, Likeness, Marker};
use crate::schema::TableName;
use itertools::Itertools;

const MEASURES: &str = "amount amt price cost total sum qty quantity count cnt num number balance \
    salary fee tax discount weight size length width height duration age score rating rate percent \
    pct value stock unit byte second millisecond minute population revenue capacity avg min max is has";
const DESCRIPTIONS: &str = "comment note description desc remark text body message address street \
    phone fax mobile zip postal post password latitude longitude";
/// What tells apart the rows that belong to one owner.
const COUNTERS: &str = "line seq sequence position pos index idx ordinal version revision step \
    rank sort display year quarter month week hour period season round valid effective";

const WELL_KNOWN_IDENTIFIERS: &str = "isbn issn ean upc gtin vin iban isin slug username ticker";

pub struct Profile {
    pub name: TableName,
    /// What one row is, as words.
    pub entity: Vec<String>,
    pub sampled: usize,
    pub is_whole: bool,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    pub label: Label,
    pub values: Values,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Named as its own table's identifier: `id`, or `loan_id` in `loans`.
    Own,
    /// Named as another table's.
    Reference,
    /// Named or shaped as the identifier of something else.
    Identifier,
    Counter,
    Plain,
    /// A measure or a description, which is unique or included only by accident.
    Content,
}

impl Profile {
    /// `entities` has one entry for each table, and this is number `table`.
    pub fn new(name: TableName, sample: Sample, table: usize, entities: &[Vec<String>]) -> Self {
        let names = sample.columns.iter().map(|(name, _)| name.as_str()).collect_vec();
        let labels = Label::of_columns(&names, entities);
        let columns = sample.columns.into_iter().zip(labels).map(|((name, values), label)| {
            let purpose = purpose(&label, values.shape, &entities[table], entities);
            Column { name, label, values, purpose }
        });
        Self {
            name,
            entity: entities[table].clone(),
            sampled: sample.rows,
            is_whole: sample.is_whole,
            columns: columns.collect(),
        }
    }

    pub fn tuples(&self, columns: &[usize]) -> impl Iterator<Item = i64> {
        sample::tuples(columns.iter().map(|at| &self.columns[*at].values).collect())
    }
}

fn purpose(label: &Label, shape: Shape, own: &[String], entities: &[Vec<String>]) -> Purpose {
    let is_time = matches!(shape, Shape::Date | Shape::Moment);
    let is_content = match label.marker {
        _ if shape == Shape::Other => return Purpose::Content,
        _ if is_time => false,
        Some(Marker::Surrogate) => false,
        Some(Marker::Natural) => label.ends_in(DESCRIPTIONS),
        None if shape == Shape::Whole => {
            label.is_plural || label.mentions(MEASURES) || label.ends_in(DESCRIPTIONS)
        }
        None => label.ends_in(DESCRIPTIONS),
    };
    let likeness = |entity: &[String]| Likeness::of(&label.stem, entity);
    let best = entities.iter().filter_map(|entity| likeness(entity)).max();
    let least = if label.marker.is_some() { Likeness::Ending } else { Likeness::Same };
    let is_named = best >= Some(least) && (label.marker.is_some() || !is_content);
    let is_counter = label.marker != Some(Marker::Surrogate) && label.mentions(COUNTERS);
    match best {
        _ if label.stem.is_empty() && label.marker.is_some() => Purpose::Own,
        Some(Likeness::Ending) if is_counter => Purpose::Counter,
        Some(Likeness::Role) if is_named => Purpose::Reference,
        _ if is_named && likeness(own) == best => Purpose::Own,
        _ if is_named => Purpose::Reference,
        _ if is_content => Purpose::Content,
        _ if is_counter => Purpose::Counter,
        _ if label.marker.is_some() || shape == Shape::Token => Purpose::Identifier,
        _ if label.ends_in(WELL_KNOWN_IDENTIFIERS) => Purpose::Identifier,
        _ => Purpose::Plain,
    }
}
