//! A file of declarations as text, and messages that point into it.

use crate::schema::tokens::Mistake;
use crate::schema::{Location, Origin, Source};
use crate::storage::{DataFile, Place};
use crate::wording::{SECRET_IN_URL, printable, without_secrets};
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Bytes that are not text do no harm in a comment, so they are refused only where they count.
pub const NOT_UTF8: &str = "this text is not UTF-8; save the file as UTF-8";

/// How many characters of a long line are shown on each side of a mistake.
const EXCERPT_REACH: usize = 70;

pub struct Document {
    path: PathBuf,
    /// With every line ending in `\n`.
    pub text: String,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn open(path: &Path, max_megabytes: u64) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let too_large =
            || format!("{} is larger than the limit of {max_megabytes} MB", path.display());
        let limit = max_megabytes << 20;
        let place = Place::parse(path)?;
        let (size, file): (_, Box<dyn Read>) = if place.is_in_bucket() {
            let object = DataFile::pin(place)?;
            (object.size(), object.stream()?)
        } else {
            let file = File::open(place.path()).with_context(unreadable)?;
            (file.metadata().with_context(unreadable)?.len(), Box::new(file))
        };
        ensure!(size <= limit, too_large());
        let mut bytes = Vec::new();
        // A pipe has no length to ask for.
        file.take(limit + 1).read_to_end(&mut bytes).with_context(unreadable)?;
        ensure!(bytes.len() as u64 <= limit, too_large());
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!text.contains('\0'), "{} is not UTF-8 text; save it as UTF-8", path.display());
        Ok(Self::new(path, &text))
    }

    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let mut text = text.replace("\r\n", "\n");
        if text.contains('\r') {
            text = text.replace('\r', "\n");
        }
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let line_starts = [0].into_iter().chain(breaks).collect();
        Self { path: path.into(), text, line_starts }
    }

    pub fn origin(&self, source: Source, at: usize) -> Origin {
        Origin { source, file: self.path.display().to_string(), line: Some(self.line(at)) }
    }

    /// Where a table declared here has its data, if at `path`.
    pub fn location(&self, path: Option<String>) -> Location {
        let shown = path.as_deref().map(|path| without_secrets(path).into_owned());
        let problem = shown.as_ref().filter(|_| shown != path);
        Location {
            problem: problem.map(|url| format!("{url}: {SECRET_IN_URL}")),
            path: shown,
            base: self.path.parent().unwrap_or(Path::new("")).to_owned(),
        }
    }

    pub fn has_lines(&self) -> bool {
        self.line_starts.get(1).is_some_and(|second| *second < self.text.len())
    }

    fn line(&self, at: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= at)
    }

    /// The mistake with its file and line, over an excerpt that marks the place.
    pub fn explain(&self, mistake: &Mistake) -> String {
        let at = self.text.floor_char_boundary(mistake.at.min(self.text.trim_end().len()));
        let line = self.line(at);
        let visible = |c: char| if c.is_control() { ' ' } else { c };
        let start = self.line_starts[line - 1];
        let text = without_secrets(self.text[start..].split('\n').next().unwrap_or_default());
        let (behind, ahead) = text.split_at(at - start);
        let (behind, ahead) = (behind.chars().rev(), ahead.chars());
        let after: String = ahead.take(EXCERPT_REACH).map(visible).collect();
        let before: Vec<char> = behind.take(EXCERPT_REACH).map(visible).collect();
        let before: String = before.into_iter().rev().skip_while(|c| *c == ' ').collect();
        let message = without_secrets(&printable(&mistake.message)).into_owned();
        let indent = " ".repeat(before.chars().count());
        format!("{}:{line}: {message}\n    {before}{after}\n    {indent}^", self.path.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_hides_the_secrets_of_a_url() {
        let document = Document::new("a.sql", "\nLOCATION 'az://c/t?sv=1&sig=é%2B' oops");
        let shown = document.explain(&Mistake::new(document.text.find("oops").unwrap(), "no"));
        assert!(shown.contains("'az://c/t?sv=1&sig=*****' oops"), "{shown}");
    }

    #[test]
    fn a_mistake_is_shown_in_its_line() {
        let document = Document::new("a.sql", "one\r\n  twö \x1b three\r\nfour");
        let at = document.text.find("three").unwrap();
        let shown = document.explain(&Mistake::new(at, "no"));
        assert_eq!(shown, "a.sql:2: no\n    twö   three\n          ^");
    }
}
