//! The passing stack that is nearest to some pins.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier, Version};
use crate::model::release::Listing;
use crate::solve::{Request, Resolution, Solution, Solver};

/// How many suspects get a turn at keeping their version.
const MOST_TURNS: usize = 3;
/// How far each way a rival to a known answer is looked for. Advice is not worth reading a project's whole history.
const NEARBY_RELEASES: usize = 12;

/// The solution that moves the fewest of the request's pins.
///
/// A solve keeps the extension and moves what it links to. That may move torch and a dozen NVIDIA wheels where moving one
/// kernel would do. So each of the `suspects` gets a turn at staying, and the cheapest answer wins.
pub fn fewest_moves(
    solver: &mut Solver<'_>,
    request: &Request,
    suspects: &BTreeSet<PackageName>,
) -> Result<Resolution> {
    let mut request = request.clone();
    request.preferences.stay_near_pins = true;
    let mut best = match solver.solve(&request)? {
        Resolution::Solved(solution) => solution,
        refused => return Ok(refused),
    };
    let mut pinned_suspects = request.preferences.pins.clone();
    pinned_suspects.retain(|name, _| suspects.contains(name));
    let mut near_pins = request.without_verifying_assumptions();
    for (name, pin) in &pinned_suspects {
        near_pins.constrain(
            name,
            &nearby(&*solver.catalog().listing(name)?, &pin.version),
        );
    }
    for (name, pin) in pinned_suspects.iter().take(MOST_TURNS) {
        let mut keeping = near_pins.clone();
        keeping.constrain(name, &Specifier::release_of(&pin.version));
        if let Resolution::Solved(rival) = solver.solve(&keeping)?
            && moves(&request, &rival) < moves(&request, &best)
            && solver.shortfalls(&keeping, &rival)?.is_empty()
        {
            best = rival;
        }
    }
    Ok(Resolution::Solved(best))
}

fn moves(request: &Request, solution: &Solution) -> usize {
    solution
        .packages
        .iter()
        .filter(|chosen| !request.preferences.is_pinned(&chosen.candidate))
        .count()
}

/// The releases around `version`.
pub fn nearby(listing: &Listing, version: &Version) -> Specifier {
    let wheels = listing
        .candidates
        .iter()
        .filter(|candidate| candidate.file.is_wheel());
    let mut versions: Vec<Version> = wheels
        .map(|wheel| wheel.version.clone().without_local())
        .collect();
    versions.dedup();
    let at = versions.partition_point(|other| other < version);
    let mut range = Specifier::default();
    if let Some(too_old) = at.checked_sub(NEARBY_RELEASES + 1) {
        range = Specifier::newer_than(&versions[too_old]);
    }
    if let Some(newest) = versions.get(at + NEARBY_RELEASES) {
        range = range.and(&Specifier::at_most(newest));
    }
    range
}
