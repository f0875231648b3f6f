//! Prefetches the candidates that the search will likely try next. Nothing here changes a decision.

use pubgrub::VersionSet;

use super::catalog::Catalog;
use super::choices::Choices;
use super::learned::Learned;
use super::request::Request;
use crate::base::pep::PackageName;
use crate::model::release::{Candidate, Listing};

pub struct Lookahead<'a> {
    pub catalog: &'a dyn Catalog,
    pub request: &'a Request,
    pub learned: &'a Learned,
    pub listing: &'a Listing,
    /// What the package may still be, apart from the candidate that was just chosen.
    pub others: Choices,
}

impl Lookahead<'_> {
    /// Once a release has been at fault, its other builds tend to share the fault.
    pub fn other_builds_of(&self, chosen: &Candidate) {
        let mut blamed = self.learned.lessons.iter().filter_map(|lesson| lesson.cause.counterpart());
        if self.learned.is_watched(&chosen.name)
            && blamed.any(|party| party.name == chosen.name && party.version == chosen.version)
        {
            let others = self.others.below(self.listing.candidates.len()).map(|at| &self.listing.candidates[at]);
            let builds = others.filter(|other| other.version == chosen.version && other.file.is_wheel());
            builds.for_each(|other| self.catalog.prefetch_analysis(other));
        }
    }

    /// A package that keeps being rejected will likely go on so: look further ahead each time.
    pub fn next_choices(mut self, name: &PackageName, versions_tried: usize) {
        let (candidates, is_watched) = (&self.listing.candidates, self.learned.is_watched(name));
        let count = match versions_tried {
            ..=2 => 0,
            _ if is_watched => (versions_tried / 3).min(6),
            _ => versions_tried.min(16),
        };
        for _ in 0..count {
            let best =
                self.request.preferences.best(self.listing, self.others.below(candidates.len()), &self.request.target);
            let Some(next) = best.filter(|next| candidates[*next].file.is_wheel()) else { break };
            self.others = self.others.intersection(&Choices::singleton(next).complement());
            self.catalog.prefetch_metadata(&candidates[next]);
            if is_watched {
                self.catalog.prefetch_analysis(&candidates[next]);
            }
        }
    }
}
