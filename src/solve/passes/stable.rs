//! The pass for pre-releases that only a fault has led to.

use super::draft::Draft;
use crate::base::error::Result;
use crate::model::release::Prerelease;
use crate::solve::departures::ByMetadata;
use crate::solve::search::Solver;

/// The search takes a package's pre-release before it moves an earlier choice. After a fault, moving that is the lesser evil.
pub fn prefer_stable_releases(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    let Draft { request, solution } = draft;
    let preferences = &request.preferences;
    let mut unstable = Vec::from_iter(solution.packages.iter().filter(|chosen| {
        chosen.version().any_prerelease()
            && !preferences.takes_prereleases(chosen.name())
            && !preferences.is_pinned(&chosen.candidate)
    }));
    if unstable.is_empty() || !solver.learned.blames_any() {
        return Ok(None);
    }
    if let ByMetadata::Solved(plain) = solver.by_metadata_alone(request)? {
        unstable.retain(|chosen| {
            let in_uv = plain.get(chosen.name());
            !in_uv.is_some_and(|it| it.version().any_prerelease())
        });
    }
    let mut improved: Option<Draft> = None;
    for chosen in unstable {
        let best = improved.as_ref().unwrap_or(draft);
        let mut stable = best.request.without_verifying_assumptions();
        let rules = &mut stable.preferences.prerelease_package;
        rules.insert(chosen.name().clone(), Prerelease::Disallow);
        improved = Draft::solve(solver, stable)?.or(improved);
    }
    Ok(improved)
}
