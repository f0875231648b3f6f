//! Which packages of a broken stack are solved again.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::base::pep::{MarkerEnvironment, PackageName, Requirement, Specifier, same_release};
use crate::base::sync::parallel_map;
use crate::check::{Releases, Report};
use crate::model::finding::Problem;
use crate::solve::{Pin, Request};
use crate::stack::{Package, PackageId, Source, Stack};

/// The part of a stack that a repair may move. The rest stays, and its requirements become constraints.
///
/// If a kernel fails with torch, the scope starts with those two and all that depends on them. Jupyter and its hundred
/// dependencies are then neither read nor touched, whatever state they are in.
pub struct Scope<'a> {
    stack: &'a Stack,
    report: &'a Report,
    markers: MarkerEnvironment,
    pub suspects: BTreeSet<PackageName>,
    members: BTreeSet<PackageName>,
    /// Members and their dependencies that no index could give again, such as one that was built here. They stay too.
    irreplaceable: BTreeSet<PackageName>,
}

impl<'a> Scope<'a> {
    pub fn new(stack: &'a Stack, report: &'a Report, request: &Request) -> Result<Self> {
        let mut scope = Self {
            stack,
            report,
            markers: request.target.markers()?,
            suspects: suspects(report),
            members: BTreeSet::new(),
            irreplaceable: BTreeSet::new(),
        };
        for package in &stack.packages {
            if let Source::Missing = package.source {
                scope.suspects.insert(package.name.clone());
            }
        }
        Ok(scope)
    }

    /// Takes in these packages, and whatever requires or links to one that is in. Says whether any was new.
    pub fn widen(
        &mut self,
        names: &BTreeSet<PackageName>,
        releases: &dyn Releases,
    ) -> Result<bool> {
        let packages = &self.stack.packages;
        let before = self.members.len();
        while let Some(next) = (0..packages.len()).map(PackageId).find(|id| {
            let name = &packages[*id].name;
            !self.members.contains(name) && (names.contains(name) || self.uses_a_member(*id))
        }) {
            self.members.insert(packages[next].name.clone());
        }
        let in_the_solve = self.reached_from(|name| self.members.contains(name));
        let in_the_solve: Vec<&Package> = packages
            .iter()
            .filter(|it| in_the_solve.contains(&it.name))
            .collect();
        let suspects = &self.suspects;
        let answers = parallel_map(&in_the_solve, 16, |package| {
            can_be_replaced(package, suspects.contains(&package.name), releases)
        })?;
        for (package, can_be_replaced) in in_the_solve.into_iter().zip(answers) {
            if !can_be_replaced {
                self.irreplaceable.insert(package.name.clone());
            }
        }
        Ok(self.members.len() > before)
    }

    fn uses_a_member(&self, id: PackageId) -> bool {
        let required = self.stack.packages[id]
            .firm_requirements(&self.markers)
            .map(|wanted| &wanted.name);
        required
            .chain(self.linked_by(id).map(|other| &other.name))
            .any(|name| self.members.contains(name))
    }

