//! Turns the leaves of PubGrub's proof into steps about real packages.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pubgrub::{DerivationTree, External, VersionSet};

use super::catalog::Catalog;
use super::choices::Choices;
use super::declared::Declarations;
use super::learned::Learned;
use super::node::Node;
use super::refusal::{Refusal, Step, Unusable, VersionRuns};
use super::request::Request;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Version};
use crate::model::accelerator::{Claim, RuntimeNeed};
use crate::model::family::Family;
use crate::model::finding::{Finding, Party, Problem};
use crate::model::release::Listing;
use crate::model::target::CudaVersion;
use crate::model::target::Rocm;

type Proof = DerivationTree<Node, Choices, usize>;

/// What the proof says of some candidates of one package.
#[derive(PartialEq)]
enum Heading {
    Requires(Requirement),
    Unusable(Unusable),
    Accelerator(Option<CudaVersion>, Option<RuntimeNeed>),
    Lesson(usize),
    Family(usize),
}

struct Explainer<'a> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    learned: &'a Learned,
    declarations: &'a Declarations<'a>,
    /// In the order in which the proof first has them.
    tally: Vec<(Heading, PackageName, Choices)>,
}

/// The refusal, and the lessons that it rests on.
pub fn explain(
    proof: &Proof,
    catalog: &dyn Catalog,
    request: &Request,
    learned: &Learned,
    declarations: &Declarations<'_>,
    reasons: &[Unusable],
) -> Result<(Refusal, BTreeSet<usize>)> {
    let mut explainer = Explainer {
        catalog,
        request,
        learned,
        declarations,
        tally: Vec::new(),
    };
    let (mut requested, mut of_the_stack, mut lessons) =
        (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for leaf in leaves(proof) {
        let (node, ordinals, consequence) = match leaf {
            External::FromDependencyOf(node, ordinals, dependency, _) => {
                (node, ordinals, Ok(dependency))
            }
            External::Custom(node, ordinals, reason) => (node, ordinals, Err(&reasons[*reason])),
            External::NotRoot(..) | External::NoVersions(..) => continue,
        };
        if let Ok(Node::Lesson(at)) | Err(Unusable::Lesson(at)) = consequence {
            lessons.insert(*at);
        }
        match (node.name(), consequence) {
            (Some(name), _) => explainer.count(node, name, ordinals, consequence)?,
            (None, Ok(dependency)) => {
                requested.extend(dependency.name().filter(|_| *node == Node::Root))
            }
            (None, Err(why)) if !of_the_stack.contains(why) => of_the_stack.push(why.clone()),
            (None, Err(_)) => {}
        }
    }
    let asked = request
        .requirements
        .iter()
        .filter(|requirement| requested.contains(&requirement.name))
        .map(|requirement| Step::Requested {
            requirement: requirement.clone(),
            constraint: request.constraints.get(&requirement.name).cloned(),
        });
    let unusable = of_the_stack
        .into_iter()
        .map(|why| Step::Unusable { who: None, why });
    Ok((
        Refusal {
            steps: asked.chain(unusable).chain(explainer.steps()?).collect(),
        },
        lessons,
    ))
}

impl Explainer<'_> {
    fn count(
        &mut self,
        node: &Node,
        name: &PackageName,
        ordinals: &Choices,
        consequence: Result<&Node, &Unusable>,
    ) -> Result<()> {
        let listing = self.catalog.listing(name)?;
        for ordinal in ordinals.below(listing.candidates.len()) {
            for heading in self.headings(node, name, ordinal, &listing, consequence) {
                let is_same = |known: &Heading| match (known, &heading) {
                    // Which library shows a need does not matter.
                    (Heading::Accelerator(a, Some(x)), Heading::Accelerator(b, Some(y))) => {
                        (a, x.family, &x.majors) == (b, y.family, &y.majors)
                    }
                    _ => *known == heading,
                };
                match self
                    .tally
                    .iter_mut()
                    .find(|(known, package, _)| package == name && is_same(known))
                {
                    Some((_, _, ordinals)) => {
                        *ordinals = ordinals.union(&Choices::singleton(ordinal))
                    }
                    None => self
                        .tally
                        .push((heading, name.clone(), Choices::singleton(ordinal))),
                }
            }
        }
        Ok(())
    }

    fn headings(
        &self,
        node: &Node,
        name: &PackageName,
        ordinal: usize,
        listing: &Listing,
        consequence: Result<&Node, &Unusable>,
    ) -> Vec<Heading> {
        let accelerator = || {
            let claim = Claim::of(
                name,
                &listing.candidates[ordinal].version,
                &self.request.knowledge.projects,
            );
            let need = self.learned.wheel(name, ordinal).and_then(|wheel| {
                wheel
                    .runtime_needs
                    .iter()
                    .min_by_key(|need| need.is_optional)
            });
            let by_label =
                Rocm::of(&listing.candidates[ordinal].version).map(|label| RuntimeNeed {
                    family: Family::Rocm,
                    majors: label.major.map(|major| [major].into()),
                    is_optional: false,
                    library: "its version".to_owned(),
                    soname: format!("ROCm {label}"),
                });
            Heading::Accelerator(
                claim
                    .filter(|claim| claim.settles_minor || need.is_none())
                    .map(|claim| claim.version),
                by_label.or(need.cloned()),
            )
        };
        match consequence {
            Ok(Node::Accelerator) | Err(Unusable::Accelerator) => vec![accelerator()],
            Ok(Node::Lesson(at)) | Err(Unusable::Lesson(at)) => match &self.learned.lessons[*at] {
                lesson if lesson.suspects().all(|(suspect, _)| suspect != name) => Vec::new(),
                lesson if matches!(lesson.cause.problem, Problem::OtherAccelerator { .. }) => {
                    vec![accelerator()]
                }
                _ => vec![Heading::Lesson(*at)],
            },
            Ok(Node::Family(family)) => vec![Heading::Family(*family)],
            Ok(dependency) => {
                let declared = self
                    .declarations
                    .known(node, ordinal)
                    .into_iter()
                    .flat_map(|declared| &declared.requires);
                let on_it = declared.filter(|wanted| {
                    Some(&wanted.name) == dependency.name() && wanted.name != *name
                });
                on_it
                    .map(|wanted| Heading::Requires(wanted.without_marker()))
                    .collect()
            }
            Err(why) => vec![Heading::Unusable(why.clone())],
        }
    }

    fn steps(&self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        let mut families = BTreeMap::<usize, Vec<VersionRuns>>::new();
        let mut lessons = BTreeMap::<usize, BTreeMap<&PackageName, Choices>>::new();
        for (heading, name, ordinals) in &self.tally {
            let who = self.releases(name, ordinals)?;
            match heading {
                Heading::Requires(requirement) => steps.push(Step::Requires {
                    who,
                    requirement: requirement.clone(),
                }),
                Heading::Unusable(why) => steps.push(Step::Unusable {
                    who: Some(who),
                    why: why.clone(),
                }),
                Heading::Accelerator(stated, need) => steps.push(Step::Accelerator {
                    who,
                    stated: *stated,
                    need: need.clone(),
                }),
                Heading::Lesson(at) => drop(
                    lessons
                        .entry(*at)
                        .or_default()
                        .insert(name, ordinals.clone()),
                ),
                Heading::Family(family) => families.entry(*family).or_default().push(who),
            }
        }
        steps.extend(families.into_values().map(|who| Step::Family { who }));
        for (cause, members) in self.merged(lessons) {
            steps.push(self.link_step(cause, &members)?);
        }
        Ok(steps)
    }

    /// Joins lessons that tell of one problem, and differ in the releases of one package at most.
    fn merged<'n>(
        &self,
        lessons: BTreeMap<usize, BTreeMap<&'n PackageName, Choices>>,
    ) -> Vec<(&Finding, BTreeMap<&'n PackageName, Choices>)> {
        let mut merged: Vec<(&Finding, BTreeMap<&PackageName, Choices>)> = Vec::new();
        for (at, members) in lessons {
            let cause = &self.learned.lessons[at].cause;
            let can_join = |(known, others): &&mut (&Finding, BTreeMap<&PackageName, Choices>)| {
                known.is_same_problem_as(cause)
                    && others.keys().eq(members.keys())
                    && others
                        .values()
                        .zip(members.values())
                        .filter(|(a, b)| a != b)
                        .count()
                        < 2
            };
            match merged.iter_mut().find(can_join) {
                Some((_, others)) => others
                    .values_mut()
                    .zip(members.values())
                    .for_each(|(known, more)| *known = known.union(more)),
                None => merged.push((cause, members)),
            }
        }
        merged
    }

    fn link_step(
        &self,
        cause: &Finding,
        members: &BTreeMap<&PackageName, Choices>,
    ) -> Result<Step> {
        let (mut who, mut finding) = (Vec::new(), cause.clone());
        for (&name, ordinals) in members {
            let listing = self.catalog.listing(name)?;
            let named = || {
                ordinals
                    .below(listing.candidates.len())
                    .map(|at| (at, &listing.candidates[at].version))
            };
            // The lesson may have been learned from a release that has no part in this refusal.
            let is_stranger = |party: &Party| {
                party.name == *name && named().all(|(_, version)| *version != party.version)
            };
            if (is_stranger(&finding.package) || finding.counterpart().is_some_and(is_stranger))
                && let Some((newest, version)) = named().next_back()
                && let Some(wheel) = self.learned.wheel(name, newest)
            {
                finding.restate_for(
                    &Party {
                        name: name.clone(),
                        version: version.clone(),
                    },
                    wheel.facts(),
                );
            }
            who.push(self.releases(name, ordinals)?);
        }
        who.sort_by_key(|releases| releases.name != finding.package.name);
        Ok(Step::Link {
            who,
            finding: Box::new(finding),
        })
    }

    fn releases(&self, name: &PackageName, ordinals: &Choices) -> Result<VersionRuns> {
        let listing = self.catalog.listing(name)?;
        let named: BTreeSet<&Version> = ordinals
            .below(listing.candidates.len())
            .map(|at| &listing.candidates[at].version)
            .collect();
        let ordinary = listing
            .candidates
            .iter()
            .filter(|it| it.file.is_wheel() && !it.file.is_yanked && !it.version.any_prerelease());
        Ok(VersionRuns::new(
            name,
            ordinary.map(|candidate| &candidate.version),
            &named,
        ))
    }
}

/// The proof shares subtrees, and can be too deep to recurse into.
fn leaves(proof: &Proof) -> Vec<&External<Node, Choices, usize>> {
    let (mut open, mut seen, mut leaves) = (vec![proof], HashSet::new(), Vec::new());
    while let Some(tree) = open.pop() {
        match tree {
            DerivationTree::External(leaf) => leaves.push(leaf),
            DerivationTree::Derived(derived)
                if derived.shared_id.is_none_or(|id| seen.insert(id)) =>
            {
                open.extend([&*derived.cause2, &*derived.cause1])
            }
            DerivationTree::Derived(_) => {}
        }
    }
    leaves
}
