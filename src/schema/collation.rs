//! Which strings are equal.

use anyhow::{Result, bail};
use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Collation {
    #[default]
    Binary,
    BinaryRtrim,
    Lowercase,
    LowercaseRtrim,
    /// Comparing such strings is an error: bytes would miss duplicates and invent orphans.
    Unsupported(String),
}

impl Collation {
    /// Reads a name such as `UTF8_LCASE`, with or without Delta's provider prefix (`spark.`).
    pub fn named(name: &str) -> Self {
        let upper = name.to_ascii_uppercase();
        let bare = ["SPARK.", "SYSTEM.BUILTIN."]
            .iter()
            .find_map(|provider| upper.strip_prefix(provider))
            .unwrap_or(&upper);
        match bare {
            "UTF8_BINARY" => Self::Binary,
            "UTF8_BINARY_RTRIM" => Self::BinaryRtrim,
            "UTF8_LCASE" => Self::Lowercase,
            "UTF8_LCASE_RTRIM" => Self::LowercaseRtrim,
            _ => Self::Unsupported(name.to_owned()),
        }
    }

    pub fn ensure_supported(&self) -> Result<()> {
        if let Self::Unsupported(name) = self {
            bail!(
                "collation {name} cannot be reproduced; UTF8_BINARY, UTF8_LCASE and their _RTRIM forms can"
            );
        }
        Ok(())
    }

    pub fn ignores_case(&self) -> bool {
        matches!(self, Self::Lowercase | Self::LowercaseRtrim)
    }

    pub fn ignores_trailing_spaces(&self) -> bool {
        matches!(self, Self::BinaryRtrim | Self::LowercaseRtrim)
    }

    /// The same collation, blind to trailing spaces.
    pub fn with_rtrim(&self) -> Self {
        match self {
            Self::Binary => Self::BinaryRtrim,
            Self::Lowercase => Self::LowercaseRtrim,
            other => other.clone(),
        }
    }

    /// The form whose bytes compare as the collation compares `text`.
    pub fn fold<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = if self.ignores_trailing_spaces() { text.trim_end_matches(' ') } else { text };
        if !self.ignores_case() {
            Cow::Borrowed(text)
        } else if text.is_ascii() {
            Cow::Owned(text.to_ascii_lowercase())
        } else {
            // Spark lowers one code point at a time, and makes the two small sigmas one letter.
            let lowered = text.chars().flat_map(char::to_lowercase);
            Cow::Owned(lowered.map(|c| if c == 'ς' { 'σ' } else { c }).collect())
        }
    }
}

impl fmt::Display for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Binary => "UTF8_BINARY",
            Self::BinaryRtrim => "UTF8_BINARY_RTRIM",
            Self::Lowercase => "UTF8_LCASE",
            Self::LowercaseRtrim => "UTF8_LCASE_RTRIM",
            Self::Unsupported(name) => name,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lowercase_folds_like_spark() {
        let collation = Collation::named("spark.UTF8_LCASE");
        assert_eq!(collation.fold("ΟΔΟΣ"), collation.fold("οδος"));
        assert_eq!(collation.fold("İ"), "i\u{307}");
        assert_ne!(collation.fold("STRASSE"), collation.fold("straße"));
        assert_ne!(collation.fold("a "), collation.fold("a"));
    }

    #[test]
    fn rtrim_drops_only_trailing_spaces() {
        assert_eq!(Collation::named("utf8_binary_rtrim").fold(" A\t  "), " A\t");
    }

    #[test]
    fn icu_collations_are_refused_by_name() {
        let error = Collation::named("ICU.de_DE").ensure_supported().unwrap_err();
        assert!(error.to_string().contains("ICU.de_DE"));
    }
}
