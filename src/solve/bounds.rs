//! Lower bounds that promise more than they can keep.

use super::request::Request;
use super::search::Solver;
use super::solution::Solution;
use crate::base::error::Result;
use crate::base::pep::{Requirement, Version, same_release};

/// A requirement allows a release that cannot be used: `numpy>=1.20`, where the oldest that passes is 1.24.
pub struct UntrueBound {
    pub requirement: Requirement,
    pub oldest_allowed: Version,
    pub oldest_passing: Version,
}

impl Solver<'_> {
    /// Of the requested packages for which the oldest release was wanted.
    pub fn untrue_bounds(
        &self,
        request: &Request,
        solution: &Solution,
    ) -> Result<Vec<UntrueBound>> {
        let preferences = &request.preferences;
        let mut found = Vec::new();
        for wanted in &request.requirements {
            let Some(chosen) = solution.get(&wanted.name) else {
                continue;
            };
            if !preferences.wants_oldest(&wanted.name) {
                continue;
            }
            let listing = self.catalog.listing(&wanted.name)?;
            let allowed = listing
                .fitting(&wanted.specifier)
                .map(|at| &listing.candidates[at]);
            let mut usable =
                allowed.filter(|it| !it.file.is_yanked && !it.version.any_prerelease());
            if let Some(oldest) = usable.next()
                && oldest.version < *chosen.version()
                && !same_release(&oldest.version, chosen.version())
            {
                found.push(UntrueBound {
                    requirement: wanted.clone(),
                    oldest_allowed: oldest.version.clone().without_local(),
                    oldest_passing: chosen.version().clone().without_local(),
                });
            }
        }
        Ok(found)
    }
}
