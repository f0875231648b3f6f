//! Preferences that one search cannot express, so that it is run again with a changed request.

use std::collections::BTreeSet;

use super::{Answer, Chosen, Refusal, Request, Solution, Solver, Step};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version, same_release};
use crate::link::{Analysis, Excuse, Finding};
use crate::model::index_file::IndexFile;

impl Solver<'_> {
    pub fn solve(&mut self, request: &Request) -> Result<Answer> {
        let (request, solution) = match self.solve_upgrades_first(request)? {
            Some(upgraded) => upgraded,
            // An empty placeholder release passes any link check, so it is the last resort.
            None => match self.solve_with_code(request)? {
                (Ok(solution), _) => (request.clone(), solution),
                (Err(refusal), None) => return Ok(self.solve_with_sources(request, &refusal)?.ok_or(refusal)),
                (Err(_), Some(last_resort)) => return Ok(Ok(last_resort)),
            },
        };
        self.try_other_builds(request, solution).map(Ok)
    }

    /// Where the wheels' metadata conflicts, a source-only release may not. It is no way around the link check.
    fn solve_with_sources(&mut self, request: &Request, refusal: &Refusal) -> Result<Option<Solution>> {
        let (mut request, mut latest) = (request.clone(), refusal.clone());
        while !latest.is_about_binaries() {
            let before = request.may_use_source.len();
            for step in &latest.steps {
                let (Step::Requested { requirement, .. } | Step::Requires { requirement, .. }) = step else { continue };
                let candidates = &self.catalog.listing(&requirement.name)?.candidates;
                let mut releases = candidates.chunk_by(|a, b| a.version == b.version);
                if releases.any(|files| {
                    requirement.specifier.contains(&files[0].version) && files.iter().all(|it| !it.file.is_wheel())
                }) {
                    request.may_use_source.insert(requirement.name.clone());
                }
            }
            if request.may_use_source.len() == before {
                break;
            }
            match self.solve_with_code(&request)?.0 {
                Ok(solution) => return Ok(Some(solution)),
                Err(refusal) => latest = refusal,
            }
        }
        Ok(None)
    }

    /// A dependency is reached only after its user's pin is kept. To go first, it has to be requested.
    fn solve_upgrades_first(&mut self, request: &Request) -> Result<Option<(Request, Solution)>> {
        let indirect: Vec<_> =
            request.preferences.upgrade.iter().filter(|name| request.requirement(name).is_none()).collect();
        if indirect.is_empty() {
            return Ok(None);
        }
        let mut widened = request.clone();
        widened
            .requirements
            .extend(indirect.iter().map(|name| Requirement::new((*name).clone(), Specifier::default())));
        // What the manifest names is not downgraded for the sake of a dependency.
        for requirement in &mut widened.requirements {
            if let Some((pinned, _)) = request.preferences.pins.get(&requirement.name) {
                requirement.specifier = requirement.specifier.and(&Specifier::at_least(pinned));
            }
        }
        let solution = self.solve_with_code(&widened)?.0.ok();
        let needs_all = |solution: &Solution| solution.needed_by(request).len() == solution.packages.len();
        Ok(solution.filter(needs_all).map(|solution| (widened, solution)))
    }

    /// A package that pins a release vouches for some build of it, so one that links is the better one.
    fn try_other_builds(&mut self, mut request: Request, mut best: Solution) -> Result<Solution> {
        let pairs = vouched(&best).filter_map(|it| Some((it.package.name.clone(), it.counterpart()?.name.clone())));
        for (user, provider) in pairs.collect::<BTreeSet<_>>() {
            if let Some(better) = self.find_build_that_links(&request, &best, &user, &provider)? {
                (request, best) = better;
            }
        }
        Ok(best)
    }

    fn find_build_that_links(
        &mut self,
        request: &Request,
        solution: &Solution,
        user: &PackageName,
        provider: &PackageName,
    ) -> Result<Option<(Request, Solution)>> {
        let (Some(first), listing) = (solution.get(user), self.catalog.listing(user)?) else { return Ok(None) };
        let is_native = |file: &IndexFile| file.is_wheel() && !file.filename.ends_with("-any.whl");
        let builds =
            listing.candidates.iter().filter(|it| same_release(&it.version, first.version()) && is_native(&it.file));
        if builds.count() < 2 {
            return Ok(None);
        }
        let uses_cuda = |chosen: &Chosen| chosen.analysis.as_ref().is_some_and(|wheel| wheel.cuda.is_some());
        let (mut request, mut last) = (request.clone(), first.ordinal);
        while request.preferences.avoided.insert((user.clone(), last)) {
            let Ok(next) = self.solve_with_code(&request)?.0 else { break };
            let Some(build) = next.get(user).filter(|it| same_release(it.version(), first.version())) else { break };
            // A build for the CPU or another accelerator has fewer faults only because less of it is checked.
            if next.links(user, provider)
                && uses_cuda(build) == uses_cuda(first)
                && vouched(&next).count() < vouched(solution).count()
            {
                return Ok(Some((request, next)));
            }
            last = build.ordinal;
        }
        Ok(None)
    }

    /// The answer without releases that pass only for lack of native code, and any solution that has them.
    pub(super) fn solve_with_code(&mut self, request: &Request) -> Result<(Answer, Option<Solution>)> {
        let (mut request, mut last_resort) = (request.clone(), None);
        loop {
            let answer = self.search(&request)?;
            let hollow = answer
                .iter()
                .flat_map(|solution| &solution.packages)
                .filter(|chosen| self.is_hollow(chosen) && !request.preferences.is_pinned(&chosen.candidate));
            let hollow: Vec<PackageName> = hollow.map(|chosen| chosen.name().clone()).collect();
            if hollow.is_empty() {
                return Ok((answer, last_resort));
            }
            request.must_have_code.extend(hollow);
            last_resort = answer.ok();
        }
    }

    /// Whether it has no native code, while a newer release that was passed over has.
    pub(super) fn is_hollow(&self, chosen: &Chosen) -> bool {
        self.newest_with_code(chosen).is_some_and(|version| version > *chosen.version())
    }

    /// Whether it is the pure-Python wheel of a release whose native one was passed over.
    pub fn is_pure_fallback(&self, chosen: &Chosen) -> bool {
        self.newest_with_code(chosen).as_ref() == Some(chosen.version())
    }

    /// For a candidate without native code, the newest one with some that was read and preferred to it.
    fn newest_with_code(&self, chosen: &Chosen) -> Option<Version> {
        if chosen.analysis.as_deref().is_some_and(Analysis::has_code) || !self.learned.blames(chosen.name()) {
            return None;
        }
        let read = self.learned.read.iter().filter(|((name, _), wheel)| name == chosen.name() && wheel.has_code());
        let ordinal = read.map(|((_, ordinal), _)| *ordinal).max().filter(|ordinal| *ordinal > chosen.ordinal)?;
        Some(self.catalog.listing(chosen.name()).ok()?.candidates[ordinal].version.clone())
    }
}

fn vouched(solution: &Solution) -> impl Iterator<Item = &Finding> {
    solution.outcome.findings.iter().filter(|finding| matches!(finding.excuse, Some(Excuse::Vouched { .. })))
}
