//! What each extra and group adds. Each is solved again alone, at the versions of the whole, since what a
//! binary needs depends on what else is there.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::formats::lock::LockedPart;
use crate::formats::manifest::{Manifest, Part, Parts, Variant};
use crate::model::toolchain::Compiles;
use crate::ops::workspace::meaning;
use crate::solve::{Pin, Refusal, Request, Resolution, Solution, Solver};

#[derive(Default)]
pub struct Shares {
    /// Those that are required whatever is chosen.
    pub host_libraries: Vec<String>,
    pub compiles: Vec<Compiles>,
    pub parts: BTreeMap<Part, LockedPart>,
}

pub enum WithParts {
    /// The whole, with all parts on.
    Solved(Box<Solution>, Shares),
    Refused(Refusal),
}

pub fn solve(
    solver: &mut Solver<'_>,
    manifest: &Manifest,
    variant: &Variant,
    request: &Request,
) -> Result<WithParts> {
    let mut request = request.clone();
    loop {
        let whole = match solver.solve(&request)? {
            Resolution::Solved(whole) => whole,
            Resolution::Refused(refusal) => return Ok(WithParts::Refused(refusal)),
        };
        if variant.parts.is_empty() {
            let shares = shares(&whole, &whole, Vec::new());
            return Ok(WithParts::Solved(whole, shares));
        }
        let mut alone = Vec::new();
        for part in [None].into_iter().chain(variant.parts.iter().map(Some)) {
            let flat = manifest.flat(&variant.machine, &Parts::from_iter(part.cloned()))?;
            let mut requirements = flat.requirements(&variant.machine);
            for wanted in &mut requirements {
                wanted.name = meaning(solver.catalog(), &wanted.name)?;
            }
            match solver.solve(&within(&request, &whole, requirements))? {
                Resolution::Solved(solution) => alone.push(*solution),
                Resolution::Refused(refusal) => return Ok(WithParts::Refused(refusal)),
            }
        }
        // Alone, a part may need a package for a library that another part carries.
        let packages = alone.iter().flat_map(|solution| &solution.packages);
        let more = Vec::from_iter(packages.filter(|it| whole.get(it.name()).is_none()));
        if more.is_empty() {
            let always = alone.remove(0);
            let shares = shares(
                &whole,
                &always,
                variant.parts.iter().cloned().zip(alone).collect(),
            );
            return Ok(WithParts::Solved(whole, shares));
        }
        for chosen in more {
            request.require(chosen.name(), &Specifier::default());
            let pin = Pin::of_file(chosen.version(), &chosen.candidate.file.filename);
            request.preferences.pins.insert(chosen.name().clone(), pin);
        }
    }
}

/// The request for these requirements, at the very files of the whole.
fn within(request: &Request, whole: &Solution, requirements: Vec<Requirement>) -> Request {
    let mut request = Request {
        requirements,
        ..request.without_verifying_assumptions()
    };
    request.preferences.upgrade.clear();
    for chosen in &whole.packages {
        request.constrain(chosen.name(), &Specifier::identical(chosen.version()));
        let pin = Pin::of_file(chosen.version(), &chosen.candidate.file.filename);
        request.preferences.pins.insert(chosen.name().clone(), pin);
    }
    request
}

fn names(solution: &Solution) -> BTreeSet<PackageName> {
    solution
        .packages
        .iter()
        .map(|chosen| chosen.name().clone())
        .collect()
}

fn host_libraries(solution: &Solution) -> BTreeSet<String> {
    let required = solution
        .report
        .host_libraries
        .iter()
        .filter(|(_, is_required)| **is_required);
    required.map(|(soname, _)| soname.clone()).collect()
}

fn shares(whole: &Solution, always: &Solution, parts: Vec<(Part, Solution)>) -> Shares {
    let known: BTreeSet<PackageName> = parts
        .iter()
        .map(|(_, alone)| alone)
        .chain([always])
        .flat_map(names)
        .collect();
    // What only a combination needs goes with each part.
    let of_combinations = &names(whole) - &known;
    let added = |alone: &Solution| LockedPart {
        packages: Vec::from_iter(&(&names(alone) - &names(always)) | &of_combinations),
        host_libraries: Vec::from_iter(&host_libraries(alone) - &host_libraries(always)),
    };
    // Kernels that only some part has prebuilt are compiled without it.
    let mut compiles = whole.report.compiles.clone();
    for alone in parts.iter().map(|(_, alone)| alone).chain([always]) {
        for own in alone
            .report
            .compiles
            .iter()
            .filter(|it| !it.needs.is_empty())
        {
            if let Some(entry) = compiles.iter_mut().find(|it| it.package == own.package) {
                entry.needs.clone_from(&own.needs);
            }
        }
    }
    Shares {
        compiles,
        host_libraries: Vec::from_iter(host_libraries(always)),
        parts: parts
            .iter()
            .map(|(part, alone)| (part.clone(), added(alone)))
            .collect(),
    }
}
