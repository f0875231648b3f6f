//! Which Python is asked for, in the forms that uv takes.

use std::str::FromStr;

use super::platform::Python;
use crate::base::pep::Specifier;

/// `3.11`, `cpython@3.11`, `cpython-3.11-linux-x86_64-gnu` and `>=3.11,<3.12` all ask for the same.
#[derive(Clone, Default, PartialEq)]
pub struct PythonRequest {
    pub versions: Specifier,
    pub free_threaded: bool,
}

/// Why a text asks for no CPython.
pub enum NoRequest {
    OtherImplementation,
    /// Such as the name of one of pyenv's environments.
    Unknown,
}

impl PythonRequest {
    /// A Python whose patch release is not known fits if any of its series does.
    pub fn allows(&self, python: Python) -> bool {
        python.free_threaded == self.free_threaded && python.is_among(&self.versions)
    }

    /// The one that it names, if it names a patch release.
    pub fn exact(&self) -> Option<Python> {
        let python: Python = self.versions.pinned_version()?.to_string().parse().ok()?;
        Some(Python {
            patch: python.patch.or(Some(0)),
            free_threaded: self.free_threaded,
            ..python
        })
    }
}

impl From<Python> for PythonRequest {
    fn from(python: Python) -> Self {
        python.to_string().parse().unwrap_or_default()
    }
}

impl FromStr for PythonRequest {
    type Err = NoRequest;

    fn from_str(written: &str) -> Result<Self, NoRequest> {
        let lower = written.trim().to_lowercase();
        // uv names the folder of each Python that it installs in this way.
        let name = lower.rsplit('/').next().unwrap_or_default();
        let start = name
            .find(|c: char| !c.is_ascii_alphabetic())
            .unwrap_or(name.len());
        let (implementation, rest) = name.split_at(start);
        match implementation {
            "" | "python" | "cpython" | "cp" | "any" | "default" | "system" => {}
            "pypy" | "pp" | "graalpy" | "gp" | "pyodide" => {
                return Err(NoRequest::OtherImplementation);
            }
            _ => return Err(NoRequest::Unknown),
        }
        let version = rest
            .trim_start_matches(['@', '-'])
            .split('-')
            .next()
            .unwrap_or_default();
        let (version, variant) = version.split_once('+').unwrap_or((version, ""));
        let free_threaded = version.ends_with('t') || variant.contains("freethreaded");
        let version = version.trim_end_matches(['t', 'd']);
        let is_bare = version.starts_with(|c: char| c.is_ascii_digit());
        let versions = match (is_bare, version.matches('.').count()) {
            (true, 0) if version.len() > 1 => format!("=={}.{}.*", &version[..1], &version[1..]),
            (true, 0 | 1) if version.bytes().all(|c| c == b'.' || c.is_ascii_digit()) => {
                format!("=={version}.*")
            }
            // A pre-release stands for its series' first release.
            (true, _) => format!(
                "=={}",
                version
                    .split(|c: char| c.is_ascii_alphabetic())
                    .next()
                    .unwrap_or_default()
            ),
            (false, _) => version.to_owned(),
        };
        Ok(Self {
            versions: versions.parse().map_err(|_| NoRequest::Unknown)?,
            free_threaded,
        })
    }
}
