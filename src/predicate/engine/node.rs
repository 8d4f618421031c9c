//! A typed expression, and the ways to make one from others.

use super::{Builder, Cells, Outcome, Scope, Value, Values, either, kernel, rows_of, without};
use crate::schema::{ColumnPath, SqlType};
use anyhow::Result;
use itertools::Itertools;
use polars::prelude::{DataFrame, Series};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::types::NativeType;
use recursive::recursive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone)]
pub struct Node {
    pub sql_type: SqlType,
    /// Written as a literal, which Spark types more narrowly than a value computed from literals.
    pub is_literal: bool,
    /// Carries a collation named with COLLATE, which outranks a column's.
    pub is_collated: bool,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Constant(Values),
    Column(Arc<(ColumnPath, SqlType)>),
    Variable(Variable),
    Operation(Arc<Arguments>, Arc<Operation>),
}

struct Arguments(Vec<Node>);

/// A deep tree would otherwise overflow the stack as it is dropped.
impl Drop for Arguments {
    #[recursive]
    fn drop(&mut self) {
        self.0.clear();
    }
}

type Operation = dyn Fn(&[Node], &Scope) -> Result<Values> + Send + Sync;

/// A lambda's parameter, or a value that is computed once and used several times.
#[derive(Clone, Copy, PartialEq)]
pub struct Variable(usize);

impl Node {
    fn new(sql_type: SqlType, source: Source) -> Self {
        Self { sql_type, is_literal: false, is_collated: false, source }
    }

