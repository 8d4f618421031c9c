//! JUnit XML: a suite for each table, and a test for each constraint.

use super::problem::{Position, Problem};
use super::{Finding, Report, TableReport, sentences};
use crate::schema::NotImported;
use crate::verdict::Status;
use crate::wording::printable;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use std::io::{self, Write};

const TOOL: &str = "relycheck";

pub fn render(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut document = quick_junit::Report::new(TOOL);
    if !report.errors.is_empty() {
        // GitLab keeps only one of several tests with the same name.
        let errors = report.errors.iter().zip(1..);
        let cases = errors
            .map(|(error, number)| troubled(&format!("error {number}"), &Problem::of_run(error)));
        document.add_test_suite(suite(TOOL, cases));
    }
    let mut by_table = report.constraints.iter().into_group_map_by(|finding| finding.table_index);
    for (index, table) in report.tables.iter().enumerate() {
        let findings = by_table.remove(&index).unwrap_or_default();
        document.add_test_suite(table_suite(report, table, &findings));
    }
    if !report.not_imported.is_empty() {
        document.add_test_suite(suite("not imported", report.not_imported.iter().map(skipped)));
    }
    document.serialize(out).map_err(io::Error::other)
}

fn table_suite(report: &Report, table: &TableReport, findings: &[&Finding]) -> TestSuite {
    let unreadable = Problem::of_table(table, findings).filter(|_| findings.is_empty());
    let unreadable = unreadable.map(|problem| troubled("readable", &problem));
    let cases = findings.iter().map(|finding| constraint_case(report, finding));
    let mut suite = suite(&table.name, unreadable.into_iter().chain(cases));
    let facts = [("version", table.version), ("rows", table.rows)];
    for (name, number) in facts.into_iter().filter_map(|(name, number)| Some((name, number?))) {
        suite.add_property((name, number.to_string().as_str()));
    }
    suite
}

fn suite(name: &str, cases: impl Iterator<Item = TestCase>) -> TestSuite {
    let name = printable(name);
    let mut suite = TestSuite::new(&name);
    for mut case in cases {
        case.set_classname(&name);
        suite.add_test_case(case);
    }
    suite
}

fn constraint_case(report: &Report, finding: &Finding) -> TestCase {
    if let Some(problem) = Problem::of_finding(report, finding) {
        return troubled(&finding.name, &problem);
    }
    let position = Position::of(&finding.origins);
    let mut case = case(&finding.name, TestCaseStatus::success(), position.as_ref());
    let remarks = sentences::rely(finding).into_iter().chain(finding.notes.iter().cloned());
    let remarks = remarks.map(|remark| printable(&remark).into_owned()).join("\n");
    if !remarks.is_empty() {
        case.set_system_out(remarks);
    }
    case
}

fn skipped(not_imported: &NotImported) -> TestCase {
    let NotImported { table, name, reason, origin } = not_imported;
    let mut status = TestCaseStatus::skipped();
    status.set_message(printable(reason).as_ref());
    case(&table.iter().chain([name]).join(" "), status, Position::of([origin]).as_ref())
}

/// JUnit has no warnings, so one is a test that passes and prints.
fn troubled(name: &str, problem: &Problem) -> TestCase {
    let (text, position) =
        (format!("{}\n{}", problem.title, problem.text()), problem.position.as_ref());
    let kind = match problem.status {
        Status::Error => NonSuccessKind::Error,
        Status::Fail => NonSuccessKind::Failure,
        Status::Warn | Status::Pass => {
            let mut case = case(name, TestCaseStatus::success(), position);
            case.set_system_out(format!("Warning: {text}"));
            return case;
        }
    };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(&problem.summary).set_type(problem.code()).set_description(text);
    case(name, status, position)
}

fn case(name: &str, status: TestCaseStatus, position: Option<&Position>) -> TestCase {
    let mut case = TestCase::new(printable(name), status);
    if let Some(position) = position {
        case.extra.insert("file".into(), printable(&position.file()).into());
        case.extra.extend(position.line.map(|line| ("line".into(), line.to_string().into())));
    }
    case
}
