//! Prefetches the candidates that the search will likely try next. Nothing here changes a decision.

use std::collections::BTreeSet;

use pubgrub::VersionSet;

use super::catalog::Catalog;
use super::choices::Choices;
use super::learned::Learned;
use super::request::Request;
use super::solution::Chosen;
use crate::base::pep::{PackageName, Specifier};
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
        if self.learned.is_watched(&chosen.name)
            && blamed.any(|party| party.name == chosen.name && party.version == chosen.version)
        {
            let others = self
                .others
                .below(self.listing.candidates.len())
                .map(|at| &self.listing.candidates[at]);
            let builds =
                others.filter(|other| other.version == chosen.version && other.file.is_wheel());
            builds.for_each(|other| {
                self.catalog
                    .prefetch_analysis(other, self.learned.first_look(&chosen.name, self.request))
            });
        }
    }

    /// A package that keeps being rejected will likely go on so: look further ahead each time.
    pub fn next_choices(mut self, name: &PackageName, chosen: usize, versions_tried: usize) {
        let (candidates, is_watched) = (&self.listing.candidates, self.learned.is_watched(name));
        let likeliest = self.learned.likeliest.get(name).filter(|at| chosen >= **at);
        let is_past_likeliest = |next: usize| likeliest.is_some_and(|at| next < *at);
        let count = match versions_tried {
            ..=2 => 0,
            // Each batch is mostly the one before.
            16.. if !is_watched && !versions_tried.is_multiple_of(8) => 0,
            _ if is_watched => (versions_tried / 3).min(6),
            _ => versions_tried.min(48),
        };
        for _ in 0..count {
            let best = self.request.preferences.best(
                self.listing,
                self.others.below(candidates.len()),
                &self.request.target,
            );
            let Some(next) = best.filter(|next| candidates[*next].file.is_wheel()) else {
                break;
            };
            self.others = self
                .others
                .intersection(&Choices::singleton(next).complement());
            self.catalog.prefetch_metadata(&candidates[next]);
            if is_watched && !is_past_likeliest(next) {
                self.catalog.prefetch_analysis(
                    &candidates[next],
                    self.learned.first_look(name, self.request),
                );
            }
        }
    }
}

/// For a framework that has just failed: its users were likely built against the newest release of their day.
/// Prefetches the releases down to that one, and returns it.
pub fn down_to_likeliest(
    catalog: &dyn Catalog,
    request: &Request,
    failed: &Chosen,
    stack: &[Chosen],
    depth: Depth,
) -> Option<usize> {
    const MOST_RELEASES: usize = 16;
    let users = stack.iter().filter(|user| {
        user.analysis
            .as_ref()
            .is_some_and(|wheel| wheel.extends_a_framework())
    });
    let day = users.filter(|user| {
        !user
            .requires
            .iter()
            .any(|wanted| wanted.pins(failed.name()))
    });
    let day = day.filter_map(|user| user.candidate.file.uploaded).min()?;
    let listing = catalog.listing(failed.name()).ok()?;
    let on_it = stack
        .iter()
        .flat_map(|user| &user.requires)
        .chain(&request.requirements);
    let limits = on_it
        .filter(|wanted| wanted.name == *failed.name())
        .map(|wanted| &wanted.specifier);
    let allowed = Specifier::all(limits.chain(request.constraints.get(failed.name())));
    let is_open = |at: &usize| {
        listing.candidates[*at].file.is_wheel()
            && allowed.contains(&listing.candidates[*at].version)
    };
    let (mut open, mut way): (BTreeSet<usize>, _) =
        ((0..failed.ordinal).filter(is_open).collect(), Vec::new());
    while way.len() < MOST_RELEASES {
        let next = request
            .preferences
            .best(&listing, open.iter().copied(), &request.target)?;
        open.remove(&next);
        way.push(&listing.candidates[next]);
        if listing.candidates[next].file.uploaded? < day {
            way.iter()
                .for_each(|candidate| catalog.prefetch_analysis(candidate, depth));
            return Some(next);
        }
    }
    None
}
