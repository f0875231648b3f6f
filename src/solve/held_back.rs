//! Why a solution is not what metadata alone would make it.

use std::collections::BTreeSet;

use tracing::info_span;

use super::departures::{Departures, Move};
use super::obstacle::Floors;
use super::refusal::Refusal;
use super::request::Request;
use super::search::{Resolution, Solver};
use super::solution::{Chosen, Proposal, Solution};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier, Version, same_release};

/// A package that a fault keeps from uv's version, with all that differs from uv's answer because of it.
pub struct HeldBack {
    pub name: PackageName,
    pub chosen: Version,
    /// What metadata alone gives.
    pub newest: Version,
    pub why: Refusal,
    /// Each from uv's version to the solution's. Requested packages come first.
    pub followers: Vec<Move>,
}

impl Solver<'_> {
    /// One for each cause. Every package that differs from uv's answer is in one of them.
    pub fn held_back(&mut self, request: &Request, solution: &Solution) -> Result<Vec<HeldBack>> {
        let _span = info_span!("held_back").entered();
        let Some(mut departures) = Departures::start(self, request, solution)? else {
            return Ok(Vec::new());
        };
        let plain = departures.plain.clone();
        let mut steps = Vec::new();
        while let Some(departure) = departures.step(self)? {
            steps.push(departure);
        }
        let mut found: Vec<HeldBack> = Vec::new();
        let mut moved: Vec<Vec<Move>> = Vec::new();
        for departure in steps {
            let name = &departure.cause;
            let own = departure.moves.iter().find(|it| it.name == *name);
            let wanted = plain.get(name).map(Chosen::version);
            if let Some(chosen) = solution.get(name)
                && let Some(newest) = wanted.or(own.and_then(|it| it.from.as_ref()))
                && !same_release(chosen.version(), newest)
                && let Some(why) = self.obstacle(request, solution, &plain, chosen, newest)?
            {
                found.push(HeldBack {
                    name: name.clone(),
                    chosen: chosen.version().clone(),
                    newest: newest.clone(),
                    why,
                    followers: Vec::new(),
                });
                moved.push(departure.moves);
            } else if let Some(earlier) = moved.last_mut() {
                // It could be uv's, but for what has moved before it.
                earlier.extend(departure.moves);
            }
        }
        let mut told: BTreeSet<_> = found.iter().map(|held| held.name.clone()).collect();
        for (held, moves) in found.iter_mut().zip(moved) {
            for Move { name, .. } in moves {
                let from = plain.get(&name).map(Chosen::version).cloned();
                let to = solution.get(&name).map(Chosen::version).cloned();
                if from != to && told.insert(name.clone()) {
                    held.followers.push(Move { name, from, to });
                }
            }
            let is_indirect = |follower: &Move| request.requirement(&follower.name).is_none();
            held.followers.sort_by_key(is_indirect);
        }
        Ok(found)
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
        let newer = if chosen.version() < newest {
            Specifier::newer_than(chosen.version()).and(&Specifier::at_most(newest))
        } else {
            Specifier::release_of(newest)
        };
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
