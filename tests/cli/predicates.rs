//! CHECK constraints, from a rules file to the report.

use crate::support::{Sandbox, longs, strings};

fn orders() -> Sandbox {
    let sandbox = Sandbox::new();
    let columns = [
        ("total", longs([Some(10), Some(-4), None, Some(6)])),
        ("items", longs([2, 1, 1, 0])),
        ("code", strings(["AB-12", "ab-12", "AB-12\n", "AB-١٢"])),
    ];
    sandbox.parquet("orders.parquet", &columns);
    sandbox
}

#[test]
fn false_null_and_error_rows_are_violations_on_databricks() {
    let run = orders().check(
        r"
tables:
  orders:
    checks:
      unguarded: total / items > 0
      guarded: items = 0 OR total / items > 0
      java_regex: code RLIKE r'^[A-Z]{2}-\d+$'
",
    );
    assert_eq!(run.outcome("unguarded"), "fail 3");
    assert_eq!(run.outcome("guarded"), "fail 2");
    assert_eq!(run.outcome("java_regex"), "fail 2");
    assert_eq!(run.code, Some(1));
}

#[test]
fn the_dialect_decides_what_the_text_means() {
    let run = orders().check(
        r#"
dialect: postgres
tables:
  orders:
    checks:
      positive: ("total")::numeric > (0)::numeric
      whole_division: items / 3 = 0
"#,
    );
    assert_eq!(run.outcome("positive"), "fail 1");
    assert_eq!(run.outcome("whole_division"), "pass 0");
}

#[test]
fn a_mistake_is_pointed_at_and_the_other_checks_still_run() {
    let run = orders().check("tables: {orders: {checks: {typo: totl > 0, fine: items >= 0}}}");
    run.assert_refused(&["there is no column `totl`; did you mean `total`?", "^"]);
    assert_eq!(run.outcome("typo"), "error");
    assert_eq!(run.outcome("fine"), "pass 0");
}

#[test]
fn inferred_csv_columns_are_cast_as_spark_would() {
    let run = Sandbox::new()
        .write("places.csv", "zip,opened\n10115,2024-02-29\n9021,2019-01-01\n")
        .check(
            "
tables:
  places:
    checks:
      five_digits: length(zip) = 5 AND zip LIKE '1%'
      recent: opened >= '2020-01-01' AND opened LIKE '20__-%'
",
        );
    assert_eq!(run.outcome("five_digits"), "fail 1");
    assert_eq!(run.outcome("recent"), "fail 1");
}

#[test]
fn the_time_zone_of_the_rules_decides_the_date() {
    let sandbox = Sandbox::new();
    sandbox.write("events.csv", "at\n2024-03-01T02:00:00Z\n");
    let rules = "tables: {events: {columns: {at: TIMESTAMP}, checks: {march: month(at) = 3}}}";
    assert_eq!(sandbox.check(rules).outcome("march"), "pass 0");
    let in_new_york = format!("time_zone: America/New_York\n{rules}");
    assert_eq!(sandbox.check(&in_new_york).outcome("march"), "fail 1");
}
