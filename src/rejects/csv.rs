//! Rejects as CSV that is safe to open in a spreadsheet.

use super::Sink;
use super::rows::LEADING;
use crate::audit::as_text;
use anyhow::Result;
use chrono_tz::Tz;
use itertools::Itertools;
use polars::prelude::DataFrame;
use std::fs::File;
use std::io::{BufWriter, Read, Write};

/// Without it Excel reads the file in the machine's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Writer {
    out: BufWriter<File>,
    time_zone: Tz,
    has_header: bool,
}

impl Writer {
    pub fn new(out: BufWriter<File>, time_zone: Tz) -> Self {
        Self { out, time_zone, has_header: false }
    }
}

impl Sink for Writer {
    fn write(&mut self, rows: DataFrame) -> Result<()> {
        if !std::mem::replace(&mut self.has_header, true) {
            let names = rows.columns().iter().map(|column| cell(Some(column.name())));
            write!(self.out, "{BYTE_ORDER_MARK}{}\r\n", names.format(","))?;
        }
        let columns = rows
            .columns()
            .iter()
            .map(|column| as_text(column.as_materialized_series(), self.time_zone));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        for row in 0..rows.height() {
            write!(
                self.out,
                "{}\r\n",
                columns.iter().map(|values| cell(values.get(row))).format(",")
            )?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<BufWriter<File>> {
        Ok(self.out)
    }
}

/// NULL is an empty field. Text that a spreadsheet would run as a formula gets an apostrophe, and
/// so does text that it would split into one where the list separator is a semicolon or a tab.
fn cell(value: Option<&str>) -> String {
    let Some(text) = value else { return String::new() };
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    let defuse = |piece: &str| {
        let is_formula =
            piece.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@'])
                && !is_number;
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    let text: String = text.split_inclusive([';', '\t', '\r', '\n']).map(defuse).collect();
    if text.is_empty() || text.contains([',', '"', ';', '\t', '\r', '\n']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

pub fn is_ours(file: &mut File) -> bool {
    let start = format!("{BYTE_ORDER_MARK}{}", LEADING.join(","));
    let mut found = vec![0; start.len()];
    file.read_exact(&mut found).is_ok() && found == start.as_bytes()
}

#[cfg(test)]
mod tests {
    use super::cell;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let cells = ["=1+1", " @x", "-2+3", "a;=b", "-12.50", "+7", "", "a\"b"]
            .map(|text| cell(Some(text)));
        assert_eq!(
            cells,
            ["'=1+1", "' @x", "'-2+3", "\"a;'=b\"", "-12.50", "+7", "\"\"", "\"a\"\"b\""]
        );
    }
}
