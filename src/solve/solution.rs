//! A stack that the solver proposes, and one that has passed the link check.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::catalog::Catalog;
use super::request::Request;
use crate::base::error::Result;
use crate::base::pep::{ExtraName, Metadata, PackageName, Requirement, Version};
use crate::check::native::Package;
use crate::check::{Report, python};
use crate::model::accelerator::Accelerator;
use crate::model::release::Candidate;
use crate::stack::{Analysis, PackageId};

#[derive(Clone)]
pub struct Chosen {
    pub candidate: Arc<Candidate>,
    pub metadata: Arc<Metadata>,
    /// The extras that are on.
    pub extras: Vec<ExtraName>,
    /// Its dependencies for this target and those extras, after overrides.
    pub requires: Vec<Requirement>,
    pub analysis: Option<Arc<Analysis>>,
    /// Its position in its package's listing.
    pub(super) ordinal: usize,
}

impl Chosen {
    pub fn name(&self) -> &PackageName {
        &self.candidate.name
    }

    pub fn version(&self) -> &Version {
        &self.candidate.version
    }

    pub fn is_read_whole(&self) -> bool {
        self.analysis
            .as_ref()
            .is_some_and(|wheel| !wheel.is_sketch())
    }

    pub fn for_imports(&self, catalog: &dyn Catalog) -> Result<python::Package> {
        let code = catalog.code(&self.candidate)?;
        let facts = match &self.analysis {
            _ if code.is_some() && !self.candidate.file.is_wheel() => {
                catalog.outline(&self.candidate)?
            }
            wheel => wheel
                .as_ref()
                .map(|wheel| wheel.facts().clone())
                .unwrap_or_default(),
        };
        Ok(python::Package {
            name: self.name().clone(),
            version: self.version().clone(),
            requires: self.requires.clone(),
            uploaded: self.candidate.file.uploaded,
            facts,
            code,
        })
    }

    pub fn for_link(&self) -> Package<'_> {
        let file = &self.candidate.file;
        Package {
            name: self.name(),
            version: self.version(),
            analysis: self.analysis.as_deref(),
            requires: &self.requires,
            archive: (!file.is_wheel()).then_some(&file.filename),
        }
    }
}

#[derive(Clone)]
pub struct Proposal {
    /// Sorted by name.
    pub packages: Vec<Chosen>,
    pub accelerator: Accelerator,
}

/// Tells one proposal from another.
pub type Fingerprint = (Accelerator, Vec<(PackageName, usize, Vec<ExtraName>)>);

impl Proposal {
    pub fn get(&self, name: &PackageName) -> Option<&Chosen> {
        self.packages
            .binary_search_by(|chosen| chosen.name().cmp(name))
            .ok()
            .map(|at| &self.packages[at])
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let packages = self
            .packages
            .iter()
            .map(|chosen| (chosen.name().clone(), chosen.ordinal, chosen.extras.clone()));
        (self.accelerator, packages.collect())
    }
}

#[derive(Clone)]
pub struct Solution {
    /// Sorted by name. `outcome` refers to them by position.
    pub packages: Vec<Chosen>,
    pub accelerator: Accelerator,
    pub outcome: Report,
}

impl Solution {
    pub fn id(&self, name: &PackageName) -> Option<PackageId> {
        self.packages
            .binary_search_by(|chosen| chosen.name().cmp(name))
            .ok()
            .map(PackageId)
    }

    pub fn get(&self, name: &PackageName) -> Option<&Chosen> {
        self.id(name).map(|id| &self.packages[id])
    }

    pub fn links(&self, user: &PackageName, provider: &PackageName) -> bool {
        self.id(user)
            .zip(self.id(provider))
            .is_some_and(|(user, provider)| self.outcome.packages[user].links.contains(&provider))
    }

    /// The packages that the request leads to, through declared or inferred dependencies.
    pub(super) fn needed_by(&self, request: &Request) -> BTreeSet<PackageId> {
        let id = |wanted: &Requirement| self.id(&wanted.name);
        let (mut open, mut needed) = (
            Vec::from_iter(request.requirements.iter().filter_map(id)),
            BTreeSet::new(),
        );
        while let Some(at) = open.pop() {
            if needed.insert(at) {
                open.extend(self.packages[at].requires.iter().filter_map(id));
                open.extend(&self.outcome.packages[at].inferred);
            }
        }
        needed
    }
}
