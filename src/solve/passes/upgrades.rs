//! The pass for `--upgrade-package` on an indirect dependency.

use super::draft::Draft;
use crate::base::error::Result;
use crate::base::pep::{Requirement, Specifier};
use crate::solve::search::Solver;

/// A dependency is reached only after its user's pin is kept. To go first, it has to be requested.
pub fn put_upgrades_first(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    let request = &draft.request;
    let mut widened = request.clone();
    for name in &request.preferences.upgrade {
        if request.requirement(name).is_none() {
            widened
                .requirements
                .push(Requirement::new(name.clone(), Specifier::default()));
        }
    }
    if widened.requirements.len() == request.requirements.len() {
        return Ok(None);
    }
    // What the manifest names is not downgraded for the sake of a dependency.
    for wanted in &mut widened.requirements {
        if let Some(pin) = request.preferences.pins.get(&wanted.name) {
            wanted.specifier = wanted.specifier.and(&Specifier::at_least(&pin.version));
        }
    }
    let Some(upgraded) = Draft::solve(solver, widened)? else {
        return Ok(None);
    };
    // Its users may have moved to releases that do without it.
    let has_no_leftover = upgraded.solution.needed_by(&request.requirements).len()
        == upgraded.solution.packages.len();
    Ok(has_no_leftover.then_some(upgraded))
}
