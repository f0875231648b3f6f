//! How source packages are built: in which order, with which tools, and against what.

use crate::base::pep::{Origin, PackageName, Requirement};
use crate::formats::lock::{Lock, LockedPackage, LockedTarget};
use crate::model::knowledge::projects;

pub struct SourceBuild<'a> {
    pub package: &'a LockedPackage,
    pub isolation: Isolation,
    /// What the build needs and the lock does not supply.
    pub tools: Vec<&'a Requirement>,
    pub variables: Vec<(&'a str, &'a str)>,
}

/// Whether a build sees the locked packages, or only tools of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    /// It is built in the environment, and so against the locked torch.
    Locked,
    /// The installer gives it an environment of its own.
    Isolated,
    /// In the environment, and apart from it if that fails.
    Either,
}

impl Isolation {
    /// As `build` in `install.sh` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Locked => "locked",
            Self::Isolated => "isolated",
            Self::Either => "either",
        }
    }
}

/// Each after the source packages that it needs, at any depth.
pub fn builds<'a>(lock: &'a Lock, target: &LockedTarget) -> Vec<SourceBuild<'a>> {
    let sources = lock
        .packages_for(target)
        .into_iter()
        .filter(|package| package.is_built());
    let mut sources: Vec<_> = sources
        .map(|package| (needed_by(lock, target, package), package))
        .collect();
    // What a package needs is a part of what its users need.
    sources.sort_by_key(|(needed, _)| needed.len());
    sources
        .into_iter()
        .map(|(needed, package)| build(lock, target, package, &needed))
        .collect()
}

fn build<'a>(
    lock: &'a Lock,
    target: &LockedTarget,
    package: &'a LockedPackage,
    needed: &[&LockedPackage],
) -> SourceBuild<'a> {
    let settings = lock.inputs.build.get(&package.name);
    let is_supplied = |wanted: &&Requirement| {
        lock.package(target, &wanted.name).is_some_and(|locked| {
            projects().is_provider(locked.name.as_str())
                || wanted.specifier.contains(&locked.version) && wanted.extras.is_empty()
        })
    };
    let is_legacy = package.metadata_from != Some(Origin::Pyproject);
    let isolation = match package.metadata_from {
        // Locks of stacklock 0.1 do not say what a build needs.
        None => Isolation::Isolated,
        // A project's own code mostly has nothing to compile, and many tools that do not work without isolation.
        Some(_)
            if !package.is_file()
                && settings.is_none()
                && !package
                    .build_requires
                    .iter()
                    .any(|tool| projects().is_framework(tool.name.as_str()))
                && !is_legacy =>
        {
            Isolation::Isolated
        }
        Some(_)
            if settings.is_some()
                || needed
                    .iter()
                    .any(|other| projects().is_framework(other.name.as_str())) =>
        {
            Isolation::Locked
        }
        Some(_) => Isolation::Either,
    };
    let variables = settings
        .into_iter()
        .flat_map(|settings| &settings.env)
        .map(|(name, value)| (name.as_str(), value.as_str()));
    SourceBuild {
        package,
        isolation,
        tools: package
            .build_requires
            .iter()
            .filter(|wanted| !is_supplied(wanted))
            .collect(),
        variables: variables.collect(),
    }
}

/// The package, and the locked ones that it needs to be built or to run.
pub fn needed_by<'a>(
    lock: &'a Lock,
    target: &LockedTarget,
    package: &'a LockedPackage,
) -> Vec<&'a LockedPackage> {
    let (mut needed, mut next) = (vec![package], 0);
    while let Some(&user) = needed.get(next) {
        let to_run = user
            .dependencies_for(target)
            .map(|dependency| &dependency.name);
        let names: Vec<&PackageName> = to_run
            .chain(user.build_requires.iter().map(|wanted| &wanted.name))
            .collect();
        for other in names
            .into_iter()
            .filter_map(|name| lock.package(target, name))
        {
            needed.extend(
                needed
                    .iter()
                    .all(|known| known.name != other.name)
                    .then_some(other),
            );
        }
        next += 1;
    }
    needed
}
