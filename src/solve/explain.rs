//! Turns the leaves of PubGrub's proof into steps about real packages.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pubgrub::{DerivationTree, External, VersionSet};

use super::catalog::Catalog;
use super::choices::Choices;
use super::declared::Declarations;
use super::edges::Run;
use super::learned::Learned;
use super::node::Node;
use super::refusal::{Refusal, Step, Unusable, VersionRuns};
use super::request::Request;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement};
use crate::model::accelerator::{Claim, RuntimeNeed};
use crate::model::family::Family;
use crate::model::finding::{Finding, Party, Problem};
use crate::model::release::Candidate;
use crate::model::target::{CudaVersion, Rocm};

pub type Proof = DerivationTree<Node, Choices, usize>;

/// What a leaf of the proof says follows from some candidates.
#[derive(Clone, Copy)]
enum Consequence<'p> {
    DependsOn(&'p Node),
    Unusable(&'p Unusable),
}

/// The same, in terms that mean something to a user.
#[derive(PartialEq)]
enum Statement {
    Requires(Requirement),
    Unusable(Unusable),
    Accelerator(Option<CudaVersion>, Option<RuntimeNeed>),
    Lesson(usize),
    Family(usize),
}

/// One statement, and all the candidates of one package that it is made of.
struct Tally {
    statement: Statement,
    package: PackageName,
    ordinals: Choices,
}

/// The candidates of each package that one lesson was used against.
type Members<'n> = BTreeMap<&'n PackageName, Choices>;

struct Explainer<'a> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    learned: &'a Learned,
    declarations: &'a Declarations<'a>,
    /// In the order in which the proof first has them.
    tallies: Vec<Tally>,
}

/// The refusal, and the lessons that it rests on.
pub fn explain(proof: &Proof, run: &Run<'_, '_>) -> Result<(Refusal, BTreeSet<usize>)> {
    let request = run.request;
    let mut explainer = Explainer {
        catalog: run.catalog,
        request,
        learned: run.learned,
        declarations: run.declarations,
        tallies: Vec::new(),
    };
    let mut requested = BTreeSet::new();
    let mut of_the_stack = Vec::new();
    let mut lessons = BTreeSet::new();
    for leaf in leaves(proof) {
        let (node, ordinals, consequence) = match leaf {
            External::FromDependencyOf(node, ordinals, dependency, _) => {
                (node, ordinals, Consequence::DependsOn(dependency))
            }
            External::Custom(node, ordinals, why) => (
                node,
                ordinals,
                Consequence::Unusable(&run.state.unusable[*why]),
            ),
            External::NotRoot(..) | External::NoVersions(..) => continue,
        };
        lessons.extend(consequence.lesson());
        match (node.name(), consequence) {
            (Some(name), _) => explainer.count(node, name, ordinals, consequence)?,
            (None, Consequence::DependsOn(dependency)) if *node == Node::Root => {
                requested.extend(dependency.name())
            }
            (None, Consequence::Unusable(why)) if !of_the_stack.contains(why) => {
                of_the_stack.push(why.clone())
            }
            (None, _) => {}
        }
    }

    let mut steps = Vec::new();
    for requirement in request
        .requirements
        .iter()
        .filter(|wanted| requested.contains(&wanted.name))
    {
        let constraint = request.constraints.get(&requirement.name).cloned();
        steps.push(Step::Requested {
            requirement: requirement.clone(),
            constraint,
        });
    }
    steps.extend(
        of_the_stack
            .into_iter()
            .map(|why| Step::Unusable { who: None, why }),
    );
    steps.extend(explainer.steps()?);
    let drawbacks = lessons
        .iter()
        .filter_map(|at| run.learned.lessons[*at].drawback.clone())
        .collect();
    Ok((Refusal { steps, drawbacks }, lessons))
}

impl Consequence<'_> {
    fn lesson(self) -> Option<usize> {
        match self {
            Self::DependsOn(Node::Lesson(at)) | Self::Unusable(Unusable::Lesson(at)) => Some(*at),
            _ => None,
        }
    }
}

