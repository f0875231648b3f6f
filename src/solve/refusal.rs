//! Why there is no solution: the leaves of PubGrub's proof, in terms of real packages.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pubgrub::{DerivationTree, External, VersionSet};

use super::choices::Choices;
use super::declared::Declarations;
use super::encode::Node;
use super::lesson::{Learned, Test};
use super::{Catalog, Request};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::link::cuda::{self, CudaNeed};
use crate::link::{Finding, Party};
use crate::model::release::Exclusion;
use crate::model::target::CudaVersion;

#[derive(Clone, Default)]
pub struct Refusal {
    pub steps: Vec<Step>,
}

/// Some versions of one package.
#[derive(Debug, Clone, PartialEq)]
pub struct Releases {
    pub name: PackageName,
    /// Runs of neighbouring versions, oldest first.
    pub runs: Vec<(Version, Version)>,
    pub count: usize,
}

#[derive(Clone)]
pub enum Step {
    Requested {
        requirement: Requirement,
        constraint: Option<Specifier>,
    },
    Requires {
        who: Releases,
        requirement: Requirement,
    },
    /// `who` is absent for the manifest itself.
    Unusable {
        who: Option<Releases>,
        why: Unusable,
    },
    /// These releases cannot stand together, or not without a project. The first has the finding's library.
    Link {
        who: Vec<Releases>,
        finding: Box<Finding>,
    },
    Cuda {
        who: Releases,
        stated: Option<CudaVersion>,
        need: Option<CudaNeed>,
    },
    Family {
        who: Vec<Releases>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Unusable {
    NothingFits {
        requirement: Box<Requirement>,
        constraint: Option<Specifier>,
        is_unknown: bool,
        /// The newest version that would fit, and why it does not count.
        near: Option<(Version, Exclusion)>,
        available: Option<(Version, Version)>,
    },
    Metadata(String),
    NeedsBuild,
    UrlDependency(PackageName),
    /// The rest become steps of their own.
    Cuda,
    Lesson(usize),
    Inferred {
        lesson: usize,
        reason: Box<Unusable>,
    },
}

impl Refusal {
    pub fn is_about_binaries(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Link { .. } | Step::Cuda { .. }))
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.steps.iter().filter_map(|step| if let Step::Link { finding, .. } = step { Some(&**finding) } else { None })
    }

    pub fn requested(&self) -> impl Iterator<Item = &Requirement> {
        self.steps.iter().filter_map(|step| match step {
            Step::Requested { requirement, .. } => Some(requirement),
            Step::Unusable { who: None, why: Unusable::NothingFits { requirement, .. } } => Some(&**requirement),
            _ => None,
        })
    }
}

type Proof = DerivationTree<Node, Choices, usize>;

/// Ordinals of one package under some heading, in the order that headings were first seen.
struct Tally<K>(Vec<(K, PackageName, Choices)>);

impl<K: PartialEq> Tally<K> {
    fn add(&mut self, heading: K, name: &PackageName, ordinal: usize) {
        match self.0.iter_mut().find(|(known, package, _)| *known == heading && package == name) {
            Some((_, _, ordinals)) => *ordinals = ordinals.union(&Choices::singleton(ordinal)),
            None => self.0.push((heading, name.clone(), Choices::singleton(ordinal))),
        }
    }
}

#[derive(PartialEq)]
enum Heading {
    Requires(Requirement),
    Unusable(Unusable),
    Cuda(Option<CudaVersion>, Option<(Option<BTreeSet<u32>>, bool)>),
    Lesson(usize),
    Family(usize),
}

