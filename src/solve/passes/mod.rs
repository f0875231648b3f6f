//! Preferences that one search cannot express. Each is a pass that searches again with a changed request.

mod additions;
mod as_uv;
mod builds;
mod compilers;
mod draft;
mod side_by_side;
mod stable;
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
pub const PASSES: [Pass; 8] = [
    // A package that a fault has sent to a pre-release gets a stable release, and others give way.
    Pass {
        name: "stable releases",
        improve: stable::prefer_stable_releases,
    },
    // A requested package that went back to keep to one CUDA major goes forward again, beside a second.
    Pass {
        name: "side by side",
        improve: side_by_side::allow_a_second_cuda,
    },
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
    // A package that no fault has moved gets the version that uv would give it.
    Pass {
        name: "the rest as in uv",
        improve: as_uv::keep_the_rest_as_uv_has_it,
    },
    // A package that compiles kernels on first use gets the tools for that, where wheels have them.
    Pass {
        name: "compilers",
        improve: compilers::add_compilers,
    },
];
