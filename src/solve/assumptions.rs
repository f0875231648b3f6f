//! Before a refusal stands, looks at the releases that its lessons took on trust.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::catalog::Catalog;
use super::learned::Learned;
use super::request::Request;
use crate::base::error::{Kind, Result};
use crate::base::limits;
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::model::release::Candidate;

/// What a wheel counts for if its index gives no size.
const ASSUMED_BYTES: u64 = 2 << 20;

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
    assumes_facts: bool,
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
        let (trust, markers) = (Trust::of(learned, lessons), self.request.target.markers()?);
        let bystanders = trust
            .bystanders
            .iter()
            .map(|name| Requirement::new(name.clone(), Specifier::default()));
        let requested = self
            .request
            .requirements
            .iter()
            .filter(|_| trust.has_assumption)
            .cloned();
        let mut level: Vec<Requirement> = requested
            .chain(bystanders.filter(|any| {
                self.request.requirement(&any.name).is_none() || !trust.has_assumption
            }))
            .collect();
        let (mut followed, mut has_news) = (HashSet::new(), false);
        while !level.is_empty() {
            let mut next = Vec::new();
            for (wanted, ordinal, candidate) in self.releases(&level, learned)? {
                let Some(Ok(metadata)) = unless_broken(self.catalog.metadata(&candidate))? else {
                    continue;
                };
                has_news |= learned.see(&candidate.name, ordinal, &metadata);
                if trust.assumes_facts || trust.bystanders.contains(&candidate.name) {
                    has_news |= self.read(&candidate, ordinal, learned)?;
                }
                // What a framework or an NVIDIA wheel depends on never comes between it and its users.
                if trust.has_assumption
                    && !self
                        .request
                        .knowledge
                        .projects
                        .is_provider(candidate.name.as_str())
                {
                    let extras = || [None].into_iter().chain(wanted.extras.iter().map(Some));
                    let required = metadata
                        .requires
                        .iter()
                        .filter(|it| extras().any(|extra| it.applies(&markers, extra)));
                    next.extend(
                        required
                            .map(Requirement::without_marker)
                            .filter(|it| !it.is_url && followed.insert(it.clone())),
                    );
                }
            }
            level = next;
        }
        Ok(has_news)
    }

    /// The wheels that `level` admits: all that were seen before, and the newest of the rest.
    fn releases<'l>(
        &mut self,
        level: &'l [Requirement],
        learned: &Learned,
    ) -> Result<Vec<(&'l Requirement, usize, Arc<Candidate>)>> {
        let (mut found, mut new) = (Vec::new(), HashSet::new());
        for wanted in level {
            if self.releases_left == 0 && learned.wheels(&wanted.name).next().is_none() {
                continue;
            }
            let Some(listing) = unless_broken(self.catalog.listing(&wanted.name))? else {
                continue;
            };
            let limits = [
                self.request
                    .overrides
                    .get(&wanted.name)
                    .or(Some(&wanted.specifier)),
                self.request.constraints.get(&wanted.name),
            ];
            let fits = |candidate: &Candidate| {
                candidate.file.is_wheel()
                    && !candidate.file.is_yanked
                    && limits
                        .iter()
                        .flatten()
                        .all(|limit| limit.contains(&candidate.version))
            };
            let mut share = limits::SCOUTED_RELEASES / 4;
            for (ordinal, candidate) in listing
                .candidates
                .iter()
                .enumerate()
                .rev()
                .filter(|(_, candidate)| fits(candidate))
            {
                if !learned.has_seen(&wanted.name, ordinal)
                    && !new.contains(&(&wanted.name, ordinal))
                {
                    let Some(left) = share.checked_sub(1).zip(self.releases_left.checked_sub(1))
                    else {
                        continue;
                    };
                    (share, self.releases_left) = left;
                    new.insert((&wanted.name, ordinal));
                    self.catalog.prefetch_metadata(candidate);
                }
                found.push((wanted, ordinal, candidate.clone()));
            }
        }
        Ok(found)
    }

    fn read(
        &mut self,
        candidate: &Candidate,
        ordinal: usize,
        learned: &mut Learned,
    ) -> Result<bool> {
        let left = self
            .bytes_left
            .checked_sub(candidate.file.size.unwrap_or(ASSUMED_BYTES));
        let Some(left) = left.filter(|_| {
            learned
                .wheel(&candidate.name, ordinal)
                .is_none_or(|wheel| wheel.is_sketch())
        }) else {
            return Ok(false);
        };
        self.bytes_left = left;
        let wheel = unless_broken(self.catalog.analysis(candidate))?;
        Ok(wheel
            .map(|wheel| learned.keep(&candidate.name, ordinal, wheel))
            .is_some())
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
