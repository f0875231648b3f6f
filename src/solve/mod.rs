//! Finds versions that satisfy both their metadata and the link check.
//!
//! Solve, verify, learn a lesson about the facts, and solve again. The solver is synchronous, and
//! what the catalog prefetches or has cached never changes a decision.

mod advice;
mod catalog;
mod choices;
mod declared;
mod encode;
mod lesson;
mod lookahead;
pub mod matrix;
mod order;
mod preference;
mod refusal;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use advice::{Fix, HeldBack};
pub use catalog::Catalog;
pub use order::Preferences;
pub use refusal::{Refusal, Releases, Step, Unusable};

use crate::base::error::{Error, Result};
use crate::base::pep::{Metadata, PackageName, Requirement, Specifier, Version};
use crate::link::{self, Analysis, Outcome, cuda};
use crate::model::release::Candidate;
use crate::model::target::Target;

/// What to solve for one target.
#[derive(Clone)]
pub struct Request {
    pub target: Target,
    pub requirements: Vec<Requirement>,
    pub constraints: BTreeMap<PackageName, Specifier>,
    pub overrides: BTreeMap<PackageName, Specifier>,
    pub preferences: Preferences,
    /// Packages whose source metadata the manifest declares.
    pub declared_sources: BTreeSet<PackageName>,
    /// Packages whose source-only releases count, though each requirement has a wheel that fits.
    pub may_use_source: BTreeSet<PackageName>,
    /// Packages whose releases without native code do not count.
    pub must_have_code: BTreeSet<PackageName>,
    /// For judging binaries alone: the first package's declared dependencies give way to the second, unpinned.
    pub ignore_declared: Option<(PackageName, PackageName)>,
}

impl Request {
    pub fn new(target: &Target, requirements: Vec<Requirement>) -> Self {
        Self {
            target: target.clone(),
            requirements,
            constraints: BTreeMap::new(),
            overrides: BTreeMap::new(),
            preferences: Preferences::default(),
            declared_sources: BTreeSet::new(),
            may_use_source: BTreeSet::new(),
            must_have_code: BTreeSet::new(),
            ignore_declared: None,
        }
    }

    pub fn requirement(&self, name: &PackageName) -> Option<&Requirement> {
        self.requirements.iter().find(|requirement| requirement.name == *name)
    }
}

/// One package of a solution.
#[derive(Clone)]
pub struct Chosen {
    pub candidate: Arc<Candidate>,
    pub metadata: Arc<Metadata>,
    /// Its dependencies for this target and the extras in use, after overrides.
    pub requires: Vec<Requirement>,
    pub analysis: Option<Arc<Analysis>>,
    /// Its position in its package's listing.
    ordinal: usize,
}

impl Chosen {
    pub fn name(&self) -> &PackageName {
        &self.candidate.name
    }

    pub fn version(&self) -> &Version {
        &self.candidate.version
    }

    pub fn for_link(&self) -> link::Package<'_> {
        link::Package {
            name: self.name(),
            version: self.version(),
            analysis: self.analysis.as_deref(),
            requires: &self.requires,
        }
    }
}

#[derive(Clone)]
pub struct Solution {
    /// Sorted by name. `outcome` refers to them by position.
    pub packages: Vec<Chosen>,
    pub outcome: Outcome,
    pub cuda: cuda::Solved,
}

impl Solution {
    pub fn links(&self, user: &PackageName, provider: &PackageName) -> bool {
        let position = |name| self.packages.iter().position(|chosen| chosen.name() == name);
        position(user)
            .zip(position(provider))
            .is_some_and(|(user, provider)| self.outcome.packages[user].links.contains(&provider))
    }

    /// The positions of the packages that the request leads to, through declared or inferred dependencies.
    fn needed_by(&self, request: &Request) -> BTreeSet<usize> {
        let position = |wanted: &Requirement| self.packages.iter().position(|chosen| *chosen.name() == wanted.name);
        let (mut open, mut needed) =
            (Vec::from_iter(request.requirements.iter().filter_map(position)), BTreeSet::new());
        while let Some(at) = open.pop() {
            if needed.insert(at) {
                open.extend(self.packages[at].requires.iter().filter_map(position));
                open.extend(&self.outcome.packages[at].inferred);
            }
        }
        needed
    }

    pub fn get(&self, name: &PackageName) -> Option<&Chosen> {
        self.packages.iter().find(|chosen| chosen.name() == name)
    }
}

pub type Answer = Result<Solution, Refusal>;

/// Solves requests for one target. What it learns holds for all of them, and starts empty.
pub struct Solver<'a> {
    catalog: &'a dyn Catalog,
    learned: lesson::Learned,
}

impl<'a> Solver<'a> {
    pub fn new(catalog: &'a dyn Catalog) -> Self {
        Self { catalog, learned: lesson::Learned::default() }
    }

    /// The first solution that verifies.
    fn search(&mut self, request: &Request) -> Result<Answer> {
        let mut declarations = declared::Declarations::new(self.catalog, request)?;
        let mut request = request.clone();
        let mut verified: Option<Solution> = None;
        let mut tried_cudas = BTreeSet::new();
        loop {
            let before = self.learned.extent();
            let picks = match encode::solve(self.catalog, &request, &mut self.learned, &mut declarations)? {
                encode::Attempt::Solved(picks) => picks,
                encode::Attempt::Refused(refusal) => return Ok(Err(refusal)),
                encode::Attempt::Retry => continue,
            };
            let is_same = |solution: &Solution| {
                solution
                    .packages
                    .iter()
                    .map(|old| (old.name(), old.ordinal))
                    .eq(picks.iter().map(|new| (new.name(), new.ordinal)))
            };
            let edges = self.learned.ranks.edge_count();
            let Some(solution) = (match verified.take().filter(is_same) {
                Some(same) => Some(same),
                None => verify::verify(self.catalog, &request, &mut self.learned, picks)?,
            }) else {
                if self.learned.extent() == before {
                    return Err(Error::input("the solver failed a stack and learned nothing from it")
                        .with_hint("this is a bug in stacklock; please report it with your stack.toml"));
                }
                continue;
            };
            // New links change who yields to whom, and a settled CUDA version changes which builds fit best.
            let settled = match solution.cuda {
                cuda::Solved::Exactly(version)
                    if solution.packages.iter().any(|chosen| chosen.version().is_local())
                        && tried_cudas.insert(version) =>
                {
                    Some(version)
                }
                _ => None,
            };
            if settled.is_none() && edges == self.learned.ranks.edge_count() {
                return verify::without_leftovers(self.catalog, &request, solution).map(Ok);
            }
            request.preferences.cuda = settled.or(request.preferences.cuda);
            verified = Some(solution);
        }
    }
}

#[cfg(test)]
mod tests;
