//! The libraries of one wheel, sorted by when they are opened.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::alternatives::{self, Group};
use super::contents::Contents;
use super::runtime;
use crate::base::pep::{PackageName, Requirement, Version};
use crate::base::text;
use crate::model::accelerator::{Accelerator, RuntimeNeed};
use crate::model::facts::{SymbolKey, WheelFacts};
use crate::model::knowledge::{Knowledge, Owner};
use crate::model::target::Target;
use crate::model::waiver::Waiver;

/// What can be told of a wheel's libraries without knowing what else is installed.
///
/// A wheel with `ops_cuda12.so` and `ops_cuda13.so` has one *group* of two alternatives, of which one must load, and so
/// runs on either CUDA. A wheel with just `_C.so`, which needs `libcudart.so.12`, runs on CUDA 12 alone.
pub struct Analysis {
    pub contents: Contents,
    /// One member of each group must load. Most groups have just one.
    pub groups: Vec<Group>,
    group_places: HashMap<usize, usize>,
    /// The libraries that are opened on every accelerator that the wheel runs on.
    pub certain: Vec<usize>,
    /// The frameworks that the wheel is taken to import before it opens anything.
    frameworks: BTreeSet<Owner>,
    /// For a framework, what importing it opens: first the libraries that are global, then its modules.
    pub at_import: [Vec<usize>; 2],
    pub runtime_needs: Vec<RuntimeNeed>,
    waivers: Vec<Waiver>,
}

impl Analysis {
    pub fn new(
        facts: Arc<WheelFacts>,
        (name, version, requires): (&PackageName, &Version, &[Requirement]),
        target: &Target,
        knowledge: &Knowledge,
        waivers: &[Waiver],
    ) -> Self {
        let (contents, projects) = (
            Contents::new(facts, (name, version), target, knowledge),
            &knowledge.projects,
        );
        let is_framework = projects.is_framework(name.as_str());
        let opened = |test: &dyn Fn(usize) -> bool| {
            contents
                .usable()
                .filter(|at| is_framework && test(*at))
                .collect()
        };
        let groups = alternatives::groups(&contents);
        let mut wheel = Self {
            group_places: groups
                .iter()
                .zip(0..)
                .flat_map(|(group, place)| group.members.iter().map(move |at| (*at, place)))
                .collect(),
            groups,
            certain: Vec::new(),
            frameworks: if projects.is_provider(name.as_str()) {
                BTreeSet::new()
            } else {
                frameworks(&contents, requires, knowledge)
            },
            at_import: [
                opened(&|at| projects.is_opened_globally(text::file_name(contents.path(at)))),
                opened(&|at| contents.profiles[at].is_module),
            ],
            runtime_needs: Vec::new(),
            waivers: waivers
                .iter()
                .filter(|waiver| waiver.package == *name)
                .cloned()
                .collect(),
            contents,
        };
        let counts = |at: &usize| {
            wheel.contents.profiles[*at].is_entry()
                && !wheel.is_plugin(*at)
                && wheel.waiver(wheel.contents.path(*at)).is_none()
        };
        let entries: Vec<&Group> = wheel
            .groups
            .iter()
            .filter(|group| group.members.iter().all(counts))
            .collect();
        wheel.runtime_needs = runtime::needs(&wheel.contents, &entries, projects);
        // A wheel that could serve the target's GPUs is meant to.
        wheel.runtime_needs.iter_mut().for_each(|need| {
            need.is_optional &= target.gpus.iter().all(|gpu| gpu.family() != need.family)
        });
        let usable: Vec<Accelerator> = Accelerator::kinds()
            .filter(|kind| wheel.runs_on(*kind))
            .collect();
        let is_certain = |at: &usize| {
            let runtime = wheel.contents.profiles[*at].runtime.as_ref();
            runtime.is_none_or(|need| usable.iter().all(|kind| need.is_met_by(*kind)))
        };
        wheel.certain = wheel
            .groups
            .iter()
            .filter_map(Group::only_choice)
            .filter(is_certain)
            .collect();
        wheel
    }

