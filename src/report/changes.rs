//! What a new lock changes, and what is worth knowing about how it was chosen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::finding::summaries;
use crate::base::error::Error;
use crate::base::pep::{PackageName, Version};
use crate::base::text;
use crate::check::Question;
use crate::formats::lock::{Lock, LockedTarget};
use crate::formats::manifest::Manifest;
use crate::model::accelerator::Claim;
use crate::model::finding::{Party, Problem, Severity};
use crate::model::index_file::URLS;
use crate::model::knowledge::projects;
use crate::model::source::PackageSource;
use crate::model::target::Python;
use crate::solve::{Request, Shortfall, Solution, UntrueBound};

/// A package's versions over all targets, before and after.
#[derive(Serialize)]
pub struct Change {
    name: PackageName,
    from: Vec<Version>,
    to: Vec<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<PackageSource>,
}

pub fn changes(old: Option<&Lock>, new: &Lock) -> Vec<Change> {
    let mut files: BTreeMap<&PackageName, [BTreeSet<(&Version, String)>; 2]> = BTreeMap::new();
    for (side, lock) in [old, Some(new)].into_iter().enumerate() {
        for package in lock.into_iter().flat_map(|lock| &lock.packages) {
            files.entry(&package.name).or_default()[side]
                .insert((&package.version, package.identity()));
        }
    }
    let source = |name: &PackageName| {
        new.packages
            .iter()
            .find(|package| package.name == *name)?
            .source
            .clone()
    };
    let versions = |files: &BTreeSet<(&Version, String)>| {
        files
            .iter()
            .map(|(version, _)| (*version).clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    files
        .into_iter()
        .filter(|(_, [old, new])| old != new)
        .map(|(name, [old, new])| Change {
            name: name.clone(),
            from: versions(&old),
            to: versions(&new),
            source: source(name),
        })
        .collect()
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |versions: &[Version]| {
            text::join(versions.iter().map(|version| format!("v{version}")), ", ")
        };
        let Self {
            name,
            from,
            to,
            source,
        } = self;
        if let Some(source) = source {
            let known: Vec<Version> = to
                .iter()
                .filter(|version| !source.hides(version))
                .cloned()
                .collect();
            let label = format!("{name} {}", list(&known));
            return write!(
                f,
                "{} {} ({source})",
                if from.is_empty() { "Added" } else { "Updated" },
                label.trim_end()
            );
        }
        match (from.is_empty(), to.is_empty()) {
            (true, _) => write!(f, "Added {name} {}", list(to)),
            (_, true) => write!(f, "Removed {name} {}", list(from)),
            _ if from == to => write!(
                f,
                "Updated {name} {} (another file, with another sha256)",
                list(to)
            ),
            _ => write!(f, "Updated {name} {} -> {}", list(from), list(to)),
        }
    }
}

/// Doubts about the chosen files that come from their index, and so may differ between mirrors.
pub fn cautions(manifest: &Manifest, request: &Request, solution: &Solution) -> Vec<String> {
    let mut cautions = Vec::new();
    let mut undated = BTreeSet::new();
    for chosen in &solution.packages {
        let (name, version, file) = (chosen.name(), chosen.version(), &chosen.candidate.file);
        if file.is_yanked {
            cautions.push(format!("{name} {version} is yanked"));
        }
        if file.hashes.len() > 1 {
            cautions.push(format!(
                "{} is listed with {} different hashes, so it was downloaded and hashed",
                file.filename,
                file.hashes.len()
            ));
        }
        if manifest.resolve.exclude_newer.is_some()
            && file.uploaded.is_none()
            && chosen.candidate.index != URLS
            && chosen.candidate.given.is_none()
        {
            undated.insert(name);
        }
        let asked = request
            .requirement(name)
            .into_iter()
            .flat_map(|requirement| &requirement.extras);
        cautions.extend(
            asked
                .filter(|extra| !chosen.metadata.extras.contains(extra))
                .map(|extra| format!("{name} {version} has no extra named `{extra}`")),
        );
    }
    if !undated.is_empty() {
        cautions.push(format!(
            "`exclude-newer` does not apply to {}: their index gives no upload times",
            text::join(undated, ", ")
        ));
    }
    let runtimes = solution
        .packages
        .iter()
        .filter(|chosen| projects().is_cuda_runtime(chosen.name().as_str()));
    let majors: Vec<_> = runtimes
        .filter_map(|chosen| Claim::of(chosen.name(), chosen.version(), projects()))
        .map(|claim| claim.version.major)
        .collect();
    if !majors.is_empty()
        && majors
            .iter()
            .all(|major| Some(*major) != solution.accelerator.cuda_major())
    {
        cautions.push(format!(
            "the stack's CUDA is {}, but it installs the runtime of CUDA {}, which no library names as needed",
            solution.accelerator.cuda_in_words(),
            text::join(majors, " and ")
        ));
    }
    cautions
}

/// `fault` is what kept that lock from being read.
pub fn adopted_pins(file: &str, fault: Option<Error>) -> String {
    match fault {
        None => format!("the pins of {file} were kept where they could be"),
        Some(error) => format!("the pins of {file} were not used: {error}"),
    }
}

pub fn passed_over(user: &Party, needed: &PackageName) -> String {
    format!("{user} was passed over, because no index lists any file of {needed}")
}

pub fn implied_target(
    LockedTarget {
        python, platform, ..
    }: &LockedTarget,
) -> String {
    format!(
        "the lock is for Python {python} on {platform}; to name another machine, add [tool.stacklock.target]"
    )
}

pub fn idle_waiver(name: &PackageName) -> String {
    format!("{name} is not in the stack, so its waiver does nothing")
}

pub fn idle_upgrade(name: &PackageName) -> String {
    format!("{name} is not in the stack, so it was not upgraded")
}

pub fn asked_another_python(python: Python, built: &str) -> String {
    format!(
        "there is no python{} here, so the dependencies of {built} are those for another Python",
        python.series()
    )
}

pub fn shortfall(
    Shortfall {
        chosen,
        lacks,
        passed_over,
    }: &Shortfall<'_>,
) -> String {
    let file = format!("{} {}", chosen.name(), chosen.version());
    match lacks {
        Question::IsBuiltFor(family) => {
            format!(
                "{file} was chosen only because it is not built for {family}; the builds that are do not link"
            )
        }
        _ if passed_over == chosen.version() => {
            format!(
                "{} was chosen because that release's native wheel does not link",
                chosen.candidate.file.filename
            )
        }
        _ => format!(
            "{file} was chosen only because it has no native code to check; the releases that have some do not link"
        ),
    }
}

/// Each machine's findings of one severity, a line each.
pub fn lock_findings(lock: &Lock, severity: Severity) -> Vec<String> {
    lock.per_target(|target| summaries(&target.findings, severity))
}

/// A line for each package that brings a CUDA major of its own.
pub fn second_cudas(solution: &Solution) -> impl Iterator<Item = String> {
    solution
        .report
        .faults
        .iter()
        .filter_map(|fault| match &fault.finding.problem {
            Problem::OtherAccelerator { need } => Some(format!(
                "{} runs on {}, side by side with the stack's CUDA {}",
                fault.finding.package,
                super::finding::runtime(need),
                solution.accelerator.cuda_in_words()
            )),
            _ => None,
        })
}

pub fn untrue_bound(bound: &UntrueBound) -> String {
    let UntrueBound {
        requirement,
        oldest_allowed,
        oldest_passing,
    } = bound;
    let name = &requirement.name;
    format!(
        "`{requirement}` allows {name} {oldest_allowed}, but the oldest that passes is {oldest_passing}; write `{name}>={oldest_passing}`"
    )
}
