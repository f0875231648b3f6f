//! Preferences that one search cannot express, so that it is run again with a changed request.

use std::collections::BTreeSet;

use super::refusal::{Refusal, Step, Unusable, VersionRuns};
use super::request::Request;
use super::search::{Answer, Solver};
use super::solution::{Chosen, Solution};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::check::Question;
use crate::model::family::Family;
use crate::model::finding::{Excuse, Finding, Problem};
use crate::stack::Analysis;

/// A chosen file of which less can be checked than of one that was passed over.
pub struct Shortfall<'s> {
    pub chosen: &'s Chosen,
    /// What it answers no to, and the other one yes.
    pub lacks: Question,
    pub passed_over: Version,
}

impl Solver<'_> {
    /// An optional import that stands in the way of every solution is given up.
    pub fn solve(&mut self, request: &Request) -> Result<Answer> {
        let optional = |finding: &Finding| match &finding.problem {
            Problem::Import(missing) if missing.is_optional => Some(missing.want.clone()),
            _ => None,
        };
        let mut request = request.clone();
        loop {
            let answer = self.solve_with_sources(&request)?;
            let in_the_way = answer
                .as_ref()
                .err()
                .into_iter()
                .flat_map(Refusal::findings)
                .filter_map(optional);
            let Some(want) = in_the_way
                .into_iter()
                .find(|want| !request.tolerated.contains(want))
            else {
                return Ok(answer);
            };
            self.learned
                .forget(|cause| optional(cause).as_ref() == Some(&want));
            request.tolerated.push(want);
        }
    }

    fn solve_with_sources(&mut self, request: &Request) -> Result<Answer> {
        // Guessing that unknown sources need nothing shows them all at once. Mostly there are none.
        let guessed = self.solve_by_preference(&Request {
            takes_unknown_sources: true,
            ..request.clone()
        })?;
        let unknown = guessed
            .iter()
            .flat_map(|solution| &solution.packages)
            .filter(|chosen| chosen.metadata.needs_build());
        let step = |chosen: &Chosen| Step::Unusable {
            who: Some(VersionRuns::new(
                chosen.name(),
                [].into_iter(),
                &[chosen.version()].into(),
            )),
            why: Unusable::NeedsBuild,
        };
        let steps: Vec<Step> = unknown.map(step).collect();
        // An older release that tells its dependencies is no answer: it may be older by years.
        Ok(if steps.is_empty() {
            guessed
        } else {
            Err(Refusal { steps })
        })
    }

    fn solve_by_preference(&mut self, request: &Request) -> Result<Answer> {
        let (request, solution) = match self.solve_upgrades_first(request)? {
            Some(upgraded) => upgraded,
            None => match self.solve_in_full(request)? {
                (Ok(solution), _) => self.with_additions_as_if_fresh(request, solution)?,
                (Err(_), Some(last_resort)) => (request.clone(), last_resort),
                (Err(refusal), None) => return Ok(Err(refusal)),
            },
        };
        let solution = self.try_other_builds(&request, solution)?;
        self.try_matching_builds(&request, solution).map(Ok)
    }

    /// Where one package was built with another release of a second, those two may move, and what links to them.
    fn try_matching_builds(&mut self, request: &Request, solution: Solution) -> Result<Solution> {
        let is_preference = |finding: &&Finding| matches!(&finding.problem, Problem::Import(missing) if missing.want.is_preference());
        let misfits = solution.outcome.findings.iter().filter(is_preference);
        let parties =
            misfits.flat_map(|finding| finding.counterpart().into_iter().chain([&finding.package]));
        let parties: BTreeSet<&PackageName> = parties.map(|party| &party.name).collect();
        if parties.is_empty() {
            return Ok(solution);
        }
        let mut request = Request {
            verifies_assumptions: false,
            ..request.clone()
        };
        for chosen in &solution.packages {
            let name = chosen.name();
            let follows = |party: &&PackageName| {
                *party == name
                    || request.knowledge.projects.is_framework(party.as_str())
                        && solution.links(name, party)
            };
            let holds_one = chosen
                .requires
                .iter()
                .any(|wanted| parties.iter().any(|party| wanted.pins(party)));
            if (request.requirement(name).is_some() || holds_one) && !parties.iter().any(follows) {
                request.constrain(name, &Specifier::release_of(chosen.version()));
            }
        }
        let mut minding = self.clone();
        minding.learned.minds_builds = true;
        let (answer, last_resort) = minding.solve_in_full(&request)?;
        let is_last_resort = !self.shortfalls(&request, &solution)?.is_empty();
        Ok(answer
            .ok()
            .or(last_resort.filter(|_| is_last_resort))
            .inspect(|_| *self = minding)
            .unwrap_or(solution))
    }

    /// A package that is new to a lock gets at least what a solve without the lock would give it. Pins move for that.
    fn with_additions_as_if_fresh(
        &mut self,
        request: &Request,
        solution: Solution,
    ) -> Result<(Request, Solution)> {
        let (pins, mut raised) = (&request.preferences.pins, request.clone());
        let mut held = Vec::new();
        for wanted in request
            .requirements
            .iter()
            .filter(|wanted| !pins.is_empty() && !pins.contains_key(&wanted.name))
        {
            let (listing, Some(chosen)) = (
                self.catalog.listing(&wanted.name)?,
                solution.get(&wanted.name),
            ) else {
                continue;
            };
            let newer = wanted
                .specifier
                .and(&Specifier::newer_than(chosen.version()));
            if !request.preferences.upgrade.contains(&wanted.name)
                && listing
                    .candidates
                    .iter()
                    .any(|other| newer.contains(&other.version))
            {
                held.push((chosen.name(), newer));
            }
        }
        if held.is_empty() {
            return Ok((raised, solution));
        }
        let mut afresh = Request {
            verifies_assumptions: false,
            ..request.clone()
        };
        afresh.preferences.pins.clear();
        let Ok(fresh) = self.solve_in_full(&afresh)?.0 else {
            return Ok((raised, solution));
        };
        for (name, newer) in held {
            if let Some(version) = fresh
                .get(name)
                .map(Chosen::version)
                .filter(|version| newer.contains(version))
            {
                raised.constrain(name, &Specifier::at_least(version));
            }
        }
        Ok(self.solve_in_full(&raised)?.0.map_or_else(
            |_| (request.clone(), solution),
            |solution| (raised, solution),
        ))
    }

    /// A dependency is reached only after its user's pin is kept. To go first, it has to be requested.
    fn solve_upgrades_first(&mut self, request: &Request) -> Result<Option<(Request, Solution)>> {
        let indirect: Vec<_> = request
            .preferences
            .upgrade
            .iter()
            .filter(|name| request.requirement(name).is_none())
            .collect();
        if indirect.is_empty() {
            return Ok(None);
        }
        let mut widened = request.clone();
        widened.requirements.extend(
            indirect
                .iter()
                .map(|name| Requirement::new((*name).clone(), Specifier::default())),
        );
        // What the manifest names is not downgraded for the sake of a dependency.
        for requirement in &mut widened.requirements {
            if let Some((pinned, _)) = request.preferences.pins.get(&requirement.name) {
                requirement.specifier = requirement.specifier.and(&Specifier::at_least(pinned));
            }
        }
        let solution = self.solve_in_full(&widened)?.0.ok();
        let needs_all =
            |solution: &Solution| solution.needed_by(request).len() == solution.packages.len();
        Ok(solution
            .filter(needs_all)
            .map(|solution| (widened, solution)))
    }

    /// A package that pins a pair vouches for some builds of it, so builds that link are the better ones.
    fn try_other_builds(&self, request: &Request, mut best: Solution) -> Result<Solution> {
        let vouched = best
            .outcome
            .findings
            .iter()
            .filter_map(|finding| match &finding.excuse {
                Some(Excuse::Vouched { by }) => Some(
                    [&finding.package, finding.counterpart()?, by].map(|party| party.name.clone()),
                ),
                _ => None,
            });
        let mut request = Request {
            verifies_assumptions: false,
            ..request.clone()
        };
        for names in vouched.collect::<BTreeSet<_>>() {
            let requested: Vec<PackageName> = request
                .requirements
                .iter()
                .map(|wanted| wanted.name.clone())
                .collect();
            for chosen in names
                .iter()
                .chain(&requested)
                .filter_map(|name| best.get(name))
            {
                request.constrain(chosen.name(), &Specifier::release_of(chosen.version()));
            }
            if !self.has_other_build(&best, &names[0])?
                && !self.has_other_build(&best, &names[1])?
            {
                continue;
            }
            // What is learned in distrust does not hold otherwise.
            let distrustful = Request {
                distrusted: Some(names[0].clone()),
                ..request.clone()
            };
            if let Ok(linking) = self.clone().solve_in_full(&distrustful)?.0 {
                // The next pair's search must not undo this.
                let builds = names[..2].iter().filter_map(|name| linking.get(name));
                builds.for_each(|chosen| {
                    request.constrain(chosen.name(), &Specifier::identical(chosen.version()))
                });
                best = linking;
            }
        }
        Ok(best)
    }

    fn has_other_build(&self, solution: &Solution, name: &PackageName) -> Result<bool> {
        let Some(own) = solution.get(name).map(|chosen| &chosen.candidate) else {
            return Ok(false);
        };
        let (listing, release) = (
            self.catalog.listing(name)?,
            Specifier::release_of(&own.version),
        );
        let mut builds = listing
            .candidates
            .iter()
            .filter(|other| other.file.is_wheel() && release.contains(&other.version));
        Ok(builds.any(|other| (&other.version, &other.index) != (&own.version, &own.index)))
    }

    /// The answer without files that pass only because less of them is checked, and any solution that has them.
    pub(super) fn solve_in_full(
        &mut self,
        request: &Request,
    ) -> Result<(Answer, Option<Solution>)> {
        let (mut request, mut last_resort) = (request.clone(), None);
        loop {
            let solution = match self.search(&request)? {
                Ok(solution) => solution,
                Err(refusal) => return Ok((Err(refusal), last_resort)),
            };
            let mut shortfalls = self.shortfalls(&request, &solution)?;
            if shortfalls.is_empty() {
                return Ok((Ok(solution), last_resort));
            }
            // A release with nothing to import, or a source archive, is no resort at all.
            let is_of_use = shortfalls
                .iter()
                .all(|short| short.lacks != Question::HasModule);
            // Those go first, so that a last resort is still found among what is left.
            shortfalls.retain(|short| is_of_use || short.lacks == Question::HasModule);
            request.demands.extend(
                shortfalls
                    .into_iter()
                    .map(|short| (short.chosen.name().clone(), short.lacks)),
            );
            last_resort = Some(solution).filter(|_| is_of_use).or(last_resort);
        }
    }

    /// The files that stand in for one which this stack's metadata allows too, and which has more to check.
    pub fn shortfalls<'s>(
        &self,
        request: &Request,
        solution: &'s Solution,
    ) -> Result<Vec<Shortfall<'s>>> {
        let mut found = Vec::new();
        let is_in_doubt = |chosen: &&Chosen| {
            (self.learned.blames(chosen.name()) || request.requirement(chosen.name()).is_some())
                && !request.preferences.is_pinned(&chosen.candidate)
        };
        for chosen in solution.packages.iter().filter(is_in_doubt) {
            let (name, listing) = (chosen.name(), self.catalog.listing(chosen.name())?);
            let on_it = solution
                .packages
                .iter()
                .flat_map(|user| &user.requires)
                .chain(&request.requirements)
                .filter(|wanted| wanted.name == *name);
            let limits = on_it
                .map(|wanted| &wanted.specifier)
                .chain(request.constraints.get(name));
            let allowed = Specifier::all(limits).and(&Specifier::at_least(chosen.version()));
            let mut rivals = Vec::new();
            for (at, wheel) in self
                .learned
                .wheels(name)
                .filter(|(at, _)| allowed.contains(&listing.candidates[*at].version))
            {
                rivals.extend(
                    self.catalog
                        .metadata(&listing.candidates[at])?
                        .map(|metadata| (at, wheel, metadata)),
                );
            }
            let shortfall = |merit: Question| {
                let has_it = |wheel: &Analysis| request.is_met(&merit, wheel, &chosen.metadata);
                let better = rivals
                    .iter()
                    .filter(|(_, wheel, metadata)| request.is_met(&merit, wheel, metadata));
                let at = better
                    .map(|(at, ..)| *at)
                    .max()
                    .filter(|_| !chosen.analysis.as_deref().is_some_and(has_it))?;
                Some(Shortfall {
                    chosen,
                    lacks: merit,
                    passed_over: listing.candidates[at].version.clone(),
                })
            };
            found.extend(
                merits(request, solution, chosen)
                    .into_iter()
                    .find_map(shortfall),
            );
        }
        Ok(found)
    }
}

/// What makes more of a file checked. A CPU build is as good as any beside a framework for the CPU.
fn merits(request: &Request, solution: &Solution, chosen: &Chosen) -> Vec<Question> {
    let for_cuda = Question::IsBuiltFor(Family::Cuda);
    let follows_framework = solution.packages.iter().any(|other| {
        request
            .knowledge
            .projects
            .is_framework(other.name().as_str())
            && solution.links(chosen.name(), other.name())
            && for_cuda.ask(&other.for_link(), &request.knowledge) == Some(crate::check::Answer::No)
    });
    let could_use_cuda = request.target.cuda_versions().next().is_some() && !follows_framework;
    let families = solution
        .accelerator
        .family()
        .into_iter()
        .chain(could_use_cuda.then_some(Family::Cuda));
    [Question::HasModule, Question::HasCode, Question::HasEntries]
        .into_iter()
        .chain(families.map(Question::IsBuiltFor))
        .collect()
}
