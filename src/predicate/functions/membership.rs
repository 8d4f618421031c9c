//! IN. A list of constants becomes a set in the column's own type.

use super::compare::{comparable, compare, comparison_type, widens_exactly};
use super::logic;
use super::signature::{Call, EVERY, Function, Kind::*, built};
use crate::predicate::coerce::scale_of;
use crate::predicate::engine::kernel::{self, widen, with_integers};
use crate::predicate::engine::{Node, Value, Values};
use crate::predicate::scalar::decimal::Rounding;
use crate::schema::SqlType;
use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use polars::prelude::Series;
use polars_arrow::array::{Utf8ViewArray, View};
use polars_arrow::types::NativeType;

pub static FUNCTIONS: &[Function] = &[built("in", EVERY, &[Any, Any], is_in).repeating()];

/// Up to this many values are each compared with every row, which beats hashing.
const SHORT_LIST: usize = 8;

fn is_in(mut call: Call) -> Result<Node> {
    let context = call.context;
    let common = comparison_type(&call.arguments, context)?;
    let subject = call.arguments.remove(0);
    let convert = |node| comparable(node, &common, context);
    let list: Vec<Node> = call.arguments.into_iter().map(convert).try_collect()?;
    let values: Option<Vec<Value>> = list.iter().map(Node::value).collect();
    let is_hashable = !matches!(common, SqlType::Void | SqlType::Boolean);
    let Some(values) = values.filter(|_| is_hashable) else {
        return convert(subject)?.shared(|subject| {
            let equals = |item| compare("=", subject.clone(), item, context);
            logic::any(list.iter().cloned().map(equals).try_collect()?)
        });
    };
    let present = values.iter().filter(|value| !value.is_null());
    let found = if widens_exactly(&subject.sql_type, &common) {
        let digits = i64::from(scale_of(&subject.sql_type)) - i64::from(scale_of(&common));
        let narrow = |value: &Value| {
            let floor = Rounding::Floor.shift(value.unscaled(), digits);
            floor.filter(|_| floor == Rounding::Ceiling.shift(value.unscaled(), digits))
        };
        among_integers(subject, present.filter_map(narrow).collect())
    } else if common.is_string() {
        among_strings(convert(subject)?, present.map(|value| value.text().to_owned()).collect())
    } else if common.is_float() || common.is_nested() || common == SqlType::Binary {
        among_sorted(convert(subject)?, present.map(Value::to_static).collect())
    } else {
        among_integers(convert(subject)?, present.map(Value::unscaled).collect())
    }?;
    if values.iter().any(Value::is_null) {
        return logic::any(vec![found, Node::null(SqlType::Boolean)?]);
    }
    Ok(found)
}

fn among_integers(subject: Node, set: HashSet<i128>) -> Result<Node> {
    fn test<T>(series: &Series, set: &HashSet<i128>) -> Result<Values>
    where
        T: NativeType + Into<i128> + TryFrom<i128>,
    {
        let narrow = || set.iter().filter_map(|number| T::try_from(*number).ok());
        match (set.len() <= SHORT_LIST).then(|| filled(narrow())).flatten() {
            Some(few) => kernel::test_numbers(series, |n: T| {
                few.iter().fold(false, |found, x| found | (*x == n))
            }),
            None => kernel::test_numbers(series, |n: T| set.contains(&widen(n))),
        }
    }
    let dense = Dense::of(&set).filter(|_| set.len() > SHORT_LIST);
    Node::strict(SqlType::Boolean, vec![subject], move |a| match &dense {
        Some(dense) => {
            with_integers!(a[0], T => kernel::test_numbers(&a[0], |n: T| dense.has(widen(n))))
        }
        None => with_integers!(a[0], T => test::<T>(&a[0], &set)),
    })
}

/// A set of integers that lie close together, as a flag for each from the least.
struct Dense {
    least: i128,
    flags: Vec<bool>,
}

impl Dense {
    fn of(set: &HashSet<i128>) -> Option<Self> {
        let (least, greatest) = set.iter().copied().minmax().into_option()?;
        greatest.checked_sub(least).filter(|span| *span < 1 << 16)?;
        Some(Self { least, flags: (least..=greatest).map(|n| set.contains(&n)).collect() })
    }

    #[inline]
    fn has(&self, number: i128) -> bool {
        usize::try_from(number.wrapping_sub(self.least))
            .is_ok_and(|at| self.flags.get(at) == Some(&true))
    }
}

/// The items, repeated to a fixed length so that the loop over them is unrolled.
fn filled<T: Copy>(items: impl Iterator<Item = T> + Clone) -> Option<[T; SHORT_LIST]> {
    items.cycle().next_array()
}

fn among_strings(subject: Node, set: HashSet<String>) -> Result<Node> {
    // A view holds a string's length and its first bytes, and the whole of a short string.
    let is_short = |length: usize| length <= View::MAX_INLINE_SIZE as usize;
    let inline = set.iter().filter(|text| is_short(text.len()));
    let views: HashSet<u128> =
        inline.map(|text| View::new_inline(text.as_bytes()).as_u128()).collect();
    let few = filled(views.iter().copied()).filter(|_| views.len() <= SHORT_LIST);
    Node::strict(SqlType::Boolean, vec![subject], move |a| {
        let strings = kernel::array::<Utf8ViewArray>(&a[0])?;
        let has_short = |view: &View| match few {
            Some(few) => few.iter().fold(false, |found, x| found | (*x == view.as_u128())),
            None => views.contains(&view.as_u128()),
        };
        if views.len() == set.len() {
            return Ok(kernel::test_each(strings.views(), &a[0], has_short));
        }
        let mut views = strings.views().iter();
        kernel::test_text(&a[0], |text| match views.next() {
            Some(view) if is_short(text.len()) => has_short(view),
            _ => set.contains(text),
        })
    })
}

fn among_sorted(subject: Node, mut sorted: Vec<Value<'static>>) -> Result<Node> {
    sorted.sort_by(Value::order);
    Node::rows(SqlType::Boolean, vec![subject], move |a| {
        Ok(sorted.binary_search_by(|item| item.order(&a[0])).is_ok().into())
    })
}
