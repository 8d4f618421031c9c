//! One value of any type, for the functions that work a row at a time.

use polars_utils::total_ord::TotalOrd;
use std::borrow::Cow;
use std::cmp::Ordering;

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// An integer, date, timestamp or interval.
    Int(i64),
    Float(f64),
    /// Unscaled.
    Decimal(i128),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// The elements of an array, the fields of a struct, or the key-value pairs of a map.
    List(Vec<Value<'a>>),
}

/// Why a row has no value.
#[derive(Debug)]
pub enum Fault {
    /// The warehouse raises an error for this row.
    Raised,
    /// What the warehouse does with this row cannot be reproduced, so nothing can be said.
    Refused(String),
}

pub type Outcome<'a> = Result<Value<'a>, Fault>;

/// Arguments are cast to their declared types before a function sees them, so each accessor meets
/// only its own variant, or NULL.
impl<'a> Value<'a> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub fn int(&self) -> i64 {
        if let Self::Int(int) = self { *int } else { 0 }
    }

    pub fn float(&self) -> f64 {
        if let Self::Float(float) = self { *float } else { 0.0 }
    }

    /// An integer, or a decimal without its point.
    pub fn unscaled(&self) -> i128 {
        if let Self::Decimal(unscaled) = self { *unscaled } else { self.int().into() }
    }

    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { self.text().as_bytes() }
    }

    pub fn list(&self) -> &[Value<'a>] {
        if let Self::List(list) = self { list } else { &[] }
    }

    /// An element or a field, or NULL if there is none.
    pub fn item(&self, position: usize) -> &Value<'a> {
        self.list().get(position).unwrap_or(&Value::Null)
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(int) => Value::Int(*int),
            Self::Float(float) => Value::Float(*float),
            Self::Decimal(unscaled) => Value::Decimal(*unscaled),
            Self::Text(text) => text.to_string().into(),
            Self::Bytes(bytes) => bytes.to_vec().into(),
            Self::List(items) => items.iter().map(Self::to_static).collect(),
        }
    }

    /// Spark's ordering: NULL first, NaN last and equal to itself, the two zeros equal.
    pub fn order(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Self::Null, _) | (_, Value::Null) => other.is_null().cmp(&self.is_null()),
            (Self::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Self::Float(a), Value::Float(b)) => a.tot_cmp(b),
            (Self::Int(_) | Self::Decimal(_), _) => self.unscaled().cmp(&other.unscaled()),
            (Self::List(a), Value::List(b)) => {
                let mut pairs = a.iter().zip(b).map(|(a, b)| a.order(b));
                pairs.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
            }
            _ => self.bytes().cmp(other.bytes()),
        }
    }

    pub fn same(&self, other: &Value) -> bool {
        self.order(other).is_eq()
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Int, f64 => Float, i128 => Decimal, &'a str => Text);
value_from!(String => Text, Cow<'a, str> => Text, &'a [u8] => Bytes, Vec<u8> => Bytes);

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(maybe: Option<T>) -> Self {
        maybe.map_or(Self::Null, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Fault {
    /// The value, or an error for the row where there is none.
    pub fn unless<'a>(value: Option<impl Into<Value<'a>>>) -> Outcome<'a> {
        value.map(Into::into).ok_or(Self::Raised)
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Refused(format!("{error:#}"))
    }
}
