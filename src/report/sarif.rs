//! SARIF 2.1.0, for code scanning: a result for each problem, at the line that declares it.

use super::Report;
use super::problem::{Position, Problem, Topic, problems};
use crate::verdict::Status;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::{self, Write};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let problems = problems(report);
    let codes = problems.iter().map(Problem::code).unique().collect_vec();
    // GitHub refuses a whole log if one result has no location.
    let origins = report.constraints.iter().flat_map(|finding| &finding.origins);
    let fallback = Position::of(origins).map(|position| Position { line: None, ..position });
    let fallback = fallback.unwrap_or(Position { path: ".".into(), line: None });
    let results = problems.iter().map(|problem| {
        let rule_index = codes.iter().position(|code| *code == problem.code());
        result(problem, rule_index, problem.position.as_ref().unwrap_or(&fallback))
    });
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "relycheck",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": codes.iter().map(|code| rule(code)).collect_vec(),
            }},
            "invocations": [{
                "executionSuccessful": report.status != Status::Error,
                "exitCode": report.status.exit_code(),
            }],
            "results": results.collect_vec(),
        }],
    });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}

fn rule(code: &str) -> Value {
    let meaning = match code {
        "incomplete" => "Part of the audit could not be run".to_owned(),
        "unreadable_table" => "A table could not be read".to_owned(),
        "not_checked" => "A constraint could not be checked".to_owned(),
        "unsafe_rely" => "RELY is set on a key that does not hold".to_owned(),
        kind => format!("A constraint is violated: {}", kind.replace('_', " ")),
    };
    json!({"id": code, "shortDescription": {"text": meaning}})
}

fn result(problem: &Problem, rule_index: Option<usize>, position: &Position) -> Value {
    let mut location = json!({"physicalLocation": {
        "artifactLocation": {"uri": uri(position)},
        "region": {"startLine": position.line.unwrap_or(1)},
    }});
    // An alert keeps its identity while counts and lines change.
    let identity = match problem.topic {
        Topic::Run => problem.summary.clone(),
        Topic::Table(table) => table.name.clone(),
        Topic::Constraint(finding) => {
            let full_name = format!("{}.{}", finding.table, finding.name);
            location["logicalLocations"] =
                json!([{"name": finding.name, "fullyQualifiedName": full_name}]);
            full_name
        }
    };
    json!({
        "ruleId": problem.code(),
        "ruleIndex": rule_index,
        "level": problem.level(),
        "message": {"text": literal(&format!("{}\n{}", problem.title, problem.text()))},
        "locations": [location],
        "partialFingerprints": {"subject/v1": hex::encode(&Sha256::digest(identity)[..16])},
    })
}

fn uri(position: &Position) -> String {
    url::Url::from_file_path(&position.path).map_or_else(
        |()| utf8_percent_encode(&position.file(), NOT_IN_A_PATH).to_string(),
        String::from,
    )
}

/// In a message, braces mark a placeholder (§3.11.5) and square brackets a link (§3.11.6).
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")
}
