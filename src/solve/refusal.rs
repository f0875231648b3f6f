//! Why there is no solution, as data.

use std::collections::BTreeSet;

use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::check::Drawback;
use crate::model::accelerator::RuntimeNeed;
use crate::model::finding::{Finding, Problem};
use crate::model::release::Exclusion;
use crate::model::target::CudaVersion;

/// Statements that cannot all hold together.
///
/// For example: the manifest asks for `torch==2.10` and for `sgl-kernel==0.3.21`, and those two do not link. `report`
/// puts them into words.
#[derive(Clone)]
pub struct Refusal {
    pub steps: Vec<Step>,
    /// What it rests on that a stack could pass with.
    pub drawbacks: Vec<Drawback>,
}

/// Some versions of one package.
#[derive(Debug, Clone, PartialEq)]
pub struct VersionRuns {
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
    /// A package that was not let go back below this version.
    Kept {
        name: PackageName,
        version: Version,
    },
    Requires {
        who: VersionRuns,
        requirement: Requirement,
    },
    /// `who` is absent for the manifest itself.
    Unusable {
        who: Option<VersionRuns>,
        why: Unusable,
    },
    /// These releases cannot stand together, or not without a project. The first has the finding's library.
    Link {
        who: Vec<VersionRuns>,
        finding: Box<Finding>,
    },
    Accelerator {
        who: VersionRuns,
        stated: Option<CudaVersion>,
        need: Option<RuntimeNeed>,
    },
    Family {
        who: Vec<VersionRuns>,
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
    /// It lacks code that other releases have, and would pass for that reason alone.
    LessToCheck,
    UrlDependency(PackageName),
    /// The rest become steps of their own.
    Accelerator,
    Lesson(usize),
}

impl Refusal {
    pub fn new(steps: Vec<Step>) -> Self {
        Self {
            steps,
            drawbacks: Vec::new(),
        }
    }

    /// For a pair that needs no search.
    pub fn of(finding: Finding) -> Self {
        let who = finding
            .parties()
            .map(|party| VersionRuns::one(&party.name, &party.version))
            .collect();
        Self::new(vec![Step::Link {
            who,
            finding: Box::new(finding),
        }])
    }

    pub fn is_about_binaries(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, Step::Link { .. } | Step::Accelerator { .. }))
    }

    /// The packages whose choices are at stake.
    pub fn names(&self) -> impl Iterator<Item = &PackageName> {
        self.steps.iter().filter_map(|step| match step {
            Step::Requested { requirement, .. } | Step::Requires { requirement, .. } => {
                Some(&requirement.name)
            }
            Step::Link { finding, .. } => match &finding.problem {
                Problem::NeedsProject { project, .. } => Some(project),
                _ => None,
            },
            _ => None,
        })
    }

    /// What packages require of others, including what no release could give within the request's constraints.
    pub fn declared(&self) -> impl Iterator<Item = &Requirement> {
        self.steps.iter().filter_map(|step| match step {
            Step::Requires { requirement, .. } => Some(requirement),
            Step::Unusable {
                who: Some(_),
                why: Unusable::NothingFits { requirement, .. },
            } => Some(&**requirement),
            _ => None,
        })
    }

    /// The source archives that only a build could tell the dependencies of.
    pub fn unknown_sources(&self) -> impl Iterator<Item = &VersionRuns> {
        self.steps.iter().filter_map(|step| match step {
            Step::Unusable {
                who,
                why: Unusable::NeedsBuild,
            } => who.as_ref(),
            _ => None,
        })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.steps.iter().filter_map(|step| {
            if let Step::Link { finding, .. } = step {
                Some(&**finding)
            } else {
                None
            }
        })
    }

    pub fn requested(&self) -> impl Iterator<Item = &Requirement> {
        self.steps.iter().filter_map(|step| match step {
            Step::Requested { requirement, .. } => Some(requirement),
            Step::Unusable {
                who: None,
                why: Unusable::NothingFits { requirement, .. },
            } => Some(&**requirement),
            _ => None,
        })
    }
}

impl VersionRuns {
    pub fn one(name: &PackageName, version: &Version) -> Self {
        Self {
            name: name.clone(),
            runs: vec![(version.clone(), version.clone())],
            count: 1,
        }
    }

    /// `named` among `all`, which decides what neighbours what.
    pub fn new<'a>(
        name: &PackageName,
        all: impl Iterator<Item = &'a Version>,
        named: &BTreeSet<&'a Version>,
    ) -> Self {
        let all: Vec<&Version> = all
            .chain(named.iter().copied())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let runs = all
            .split(|version| !named.contains(version))
            .filter_map(|run| Some(((*run.first()?).clone(), (*run.last()?).clone())));
        Self {
            name: name.clone(),
            runs: runs.collect(),
            count: named.len(),
        }
    }

    pub fn newest(&self) -> Option<&Version> {
        self.runs.last().map(|(_, newest)| newest)
    }
}
