//! Rules files as people save them, and their mistakes.

use crate::support::{Sandbox, longs};

const RULES: &str = "tables:\n  t:\n    # Größe\n    primary_key: 'größe'\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.parquet("t.parquet", &[("größe", longs([1, 1])), ("k", longs([1, 2]))]);
    sandbox
}

#[test]
fn byte_order_marks_and_line_endings_change_nothing() {
    let marked = format!("\u{feff}{}", RULES.replace('\n', "\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), utf16, RULES.replace('\n', "\r").into_bytes()] {
        let run = sandbox().write("r.yml", bytes).run(&["check", "r.yml", "--format", "json"]);
        assert_eq!(run.outcome("t_pk"), "fail 2 unsafe");
        assert_eq!(run.constraint("t_pk")["origins"][0]["line"], 4);
    }
}

#[test]
fn another_encoding_matters_only_outside_comments() {
    let check = |rules: &str| {
        let bytes = encoding_rs::WINDOWS_1252.encode(rules).0;
        sandbox().write("r.yaml", bytes).run(&["check", "r.yaml"])
    };
    check(RULES).assert_refused(&["r.yaml:4", "save the file as UTF-8"]);
    assert_eq!(check(&RULES.replace("'größe'", "k")).code, Some(0));
}

#[test]
fn a_mistake_is_shown_and_the_rest_is_still_checked() {
    let run = sandbox().check("tables:\n  t:\n    primary_key: k\n    uniqe: [k]\n");
    run.assert_refused(&[
        "rules.yaml:4: unknown key `uniqe`; did you mean `unique`?",
        "uniqe: [k]",
    ]);
    assert_eq!(run.outcome("t_pk"), "pass 0 safe");
}

#[test]
fn a_file_past_the_limit_is_refused() {
    sandbox().check(&"#".repeat((16 << 20) + 1)).assert_refused(&["rules.yaml", "16 MB"]);
}
