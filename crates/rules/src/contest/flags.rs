//! Matching a submitted flag, in time that tells nothing about a fixed one.

use regex_lite::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use crate::{
    Invalid,
    json::{ensure, ensure_bytes, ensure_each},
    limits,
    settings::FlagSetting,
};

/// Fixed flags are compared as digests, which hides their length too.
#[derive(Default)]
pub(crate) struct Flags {
    exact: Vec<[u8; 32]>,
    lowercased: Vec<[u8; 32]>,
    patterns: Vec<Regex>,
}

fn digest(text: &str) -> [u8; 32] {
    Sha256::digest(text).into()
}

fn any_equal(digests: &[[u8; 32]], given: [u8; 32]) -> bool {
    digests.iter().fold(Choice::from(0), |found, digest| found | digest.ct_eq(&given)).into()
}

impl Flags {
    pub fn compile(settings: &[FlagSetting]) -> Result<Self, Invalid> {
        let is_pattern =
            |flag: &&FlagSetting| matches!(flag, FlagSetting::Detailed(flag) if flag.regex.is_some());
        let bytes_each = limits::COMPILED_PATTERN_BYTES / settings.iter().filter(is_pattern).count().max(1);
        let mut flags = Self::default();
        ensure_each("flags", settings, |setting| match setting {
            FlagSetting::Plain(text) => flags.add_text(text, false),
            FlagSetting::Detailed(flag) => match (&flag.text, &flag.regex) {
                (Some(text), None) => flags.add_text(text, flag.ignore_case),
                (None, Some(pattern)) => flags.add_pattern(pattern, flag.ignore_case, bytes_each),
                _ => Err(Invalid::new("", "needs either `text` or `regex`")),
            },
        })?;
        Ok(flags)
    }

    fn add_text(&mut self, text: &str, ignore_case: bool) -> Result<(), Invalid> {
        ensure_bytes("", Some(text), limits::FLAG_BYTES)?;
        ensure(!text.trim().is_empty(), "", "cannot be empty")?;
        if ignore_case {
            self.lowercased.push(digest(&text.trim().to_lowercase()));
        } else {
            self.exact.push(digest(text.trim()));
        }
        Ok(())
    }

    fn add_pattern(&mut self, pattern: &str, ignore_case: bool, most_bytes: usize) -> Result<(), Invalid> {
        ensure_bytes("regex", Some(pattern), limits::FLAG_BYTES)?;
        let has_wide_case =
            pattern.chars().any(|char| !char.is_ascii() && (char.is_lowercase() || char.is_uppercase()));
        ensure(!(ignore_case && has_wide_case), "ignore_case", "folds only ASCII letters in a pattern")?;
        let build = |pattern: &str| {
            let regex =
                RegexBuilder::new(pattern).case_insensitive(ignore_case).size_limit(most_bytes).build();
            regex.map_err(|error| Invalid::new("regex", error))
        };
        // Built alone first, so that a stray parenthesis cannot escape the anchors.
        build(pattern)?;
        self.patterns.push(build(&format!(r"\A(?:{pattern})\z"))?);
        Ok(())
    }

    pub fn accept(&self, flag: &str) -> bool {
        let flag = flag.trim();
        any_equal(&self.exact, digest(flag))
            | (!self.lowercased.is_empty() && any_equal(&self.lowercased, digest(&flag.to_lowercase())))
            | self.patterns.iter().any(|pattern| pattern.is_match(flag))
    }
}
