//! The public API. It is small on purpose: every item here is kept working in all later releases.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::formats::lock;
use crate::ops;
use crate::ops::lock::{self as locking, LockResult, Upgrade};
use crate::ops::workspace::{Settings, Workspace};
use crate::sources::project_files::ProjectFiles;
use crate::sources::transaction;

/// A folder with a `stack.toml` or a `pyproject.toml`, and how to solve it.
#[derive(Debug, Clone)]
pub struct Project {
    root: PathBuf,
    settings: Settings,
    upgrade: Upgrade,
}

/// The answer to [`Project::solve`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Resolution {
    /// Versions whose native code links.
    Locked(Lock),
    /// There are none. This is the explanation that the command line prints; its wording may change.
    Refused(String),
}

/// A solved stack.
#[derive(Debug, Clone)]
pub struct Lock {
    packages: Vec<Package>,
    text: String,
}

/// One locked file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Package {
    /// The normalised project name.
    pub name: String,
    /// The version in the file's name, with any local part such as `+cu130`.
    pub version: String,
    /// The wheel's or source archive's name. Empty for a commit, a folder or a package of the base image.
    pub filename: String,
    /// The file's hash, in hexadecimal. Empty where `filename` is.
    pub sha256: String,
    /// The targets that install it. An unnamed target is `default`.
    pub targets: Vec<String>,
}

impl Project {
    /// Finds the manifest in `folder` or above it.
    pub fn find(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            root: ops::project::find_root(folder.as_ref())?,
            settings: Settings {
                refresh: true,
                ..Settings::default()
            },
            upgrade: Upgrade::Nothing,
        })
    }

    /// Uses this cache folder in place of the usual one.
    #[must_use]
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.cache_dir = Some(folder.into());
        self
    }

    /// Uses only the cache and local files.
    #[must_use]
    pub fn offline(mut self) -> Self {
        self.settings.offline = true;
        self
    }

    /// Ignores the pins of the existing lock.
    #[must_use]
    pub fn upgrade(mut self) -> Self {
        self.upgrade = Upgrade::Everything;
        self
    }

    /// Solves the manifest, and writes nothing but the cache. It blocks, so keep it off async executors.
    pub fn solve(&self) -> Result<Resolution> {
        let workspace = Workspace::find(&self.root, &self.settings)?;
        match locking::resolve(
            &workspace,
            &workspace.read_lock()?,
            &self.upgrade,
            |_, _| (),
        )? {
            LockResult::Refused(no) => Ok(Resolution::Refused(no.in_full(&workspace.manifest))),
            LockResult::Locked(locked) => {
                let package = |package: &lock::LockedPackage| Package {
                    name: package.name.to_string(),
                    version: package.version.to_string(),
                    filename: package.filename.clone(),
                    sha256: package.sha256.clone(),
                    targets: package.targets.iter().map(ToString::to_string).collect(),
                };
                Ok(Resolution::Locked(Lock {
                    packages: locked.lock.packages.iter().map(package).collect(),
                    text: lock::render(&locked.lock)?,
                }))
            }
        }
    }

    /// Replaces `stack.lock` in one step.
    pub fn write(&self, lock: &Lock) -> Result<(), Error> {
        transaction::save(&self.root, &ProjectFiles::default(), Some(&lock.text)).map(drop)
    }

    /// How `stack.lock` is stale or damaged, a sentence each. Empty if it is fresh. Needs no network.
    pub fn check(&self) -> Result<Vec<String>> {
        let workspace = Workspace::find(&self.root, &self.settings)?;
        let differences = workspace.differences(&workspace.read_lock()?)?;
        Ok(differences
            .into_iter()
            .map(|difference| difference.message)
            .collect())
    }
}

impl Lock {
    /// The locked files, sorted by name.
    pub fn packages(&self) -> &[Package] {
        &self.packages
    }

    /// The text of `stack.lock`.
    pub fn as_toml(&self) -> &str {
        &self.text
    }
}
