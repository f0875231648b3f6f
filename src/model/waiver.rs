//! The user's word that some libraries need not load.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::pep::PackageName;
use crate::base::text::{self, written_as_string};

/// Turns the failures of some libraries into warnings.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Waiver {
    #[schemars(with = "String")]
    pub package: PackageName,
    /// A glob for paths in the wheel.
    pub files: FilePattern,
    /// Why this is safe. It is shown with the warning.
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePattern(glob::Pattern);

impl FilePattern {
    /// Matches the whole path, or the file name alone.
    pub fn matches(&self, path: &str) -> bool {
        self.0.matches(path) || self.0.matches(text::file_name(path))
    }
}

impl FromStr for FilePattern {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        glob::Pattern::new(written)
            .map(Self)
            .map_err(|cause| format!("`{written}` is not a glob: {}", cause.msg))
    }
}

impl fmt::Display for FilePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_string!(FilePattern, { "type": "string", "examples": ["torchao/_C*.so"] });
