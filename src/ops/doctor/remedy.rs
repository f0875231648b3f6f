//! The smallest change that makes a broken environment link.

use std::collections::BTreeSet;

use super::diagnosis::Diagnosis;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version, same_release};
use crate::check::Releases;
use crate::model::finding::{Finding, Problem, Severity};
use crate::model::knowledge::projects;
use crate::ops::workspace::Workspace;
use crate::solve::Solver;
use crate::sources::installed::Environment;

/// Versions to install, or `None` if changing packages would not help.
///
/// The packages at fault are solved again with all that is installed as pins. Each side gets its turn
/// to keep its version, and the answer that moves the fewest packages wins.
pub fn propose(
    workspace: &Workspace,
    environment: &Environment,
    diagnosis: &Diagnosis,
) -> Result<Option<Vec<(PackageName, Version)>>> {
    let is_about_versions = |problem: &Problem| {
        !matches!(problem, Problem::NotOnMachine { .. })
            && !matches!(problem, Problem::Symbol(missing) if missing.host_file.is_some())
    };
    let failures = || {
        diagnosis.findings.iter().filter(|finding| {
            finding.severity == Severity::Failure && is_about_versions(&finding.problem)
        })
    };
    let at_fault: BTreeSet<&PackageName> = failures()
        .flat_map(|finding| [Some(&finding.package), finding.counterpart()])
        .flatten()
        .map(|party| &party.name)
        .collect();
    if at_fault.is_empty() {
        return Ok(None);
    }
    let installed = || {
        environment
            .distributions
            .iter()
            .map(|distribution| &distribution.metadata)
    };
    // Whatever depends on those packages has a say too.
    let markers = diagnosis.target.markers()?;
    let has_a_say = installed().filter(|metadata| {
        let needs_one = metadata.requires.iter().any(|requirement| {
            at_fault.contains(&requirement.name) && requirement.applies(&markers, None)
        });
        at_fault.contains(&metadata.name)
            || projects().is_framework(metadata.name.as_str())
            || needs_one
    });
    let mut request = workspace.manifest.request(&diagnosis.target);
    request.requirements = has_a_say
        .map(|metadata| Requirement::new(metadata.name.clone(), Specifier::default()))
        .collect();
    request.preferences.pins = installed()
        .map(|metadata| {
            (
                metadata.name.clone(),
                (metadata.version.clone(), String::new()),
            )
        })
        .collect();
    request.preferences.stay_near_pins = true;
    request.imports.packages = diagnosis
        .starts
        .iter()
        .chain(at_fault.iter().copied())
        .cloned()
        .collect();
    let catalog = workspace.catalog(&mut request)?;
    for (metadata, links) in installed().zip(&diagnosis.links) {
        let is_involved = request.requirement(&metadata.name).is_some()
            || links.iter().any(|name| at_fault.contains(name));
        if !is_involved {
            continue;
        }
        let listing = catalog.listing(&metadata.name)?;
        let mut wheels = listing
            .candidates
            .iter()
            .filter(|candidate| candidate.file.is_wheel());
        let can_be_replaced = wheels.any(|wheel| {
            at_fault.contains(&metadata.name) || same_release(&metadata.version, &wheel.version)
        });
        request
            .requirements
            .retain(|requirement| requirement.name != metadata.name);
        if can_be_replaced {
            request.requirements.push(Requirement::new(
                metadata.name.clone(),
                Specifier::default(),
            ));
        } else if !at_fault.contains(&metadata.name) {
            // It was built here and works, so what it asks for and what it links to must stay.
            let declared = metadata
                .requires
                .iter()
                .filter(|requirement| requirement.applies(&markers, None));
            let linked = installed().filter(|other| links.contains(&other.name));
            let limits = declared.map(|it| (&it.name, it.specifier.clone()));
            for (name, limit) in
                limits.chain(linked.map(|it| (&it.name, Specifier::release_of(&it.version))))
            {
                request.constrain(name, &limit);
            }
        }
    }

    let mut solver = Solver::new(&catalog);
    let mut answers = Vec::new();
    for kept in at_fault.iter().take(3) {
        let mut request = request.clone();
        let Some((version, _)) = request.preferences.pins.get(*kept).cloned() else {
            continue;
        };
        request.constrain(kept, &Specifier::release_of(&version));
        if !answers.is_empty() {
            solver.stay_near_pins(&mut request, at_fault.iter().copied())?;
        }
        let Ok(solution) = solver.solve(&request)? else {
            continue;
        };
        let has_code = |name: &PackageName| {
            let fails_by_import = |finding: &Finding| {
                !finding.library.contains(".so") || matches!(finding.problem, Problem::Import(_))
            };
            failures().all(fails_by_import)
                || solution
                    .get(name)
                    .and_then(|chosen| chosen.analysis.as_ref())
                    .is_none_or(|wheel| wheel.has_code())
        };
        let is_installed = |name: &PackageName, version: &Version| {
            installed()
                .any(|metadata| metadata.name == *name && same_release(&metadata.version, version))
        };
        let moved = solution
            .packages
            .iter()
            .filter(|chosen| !is_installed(chosen.name(), chosen.version()));
        let moved: Vec<_> = moved
            .map(|chosen| (chosen.name().clone(), chosen.version().clone()))
            .collect();
        if !moved.is_empty() && at_fault.iter().all(|name| has_code(name)) {
            answers.push(moved);
        }
    }
    Ok(answers.into_iter().min_by_key(Vec::len))
}