pub fn explain(
    proof: &Proof,
    catalog: &dyn Catalog,
    request: &Request,
    learned: &Learned,
    declarations: &Declarations<'_>,
    reasons: &[Unusable],
) -> Result<Refusal> {
    let (mut steps, mut requested, mut tally) = (Vec::new(), BTreeSet::new(), Tally(Vec::new()));
    let need_of =
        |name: &PackageName, ordinal| learned.read.get(&(name.clone(), ordinal)).and_then(|wheel| wheel.cuda.clone());
    for leaf in leaves(proof) {
        let (node, ordinals, consequence) = match leaf {
            External::FromDependencyOf(node, ordinals, dependency, _) => (node, ordinals, Ok(dependency)),
            External::Custom(node, ordinals, reason) => (node, ordinals, Err(&reasons[*reason])),
            External::NotRoot(..) | External::NoVersions(..) => continue,
        };
        let Some(name) = node.name() else {
            match consequence {
                Ok(dependency) if *node == Node::Root => requested.extend(dependency.name()),
                Err(Unusable::Inferred { reason, .. }) => {
                    steps.push(Step::Unusable { who: None, why: (**reason).clone() })
                }
                Err(why) => steps.push(Step::Unusable { who: None, why: why.clone() }),
                Ok(_) => {}
            }
            continue;
        };
        let listing = catalog.listing(name)?;
        for ordinal in ordinals.below(listing.candidates.len()) {
            let mut add = |heading| tally.add(heading, name, ordinal);
            match consequence {
                Ok(Node::Cuda) | Err(Unusable::Cuda) => {
                    let stated = cuda::stated_version(name, &listing.candidates[ordinal].version);
                    add(Heading::Cuda(stated, need_of(name, ordinal).map(|need| (need.majors, need.works_without))));
                }
                Ok(Node::Lesson(at)) | Err(Unusable::Lesson(at)) => add(Heading::Lesson(*at)),
                Ok(Node::Family(family)) => add(Heading::Family(*family)),
                Ok(dependency) if dependency.name() == Some(name) => {}
                Ok(dependency) => {
                    let declared =
                        declarations.known(node, ordinal).into_iter().flat_map(|declared| &declared.requires);
                    let mut declared =
                        declared.filter(|requirement| Some(&requirement.name) == dependency.name()).peekable();
                    let infers = |at: &usize| {
                        let lesson = &learned.lessons[*at];
                        lesson.unless_with.as_ref() == dependency.name()
                            && matches!(&lesson.members[..], [(member, Test::Is(failed))] if member == name && *failed == ordinal)
                    };
                    if declared.peek().is_none() {
                        (0..learned.lessons.len()).find(infers).inspect(|at| add(Heading::Lesson(*at)));
                    }
                    declared.for_each(|requirement| add(Heading::Requires(requirement.without_marker())));
                }
                Err(Unusable::Inferred { lesson, reason }) => {
                    add(Heading::Lesson(*lesson));
                    add(Heading::Unusable((**reason).clone()));
                }
                Err(why) => add(Heading::Unusable(why.clone())),
            }
        }
    }

    let requested = request.requirements.iter().filter(|requirement| requested.contains(&requirement.name));
    steps.splice(
        ..0,
        requested.map(|requirement| Step::Requested {
            requirement: requirement.clone(),
            constraint: request.constraints.get(&requirement.name).cloned(),
        }),
    );
    let (mut lessons, mut families) =
        (BTreeMap::<usize, (Vec<Releases>, Finding)>::new(), BTreeMap::<usize, Vec<Releases>>::new());
    for (heading, name, ordinals) in tally.0 {
        let listing = catalog.listing(&name)?;
        let named: BTreeSet<&Version> =
            ordinals.below(listing.candidates.len()).map(|at| &listing.candidates[at].version).collect();
        let who = Releases::new(
            &name,
            listing
                .candidates
                .iter()
                .filter(|other| other.file.is_wheel() && !other.file.is_yanked && !other.version.any_prerelease())
                .map(|other| &other.version),
            &named,
        );
        let newest = ordinals.below(listing.candidates.len()).next_back();
        match heading {
            Heading::Requires(requirement) => steps.push(Step::Requires { who, requirement }),
            Heading::Unusable(why) => steps.push(Step::Unusable { who: Some(who), why }),
            Heading::Cuda(stated, _) => {
                steps.push(Step::Cuda { who, stated, need: newest.and_then(|newest| need_of(&name, newest)) })
            }
            Heading::Lesson(at)
                if learned.lessons[at].members.iter().any(|(member, test)| {
                    *member == name && matches!(test, Test::DoesNotPin(_) | Test::NeedsCuda(_))
                }) => {}
            Heading::Lesson(at) => {
                let (all, finding) =
                    lessons.entry(at).or_insert_with(|| (Vec::new(), learned.lessons[at].cause.clone()));
                // The lesson may have been learned from a release that has no part in this refusal.
                let is_stranger = |party: &Party| party.name == name && !named.contains(&party.version);
                if let Some(newest) =
                    newest.filter(|_| is_stranger(&finding.package) || finding.counterpart().is_some_and(is_stranger))
                    && let Some(wheel) = learned.read.get(&(name.clone(), newest))
                {
                    finding.restate_for(&Party { name, version: listing.candidates[newest].version.clone() }, wheel);
                }
                all.push(who);
            }
            Heading::Family(family) => families.entry(family).or_default().push(who),
        }
    }
    steps.extend(families.into_values().map(|who| Step::Family { who }));
    for (mut who, finding) in lessons.into_values() {
        who.sort_by_key(|releases| releases.name != finding.package.name);
        steps.push(Step::Link { who, finding: Box::new(finding) });
    }
    Ok(Refusal { steps })
}

/// The proof shares subtrees, and can be too deep to recurse into.
fn leaves(proof: &Proof) -> Vec<&External<Node, Choices, usize>> {
    let (mut open, mut seen, mut leaves) = (vec![proof], HashSet::new(), Vec::new());
    while let Some(tree) = open.pop() {
        match tree {
            DerivationTree::External(leaf) => leaves.push(leaf),
            DerivationTree::Derived(derived) if derived.shared_id.is_none_or(|id| seen.insert(id)) => {
                open.extend([&*derived.cause2, &*derived.cause1])
            }
            DerivationTree::Derived(_) => {}
        }
    }
    leaves
}

impl Releases {
    /// `named` among `all`, which decides what neighbours what.
    pub fn new<'a>(name: &PackageName, all: impl Iterator<Item = &'a Version>, named: &BTreeSet<&'a Version>) -> Self {
        let all: Vec<&Version> = all.chain(named.iter().copied()).collect::<BTreeSet<_>>().into_iter().collect();
        let runs = all
            .split(|version| !named.contains(version))
            .filter_map(|run| Some(((*run.first()?).clone(), (*run.last()?).clone())));
        Self { name: name.clone(), runs: runs.collect(), count: named.len() }
    }

    pub fn newest(&self) -> Option<&Version> {
        self.runs.last().map(|(_, newest)| newest)
    }
}
