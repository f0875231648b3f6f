//! What to loosen in a manifest that was refused.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tracing::info_span;

use super::search::{fewest_moves, nearby};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::base::{limits, text};
use crate::model::device::Unusable;
use crate::model::finding::{Finding, Problem};
use crate::model::target::{CudaConstraint, Gpu, Python};
use crate::solve::Step;
use crate::solve::{Pin, Refusal, Request, Solver};

/// How many of the manifest's requirements are tried.
const MOST_REQUIREMENTS: usize = 3;

/// A change to the manifest that was verified to solve.
pub enum Fix {
    Allow(PackageName, Version),
    AllowCuda(String),
    UsePython(Python),
}

/// Loosens one thing at a time, providers first, and returns the first change that solves. It ends with an error once
/// it has read what advice is worth.
pub fn loosen(
    solver: &mut Solver<'_>,
    request: &Request,
    refusal: &Refusal,
) -> Result<Option<Fix>> {
    if !refusal.is_about_binaries() {
        return Ok(None);
    }
    let _span = info_span!("hint").entered();
    solver.limit_reading(limits::ADVICE_WHEEL_BYTES);
    let request = Request {
        wants_warnings: false,
        ..request.clone()
    };
    let mut limited: Vec<&Requirement> = refusal
        .requested()
        .filter(|wanted| !wanted.specifier.is_any())
        .collect();
    limited.sort_by_key(|wanted| {
        Reverse(solver.depth_as_provider(&wanted.name, &request.knowledge.projects))
    });
    for requirement in limited.into_iter().take(MOST_REQUIREMENTS) {
        if let Some(version) = nearest_version_that_solves(solver, &request, refusal, requirement)?
        {
            return Ok(Some(Fix::Allow(requirement.name.clone(), version)));
        }
    }

    let is_about_cuda = refusal
        .steps
        .iter()
        .any(|step| matches!(step, Step::Accelerator { .. }));
    if !is_about_cuda || request.target.cuda.is_any() || request.target.rocm.is_some() {
        return Ok(None);
    }
    let mut any_cuda = request;
    any_cuda.target.cuda = CudaConstraint::Any;
    let solution = fewest_moves(&mut solver.afresh(), &any_cuda, &BTreeSet::new())?.solution();
    Ok(solution.map(|solution| Fix::AllowCuda(solution.accelerator.cuda_in_words())))
}

fn nearest_version_that_solves(
    solver: &mut Solver<'_>,
    request: &Request,
    refusal: &Refusal,
    requirement: &Requirement,
) -> Result<Option<Version>> {
    let name = &requirement.name;
    let listing = solver.catalog().listing(name)?;
    let Some(newest) = listing.fitting(&requirement.specifier).next_back() else {
        return Ok(None);
    };
    let asked_for = &listing.candidates[newest].version;
    // A provider usually broke its extensions by moving on, so look back before looking ahead.
    let mut directions = [
        Specifier::older_than(asked_for),
        Specifier::newer_than(asked_for),
    ];
    if !request.knowledge.projects.is_provider(name.as_str())
        || refusal.findings().any(needs_newer_provider)
    {
        directions.reverse();
    }
    for direction in directions {
        let mut loosened = request.without_verifying_assumptions();
        loosened.respecify(name, &direction.and(&nearby(&listing, asked_for)));
        loosened
            .preferences
            .pins
            .insert(name.clone(), Pin::of_version(asked_for));
        // The others are free to move as far as they must.
        loosened.preferences.upgrade.extend(
            request
                .requirements
                .iter()
                .map(|wanted| wanted.name.clone()),
        );
        // A release without native code is no fix for one that has it.
        if let Some(solution) = fewest_moves(solver, &loosened, &BTreeSet::new())?.solution()
            && solver.shortfalls(&loosened, &solution)?.is_empty()
        {
            return Ok(solution.get(name).map(|chosen| chosen.version().clone()));
        }
    }
    Ok(None)
}

fn needs_newer_provider(finding: &Finding) -> bool {
    match &finding.problem {
        Problem::Symbol(missing) => missing.version.is_some(),
        Problem::NoDeviceCode {
            gpu: Gpu::Nvidia(sm),
            has: Unusable::OtherGpus { cubins, .. },
            ..
        } => cubins
            .iter()
            .flat_map(|code| text::numbers(code))
            .all(|arch| arch < *sm),
        _ => false,
    }
}
