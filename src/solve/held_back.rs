//! Why a package is older than metadata alone would make it.

use tracing::info_span;

use super::declared::Declarations;
use super::encode::{self, Attempt};
use super::learned::Learned;
use super::obstacle::Floors;
use super::refusal::{Refusal, Step};
use super::request::Request;
use super::search::{Resolution, Solver};
use super::solution::{Chosen, Proposal, Solution};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier, Version};

pub struct HeldBack {
    pub name: PackageName,
    pub chosen: Version,
    /// What metadata alone gives.
    pub newest: Version,
    pub why: Refusal,
}

/// What a resolver that reads no binary and builds every source archive would answer.
pub enum ByMetadata {
    Solved(Proposal),
    Refused(Refusal),
}

impl Solver<'_> {
    /// Requested packages and frameworks that went back, and any other that did so of its own accord.
    pub fn held_back(&mut self, request: &Request, solution: &Solution) -> Result<Vec<HeldBack>> {
        let _span = info_span!("held_back").entered();
        let ByMetadata::Solved(plain) = self.by_metadata_alone(request)? else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for chosen in &solution.packages {
            let name = chosen.name();
            let Some(newest) = plain.get(name).map(Chosen::version) else {
                continue;
            };
            if request.preferences.is_pinned(&chosen.candidate)
                || !Specifier::newer_than(chosen.version()).contains(newest)
            {
                continue;
            }
            let is_prominent = request.requirement(name).is_some()
                || request.knowledge.projects.is_framework(name.as_str());
            let follows_another = solution
                .requirements_on(name)
                .any(|wanted| !wanted.specifier.contains(newest));
            if (is_prominent || !follows_another)
                && let Some(why) = self.obstacle(request, solution, &plain, chosen, newest)?
            {
                found.push(HeldBack {
                    name: name.clone(),
                    chosen: chosen.version().clone(),
                    newest: newest.clone(),
                    why,
                });
            }
        }
        // What is at fault itself goes first, and what follows it after.
        found.sort_by_key(|held| {
            held.why
                .steps
                .iter()
                .filter(|step| matches!(step, Step::Requires { .. }))
                .count()
        });
        Ok(found)
    }

    pub fn by_metadata_alone(&self, request: &Request) -> Result<ByMetadata> {
        let request = Request {
            takes_unknown_sources: true,
            ..request.clone()
        };
        let mut nothing_learned = Learned::default();
        let mut declarations = Declarations::new(self.catalog, &request)?;
        loop {
            match encode::solve(
                self.catalog,
                &request,
                &mut nothing_learned,
                &mut declarations,
            )? {
                Attempt::Solved(proposal) => return Ok(ByMetadata::Solved(proposal)),
                Attempt::Refused { refusal, .. } => return Ok(ByMetadata::Refused(refusal)),
                Attempt::Retry => {}
            }
        }
    }

    /// Why `chosen` is not newer, up to `newest`.
    fn obstacle(
        &mut self,
        request: &Request,
        solution: &Solution,
        plain: &Proposal,
        chosen: &Chosen,
        newest: &Version,
    ) -> Result<Option<Refusal>> {
        let mut floors = Floors::default();
        for (other, about) in solution.packages.iter().zip(&solution.report.packages) {
            floors.consider(
                request,
                other.name(),
                other.version(),
                !about.links.is_empty(),
            );
        }
        // With no floor above what metadata alone gives, metadata cannot be the obstacle.
        let mut lowered = Floors::default();
        for (other, floor) in &floors.0 {
            if let Some(by_metadata) = plain.get(other) {
                lowered
                    .0
                    .insert(other.clone(), floor.min(by_metadata.version()).clone());
            }
        }
        let newer = Specifier::newer_than(chosen.version()).and(&Specifier::at_most(newest));
        // If the first two are possible, it is at the price of something that the lock has newer.
        for (floors, wanted) in [
            (&lowered, &newer),
            (&lowered, &Specifier::release_of(newest)),
            (&floors, &newer),
        ] {
            if let Resolution::Refused(why) =
                self.solve_instead(request, floors, chosen.name(), wanted)?
            {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }
}
