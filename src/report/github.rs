//! Workflow commands, which GitHub Actions shows beside the line that declares the constraint.

use super::problem::{Problem, problems};
use super::{Report, sentences};
use crate::wording::printable;
use std::io::{self, Write};

/// GitHub shows only the first ten of each level beside the code, so the worst go first.
pub fn render(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    problems(report).iter().try_for_each(|problem| annotation(problem, out))?;
    writeln!(out, "{}. {}", sentences::headline(report), sentences::totals(report))
}

fn annotation(problem: &Problem, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "::{} ", problem.level())?;
    if let Some(position) = &problem.position {
        write!(out, "file={},", property(&printable(&position.file())))?;
        position.line.iter().try_for_each(|line| write!(out, "line={line},"))?;
    }
    // The log shows the message without the title.
    let message = format!("{}\n{}", problem.title, problem.text());
    writeln!(out, "title=relycheck {}::{}", problem.code(), data(&message))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
