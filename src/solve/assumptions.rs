//! Before a refusal stands, looks at the releases that its lessons took on trust.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tracing::info_span;

use super::catalog::Catalog;
use super::learned::Learned;
use super::request::Request;
use crate::base::error::{Kind, Result};
use crate::base::limits;
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::model::release::Candidate;

/// What a wheel counts for if its index gives no size.
const ASSUMED_BYTES: u64 = 2 << 20;

/// Looks for a release that would void a lesson, within a budget.
///
/// A lesson may say "this kernel fails with this torch, as no package pins both". The search had no cause to try an
/// older release of the server that does pin both. This finds it, and the lesson is then learned anew.
pub struct AssumptionVerifier<'a> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    releases_left: usize,
    bytes_left: u64,
}

/// What the lessons behind a refusal took on trust.
#[derive(Default)]
struct Trust {
    bystanders: BTreeSet<PackageName>,
    has_assumption: bool,
    /// Whether an assumption is about files, so that metadata alone cannot void it.
    assumes_facts: bool,
}

/// A wheel, and the requirement that led to it.
struct Visit<'l> {
    wanted: &'l Requirement,
    ordinal: usize,
    candidate: Arc<Candidate>,
}

impl<'a> AssumptionVerifier<'a> {
    pub fn new(catalog: &'a dyn Catalog, request: &'a Request) -> Self {
        Self {
            catalog,
            request,
            releases_left: limits::SCOUTED_RELEASES,
            bytes_left: limits::SCOUTED_BYTES,
        }
    }

    /// Goes breadth first from the request, and says whether it saw anything new.
    pub fn finds_news(&mut self, learned: &mut Learned, lessons: &BTreeSet<usize>) -> Result<bool> {
        let _span = info_span!("assumptions").entered();
        let trust = Trust::of(learned, lessons);
        let markers = self.request.target.markers()?;
        let mut level = if trust.has_assumption {
            self.request.requirements.clone()
        } else {
            Vec::new()
        };
        for name in &trust.bystanders {
            if level.iter().all(|wanted| wanted.name != *name) {
                level.push(Requirement::new(name.clone(), Specifier::default()));
            }
        }
        let mut followed = HashSet::new();
        let mut has_news = false;
        while !level.is_empty() {
            let mut next = Vec::new();
            for Visit {
                wanted,
                ordinal,
                candidate,
            } in self.visits(&level, learned)?
            {
                let Some(Ok(metadata)) = unless_broken(self.catalog.metadata(&candidate))? else {
                    continue;
                };
                has_news |= learned.see(&candidate.name, ordinal, &metadata);
                if trust.assumes_facts || trust.bystanders.contains(&candidate.name) {
                    has_news |= self.read(&candidate, ordinal, learned)?;
                }
                // What a framework or an NVIDIA wheel depends on never comes between it and its users.
                if !trust.has_assumption
                    || self
                        .request
                        .knowledge
                        .projects
                        .is_provider(candidate.name.as_str())
                {
                    continue;
                }
                for dependency in &metadata.requires {
                    if !dependency.is_url
                        && dependency.applies_under(&markers, &wanted.extras)
                        && followed.insert(dependency.without_marker())
                    {
                        next.push(dependency.without_marker());
                    }
                }
            }
            level = next;
        }
        Ok(has_news)
    }

    /// The wheels that `level` admits: all that were seen before, and the newest of the rest.
    fn visits<'l>(
        &mut self,
        level: &'l [Requirement],
        learned: &Learned,
    ) -> Result<Vec<Visit<'l>>> {
        let mut visits = Vec::new();
        let mut paid_for = HashSet::new();
        for wanted in level {
            let name = &wanted.name;
            if self.releases_left == 0 && learned.wheels(name).next().is_none() {
                continue;
            }
            let Some(listing) = unless_broken(self.catalog.listing(name))? else {
                continue;
            };
            let declared = self
                .request
                .overrides
                .get(name)
                .unwrap_or(&wanted.specifier);
            let allowed = Specifier::all(
                [declared]
                    .into_iter()
                    .chain(self.request.constraints.get(name)),
            );
            let mut share = limits::SCOUTED_RELEASES / 4;
            for (ordinal, candidate) in listing.candidates.iter().enumerate().rev() {
                if !candidate.file.is_wheel()
                    || candidate.file.is_yanked
                    || !allowed.contains(&candidate.version)
                {
                    continue;
                }
                if !learned.has_seen(name, ordinal) && !paid_for.contains(&(name, ordinal)) {
                    if share == 0 || self.releases_left == 0 {
                        continue;
                    }
                    share -= 1;
                    self.releases_left -= 1;
                    paid_for.insert((name, ordinal));
                    self.catalog.prefetch_metadata(candidate);
                }
                visits.push(Visit {
                    wanted,
                    ordinal,
                    candidate: candidate.clone(),
                });
            }
        }
        Ok(visits)
    }

    /// Says whether the wheel is news.
    fn read(
        &mut self,
        candidate: &Candidate,
        ordinal: usize,
        learned: &mut Learned,
    ) -> Result<bool> {
        let size = candidate.file.size.unwrap_or(ASSUMED_BYTES);
        let is_read = learned
            .wheel(&candidate.name, ordinal)
            .is_some_and(|wheel| !wheel.is_sketch());
        if is_read || size > self.bytes_left {
            return Ok(false);
        }
        self.bytes_left -= size;
        let Some(wheel) = unless_broken(self.catalog.analysis(candidate))? else {
            return Ok(false);
        };
        learned.keep(&candidate.name, ordinal, wheel);
        Ok(true)
    }
}

impl Trust {
    fn of(learned: &Learned, lessons: &BTreeSet<usize>) -> Self {
        let mut trust = Self::default();
        for lesson in lessons.iter().map(|at| &learned.lessons[*at]) {
            trust
                .bystanders
                .extend(lesson.bystanders().map(|bystander| bystander.name.clone()));
            trust.has_assumption |= !lesson.assumptions.is_empty();
            trust.assumes_facts |= lesson
                .assumptions
                .iter()
                .any(|(assumption, _)| assumption.question.needs_facts());
        }
        trust
    }
}

/// A broken file that nobody asked for is no way out, and no reason to withhold the refusal.
fn unless_broken<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if !error.is(Kind::Network) => Ok(None),
        other => other.map(Some),
    }
}
