//! The ROCm versions that a target allows.

use std::fmt;
use std::str::FromStr;

use crate::base::pep::Version;
use crate::base::text::{self, written_as_string};

/// A major and perhaps a minor. Without either, any version.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rocm {
    pub major: Option<u32>,
    pub minor: Option<u32>,
}

impl Rocm {
    /// The version in a local version or a folder: `rocm6.4`, `rocm6.2.4`, `rocm720`.
    pub fn from_label(label: &str) -> Option<Self> {
        let (major, minor) = match *text::numbers(label.split_once("rocm")?.1) {
            [joined @ 100..1000, ..] => (joined / 100, Some(joined / 10 % 10)),
            [joined @ 40..100, ..] => (joined / 10, Some(joined % 10)),
            [major, ref rest @ ..] => (major, rest.first().copied()),
            [] => return None,
        };
        Some(Self {
            major: Some(major),
            minor,
        })
    }

    pub fn of(version: &Version) -> Option<Self> {
        version
            .is_local()
            .then(|| Self::from_label(&version.local().to_string()))?
    }

    pub fn allows_major(self, major: Option<u32>) -> bool {
        self.major.is_none() || self.major == major
    }

    pub fn allows(self, other: Self) -> bool {
        self.allows_major(other.major) && (self.minor.is_none() || self.minor == other.minor)
    }
}

impl FromStr for Rocm {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let number = written.trim().trim_start_matches("rocm");
        match number
            .split('.')
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<u32>>>()
            .as_deref()
        {
            _ if number == "*" => Ok(Self::default()),
            Some([major @ 4..12, rest @ ..]) => Ok(Self {
                major: Some(*major),
                minor: rest.first().copied(),
            }),
            _ => Err(format!(
                "`{written}` is not a ROCm version; write one like \"6.4\", \"7\" or \"*\""
            )),
        }
    }
}

impl fmt::Display for Rocm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.major.is_some() {
            f.write_str(&text::join(self.major.iter().chain(&self.minor), "."))
        } else {
            f.write_str("*")
        }
    }
}

written_as_string!(Rocm, { "type": ["string", "number"], "examples": ["6.4", "7", "*"] });
