//! The kinds of column that a table can bring.

use super::{AWKWARD, Rows, letters, session, sql};
use crate::predicate::Predicate;
use crate::schema::{Collation, ColumnPath, Dialect, Field, SqlType};
use chrono_tz::Tz;
use itertools::Itertools;
use polars::df;
use polars::prelude::{DataFrame, NamedFrom, Series};

fn one_column(sql_type: SqlType, values: Series) -> Rows {
    Rows { fields: vec![Field::new("x", sql_type)], frame: df!("x" => values).unwrap() }
}

fn strings(collation: &str) -> Rows {
    let sql_type = SqlType::String { collation: Collation::named(collation), length: None };
    one_column(sql_type, Series::new("x".into(), [Some("Ab"), Some("ab "), None]))
}

#[test]
fn names_are_only_names() {
    let frame = df!("*" => [1, 0], "^.*$" => [1, 1], "a.b" => [0, 1], "end" => [1, 2], "interval" => [1, 2]);
    let rows = Rows::new("`*` INT, `^.*$` INT, `a.b` INT, end INT, interval INT", frame.unwrap());
    assert_eq!(rows.answers("`*` = `^.*$`"), "TF");
    assert_eq!(rows.answers("a.b = 1 AND `a.b` = 1"), "FT");
    assert_eq!(rows.answers("end = interval - 0"), "TT");
}

#[test]
fn columns_are_listed_once_as_the_table_spells_them() {
    let text = "ST.C.X > I AND exists(arr, j -> j > i) AND mixedcase = m.key";
    let predicate =
        Predicate::compile(&sql(text, Dialect::Databricks), &AWKWARD.fields, session(Tz::UTC));
    assert_eq!(predicate.unwrap().columns().iter().join(" "), "st.c.x i arr MixedCase m");
}

#[test]
fn a_constant_needs_no_column() {
    let rows = Rows { fields: Vec::new(), frame: DataFrame::new(3, Vec::new()).unwrap() };
    assert_eq!(
        [rows.answers("1 < 2"), rows.answers("NULL"), rows.answers("1 / 0 > 0")],
        ["TTT", "NNN", "EEE"]
    );
}

#[test]
fn a_column_of_nulls_suits_any_use() {
    let rows = one_column(SqlType::Void, Series::new_null("x".into(), 2));
    for text in [
        "x",
        "x > 1",
        "x LIKE 'a%'",
        "x + 1 IN (1, 2)",
        "year(x) = 1",
        "x < current_date",
        "round(x) = 1",
    ] {
        assert_eq!(rows.answers(text), "NN", "{text}");
    }
    assert_eq!(rows.answers("x IS NULL AND coalesce(x, 1) = 1"), "TT");
}

#[test]
fn other_types_answer_only_whether_they_are_null() {
    let rows =
        one_column(SqlType::Other("TIME".into()), Series::new("x".into(), [Some(5_i64), None]));
    assert_eq!(rows.answers("x IS NOT NULL"), "TF");
    assert!(rows.refusal("x = x").contains("a TIME value supports only IS NULL"));
}

#[test]
fn nanoseconds_are_seen_as_microseconds() {
    let sql_type = SqlType::TimestampNanos { ntz: true };
    let values = Series::new("x".into(), [999_i64, 1000, -1]).cast(&sql_type.polars()).unwrap();
    let rows = one_column(sql_type, values);
    assert_eq!(rows.answers("x = '1970-01-01'"), "TFF");
    assert_eq!(rows.answers("year(x) = 1970"), "TTF");
}

#[test]
fn comparisons_follow_the_collation() {
    assert_eq!(
        strings("UTF8_LCASE")
            .answers("x = 'AB' AND x IN ('aB') AND x LIKE 'a_' AND trim(x) < 'AC'"),
        "TFN"
    );
    assert_eq!(strings("UTF8_LCASE").answers("x COLLATE UTF8_BINARY = 'AB'"), "FFN");
    assert_eq!(strings("UTF8_LCASE_RTRIM").answers("x = 'AB'"), "TTN");
    assert!(strings("UTF8_LCASE").refusal("instr(x, 'a') = 1").contains("collation UTF8_LCASE"));
    assert!(strings("ICU.de").refusal("x = 'a'").contains("ICU.de"));
    assert_eq!(strings("ICU.de").answers("length(x) = 2"), "TFN");
}

#[test]
fn a_generated_column_is_null_safe_equal_to_its_expression() {
    let frame =
        df!("n" => [Some(3), Some(3), None, None], "half" => [Some(2), Some(1), None, Some(0)]);
    let rows = Rows::new("n INT, half INT", frame.unwrap());
    let answers = |text, dialect| {
        let column = ColumnPath::named("HALF");
        let predicate =
            Predicate::generated(&column, &sql(text, dialect), &rows.fields, session(Tz::UTC));
        letters(&predicate.unwrap(), &rows.frame).unwrap()
    };
    assert_eq!(answers("n div 2", Dialect::Databricks), "FTTF");
    assert_eq!(answers("n * 0.5", Dialect::Databricks), "FFTF");
    assert_eq!(answers("n * 0.5", Dialect::Postgres), "TFTF");
}
