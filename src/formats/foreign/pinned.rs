//! What the lock formats have in common.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::pep::{
    ExtraName, MarkerEnvironment, PackageName, Requirement, Specifier, Version,
};
use crate::formats::manifest::{Part, Parts, unknown_part};
use crate::model::source::Revision;

/// A machine, and the optional parts of a project that are installed on it.
#[derive(Clone)]
pub struct Selection {
    pub markers: MarkerEnvironment,
    pub extras: Vec<ExtraName>,
    /// Groups are named by the same rules as extras.
    pub groups: Vec<ExtraName>,
}

impl Selection {
    pub fn parts(&self) -> Parts {
        self.extras
            .iter()
            .cloned()
            .map(Part::Extra)
            .chain(self.groups.iter().cloned().map(Part::Group))
            .collect()
    }

    pub fn holds(&self, marker: &str) -> Result<bool> {
        let probe: Requirement = format!("x; {marker}")
            .parse()
            .map_err(|_| Error::input(format!("cannot read the marker `{marker}`")))?;
        Ok(probe.applies_with(&self.markers, &self.extras, &self.groups))
    }

    /// Fails unless the file has all that is selected.
    pub fn check(&self, path: &Path, extras: &[&ExtraName], groups: &[&ExtraName]) -> Result<()> {
        let extras = extras.iter().map(|name| Part::Extra((*name).clone()));
        let known: Parts = extras
            .chain(groups.iter().map(|name| Part::Group((*name).clone())))
            .collect();
        match self.parts().difference(&known).next() {
            Some(part) => Err(unknown_part(&path.display().to_string(), part, &known)),
            None => Ok(()),
        }
    }

    /// Fails unless some patch release of the machine's Python is one that the lock is for.
    pub(super) fn check_python(&self, path: &Path, allowed: Option<&Specifier>) -> Result<()> {
        let series = &self.markers.python_version().version;
        match allowed.filter(|allowed| !allowed.allows_series(&series.release())) {
            Some(allowed) => Err(Error::input(format!(
                "{} has requires-python {allowed}, and the target has {series}",
                path.display()
            ))
            .with_hint("name one that fits with --python")),
            None => Ok(()),
        }
    }
}

pub struct Pinned {
    pub name: PackageName,
    /// A lock need not tell that of a folder or a repository.
    pub version: Option<Version>,
    pub extras: Vec<ExtraName>,
    pub supply: Supply,
}

pub enum Supply {
    Files(Vec<Listed>),
    /// To be looked up. Without an address, on the project's indexes; without file names, any file will do.
    Index {
        address: Option<String>,
        filenames: Vec<String>,
    },
    /// A repository or a folder, with the commit if the lock tells it.
    Built(Option<Commit>),
}

pub struct Commit {
    pub id: Revision,
    /// The branch or tag that it was found under.
    pub of: Option<Revision>,
}

impl Commit {
    pub fn new(id: &str, of: Option<&str>) -> Option<Self> {
        Some(Self {
            id: id.parse().ok()?,
            of: of.filter(|of| *of != "HEAD").and_then(|of| of.parse().ok()),
        })
    }
}

pub struct Listed {
    /// A URL, or a path from the lock's folder.
    pub address: String,
    pub sha256: Option<String>,
    pub size: Option<u64>,
    /// In microseconds since 1970.
    pub uploaded: Option<i64>,
}

impl Listed {
    pub fn at(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            sha256: None,
            size: None,
            uploaded: None,
        }
    }
}
