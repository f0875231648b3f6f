//! A stack that the solver proposes, and one that has passed the check.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::pep::{ExtraName, Metadata, PackageName, Requirement, Version};
use crate::check::Report;
use crate::model::accelerator::Accelerator;
use crate::model::release::Candidate;
use crate::stack::{Analysis, Package, PackageId, Source};

/// The file that was chosen for one package.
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

    pub fn package(&self) -> Package {
        let file = &self.candidate.file;
        Package {
            name: self.name().clone(),
            version: self.version().clone(),
            extras: self.extras.clone(),
            requires: self.requires.clone(),
            analysis: self.analysis.clone(),
            source: Source::Index(self.candidate.clone()),
            built_from: (!file.is_wheel()).then(|| file.filename.clone()),
        }
    }
}

/// Versions that satisfy their metadata and all lessons so far.
#[derive(Clone)]
pub struct Proposal {
    /// Sorted by name.
    pub packages: Vec<Chosen>,
    pub accelerator: Accelerator,
}

/// Tells one proposal from another.
#[derive(PartialEq, Eq, Hash)]
pub struct Fingerprint(Accelerator, Vec<(PackageName, usize, Vec<ExtraName>)>);

impl Proposal {
    pub fn get(&self, name: &PackageName) -> Option<&Chosen> {
        let at = self
            .packages
            .binary_search_by(|chosen| chosen.name().cmp(name))
            .ok()?;
        Some(&self.packages[at])
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let packages = self
            .packages
            .iter()
            .map(|chosen| (chosen.name().clone(), chosen.ordinal, chosen.extras.clone()));
        Fingerprint(self.accelerator, packages.collect())
    }
}

/// A proposal that has passed the check.
#[derive(Clone)]
pub struct Solution {
    /// Sorted by name. `report` refers to them by position.
    pub packages: Vec<Chosen>,
    pub accelerator: Accelerator,
    pub report: Report,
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
        match (self.id(user), self.id(provider)) {
            (Some(user), Some(provider)) => self.report.packages[user].links.contains(&provider),
            _ => false,
        }
    }

    /// The packages that these requirements lead to, through declared or inferred dependencies.
    pub(super) fn needed_by(&self, requirements: &[Requirement]) -> BTreeSet<PackageId> {
        let mut open: Vec<PackageId> = requirements
            .iter()
            .filter_map(|wanted| self.id(&wanted.name))
            .collect();
        let mut needed = BTreeSet::new();
        while let Some(id) = open.pop() {
            if needed.insert(id) {
                open.extend(
                    self.packages[id]
                        .requires
                        .iter()
                        .filter_map(|wanted| self.id(&wanted.name)),
                );
                open.extend(&self.report.packages[id].inferred);
            }
        }
        needed
    }

    /// What the packages require of one of them.
    pub fn requirements_on(&self, name: &PackageName) -> impl Iterator<Item = &Requirement> {
        self.packages
            .iter()
            .flat_map(|user| &user.requires)
            .filter(move |wanted| wanted.name == *name)
    }
}
