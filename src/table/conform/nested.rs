//! Arrays, maps and structs: a row does not fit if anything inside it does not.

use super::{Converted, either, if_any};
use crate::schema::{Field, SqlType, find_name};
use anyhow::{Context, Result, bail};
use chrono_tz::Tz;
use polars::prelude::{CompatLevel, IntoSeries, Series, StructChunked};
use polars_arrow::array::ListArray;
use polars_arrow::bitmap::Bitmap;
use polars_arrow::offset::OffsetsBuffer;

pub fn counterpart(field: &Field, among: &[Field]) -> Result<Option<usize>> {
    find_name(&field.name, among.iter().map(|field| field.name.as_str()))
}

pub(super) fn convert(
    values: &Series,
    from: &SqlType,
    to: &SqlType,
    zone: Tz,
) -> Result<Converted> {
    let values = values.rechunk();
    let (from, to) = match (from, to) {
        (SqlType::Struct(from), SqlType::Struct(to)) => return fields(&values, from, to, zone),
        (SqlType::Array(from), SqlType::Array(to)) => ((**from).clone(), (**to).clone()),
        (SqlType::Map(from_key, from), SqlType::Map(to_key, to)) => {
            (entry(from_key, from), entry(to_key, to))
        }
        _ => bail!("{from} cannot be read as {to}"),
    };
    let lists = values.list()?;
    let elements = super::convert(&lists.get_inner(), &from, &to, zone)?;
    let array = lists.downcast_as_array();
    list_of(elements, array.offsets().clone(), array.validity().cloned())
}

fn entry(key: &SqlType, value: &SqlType) -> SqlType {
    SqlType::Struct(vec![Field::new("key", key.clone()), Field::new("value", value.clone())])
}

/// Fields are matched by name, and one that is not stored is NULL.
fn fields(values: &Series, from: &[Field], to: &[Field], zone: Tz) -> Result<Converted> {
    let stored = values.struct_()?;
    let convert = |field: &Field| match counterpart(field, from)? {
        Some(at) => {
            let child = stored.field_by_name(&from[at].name)?;
            super::convert(&child, &from[at].sql_type, &field.sql_type, zone)
                .with_context(|| format!("in field `{}`", field.name))
        }
        None => {
            let nulls = Series::full_null("".into(), values.len(), &field.sql_type.polars());
            Ok(Converted::whole(nulls))
        }
    };
    let children = to.iter().map(|field| Ok((field.name.as_str(), convert(field)?)));
    struct_of(children.collect::<Result<_>>()?, values.len(), values.rechunk_validity())
}

pub fn struct_of(
    fields: Vec<(&str, Converted)>,
    rows: usize,
    valid: Option<Bitmap>,
) -> Result<Converted> {
    let mut misfits = None;
    let mut children = Vec::new();
    for (name, field) in fields {
        misfits = either(misfits, field.misfits);
        children.push(field.values.with_name(name.into()));
    }
    let misfits = among(misfits, valid.as_ref());
    let structs = StructChunked::from_series("".into(), rows, children.iter())?;
    Ok(Converted { values: structs.with_outer_validity(valid).into_series(), misfits })
}

pub fn list_of(
    elements: Converted,
    offsets: OffsetsBuffer<i64>,
    valid: Option<Bitmap>,
) -> Result<Converted> {
    let misfits = elements.misfits.map(|misfits| {
        let has_misfit = |(start, count)| misfits.null_count_range(start, count) < count;
        offsets.offset_and_length_iter().map(has_misfit).collect()
    });
    let misfits = among(misfits, valid.as_ref());
    let items = elements.values.rechunk().to_arrow(0, CompatLevel::newest());
    let dtype = ListArray::<i64>::default_datatype(items.dtype().clone());
    let lists = ListArray::try_new(dtype, offsets, items, valid)?;
    Ok(Converted { values: Series::from_arrow("".into(), lists.boxed())?, misfits })
}

/// What lies beneath a NULL is no value at all.
fn among(misfits: Option<Bitmap>, valid: Option<&Bitmap>) -> Option<Bitmap> {
    let misfits = misfits?;
    if_any(valid.map_or_else(|| misfits.clone(), |valid| &misfits & valid))
}
