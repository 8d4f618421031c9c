//! The report for programs.

use super::Report;
use std::io::{self, Write};

pub fn render(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, report)?;
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use schemars::generate::SchemaSettings;

    /// Set `UPDATE_SCHEMA` to write the file afresh.
    #[test]
    fn the_published_json_schema_is_current() {
        let generator = SchemaSettings::draft07().for_serialize().into_generator();
        let schema = generator.into_root_schema_for::<super::Report>();
        let current = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/report.schema.json");
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &current).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == current,
            "run again with UPDATE_SCHEMA=1"
        );
    }
}
