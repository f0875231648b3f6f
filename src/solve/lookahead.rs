//! Prefetches the candidates that the search will likely try next. Nothing here changes a decision.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::choices::Choices;
use super::learned::Learned;
use super::request::Request;
use super::solution::Chosen;
use crate::base::pep::PackageName;
use crate::model::facts::Depth;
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
        let mut blamed = self
            .learned
            .lessons
            .iter()
            .filter_map(|lesson| lesson.cause.counterpart());
        if !self.learned.is_watched(&chosen.name)
            || !blamed.any(|party| party.name == chosen.name && party.version == chosen.version)
        {
            return;
        }
        let depth = self.learned.first_look(&chosen.name, self.request);
        for ordinal in self.others.below(self.listing.candidates.len()) {
            let other = &self.listing.candidates[ordinal];
            if other.version == chosen.version && other.file.is_wheel() {
                self.catalog.prefetch_analysis(other, depth);
            }
        }
    }

    /// A package that keeps being rejected will likely go on so: look further ahead each time.
    pub fn next_choices(mut self, name: &PackageName, chosen: usize, versions_tried: usize) {
        let candidates = &self.listing.candidates;
        let is_watched = self.learned.is_watched(name);
        // Wheels are not read past the likeliest release, until the search itself is past that.
        let oldest_to_read = self
            .learned
            .likeliest
            .get(name)
            .copied()
            .filter(|at| *at <= chosen)
            .unwrap_or(0);
        let count = match versions_tried {
            ..=2 => 0,
            _ if is_watched => (versions_tried / 3).min(6),
            // Each batch is mostly the one before.
            16.. if !versions_tried.is_multiple_of(8) => 0,
            _ => versions_tried.min(48),
        };
        for _ in 0..count {
            let others = self.others.below(candidates.len());
            let Some(next) =
                self.request
                    .preferences
                    .best(self.listing, others, &self.request.target)
            else {
                break;
            };
            if !candidates[next].file.is_wheel() {
                break;
            }
            self.others = self.others.without(next);
            self.catalog.prefetch_metadata(&candidates[next]);
            if is_watched && next >= oldest_to_read {
                self.catalog.prefetch_analysis(
                    &candidates[next],
                    self.learned.first_look(name, self.request),
                );
            }
        }
    }
}

/// For a framework that has just failed: its users were likely built against the newest release of their day.
/// Prefetches the sketches down to that one and the wheels that it pins, and returns its ordinal.
pub fn prefetch_down_to_likeliest(
    catalog: &dyn Catalog,
    request: &Request,
    failed: &Chosen,
    stack: &[Chosen],
) -> Option<usize> {
    const MOST_RELEASES: usize = 16;
    let users = stack.iter().filter(|user| {
        user.analysis
            .as_ref()
            .is_some_and(|wheel| wheel.extends_a_framework())
            && !user
                .requires
                .iter()
                .any(|wanted| wanted.pins(failed.name()))
    });
    let day = users
        .filter_map(|user| user.candidate.file.uploaded)
        .min()?;
    let listing = catalog.listing(failed.name()).ok()?;
    let allowed = request.allowed(failed.name(), stack);
    let mut open: BTreeSet<usize> = listing.fitting(&allowed).collect();
    open.retain(|at| *at < failed.ordinal && listing.candidates[*at].file.is_wheel());
    let mut way = Vec::new();
    while way.len() < MOST_RELEASES {
        let next = request
            .preferences
            .best(&listing, open.iter().copied(), &request.target)?;
        open.remove(&next);
        way.push(&listing.candidates[next]);
        if listing.candidates[next].file.uploaded? < day {
            for candidate in way {
                catalog.prefetch_analysis(candidate, Depth::Sketch);
            }
            if request.ignore_declared.is_none() {
                catalog.prefetch_pins_of(&listing.candidates[next]);
            }
            return Some(next);
        }
    }
    None
}
