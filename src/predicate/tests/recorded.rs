//! The answers that Spark gave, row by row.

use super::{AWKWARD, Rows, letters, session, sql};
use crate::predicate::{Predicate, functions};
use crate::schema::Dialect;
use chrono_tz::Tz;
use itertools::Itertools;

const IN_UTC: &str = include_str!("../../../fixtures/predicates/spark-utc.tsv");
const IN_NEW_YORK: &str = include_str!("../../../fixtures/predicates/spark-new-york.tsv");

fn cases(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    file.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once('\t').unwrap())
}

pub fn predicates() -> Vec<&'static str> {
    cases(IN_UTC).map(|(_, text)| text).collect()
}

fn assert_agrees(file: &'static str, zone: Tz) {
    let mut differences = cases(file).filter_map(|(spark, text)| {
        let ours = AWKWARD
            .answers_in(text, Dialect::Databricks, zone)
            .unwrap_or_else(|why| why.to_string());
        (ours != spark).then(|| format!("{text}\n  Spark {spark}\n  ours  {ours}\n"))
    });
    let differences = differences.join("");
    assert!(differences.is_empty(), "\n{differences}");
}

#[test]
fn answers_are_sparks() {
    assert_agrees(IN_UTC, Tz::UTC);
}

#[test]
fn answers_are_sparks_across_daylight_saving() {
    assert_agrees(IN_NEW_YORK, Tz::America__New_York);
}

#[test]
fn answers_do_not_depend_on_how_rows_are_batched() {
    let Rows { fields, frame } = &*AWKWARD;
    let two_chunks = frame.slice(3, 4).vstack(&frame.slice(7, 20)).unwrap();
    let batches = [
        (frame.slice(0, 0), 0..0),
        (frame.slice(8, 1), 8..9),
        (frame.slice(30, 2), 30..32),
        (two_chunks, 3..27),
    ];
    for (spark, text) in cases(IN_UTC) {
        let predicate =
            Predicate::compile(&sql(text, Dialect::Databricks), fields, session(Tz::UTC)).unwrap();
        for (batch, rows) in &batches {
            assert_eq!(
                letters(&predicate, batch).unwrap(),
                spark[rows.clone()],
                "{text} on {rows:?}"
            );
        }
    }
}

#[test]
fn the_manual_lists_every_function() {
    let manual = include_str!("../../../docs/sql.md");
    let is_listed = |name: &&str| manual.to_lowercase().contains(&format!("`{name}`"));
    let missing = functions::names().unique().filter(|name| !is_listed(name)).join(" ");
    assert_eq!(missing, "");
}
