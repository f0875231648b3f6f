//! Preferences that one search cannot express. Each is a pass that searches again with a changed request.

mod additions;
mod builds;
mod draft;
mod upgrades;

use super::search::Solver;
use crate::base::error::Result;

pub use draft::Draft;

pub struct Pass {
    pub name: &'static str,
    /// `None` leaves the draft as it is. No pass can turn a solution into a refusal.
    pub improve: fn(&mut Solver<'_>, &Draft) -> Result<Option<Draft>>,
}

/// In the order in which they run.
pub const PASSES: [Pass; 4] = [
    // An indirect dependency that is to be upgraded gets its newest version, and pins give way to it.
    Pass {
        name: "upgrades first",
        improve: upgrades::put_upgrades_first,
    },
    // A package that is new to a lock gets at least what a solve without the lock would give it.
    Pass {
        name: "fresh additions",
        improve: additions::give_additions_their_newest,
    },
    // A pair that passes only because another package pins it gets builds of the same releases that really link.
    Pass {
        name: "linking builds",
        improve: builds::prefer_builds_that_link,
    },
    // A package that was built with another release of a second gets that release, if nothing else has to move.
    Pass {
        name: "matching builds",
        improve: builds::prefer_matching_builds,
    },
];
