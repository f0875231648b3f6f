//! What the lock formats have in common.

use crate::base::pep::{ExtraName, PackageName, Version};
use crate::model::source::Revision;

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
    /// A repository, a folder or what another package manager has installed, with the commit if the lock tells it.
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
