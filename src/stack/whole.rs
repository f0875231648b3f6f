//! A whole stack, and what surrounds its packages.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::host::Host;
use super::package::Package;
use crate::base::pep::Requirement;
use crate::base::pep::{ExtraName, MarkerEnvironment, PackageName};
use crate::model::accelerator::{Accelerator, Claim};
use crate::model::knowledge::Projects;
use crate::model::target::{Rocm, Target};

/// Everything that decides whether some packages work together.
///
/// Say that `ext` needs `libcore.so`, and `core` 3.0 keeps that in a folder where the loader does not look. From a
/// `stack.lock` the two work, since stacklock installs a hook that loads it. From a `uv.lock` they do not. The check is
/// the same for both, and the stacks differ in their `preloads`.
#[derive(Clone)]
pub struct Stack {
    /// Sorted by name.
    pub packages: Vec<Package>,
    /// The one that its frameworks run on.
    pub accelerator: Accelerator,
    pub host: Rc<dyn Host>,
    pub preloads: Preloads,
}

/// The libraries that an import hook loads, because nothing else would.
#[derive(Clone, Default)]
pub enum Preloads {
    /// stacklock is yet to install the stack, and will write the hook that the check asks for.
    #[default]
    AsNeeded,
    /// Those at these paths. Another tool installs no hook.
    Only(BTreeSet<String>),
}

impl Preloads {
    pub fn none() -> Self {
        Self::Only(BTreeSet::new())
    }

    pub fn covers(&self, path: &str) -> bool {
        match self {
            Self::AsNeeded => true,
            Self::Only(paths) => paths.contains(path),
        }
    }
}

impl Stack {
    pub fn get(&self, name: &PackageName) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == *name)
    }

    pub fn has(&self, project: &str) -> bool {
        self.packages.iter().any(|it| it.name.as_str() == project)
    }

    /// The solver checks a stack before it has read all of it, to give up early on one that fails.
    pub fn is_partly_read(&self) -> bool {
        self.packages
            .iter()
            .any(|package| package.is_pending() || package.is_sketch())
    }

    /// The packages that no other requires. Where nobody has said what they want of a stack, it is likely these.
    pub fn leaves(&self, markers: &MarkerEnvironment) -> Vec<PackageName> {
        let mut required = BTreeSet::new();
        for package in &self.packages {
            required.extend(
                package
                    .firm_requirements(markers)
                    .map(|wanted| &wanted.name),
            );
        }
        let names = self.packages.iter().map(|package| &package.name);
        names
            .filter(|name| !required.contains(name))
            .cloned()
            .collect()
    }
}

/// Turns on the extras that `asked_for` names, and those that the packages then ask of each other.
pub fn turn_on_extras(
    packages: &mut [Package],
    asked_for: &[Requirement],
    markers: &MarkerEnvironment,
) {
    let mut open = asked_for.to_vec();
    for package in packages.iter() {
        open.extend(package.firm_requirements(markers).cloned());
    }
    while let Some(wanted) = open.pop() {
        for extra in wanted.extras {
            if let Some(package) = packages.iter_mut().find(|it| it.name == wanted.name)
                && !package.extras.contains(&extra)
            {
                package.extras.push(extra);
                open.extend(package.firm_requirements(markers).cloned());
            }
        }
    }
}

/// The packages of the extras that are there whole. An extra of one package is no sign of who asked for it.
pub fn in_whole_extras(packages: &[Package], markers: &MarkerEnvironment) -> BTreeSet<PackageName> {
    let present: BTreeSet<&PackageName> = packages.iter().map(|it| &it.name).collect();
    let mut found = BTreeSet::new();
    for package in packages {
        let mut by_extra: BTreeMap<ExtraName, BTreeSet<&PackageName>> = BTreeMap::new();
        for wanted in &package.requires {
            if let Some(extra) = wanted.extra()
                && wanted.applies(markers, Some(&extra))
            {
                by_extra.entry(extra).or_default().insert(&wanted.name);
            }
        }
        for added in by_extra.into_values() {
            if added.len() > 1 && added.is_subset(&present) {
                found.extend(added.into_iter().cloned());
            }
        }
    }
    found
}

/// The one among `options` that suits packages for which no solver has chosen one. Where they disagree, the
/// frameworks' word counts, so that it is the others that are reported.
pub fn likeliest_accelerator(
    packages: &[Package],
    options: &[Accelerator],
    target: &Target,
    projects: &Projects,
) -> Accelerator {
    let claims: Vec<Claim> = packages
        .iter()
        .filter_map(|package| Claim::of(&package.name, &package.version, projects))
        .collect();
    let dissents: Vec<Dissent> = options
        .iter()
        .map(|option| Dissent::against(*option, packages, &claims, target, projects))
        .collect();
    let least = dissents.iter().min();
    let best = options
        .iter()
        .zip(&dissents)
        .filter(|(_, dissent)| Some(*dissent) == least);
    Accelerator::preferred(best.map(|(option, _)| *option), &claims).unwrap_or(Accelerator::None)
}

/// How many packages speak against an accelerator, the weightiest kind first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Dissent {
    frameworks: usize,
    by_libraries: usize,
    by_name: usize,
}

impl Dissent {
    fn against(
        option: Accelerator,
        packages: &[Package],
        claims: &[Claim],
        target: &Target,
        projects: &Projects,
    ) -> Self {
        let mut dissent = Self::default();
        for package in packages {
            if package
                .analysis
                .as_ref()
                .is_some_and(|wheel| !wheel.runs_on(option))
            {
                dissent.by_libraries += 1;
                if projects.is_framework(package.name.as_str()) {
                    dissent.frameworks += 1;
                }
            }
            if Rocm::of(&package.version).is_some_and(|label| !option.suits_rocm_label(label)) {
                dissent.by_name += 1;
            }
        }
        dissent.by_name += claims
            .iter()
            .filter(|claim| !claim.allows(option, target))
            .count();
        dissent
    }
}
