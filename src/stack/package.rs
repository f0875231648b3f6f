//! One package of a stack.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::code::Code;
use crate::base::error::Result;
use crate::base::pep::{ExtraName, MarkerEnvironment, PackageName, Requirement, Version};
use crate::model::device::Coverage;
use crate::model::facts::WheelFacts;
use crate::model::finding::Party;
use crate::model::release::Candidate;
use crate::stack::analysis::Analysis;

/// One release of one project, with as much of its files as has been read.
///
/// For `sgl-kernel 0.3.21` from an index, `analysis` knows its libraries and their symbols. Its Python files and its GPU
/// code cost more to read, so they are fetched from `source` only if a verdict turns on them.
#[derive(Clone)]
pub struct Package {
    pub name: PackageName,
    pub version: Version,
    /// The extras that are known to be on.
    pub extras: Vec<ExtraName>,
    /// Its declared dependencies that apply to the target and to the extras in use.
    pub requires: Vec<Requirement>,
    /// `None` if its libraries are not known, or not yet. No failure that they could change is then reported.
    pub analysis: Option<Arc<Analysis>>,
    pub source: Source,
    /// What it is built from at install time, if it is no wheel.
    pub built_from: Option<String>,
}

/// Where the rest of a package's files are.
#[derive(Clone)]
pub enum Source {
    Index(Arc<Candidate>),
    /// They are installed, or downloaded and verified.
    AtHand(Arc<FilesAtHand>),
    /// Only a build would make them.
    Unbuilt,
    /// The target can install no file of this release.
    Missing,
}

pub struct FilesAtHand {
    /// Its files and libraries, by the paths that Python imports them under.
    pub outline: Arc<WheelFacts>,
    pub code: Option<Arc<dyn Code>>,
    pub scan_device_code: Box<ScanDeviceCode>,
}

/// Reads the GPU code of the library at a path, until the predicate says that it has seen enough.
type ScanDeviceCode = dyn Fn(&str, &dyn Fn(&Coverage) -> bool) -> Result<Coverage> + Send + Sync;

impl Package {
    pub fn party(&self) -> Party {
        Party {
            name: self.name.clone(),
            version: self.version.clone(),
        }
    }

    pub fn declares(&self, name: &PackageName) -> bool {
        self.requires.iter().any(|wanted| wanted.name == *name)
    }

    /// Its requirements without those of an extra that may be off. An environment does not record its extras.
    pub fn firm_requirements<'a>(
        &'a self,
        markers: &'a MarkerEnvironment,
    ) -> impl Iterator<Item = &'a Requirement> {
        self.requires
            .iter()
            .filter(|wanted| wanted.applies_under(markers, &self.extras))
    }

    pub fn candidate(&self) -> Option<&Arc<Candidate>> {
        match &self.source {
            Source::Index(candidate) => Some(candidate),
            Source::AtHand(_) | Source::Unbuilt | Source::Missing => None,
        }
    }

    /// In microseconds since 1970.
    pub fn uploaded(&self) -> Option<i64> {
        self.candidate()?.file.uploaded
    }

    /// Whether its libraries could be read, and have not been.
    pub fn is_pending(&self) -> bool {
        self.candidate().is_some() && self.analysis.is_none()
    }

    pub fn is_sketch(&self) -> bool {
        self.analysis
            .as_ref()
            .is_some_and(|wheel| wheel.is_sketch())
    }
}

/// A package, by its position in its stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PackageId(pub usize);

impl<T> Index<PackageId> for Vec<T> {
    type Output = T;
    fn index(&self, id: PackageId) -> &T {
        &self[id.0]
    }
}

impl<T> IndexMut<PackageId> for Vec<T> {
    fn index_mut(&mut self, id: PackageId) -> &mut T {
        &mut self[id.0]
    }
}
