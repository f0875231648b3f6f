//! Runs the link check on a proposed solution, reading as little as it takes to find a fault.

use std::collections::BTreeSet;

use super::lesson::{Learned, lessons_of};
use super::{Catalog, Chosen, Request, Solution};
use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::base::sync::parallel_map;
use crate::link::{self, Context, Finding, Outcome, Problem, Severity, cuda, gpu};
use crate::model::knowledge::projects;

/// The verified solution, or `None` after learning why this one fails.
pub fn verify(
    catalog: &dyn Catalog,
    request: &Request,
    learned: &mut Learned,
    mut stack: Vec<Chosen>,
) -> Result<Option<Solution>> {
    // Most faults lie between a framework and what extends it. Finding them first spares reading
    // the gigabytes of NVIDIA wheels that a wrong torch pins.
    let is_framework = |name: &PackageName| projects().framework(name.as_str()).is_some();
    let is_first = |chosen: &Chosen| {
        request.requirement(chosen.name()).is_some()
            || is_framework(chosen.name())
            || chosen.requires.iter().any(|requirement| is_framework(&requirement.name))
    };
    let pinned: BTreeSet<_> = stack
        .iter()
        .flat_map(|chosen| &chosen.requires)
        .filter(|requirement| requirement.specifier.is_pin())
        .map(|requirement| requirement.name.clone())
        .collect();
    let is_likely_to_stay =
        |chosen: &Chosen| !pinned.contains(chosen.name()) && !projects().is_cuda_library(chosen.name().as_str());

    let mut verified = None;
    for is_last_stage in [false, true] {
        let is_due = |chosen: &Chosen| is_last_stage || is_first(chosen);
        let mut unread: Vec<&Chosen> = stack
            .iter()
            .filter(|chosen| chosen.analysis.is_none() && (is_due(chosen) || is_likely_to_stay(chosen)))
            .collect();
        unread.sort_by_key(|chosen| (!is_due(chosen), std::cmp::Reverse(chosen.candidate.file.size)));
        unread.iter().for_each(|chosen| catalog.prefetch_analysis(&chosen.candidate));
        for chosen in stack.iter_mut().filter(|chosen| chosen.analysis.is_none() && is_due(chosen)) {
            let analysis = catalog.analysis(&chosen.candidate)?;
            learned.read.insert((chosen.name().clone(), chosen.ordinal), analysis.clone());
            chosen.analysis = Some(analysis);
        }
        verified = check(catalog, request, learned, &stack)?;
        if verified.is_none() || stack.iter().all(|chosen| chosen.analysis.is_some()) {
            break;
        }
    }
    Ok(verified.map(|(mut outcome, cuda)| {
        let from_source = stack.iter().filter(|chosen| !chosen.candidate.file.is_wheel());
        let party = |chosen: &Chosen| link::Party { name: chosen.name().clone(), version: chosen.version().clone() };
        outcome.findings.extend(from_source.map(|chosen| {
            Finding::new(Severity::Unproven, party(chosen), &chosen.candidate.file.filename, Problem::SourceOnly)
        }));
        Solution { packages: stack, outcome, cuda }
    }))
}

/// Drops packages that were inferred for a library which the final stack does not use.
pub fn without_leftovers(catalog: &dyn Catalog, request: &Request, solution: Solution) -> Result<Solution> {
    let needed = solution.needed_by(request);
    if needed.len() == solution.packages.len() {
        return Ok(solution);
    }
    let smaller = needed.into_iter().map(|at| solution.packages[at].clone()).collect();
    Ok(verify(catalog, request, &mut Learned::default(), smaller)?.unwrap_or(solution))
}

fn check(
    catalog: &dyn Catalog,
    request: &Request,
    learned: &mut Learned,
    stack: &[Chosen],
) -> Result<Option<(Outcome, cuda::Solved)>> {
    let packages: Vec<_> = stack.iter().map(Chosen::for_link).collect();
    let Some(cuda) = cuda::solve(&packages, &request.target) else {
        // The solver knows the CUDA need of whatever it has read, so it will not propose this again.
        let with_need =
            stack.iter().filter(|chosen| chosen.analysis.as_ref().is_some_and(|wheel| wheel.cuda.is_some()));
        let (with_need, before): (Vec<_>, _) =
            (with_need.map(|chosen| chosen.name().clone()).collect(), learned.extent());
        let has_twin =
            |name: &PackageName| stack.iter().any(|other| projects().are_twins(name.as_str(), other.name().as_str()));
        learned.watched.extend(with_need.iter().cloned());
        learned.without_twin.extend(with_need.iter().filter(|name| !has_twin(name)).cloned());
        if learned.extent() == before {
            // Nothing else is left to blame, so no twin fits either.
            learned.without_twin.extend(with_need);
        }
        return Ok(None);
    };
    let mut outcome =
        link::check(&packages, Context { target: &request.target, cuda_major: cuda.major(), machine: None });
    for (user, about) in stack.iter().zip(&outcome.packages) {
        about.links.iter().for_each(|provider| learned.ranks.record(user.name(), stack[*provider].name()));
    }
    if outcome.failures().next().is_none() && !request.target.gpus.is_empty() {
        let findings = check_gpus(catalog, request, stack, &outcome)?;
        outcome.findings.extend(findings);
    }
    // One conflict is enough to go back on. Absent projects are no conflict, and are all added at once.
    let conflict = outcome.failures().find(|finding| !matches!(finding.problem, Problem::NeedsProject { .. }));
    let causes: Vec<&Finding> = conflict.map_or_else(|| outcome.failures().collect(), |conflict| vec![conflict]);
    if causes.is_empty() {
        return Ok(Some((outcome, cuda)));
    }
    causes.into_iter().flat_map(|cause| lessons_of(cause, stack, cuda.major())).for_each(|lesson| learned.add(lesson));
    Ok(None)
}

/// Proving absence reads a whole library, so main libraries go first, and warnings wait until all is read.
fn check_gpus(catalog: &dyn Catalog, request: &Request, stack: &[Chosen], outcome: &Outcome) -> Result<Vec<Finding>> {
    let all: Vec<(usize, &str)> = stack
        .iter()
        .enumerate()
        .flat_map(|(at, chosen)| {
            gpu::libraries_to_scan(&chosen.for_link(), &outcome.packages[at]).into_iter().map(move |path| (at, path))
        })
        .collect();
    let judge = |libraries: &[(usize, &str)]| -> Result<Vec<Finding>> {
        let scanned =
            parallel_map(libraries, 6, |&(at, path)| Ok((at, (path, catalog.coverage(&stack[at].candidate, path)?))))?;
        let of_package = |libraries: &[(usize, (&str, _))]| {
            let coverages: Vec<_> = libraries.iter().map(|(_, scanned)| scanned).cloned().collect();
            gpu::judge(&stack[libraries[0].0].for_link(), &coverages, &request.target)
        };
        Ok(scanned.chunk_by(|a, b| a.0 == b.0).flat_map(of_package).collect())
    };
    let main: Vec<_> = all.iter().copied().filter(|(_, path)| projects().is_main_library(path)).collect();
    let findings = judge(&main)?;
    let is_settled = findings.iter().any(|finding| finding.severity == Severity::Failure);
    if is_settled || stack.iter().any(|chosen| chosen.analysis.is_none()) { Ok(findings) } else { judge(&all) }
}
