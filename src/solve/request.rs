//! What to solve.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::order::Preferences;
use super::solution::Chosen;
use crate::base::pep::{ExtraName, Metadata, PackageName, Requirement, Specifier};
use crate::check::{Answer, Policy, Question};
use crate::model::facts::Depth;
use crate::model::family::Family;
use crate::model::imports::Starts;
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::model::waiver::Waiver;
use crate::stack::{Analysis, Preloads};

/// What to solve for one target.
///
/// A manifest gives the first one. Most further questions are asked by changing a copy: "why not torch 2.10?" is the same
/// request with `torch==2.10` among its requirements.
#[derive(Clone)]
pub struct Request {
    pub target: Target,
    pub knowledge: Arc<Knowledge>,
    pub requirements: Vec<Requirement>,
    pub constraints: BTreeMap<PackageName, Specifier>,
    pub overrides: BTreeMap<PackageName, Specifier>,
    /// The overrides that also replace a requirement's marker, and its extras with these.
    pub whole_overrides: BTreeMap<PackageName, Vec<ExtraName>>,
    /// Packages whose users are taken not to require them.
    pub excluded: BTreeSet<PackageName>,
    /// Packages of which the manifest says where they come from.
    pub sourced: BTreeSet<PackageName>,
    pub imports: Starts,
    pub waivers: Vec<Waiver>,
    /// What whoever installs the answer will preload.
    pub preloads: Preloads,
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
    /// Whether to refuse as soon as two wheels overwrite each other, and try no other releases of them.
    pub gives_up_at_a_clash: bool,
    /// Whether to add the compilers that packages need at run time. Only stacklock's own installs make them usable.
    pub locks_compilers: bool,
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
            whole_overrides: BTreeMap::new(),
            excluded: BTreeSet::new(),
            sourced: BTreeSet::new(),
            imports: Starts::default(),
            waivers: Vec::new(),
            preloads: Preloads::AsNeeded,
            preferences: Preferences::default(),
            builds_metadata: false,
            takes_unknown_sources: false,
            demands: Vec::new(),
            distrusted: None,
            verifies_assumptions: true,
            gives_up_at_a_clash: false,
            locks_compilers: false,
            wants_warnings: true,
            ignore_declared: None,
        }
    }

    /// What a stack must pass to answer this request.
    pub fn policy(&self) -> Policy<'_> {
        Policy {
            target: &self.target,
            knowledge: &self.knowledge,
            imports: &self.imports,
            waivers: &self.waivers,
            excluded: &self.excluded,
            distrusted: self.distrusted.as_ref(),
        }
    }

    /// A copy for a side question, where a refusal is not worth making sure of.
    pub fn without_verifying_assumptions(&self) -> Self {
        Self {
            verifies_assumptions: false,
            ..self.clone()
        }
    }

    pub fn constrain(&mut self, name: &PackageName, limit: &Specifier) {
        let known = self.constraints.entry(name.clone()).or_default();
        *known = known.and(limit);
    }

    /// Asks for a package, within whatever is asked of it already.
    pub fn require(&mut self, name: &PackageName, limit: &Specifier) {
        match self
            .requirements
            .iter_mut()
            .find(|wanted| wanted.name == *name)
        {
            Some(wanted) => wanted.specifier = wanted.specifier.and(limit),
            None => self
                .requirements
                .push(Requirement::new(name.clone(), limit.clone())),
        }
    }

    /// Replaces the versions that are asked for.
    pub fn respecify(&mut self, name: &PackageName, specifier: &Specifier) {
        for wanted in self
            .requirements
            .iter_mut()
            .filter(|wanted| wanted.name == *name)
        {
            wanted.specifier = specifier.clone();
        }
    }

    pub fn requirement(&self, name: &PackageName) -> Option<&Requirement> {
        self.requirements.iter().find(|wanted| wanted.name == *name)
    }

    /// The versions of a package that this request and these other packages all allow.
    pub fn allowed(&self, name: &PackageName, others: &[Chosen]) -> Specifier {
        let requirements = others
            .iter()
            .flat_map(|user| &user.requires)
            .chain(&self.requirements);
        let limits = requirements
            .filter(|wanted| wanted.name == *name)
            .map(|wanted| &wanted.specifier);
        Specifier::all(limits.chain(self.constraints.get(name)))
    }

    /// Whether a file meets a demand. One with the CUDA runtime built in shows it only by what it requires.
    pub fn is_met(&self, demand: &Question, wheel: &Analysis, metadata: &Metadata) -> bool {
        if demand.ask_wheel(wheel, &self.knowledge) == Answer::Yes {
            return true;
        }
        *demand == Question::IsBuiltFor(Family::Cuda)
            && metadata.requires.iter().any(|wanted| {
                self.knowledge
                    .projects
                    .is_cuda_library(wanted.name.as_str())
                    && self
                        .target
                        .markers()
                        .is_ok_and(|markers| wanted.applies(&markers, None))
            })
    }

    pub fn demands_on(&self, name: &PackageName) -> impl Iterator<Item = &Question> {
        self.demands
            .iter()
            .filter(move |(of, _)| of == name)
            .map(|(_, demand)| demand)
    }

    pub fn has_demands_on(&self, name: &PackageName) -> bool {
        self.demands_on(name).next().is_some()
    }

    /// Most releases of a framework that a search passes through can be ruled out from a sketch.
    pub fn first_look(&self, name: &PackageName) -> Depth {
        if self.knowledge.projects.is_framework(name.as_str()) && !self.has_demands_on(name) {
            Depth::Sketch
        } else {
            Depth::Whole
        }
    }
}