    pub fn facts(&self) -> &Arc<WheelFacts> {
        &self.contents.facts
    }

    pub fn is_sketch(&self) -> bool {
        self.facts().is_sketch
    }

    /// Whether any of its libraries is written against a framework.
    pub fn extends_a_framework(&self) -> bool {
        !self.frameworks.is_empty()
    }

    /// Whether it has anything to import.
    pub fn has_module(&self) -> bool {
        self.has_code()
            || self
                .facts()
                .files
                .iter()
                .any(|file| file.path.ends_with(".py"))
    }

    pub fn has_code(&self) -> bool {
        self.contents.usable().next().is_some()
    }

    pub fn runs_on(&self, accelerator: Accelerator) -> bool {
        self.unmet_need(accelerator).is_none()
    }

    /// A wheel with libraries for several families needs one of them.
    pub fn unmet_need(&self, accelerator: Accelerator) -> Option<&RuntimeNeed> {
        match self
            .runtime_needs
            .iter()
            .find(|need| Some(need.family) == accelerator.family())
        {
            Some(need) => Some(need).filter(|need| !need.is_met_by(accelerator)),
            None => self.runtime_needs.iter().find(|need| !need.is_optional),
        }
    }

    /// The frameworks that are imported by the time that a library is opened.
    pub fn frameworks_for(&self, root: usize) -> BTreeSet<Owner> {
        self.contents.profiles[root]
            .frameworks()
            .chain(self.frameworks.iter().copied())
            .collect()
    }

    /// Whether a library extends a framework, in a wheel whose own modules do without it.
    pub fn is_plugin(&self, root: usize) -> bool {
        self.frameworks.is_empty() && self.contents.profiles[root].frameworks().next().is_some()
    }

    pub fn is_alternative(&self, at: usize) -> bool {
        self.group_of(at)
            .is_some_and(|group| group.members.len() > 1)
    }

    pub fn group_of(&self, at: usize) -> Option<&Group> {
        self.group_places.get(&at).map(|place| &self.groups[*place])
    }

    /// Whether the wheel may open another of its libraries globally, to give `root` this symbol. Python
    /// opens modules locally, so one of those counts only if no other wheel could be the source.
    pub fn has_sibling_with(&self, root: usize, symbol: &str) -> bool {
        let (key, profiles) = (SymbolKey::new(symbol), &self.contents.profiles);
        let may_supply = |at: usize| {
            (!profiles[at].is_module || profiles[root].outside.is_empty())
                && !profiles[root].reach[at]
                && self
                    .group_of(root)
                    .is_none_or(|group| !group.members.contains(&at))
        };
        self.contents
            .usable()
            .any(|at| self.contents.library(at).exports.defines_strongly(key) && may_supply(at))
    }

    pub fn waiver(&self, path: &str) -> Option<&Waiver> {
        self.waivers
            .iter()
            .find(|waiver| waiver.files.matches(path))
    }
}

/// Those that any library uses, unless the wheel requires none, and has modules or main libraries that all do without.
fn frameworks(
    wheel: &Contents,
    requires: &[Requirement],
    knowledge: &Knowledge,
) -> BTreeSet<Owner> {
    let is_core = |at: &usize| {
        wheel.profiles[*at].is_module || knowledge.projects.is_main_library(wheel.path(*at))
    };
    let core: Vec<usize> = wheel.usable().filter(is_core).collect();
    let is_used = core.is_empty()
        || requires
            .iter()
            .any(|wanted| knowledge.projects.is_framework(wanted.name.as_str()))
        || core
            .iter()
            .any(|at| wheel.profiles[*at].frameworks().next().is_some());
    wheel
        .usable()
        .filter(|_| is_used)
        .flat_map(|at| wheel.profiles[at].frameworks())
        .collect()
}
