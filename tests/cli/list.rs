//! `relycheck list`

use crate::support::Sandbox;
use serde_json::json;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("s.sql", "CREATE TABLE t (\n  k INT,\n  CONSTRAINT t_key PRIMARY KEY (k) RELY\n)");
    sandbox.write(
        "r.yaml",
        "tables:\n  t:\n    primary_key: k\n    checks: {small: {expr: k < 9, tolerance: 1%}}",
    );
    sandbox
}

#[test]
fn merged_constraints_show_their_origins_without_any_data() {
    let run = sandbox().run(&["list", "s.sql", "r.yaml"]);
    assert_eq!(run.code, Some(0));
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn json_has_the_keys_of_the_report() {
    let key = sandbox().run(&["list", "s.sql", "--format", "json"]).constraint("t_key");
    assert_eq!([&key["kind"], &key["columns"]], [&json!("primary_key"), &json!(["k"])]);
    assert_eq!(key["rely"], json!({"declared": true}));
    assert_eq!(key["origins"], json!([{"source": "ddl", "file": "s.sql", "line": 3}]));
}

#[test]
fn the_rules_file_gives_the_same_audit() {
    let sandbox = sandbox();
    sandbox.write("t.csv", "k\n1\n1\nx\n");
    let run = sandbox.check(&sandbox.run(&["list", "s.sql", "--format", "rules"]).stdout);
    assert_eq!([run.outcome("t_key"), run.outcome("t_k_type")], ["fail 2 unsafe", "fail 1"]);
}

#[test]
fn a_mistake_makes_the_list_an_error() {
    let run = sandbox()
        .write("bad.sql", "ALTER TABLE t ADD UNIQE (k)")
        .run(&["list", "s.sql", "bad.sql"]);
    run.assert_refused(&["bad.sql:1", "t_key"]);
}
