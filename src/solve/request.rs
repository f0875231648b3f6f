//! What to solve.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::order::Preferences;
use crate::base::pep::{Metadata, PackageName, Requirement, Specifier};
use crate::check::Answer;
use crate::check::{Policy, Question};
use crate::model::facts::Depth;
use crate::model::family::Family;
use crate::model::imports::{Starts, Want};
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::model::waiver::Waiver;
use crate::stack::Analysis;

/// What to solve for one target.
#[derive(Clone)]
pub struct Request {
    pub target: Target,
    pub knowledge: Arc<Knowledge>,
    pub requirements: Vec<Requirement>,
    pub constraints: BTreeMap<PackageName, Specifier>,
    pub overrides: BTreeMap<PackageName, Specifier>,
    /// Packages whose users are taken not to require them.
    pub excluded: BTreeSet<PackageName>,
    /// Packages of which the manifest says where they come from.
    pub sourced: BTreeSet<PackageName>,
    pub imports: Starts,
    pub waivers: Vec<Waiver>,
    /// Optional imports that no version was found to mend.
    pub tolerated: Vec<Want>,
    pub preferences: Preferences,
    /// Whether a source archive's build back end may be run to learn its dependencies.
    pub builds_metadata: bool,
    /// Whether one whose dependencies stay unknown counts, as if it had none.
    pub takes_unknown_sources: bool,
    /// A package's releases count only if they answer yes.
    pub demands: Vec<(PackageName, Question)>,
    /// A package whose failures no pin excuses.
    pub distrusted: Option<PackageName>,
    /// Whether to look, before refusing, at releases that the search had no cause to try.
    pub verifies_assumptions: bool,
    /// Whether to read what can give no more than a warning.
    pub wants_warnings: bool,
    /// For judging binaries alone: the first package's declared dependencies give way to the second, unpinned.
    pub ignore_declared: Option<(PackageName, PackageName)>,
}

impl Request {
    pub fn new(target: &Target, knowledge: Arc<Knowledge>, requirements: Vec<Requirement>) -> Self {
        Self {
            target: target.clone(),
            knowledge,
            requirements,
            constraints: BTreeMap::new(),
            overrides: BTreeMap::new(),
            excluded: BTreeSet::new(),
            sourced: BTreeSet::new(),
            imports: Starts::default(),
            waivers: Vec::new(),
            tolerated: Vec::new(),
            preferences: Preferences::default(),
            builds_metadata: false,
            takes_unknown_sources: false,
            demands: Vec::new(),
            distrusted: None,
            verifies_assumptions: true,
            wants_warnings: true,
            ignore_declared: None,
        }
    }

    pub fn policy(&self) -> Policy<'_> {
        Policy {
            target: &self.target,
            knowledge: &self.knowledge,
            imports: &self.imports,
            waivers: &self.waivers,
            excluded: &self.excluded,
            tolerated: &self.tolerated,
        }
    }

    pub fn constrain(&mut self, name: &PackageName, limit: &Specifier) {
        let known = self.constraints.entry(name.clone()).or_default();
        *known = known.and(limit);
    }

    /// Whether a file meets a demand. One with the CUDA runtime built in shows it only by what it requires.
    pub fn is_met(&self, demand: &Question, wheel: &Analysis, metadata: &Metadata) -> bool {
        let is_for_cuda = |wanted: &Requirement| {
            self.knowledge
                .projects
                .is_cuda_library(wanted.name.as_str())
                && self
                    .target
                    .markers()
                    .is_ok_and(|markers| wanted.applies(&markers, None))
        };
        demand.ask_wheel(wheel, &self.knowledge) == Answer::Yes
            || *demand == Question::IsBuiltFor(Family::Cuda)
                && metadata.requires.iter().any(is_for_cuda)
    }

    /// Most releases of a framework that a search passes through can be ruled out from a sketch.
    pub fn first_look(&self, name: &PackageName) -> Depth {
        let is_sketched = self.knowledge.projects.is_framework(name.as_str())
            && self.demands.iter().all(|(of, _)| of != name);
        if is_sketched {
            Depth::Sketch
        } else {
            Depth::Whole
        }
    }

    pub fn requirement(&self, name: &PackageName) -> Option<&Requirement> {
        self.requirements
            .iter()
            .find(|requirement| requirement.name == *name)
    }
}
