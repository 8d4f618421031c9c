//! The formats in which an audit can be reported.

use crate::report::{self, Report};
use clap::ValueEnum;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
    Github,
    #[value(alias = "md")]
    Markdown,
    Html,
}

impl Format {
    pub fn render(self, report: &Report, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Text => report::text::render(report, out),
            Self::Json => report::json::render(report, out),
            Self::Junit => report::junit::render(report, out),
            Self::Sarif => report::sarif::render(report, out),
            Self::Github => report::github::render(report, out),
            Self::Markdown => report::markdown::render(report, out),
            Self::Html => report::html::render(report, out),
        }
    }
}