    pub fn constant<'a>(sql_type: SqlType, value: impl Into<Value<'a>>) -> Result<Self> {
        let mut builder = Builder::new(&sql_type, 1);
        builder.push(&value.into());
        Ok(Self::new(sql_type, Source::Constant(builder.finish()?.into())))
    }

    pub fn null(sql_type: SqlType) -> Result<Self> {
        Self::constant(sql_type, Value::Null)
    }

    pub fn column(path: ColumnPath, sql_type: SqlType) -> Self {
        Self::new(sql_type.clone(), Source::Column(Arc::new((path, sql_type))))
    }

    pub fn variable(sql_type: SqlType) -> (Variable, Self) {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let variable = Variable(NEXT.fetch_add(1, Ordering::Relaxed));
        (variable, Self::new(sql_type, Source::Variable(variable)))
    }

    /// An operation that evaluates its own arguments, and so decides whose errors count.
    pub fn lazy(
        sql_type: SqlType,
        arguments: Vec<Self>,
        operation: impl Fn(&[Self], &Scope) -> Result<Values> + Send + Sync + 'static,
    ) -> Result<Self> {
        let is_collated = sql_type.is_string() && arguments.iter().any(|node| node.is_collated);
        let source = if arguments.iter().all(|node| matches!(node.source, Source::Constant(_))) {
            let one_row = DataFrame::new(1, Vec::new())?;
            Source::Constant(operation(&arguments, &Scope::of(&one_row))?)
        } else {
            Source::Operation(Arc::new(Arguments(arguments)), Arc::new(operation))
        };
        Ok(Self { is_collated, ..Self::new(sql_type, source) })
    }

    /// An operation on whole columns that, like most of Spark's, stops at its first NULL argument
    /// and so does not meet the errors of later ones.
    pub fn strict(
        sql_type: SqlType,
        arguments: Vec<Self>,
        kernel: impl Fn(&[Series]) -> Result<Values> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::lazy(sql_type, arguments, move |arguments, scope| {
            let all = evaluate_all(arguments, scope)?;
            Ok(kernel(&series_of(&all))?.also_raised(raised_before_null(&all)))
        })
    }

    /// A function of a number as it is held, whose `None` is an error.
    pub fn map<A: NativeType, R: NativeType>(
        sql_type: SqlType,
        argument: Self,
        function: impl Fn(A) -> Option<R> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::strict(sql_type, vec![argument], move |all| kernel::map(&all[0], &function))
    }

    /// A function of two numbers as they are held, whose `None` is an error.
    pub fn zip<A: NativeType, B: NativeType, R: NativeType>(
        sql_type: SqlType,
        arguments: [Self; 2],
        function: impl Fn(A, B) -> Option<R> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::strict(sql_type, arguments.into(), move |all| kernel::zip(all, &function))
    }

    /// A function of one row at a time that is NULL if any argument is.
    pub fn rows(
        sql_type: SqlType,
        arguments: Vec<Self>,
        function: impl for<'a> Fn(&'a [Value<'a>]) -> Outcome<'a> + Send + Sync + 'static,
    ) -> Result<Self> {
        let result = sql_type.clone();
        Self::strict(sql_type, arguments, move |all| kernel::by_row(all, &result, true, &function))
    }

    /// A function of one row at a time that is given NULLs too.
    pub fn rows_with_nulls(
        sql_type: SqlType,
        arguments: Vec<Self>,
        function: impl for<'a> Fn(&'a [Value<'a>]) -> Outcome<'a> + Send + Sync + 'static,
    ) -> Result<Self> {
        let result = sql_type.clone();
        Self::eager(sql_type, arguments, move |all| kernel::by_row(all, &result, false, &function))
    }

    /// An operation on whole columns that meets the errors of all its arguments.
    pub fn eager(
        sql_type: SqlType,
        arguments: Vec<Self>,
        kernel: impl Fn(&[Series]) -> Result<Values> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::lazy(sql_type, arguments, move |arguments, scope| {
            let all = evaluate_all(arguments, scope)?;
            let series = series_of(&all);
            let rows = rows_of(&series);
            let raised = all.iter().map(|values| values.raised_rows(rows)).fold(None, either);
            Ok(kernel(&series)?.also_raised(raised))
        })
    }

    /// Lets `body` use this expression many times while it is evaluated once.
    pub fn shared(self, body: impl FnOnce(Self) -> Result<Self>) -> Result<Self> {
        if !matches!(self.source, Source::Operation(..)) {
            return body(self);
        }
        let (variable, stand_in) = Self::variable(self.sql_type.clone());
        let body = body(Self { is_collated: self.is_collated, ..stand_in })?;
        self.named(variable, body)
    }

    /// `body`, with `variable` standing for this expression.
    pub fn named(self, variable: Variable, body: Self) -> Result<Self> {
        Self::lazy(body.sql_type.clone(), vec![self, body], move |parts, scope| {
            parts[1].evaluate(&scope.with(vec![(variable, parts[0].evaluate(scope)?)]))
        })
    }

    /// What `body` makes of the arguments, but NULL where it raises. Their own errors still count.
    pub fn attempt(
        mut arguments: Vec<Self>,
        body: impl FnOnce(Vec<Self>) -> Result<Self>,
    ) -> Result<Self> {
        let stand_in = |argument: &Self| {
            let (variable, node) = Self::variable(argument.sql_type.clone());
            (variable, if argument.constant_series().is_some() { argument.clone() } else { node })
        };
        let (variables, stand_ins): (Vec<_>, Vec<_>) = arguments.iter().map(stand_in).unzip();
        let body = body(stand_ins)?;
        let sql_type = body.sql_type.clone();
        arguments.insert(0, body);
        Self::lazy(sql_type, arguments, move |parts, scope| {
            let all = evaluate_all(&parts[1..], scope)?;
            let raised = raised_before_null(&all);
            let inner = scope.with(variables.iter().copied().zip(all).collect());
            Ok(parts[0].evaluate(&inner)?.forgiven()?.also_raised(raised))
        })
    }

    /// The same values under another type that is held in the same way.
    pub fn retyped(self, sql_type: SqlType) -> Self {
        Self { sql_type, ..self }
    }

    pub(super) fn constant_series(&self) -> Option<&Series> {
        match &self.source {
            Source::Constant(Values { series, raised: None }) => Some(series),
            _ => None,
        }
    }

    /// The value, if it is the same in every row and is not an error.
    pub fn value(&self) -> Option<Value<'_>> {
        self.constant_series().map(|series| Cells::of(series).get(0))
    }

    #[recursive]
    pub fn evaluate(&self, scope: &Scope) -> Result<Values> {
        match &self.source {
            Source::Constant(values) => Ok(values.clone()),
            Source::Column(column) => scope.column(&column.0, &column.1),
            Source::Variable(variable) => scope.variable(*variable),
            Source::Operation(arguments, operation) => operation(&arguments.0, scope),
        }
    }
}

fn evaluate_all(arguments: &[Node], scope: &Scope) -> Result<Vec<Values>> {
    arguments.iter().map(|argument| argument.evaluate(scope)).try_collect()
}

fn series_of(all: &[Values]) -> Vec<Series> {
    all.iter().map(|values| values.series.clone()).collect()
}

fn raised_before_null(all: &[Values]) -> Option<Bitmap> {
    let rows = rows_of(all.iter().map(|values| &values.series));
    all.iter().rev().fold(None, |later, values| {
        let reached = later.map(|later| without(later, values.null_rows(rows).as_ref()));
        either(values.raised_rows(rows), reached)
    })
}