    fn linked_by(&self, id: PackageId) -> impl Iterator<Item = &'a Package> {
        let links = self
            .report
            .packages
            .get(id.0)
            .into_iter()
            .flat_map(|about| &about.links);
        links.map(|other| &self.stack.packages[*other])
    }

    pub fn must_stay(&self, name: &PackageName) -> bool {
        self.irreplaceable.contains(name)
    }

    /// Whether the package is solved again.
    pub fn may_move(&self, name: &PackageName) -> bool {
        self.members.contains(name) && !self.irreplaceable.contains(name)
    }

    /// The packages outside the scope that limit any of these.
    pub fn outsiders_limiting(&self, names: &BTreeSet<&PackageName>) -> BTreeSet<PackageName> {
        let mut outsiders = BTreeSet::new();
        for package in self
            .stack
            .packages
            .iter()
            .filter(|package| !self.members.contains(&package.name))
        {
            let mut requirements = package.firm_requirements(&self.markers);
            if requirements.any(|wanted| names.contains(&wanted.name) && !wanted.specifier.is_any())
            {
                outsiders.insert(package.name.clone());
            }
        }
        outsiders
    }

    /// The request for the members, with all of the stack as pins. `project` has what the project itself demands.
    pub fn request(&self, project: &Request) -> Request {
        let mut request = project.clone();
        request.preloads = self.stack.preloads.clone();
        request.excluded.extend(self.irreplaceable.iter().cloned());
        for wanted in std::mem::take(&mut request.requirements) {
            if self.may_move(&wanted.name) {
                request.requirements.push(wanted);
            } else {
                request.constrain(&wanted.name, &wanted.specifier);
            }
        }
        for (at, package) in self.stack.packages.iter().enumerate() {
            let pin = match &package.source {
                Source::Missing => continue,
                Source::Index(candidate) => {
                    Pin::of_file(&package.version, &candidate.file.filename)
                }
                Source::AtHand(_) | Source::Unbuilt => Pin::of_version(&package.version),
            };
            request.preferences.pins.insert(package.name.clone(), pin);
            if !self.may_move(&package.name) {
                self.constrain_for(PackageId(at), &mut request);
            }
        }
        self.require_roots(&mut request);
        request
    }

    /// Keeps what a package that stays has now. A requirement that it does without today is not the repair's concern.
    fn constrain_for(&self, id: PackageId, request: &mut Request) {
        let package = &self.stack.packages[id];
        for wanted in package.firm_requirements(&self.markers) {
            let is_met = self
                .stack
                .get(&wanted.name)
                .is_some_and(|other| wanted.specifier.contains(&other.version));
            if is_met && !request.overrides.contains_key(&wanted.name) {
                request.constrain(&wanted.name, &wanted.specifier);
            }
        }
        // It works, and cannot be had for another release of what it links to.
        if self.irreplaceable.contains(&package.name) && !self.suspects.contains(&package.name) {
            for provider in self.linked_by(id) {
                request.constrain(&provider.name, &Specifier::release_of(&provider.version));
            }
        }
    }

    /// Asks for the members that no other leads to, and for one of each circle.
    fn require_roots(&self, request: &mut Request) {
        let mut movable: Vec<&Package> = self
            .stack
            .packages
            .iter()
            .filter(|it| self.may_move(&it.name))
            .collect();
        let required: BTreeSet<&PackageName> = movable
            .iter()
            .flat_map(|user| user.firm_requirements(&self.markers))
            .map(|wanted| &wanted.name)
            .collect();
        movable.sort_by_key(|package| required.contains(&package.name));
        let mut reached = BTreeSet::new();
        for package in movable {
            if reached.contains(&package.name) {
                continue;
            }
            if request.requirement(&package.name).is_none() {
                let mut root = Requirement::new(package.name.clone(), Specifier::default());
                root.extras.clone_from(&package.extras);
                request.requirements.push(root);
            }
            self.reach_from(package, &mut reached);
        }
    }

    /// The packages for which `is_start` holds, and all that they lead to.
    pub fn reached_from(
        &self,
        is_start: impl Fn(&PackageName) -> bool,
    ) -> BTreeSet<&'a PackageName> {
        let mut reached = BTreeSet::new();
        for start in self
            .stack
            .packages
            .iter()
            .filter(|package| is_start(&package.name))
        {
            self.reach_from(start, &mut reached);
        }
        reached
    }

    fn reach_from(&self, start: &'a Package, reached: &mut BTreeSet<&'a PackageName>) {
        let mut open = vec![start];
        while let Some(package) = open.pop() {
            if reached.insert(&package.name) {
                open.extend(
                    package
                        .firm_requirements(&self.markers)
                        .filter_map(|wanted| self.stack.get(&wanted.name)),
                );
            }
        }
    }
}

fn can_be_replaced(package: &Package, is_suspect: bool, releases: &dyn Releases) -> Result<bool> {
    let takes_any_release = match package.source {
        Source::Unbuilt => return Ok(false),
        Source::Missing => return Ok(true),
        Source::Index(_) => false,
        // What is installed and broken may give way to any wheel of its name, even if it was built here.
        Source::AtHand(_) => is_suspect,
    };
    let listing = releases.listing(&package.name)?;
    Ok(listing.candidates.iter().any(|other| {
        other.given.is_none()
            && (other.file.is_wheel() || package.built_from.is_some())
            && (takes_any_release || same_release(&other.version, &package.version))
    }))
}

/// The packages of which another release might mend a failure. What the machine lacks is no matter of versions.
pub fn suspects(report: &Report) -> BTreeSet<PackageName> {
    let mut suspects = BTreeSet::new();
    for fault in report.failures() {
        let is_the_machines = match &fault.finding.problem {
            Problem::NotOnMachine { installed_at, .. } => installed_at.is_none(),
            Problem::Symbol(missing) => missing.host_file.is_some(),
            _ => false,
        };
        if !is_the_machines {
            suspects.extend(fault.evidence.suspects.iter().cloned());
        }
    }
    suspects
}
