//! Packages that are no file on an index: a commit, a folder, an archive, or a part of the base image.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::address::Credentials;
use super::location::Location;
use crate::base::pep::Version;
use crate::base::text::{self, written_as_string};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum PackageSource {
    Git {
        git: Repository,
        commit: Revision,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        subdirectory: Option<Subdirectory>,
    },
    Folder {
        /// From the lock's folder.
        path: Location,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        editable: bool,
    },
    /// One that is no release, such as a repository's `main.zip`.
    Archive {
        archive: Location,
        sha256: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        subdirectory: Option<Subdirectory>,
    },
    Base {
        /// The file that records the image.
        base: Location,
    },
}

/// Stands for the version of a folder or a commit that only a build could tell. It meets every constraint.
pub fn unknown_version() -> Version {
    Version::new([0])
}

impl PackageSource {
    pub fn is_base(&self) -> bool {
        matches!(self, Self::Base { .. })
    }

    /// An editable folder, or the project itself.
    pub fn is_own_code(&self) -> bool {
        matches!(self, Self::Folder { path, editable } if *editable || path.to_string() == ".")
    }

    pub fn hides(&self, version: &Version) -> bool {
        !self.is_base() && *version == unknown_version()
    }
}

/// A commit is spelled as pip takes it.
impl fmt::Display for PackageSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git {
                git,
                commit,
                subdirectory: None,
            } => write!(f, "git+{git}@{commit}"),
            Self::Git {
                git,
                commit,
                subdirectory: Some(folder),
            } => {
                write!(f, "git+{git}@{commit}#subdirectory={folder}")
            }
            Self::Folder { path, .. } => write!(f, "folder {path}"),
            Self::Archive { archive, .. } => write!(f, "archive {archive}"),
            Self::Base { base } => write!(f, "base image {base}"),
        }
    }
}

/// A git address. A password is split off, so that it can be printed, compared and locked.
#[derive(Clone)]
pub struct Repository {
    url: Url,
    pub credentials: Option<Credentials>,
}

impl Repository {
    pub fn url(&self) -> &Url {
        &self.url
    }
}

impl FromStr for Repository {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        // The text stays out of the message: it may hold a password.
        let url = Url::parse(written.trim().trim_start_matches("git+")).ok();
        let is_plain = |url: &Url| {
            ["https", "http", "ssh", "git", "file"].contains(&url.scheme())
                && url.query().or(url.fragment()).is_none()
                && !url.cannot_be_a_base()
        };
        let mut url = url.filter(is_plain).ok_or(
            "this is not a git address; write one like \"https://host/org/repo\" or \"ssh://git@host/org/repo\"",
        )?;
        let names_only_an_account = url.scheme() == "ssh" && url.password().is_none();
        let credentials = if names_only_an_account {
            None
        } else {
            Credentials::take_from(&mut url)
        };
        Ok(Self { url, credentials })
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Repository {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

written_as_string!(Repository, { "type": "string", "examples": ["https://example.com/org/repo"] });

/// A branch, a tag or a commit. It cannot pose as one of git's options, or as a mapping of references.
#[derive(Debug, Clone, PartialEq)]
pub struct Revision(String);

impl Revision {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_hexadecimal(&self) -> bool {
        self.0.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    pub fn is_whole_commit(&self) -> bool {
        self.is_hexadecimal() && matches!(self.0.len(), 40 | 64)
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let is_odd =
            |c: char| c.is_whitespace() || text::is_unprintable(c) || ":*?[\\^~".contains(c);
        if written.is_empty() || written.starts_with(['-', '+']) || written.contains(is_odd) {
            return Err(format!("`{written}` is not a branch, a tag or a commit"));
        }
        Ok(Self(written.to_owned()))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

written_as_string!(Revision, { "type": "string", "examples": ["main", "v1.2"] });

/// A folder inside a repository or an archive.
#[derive(Debug, Clone, PartialEq)]
pub struct Subdirectory(String);

impl FromStr for Subdirectory {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let path = written.trim_start_matches("./").trim_end_matches('/');
        let is_plain = |part: &str| {
            !matches!(part, "" | "..")
                && part
                    .chars()
                    .all(|c| c.is_alphanumeric() || "._-".contains(c))
        };
        match path.split('/').all(is_plain) {
            true => Ok(Self(path.to_owned())),
            false => Err(format!(
                "`{written}` is not a folder inside the repository or archive; write one like \"libs/core\""
            )),
        }
    }
}

impl fmt::Display for Subdirectory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

written_as_string!(Subdirectory, { "type": "string", "examples": ["libs/core"] });