impl Statement {
    fn says_the_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            // Which library shows a need does not matter.
            (
                Self::Accelerator(stated, Some(need)),
                Self::Accelerator(other_stated, Some(other_need)),
            ) => {
                stated == other_stated
                    && need.family == other_need.family
                    && need.majors == other_need.majors
            }
            _ => self == other,
        }
    }
}

impl Explainer<'_> {
    fn count(
        &mut self,
        node: &Node,
        name: &PackageName,
        ordinals: &Choices,
        consequence: Consequence<'_>,
    ) -> Result<()> {
        let listing = self.catalog.listing(name)?;
        for ordinal in ordinals.below(listing.candidates.len()) {
            let one = Choices::singleton(ordinal);
            for statement in
                self.statements(node, &listing.candidates[ordinal], ordinal, consequence)
            {
                let mut of_package = self
                    .tallies
                    .iter_mut()
                    .filter(|tally| tally.package == *name);
                match of_package.find(|tally| tally.statement.says_the_same_as(&statement)) {
                    Some(tally) => tally.ordinals = tally.ordinals.union(&one),
                    None => self.tallies.push(Tally {
                        statement,
                        package: name.clone(),
                        ordinals: one.clone(),
                    }),
                }
            }
        }
        Ok(())
    }

    fn statements(
        &self,
        node: &Node,
        candidate: &Candidate,
        ordinal: usize,
        consequence: Consequence<'_>,
    ) -> Vec<Statement> {
        if let Some(at) = consequence.lesson() {
            let lesson = &self.learned.lessons[at];
            if !lesson.has_suspect(&candidate.name) {
                return Vec::new();
            }
            if matches!(lesson.cause.problem, Problem::OtherAccelerator { .. }) {
                return vec![self.accelerator_of(candidate, ordinal)];
            }
            return vec![Statement::Lesson(at)];
        }
        match consequence {
            Consequence::DependsOn(Node::Accelerator)
            | Consequence::Unusable(Unusable::Accelerator) => {
                vec![self.accelerator_of(candidate, ordinal)]
            }
            Consequence::DependsOn(Node::Family(family)) => vec![Statement::Family(*family)],
            Consequence::DependsOn(dependency) => {
                let Some(declared) = self.declarations.known(node, ordinal) else {
                    return Vec::new();
                };
                let mut dead_ends = declared.dead_ends.iter();
                if let Some((_, why)) = dead_ends.find(|(name, _)| Some(name) == dependency.name())
                {
                    return vec![Statement::Unusable(why.clone())];
                }
                let on_it = declared.requires.iter().filter(|wanted| {
                    Some(&wanted.name) == dependency.name() && wanted.name != candidate.name
                });
                on_it
                    .map(|wanted| Statement::Requires(wanted.without_marker()))
                    .collect()
            }
            Consequence::Unusable(why) => vec![Statement::Unusable(why.clone())],
        }
    }

    /// What a candidate is built for, by its name and by its libraries.
    fn accelerator_of(&self, candidate: &Candidate, ordinal: usize) -> Statement {
        let wheel = self.learned.wheel(&candidate.name, ordinal);
        let by_libraries = wheel.and_then(|wheel| {
            wheel
                .runtime_needs
                .iter()
                .min_by_key(|need| need.is_optional)
        });
        let claim = Claim::of(
            &candidate.name,
            &candidate.version,
            &self.request.knowledge.projects,
        );
        let stated = claim
            .filter(|claim| claim.settles_minor || by_libraries.is_none())
            .map(|claim| claim.version);
        let by_rocm_label = Rocm::of(&candidate.version).map(|label| RuntimeNeed {
            family: Family::Rocm,
            majors: label.major.map(|major| [major].into()),
            is_optional: false,
            library: "its version".to_owned(),
            soname: format!("ROCm {label}"),
        });
        Statement::Accelerator(stated, by_rocm_label.or(by_libraries.cloned()))
    }

    fn steps(&self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        let mut families: BTreeMap<usize, Vec<VersionRuns>> = BTreeMap::new();
        let mut lessons: BTreeMap<usize, Members<'_>> = BTreeMap::new();
        for Tally {
            statement,
            package,
            ordinals,
        } in &self.tallies
        {
            let who = self.versions(package, ordinals)?;
            match statement {
                Statement::Requires(requirement) => steps.push(Step::Requires {
                    who,
                    requirement: requirement.clone(),
                }),
                Statement::Unusable(why) => steps.push(Step::Unusable {
                    who: Some(who),
                    why: why.clone(),
                }),
                Statement::Accelerator(stated, need) => {
                    steps.push(Step::Accelerator {
                        who,
                        stated: *stated,
                        need: need.clone(),
                    });
                }
                Statement::Lesson(at) => {
                    lessons
                        .entry(*at)
                        .or_default()
                        .insert(package, ordinals.clone());
                }
                Statement::Family(family) => families.entry(*family).or_default().push(who),
            }
        }
        steps.extend(families.into_values().map(|who| Step::Family { who }));
        for (cause, members) in self.merged(lessons) {
            steps.push(self.link_step(cause, &members)?);
        }
        Ok(steps)
    }

    /// Joins lessons that tell of one problem, and differ in the releases of one package at most.
    fn merged<'n>(&self, lessons: BTreeMap<usize, Members<'n>>) -> Vec<(&Finding, Members<'n>)> {
        let mut merged: Vec<(&Finding, Members<'n>)> = Vec::new();
        for (at, members) in lessons {
            let cause = &self.learned.lessons[at].cause;
            let alike = merged.iter_mut().find(|(known, others)| {
                known.is_same_problem_as(cause)
                    && others.keys().eq(members.keys())
                    && others
                        .values()
                        .zip(members.values())
                        .filter(|(a, b)| a != b)
                        .count()
                        < 2
            });
            let Some((_, others)) = alike else {
                merged.push((cause, members));
                continue;
            };
            for (known, more) in others.values_mut().zip(members.values()) {
                *known = known.union(more);
            }
        }
        merged
    }

    fn link_step(&self, cause: &Finding, members: &Members<'_>) -> Result<Step> {
        let mut who = Vec::new();
        let mut finding = cause.clone();
        for (&name, ordinals) in members {
            let listing = self.catalog.listing(name)?;
            let named: Vec<usize> = ordinals.below(listing.candidates.len()).collect();
            // The lesson may have been learned from a release that has no part in this refusal.
            let is_about_another = finding.parties().any(|party| {
                party.name == *name
                    && named
                        .iter()
                        .all(|at| listing.candidates[*at].version != party.version)
            });
            if is_about_another
                && let Some(&newest) = named.last()
                && let Some(wheel) = self.learned.wheel(name, newest)
            {
                let release = Party {
                    name: name.clone(),
                    version: listing.candidates[newest].version.clone(),
                };
                finding.restate_for(&release, wheel.facts());
            }
            who.push(self.versions(name, ordinals)?);
        }
        who.sort_by_key(|versions| versions.name != finding.package.name);
        Ok(Step::Link {
            who,
            finding: Box::new(finding),
        })
    }

    fn versions(&self, name: &PackageName, ordinals: &Choices) -> Result<VersionRuns> {
        let listing = self.catalog.listing(name)?;
        let named = ordinals
            .below(listing.candidates.len())
            .map(|at| &listing.candidates[at].version)
            .collect();
        let ordinary = listing.candidates.iter().filter(|candidate| {
            candidate.file.is_wheel()
                && !candidate.file.is_yanked
                && !candidate.version.any_prerelease()
        });
        Ok(VersionRuns::new(
            name,
            ordinary.map(|candidate| &candidate.version),
            &named,
        ))
    }
}

/// The proof shares subtrees, and can be too deep to recurse into.
fn leaves(proof: &Proof) -> Vec<&External<Node, Choices, usize>> {
    let mut open = vec![proof];
    let mut seen = HashSet::new();
    let mut leaves = Vec::new();
    while let Some(tree) = open.pop() {
        match tree {
            DerivationTree::External(leaf) => leaves.push(leaf),
            DerivationTree::Derived(derived) => {
                if derived.shared_id.is_none_or(|id| seen.insert(id)) {
                    open.extend([&*derived.cause2, &*derived.cause1]);
                }
            }
        }
    }
    leaves
}
