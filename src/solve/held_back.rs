//! Why a package is older than metadata alone would make it.

use std::collections::BTreeMap;

use super::declared::Declarations;
use super::encode::{self, Attempt};
use super::learned::Learned;
use super::refusal::Unusable;
use super::refusal::{Refusal, Step};
use super::request::Request;
use super::search::{Answer, Solver};
use super::solution::{Chosen, Proposal, Solution};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::model::finding::Party;

pub struct HeldBack {
    pub name: PackageName,
    pub chosen: Version,
    /// What metadata alone gives.
    pub newest: Version,
    pub why: Refusal,
}

/// The versions below which other packages are not to go, to make room for one.
pub type Floors = BTreeMap<PackageName, Version>;

impl Solver<'_> {
    /// Solves with `name` limited to `specifier`. Others may move up, so a refusal leads past them to its root cause.
    pub fn solve_instead(
        &mut self,
        request: &Request,
        floors: &Floors,
        name: &PackageName,
        specifier: Specifier,
    ) -> Result<Answer> {
        let mut changed = Request {
            verifies_assumptions: false,
            wants_warnings: false,
            ..request.clone()
        };
        let limits = floors
            .iter()
            .filter(|(other, _)| *other != name)
            .map(|(other, floor)| (other, Specifier::at_least(floor)));
        for (other, limit) in limits.chain([(name, specifier)]) {
            match changed
                .requirements
                .iter_mut()
                .find(|wanted| wanted.name == *other)
            {
                Some(wanted) => wanted.specifier = wanted.specifier.and(&limit),
                None => changed
                    .requirements
                    .push(Requirement::new(other.clone(), limit)),
            }
        }
        Ok(self
            .solve_in_full(&changed)?
            .0
            .map_err(|refusal| in_the_users_terms(refusal, request, floors, name)))
    }

    /// Requested packages and frameworks that went back, and any other that did so of its own accord.
    pub fn held_back(&mut self, request: &Request, solution: &Solution) -> Result<Vec<HeldBack>> {
        let Ok(plain) = self.by_metadata_alone(request)? else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for chosen in solution
            .packages
            .iter()
            .filter(|chosen| !request.preferences.is_pinned(&chosen.candidate))
        {
            let (name, newer) = (chosen.name(), Specifier::newer_than(chosen.version()));
            let Some(newest) = plain
                .get(name)
                .map(Chosen::version)
                .filter(|version| newer.contains(version))
            else {
                continue;
            };
            let is_prominent = request.requirement(name).is_some()
                || request.knowledge.projects.is_framework(name.as_str());
            let mut on_it = solution
                .packages
                .iter()
                .flat_map(|user| &user.requires)
                .filter(|wanted| wanted.name == *name);
            let follows_another = on_it.any(|wanted| !wanted.specifier.contains(newest));
            if (is_prominent || !follows_another)
                && let Some(mut why) = self.obstacle(request, solution, &plain, chosen, newest)?
            {
                self.add_evidence(&mut why);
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

    /// Releases that were passed over only because no index lists something that they need.
    /// It is an error if the page that said so might be a fault.
    pub fn lacking_a_project(&self, solution: &Solution) -> Result<Vec<(Party, PackageName)>> {
        let mut found = Vec::new();
        for ((needed, user), ordinal) in &self.learned.unlisted {
            let version = self.catalog.listing(user)?.candidates[*ordinal]
                .version
                .clone();
            if solution
                .get(user)
                .is_some_and(|chosen| *chosen.version() >= version)
            {
                continue;
            }
            if let Some(address) = &self.catalog.listing(needed)?.doubtful_page {
                return Err(Error::network(format!(
                    "{user} {version} needs {needed}, and {address} is no page of an index"
                ))
                .with_hint(format!(
                    "try again; if there really is no {needed}, rule that release out with {user}<{version}"
                )));
            }
            found.push((
                Party {
                    name: user.clone(),
                    version,
                },
                needed.clone(),
            ));
        }
        Ok(found)
    }

    /// A refusal is no answer if it rests on a page that might be a fault.
    pub fn trust(&self, refusal: &Refusal) -> Result<()> {
        for step in &refusal.steps {
            if let Step::Unusable {
                why:
                    Unusable::NothingFits {
                        requirement,
                        is_unknown: true,
                        ..
                    },
                ..
            } = step
                && let Some(address) = &self.catalog.listing(&requirement.name)?.doubtful_page
            {
                return Err(Error::network(format!(
                    "{address} lists no files, and does not look like a page of an index"
                ))
                .with_hint(format!(
                    "try again, and check that the index has {}",
                    requirement.name
                )));
            }
        }
        Ok(())
    }

    /// What a resolver that reads no binary and builds every source archive would lock.
    pub fn by_metadata_alone(&self, request: &Request) -> Result<Result<Proposal, Refusal>> {
        let request = Request {
            takes_unknown_sources: true,
            ..request.clone()
        };
        let (mut learned, mut declarations) = (
            Learned::default(),
            Declarations::new(self.catalog, &request)?,
        );
        loop {
            match encode::solve(self.catalog, &request, &mut learned, &mut declarations)? {
                Attempt::Solved(proposal) => return Ok(Ok(proposal)),
                Attempt::Refused(refusal, _) => return Ok(Err(refusal)),
                Attempt::Retry => {}
            }
        }
    }

    fn obstacle(
        &mut self,
        request: &Request,
        solution: &Solution,
        plain: &Proposal,
        chosen: &Chosen,
        newest: &Version,
    ) -> Result<Option<Refusal>> {
        let (name, own_floors) = (chosen.name(), floors(request, solution));
        let newer = Specifier::newer_than(chosen.version()).and(&Specifier::at_most(newest));
        // With no floor above what metadata alone gives, metadata cannot be the obstacle.
        let lowered = |(other, floor): (PackageName, Version)| {
            let plain = plain.get(&other)?.version().clone();
            Some((other, floor.min(plain)))
        };
        let floors: Floors = own_floors.clone().into_iter().filter_map(lowered).collect();
        for wanted in [newer.clone(), Specifier::release_of(newest)] {
            if let Err(why) = self.solve_instead(request, &floors, name, wanted)? {
                return Ok(Some(why));
            }
        }
        // It is possible, at the price of something that the lock has newer.
        Ok(self.solve_instead(request, &own_floors, name, newer)?.err())
    }
}

/// The requested packages, and the extensions, since those stay newest and their providers follow.
fn floors(request: &Request, solution: &Solution) -> Floors {
    let is_extension = |chosen: &Chosen, links: usize| {
        links > 0
            && !request
                .knowledge
                .projects
                .is_provider(chosen.name().as_str())
    };
    let all = solution.packages.iter().zip(&solution.outcome.packages);
    let kept = all.filter(|(chosen, about)| {
        request.requirement(chosen.name()).is_some() || is_extension(chosen, about.links.len())
    });
    kept.map(|(chosen, _)| (chosen.name().clone(), chosen.version().clone()))
        .collect()
}

/// The limits that were added to ask the question are not the manifest's.
fn in_the_users_terms(
    refusal: Refusal,
    request: &Request,
    floors: &Floors,
    asked: &PackageName,
) -> Refusal {
    let is_trade_off = !refusal.is_about_binaries() && refusal.unknown_sources().next().is_none();
    let restate = |step: Step| {
        let Step::Requested {
            requirement,
            constraint,
        } = step
        else {
            return vec![step];
        };
        let name = &requirement.name;
        let own = request.requirement(name).map(|own| Step::Requested {
            requirement: own.clone(),
            constraint,
        });
        let kept = floors
            .get(name)
            .filter(|_| is_trade_off)
            .map(|version| Step::Kept {
                name: name.clone(),
                version: version.clone(),
            });
        own.into_iter()
            .chain(kept)
            .filter(|_| name != asked)
            .collect()
    };
    Refusal {
        steps: refusal.steps.into_iter().flat_map(restate).collect(),
    }
}
