//! The pass that undoes what the search has moved without need.

use super::draft::Draft;
use crate::base::error::Result;
use crate::base::pep::Specifier;
use crate::solve::departures::Departures;
use crate::solve::order::Pin;
use crate::solve::search::Solver;

/// A fault changes the order of the search, and that can move packages which have no part in it. So this starts from uv's
/// answer, pins one cause after another, and takes the first stack that passes.
pub fn keep_the_rest_as_uv_has_it(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    let Draft { request, solution } = draft;
    if request.preferences.stay_near_pins || !solver.learned.blames_any() {
        return Ok(None);
    }
    let Some(mut departures) = Departures::start(solver, request, solution)? else {
        return Ok(None);
    };
    while !departures.has_arrived() {
        let mut exact = request.without_verifying_assumptions();
        for plain in &departures.plain.packages {
            exact.constrain(plain.name(), &Specifier::release_of(plain.version()));
        }
        // The earlier passes have chosen among the builds of a release.
        for chosen in &solution.packages {
            let pin = Pin::of_file(chosen.version(), &chosen.candidate.file.filename);
            exact.preferences.pins.insert(chosen.name().clone(), pin);
        }
        if let Some(solution) = solver.solve_strictly(&exact)?.solution() {
            let request = request.clone();
            return Ok(Some(Draft { request, solution }));
        }
        if departures.step(solver)?.is_none() {
            break;
        }
    }
    Ok(None)
}
