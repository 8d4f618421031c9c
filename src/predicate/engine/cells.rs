//! Reads a column a row at a time.

use super::Value;
use polars::prelude::Series;
use polars_arrow::array::{
    Array, BinaryViewArray, BooleanArray, ListArray, PrimitiveArray, StructArray, Utf8ViewArray,
};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::types::NativeType;

pub struct Cells<'a> {
    validity: Option<&'a Bitmap>,
    store: Store<'a>,
}

enum Store<'a> {
    Bool(&'a Bitmap),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    I128(&'a [i128]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Text(&'a Utf8ViewArray),
    Bytes(&'a BinaryViewArray),
    List(&'a [i64], Box<Cells<'a>>),
    Struct(Vec<Cells<'a>>),
    /// A type of which only its NULLs are known.
    Opaque,
}

fn numbers<T: NativeType>(array: &dyn Array) -> Option<&[T]> {
    array.as_any().downcast_ref::<PrimitiveArray<T>>().map(|array| array.values().as_slice())
}

impl<'a> Cells<'a> {
    /// The series is in one chunk, as every `Values` is.
    pub fn of(series: &'a Series) -> Self {
        Self::of_array(series.chunks()[0].as_ref())
    }

    fn of_array(array: &'a dyn Array) -> Self {
        let any = array.as_any();
        let list = |list: &'a ListArray<i64>| {
            Store::List(list.offsets().as_slice(), Box::new(Self::of_array(list.values().as_ref())))
        };
        let fields = |all: &'a StructArray| {
            Store::Struct(all.values().iter().map(|field| Self::of_array(field.as_ref())).collect())
        };
        let store = (numbers(array).map(Store::I32))
            .or_else(|| numbers(array).map(Store::I64))
            .or_else(|| numbers(array).map(Store::I128))
            .or_else(|| numbers(array).map(Store::F64))
            .or_else(|| numbers(array).map(Store::F32))
            .or_else(|| numbers(array).map(Store::I16))
            .or_else(|| numbers(array).map(Store::I8))
            .or_else(|| any.downcast_ref().map(Store::Text))
            .or_else(|| any.downcast_ref().map(Store::Bytes))
            .or_else(|| any.downcast_ref().map(|array: &BooleanArray| Store::Bool(array.values())))
            .or_else(|| any.downcast_ref().map(list))
            .or_else(|| any.downcast_ref().map(fields))
            .unwrap_or(Store::Opaque);
        Self { validity: array.validity().filter(|valid| valid.unset_bits() > 0), store }
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.validity.is_some_and(|valid| !valid.get_bit(row)) {
            return Value::Null;
        }
        match &self.store {
            Store::Bool(bits) => Value::Bool(bits.get_bit(row)),
            Store::I8(all) => Value::Int(all[row].into()),
            Store::I16(all) => Value::Int(all[row].into()),
            Store::I32(all) => Value::Int(all[row].into()),
            Store::I64(all) => Value::Int(all[row]),
            Store::I128(all) => Value::Decimal(all[row]),
            Store::F32(all) => Value::Float(all[row].into()),
            Store::F64(all) => Value::Float(all[row]),
            Store::Text(all) => all.value(row).into(),
            Store::Bytes(all) => all.value(row).into(),
            Store::List(offsets, elements) => elements.range(offsets[row], offsets[row + 1]),
            Store::Struct(fields) => Self::across(fields, row),
            Store::Opaque => Value::Bool(true),
        }
    }

    #[inline(never)]
    fn range(&self, start: i64, end: i64) -> Value<'a> {
        (start..end).map(|row| self.get(row as usize)).collect()
    }

    #[inline(never)]
    fn across(fields: &[Self], row: usize) -> Value<'a> {
        fields.iter().map(|field| field.get(row)).collect()
    }
}
