//! The pass for packages that are new to a lock.

use super::draft::Draft;
use crate::base::error::Result;
use crate::base::pep::Specifier;
use crate::solve::search::Solver;

/// Keeping every pin can send a new package back by years. So the pins move, as far as that takes.
pub fn give_additions_their_newest(
    solver: &mut Solver<'_>,
    draft: &Draft,
) -> Result<Option<Draft>> {
    let Draft { request, solution } = draft;
    let preferences = &request.preferences;
    if preferences.pins.is_empty() {
        return Ok(None);
    }
    // Each addition that is not at its newest, with the versions that would be better.
    let mut held_back = Vec::new();
    for wanted in &request.requirements {
        if preferences.pins.contains_key(&wanted.name)
            || preferences.upgrade.contains(&wanted.name)
            || preferences.wants_oldest(&wanted.name)
        {
            continue;
        }
        let Some(chosen) = solution.get(&wanted.name) else {
            continue;
        };
        let newer = wanted
            .specifier
            .and(&Specifier::newer_than(chosen.version()));
        let listing = solver.catalog.listing(&wanted.name)?;
        if listing
            .candidates
            .iter()
            .any(|other| newer.contains(&other.version))
        {
            held_back.push((&wanted.name, newer));
        }
    }
    if held_back.is_empty() {
        return Ok(None);
    }

    let mut unpinned = request.without_verifying_assumptions();
    unpinned.preferences.pins.clear();
    let Some(fresh) = solver.solve_strictly(&unpinned)?.solution() else {
        return Ok(None);
    };
    let mut raised = request.clone();
    for (name, newer) in held_back {
        if let Some(chosen) = fresh.get(name)
            && newer.contains(chosen.version())
        {
            raised.constrain(name, &Specifier::at_least(chosen.version()));
        }
    }
    Draft::solve(solver, raised)
}
