//! Runs the link check on a proposal, reading as little as it takes to find a fault.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::catalog::Catalog;
use super::learned::Learned;
use super::lesson::Escape;
use super::lookahead::down_to_likeliest;
use super::request::Request;
use super::solution::{Chosen, Proposal, Solution};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::pep::{PackageName, Requirement};
use crate::check::imports::{self, Judgement};
use crate::check::native::Reader;
use crate::check::native::{self, Context};
use crate::check::{Answer, Doubt, Fault, Question, Report};
use crate::model::device::Coverage;
use crate::model::facts::Depth;
use crate::model::finding::Problem;
use crate::stack::Trusted;

pub struct Verifier<'a> {
    pub catalog: &'a dyn Catalog,
    pub request: &'a Request,
    pub learned: &'a mut Learned,
}

/// Most faults lie between a framework and what extends it. Finding them first spares reading the gigabytes of
/// NVIDIA wheels that a wrong torch pins.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// What is requested, what uses a framework, and the frameworks, perhaps in a sketch.
    FirstLook,
    /// The same, all of it whole.
    Frameworks,
    All,
}

impl Verifier<'_> {
    /// The verified solution, or `None` after learning why this one fails.
    pub fn verify(&mut self, mut proposal: Proposal) -> Result<Option<Solution>> {
        let mut stage = Stage::FirstLook;
        let solution = loop {
            self.read(&mut proposal.packages, stage)?;
            if self
                .learned
                .lessons
                .iter()
                .any(|lesson| lesson.rules_out(&proposal, &self.request.knowledge))
            {
                break None;
            }
            let mut outcome = self.check(&proposal)?;
            self.learn(&proposal, &outcome);
            if !outcome.faults.is_empty() {
                self.look_past_frameworks(&proposal.packages);
                break None;
            }
            let is_all_read = proposal.packages.iter().all(Chosen::is_read_whole);
            if is_all_read && !self.finds_witness(&proposal, &outcome)? {
                let imports = self.check_imports(&proposal, &mut outcome)?;
                let has_faults = self.learn_from_imports(&proposal, &imports);
                break (!has_faults).then(|| Solution {
                    packages: proposal.packages,
                    accelerator: proposal.accelerator,
                    outcome,
                });
            }
            let has_sketch = proposal
                .packages
                .iter()
                .flat_map(|chosen| &chosen.analysis)
                .any(|wheel| wheel.is_sketch());
            let may_yet_fail = outcome.is_suspect || !self.request.target.gpus.is_empty();
            stage = if has_sketch && may_yet_fail {
                Stage::Frameworks
            } else {
                Stage::All
            };
        };
        self.learned.watch_suspects();
        Ok(solution)
    }

    /// Drops packages that were inferred for a library which the final stack does not use.
    pub fn without_leftovers(&mut self, solution: Solution) -> Result<Solution> {
        let needed = solution.needed_by(self.request);
        if needed.len() == solution.packages.len() {
            return Ok(solution);
        }
        let packages = needed
            .into_iter()
            .map(|id| solution.packages[id].clone())
            .collect();
        let smaller = Proposal {
            packages,
            accelerator: solution.accelerator,
        };
        let mut outcome = self.check(&smaller)?;
        Ok(
            if outcome.faults.is_empty()
                && self
                    .check_imports(&smaller, &mut outcome)?
                    .faults
                    .is_empty()
            {
                Solution {
                    packages: smaller.packages,
                    outcome,
                    ..solution
                }
            } else {
                solution
            },
        )
    }

    fn read(&mut self, stack: &mut [Chosen], stage: Stage) -> Result<()> {
        let (request, projects) = (self.request, &self.request.knowledge.projects);
        let is_due = |chosen: &Chosen| {
            let mut named = chosen
                .requires
                .iter()
                .map(|wanted| &wanted.name)
                .chain([chosen.name()]);
            stage == Stage::All
                || request.requirement(chosen.name()).is_some()
                || named.any(|name| projects.is_framework(name.as_str()))
        };
        let depth = |chosen: &Chosen, learned: &Learned| match stage {
            Stage::FirstLook => learned.first_look(chosen.name(), request),
            Stage::Frameworks | Stage::All => Depth::Whole,
        };
        // What a framework requires comes and goes with its release.
        let tied = |user: &Chosen, wanted: &Requirement| {
            wanted.specifier.is_pin() || projects.is_framework(user.name().as_str())
        };
        let tied = stack
            .iter()
            .flat_map(|user| user.requires.iter().filter(|wanted| tied(user, wanted)));
        let tied: BTreeSet<&PackageName> = tied.map(|wanted| &wanted.name).collect();
        let is_likely_to_stay = |chosen: &Chosen| {
            !tied.contains(chosen.name()) && !projects.is_cuda_library(chosen.name().as_str())
        };
        let mut soon: Vec<&Chosen> = stack
            .iter()
            .filter(|it| !it.is_read_whole() && (is_due(it) || is_likely_to_stay(it)))
            .collect();
        soon.sort_by_key(|chosen| (!is_due(chosen), Reverse(chosen.candidate.file.size)));
        soon.iter().for_each(|chosen| {
            self.catalog
                .prefetch_analysis(&chosen.candidate, depth(chosen, self.learned))
        });
        if stage == Stage::All {
            self.catalog.prefetch_imports(
                stack
                    .iter()
                    .map(|chosen| chosen.candidate.clone())
                    .collect(),
            );
        }
        for chosen in stack
            .iter_mut()
            .filter(|chosen| !chosen.is_read_whole() && is_due(chosen))
        {
            let wheel = self
                .catalog
                .analysis_at(&chosen.candidate, depth(chosen, self.learned))?;
            chosen.analysis = Some(self.learned.keep(chosen.name(), chosen.ordinal, wheel));
        }
        Ok(())
    }

    fn look_past_frameworks(&mut self, stack: &[Chosen]) {
        for chosen in stack.iter().filter(|chosen| {
            self.request
                .knowledge
                .projects
                .is_framework(chosen.name().as_str())
        }) {
            let (name, depth) = (
                chosen.name(),
                self.learned.first_look(chosen.name(), self.request),
            );
            if depth == Depth::Sketch
                && self.learned.blames(name)
                && !self.learned.likeliest.contains_key(name)
            {
                let likeliest = down_to_likeliest(self.catalog, self.request, chosen, stack, depth);
                self.learned
                    .likeliest
                    .extend(likeliest.map(|ordinal| (name.clone(), ordinal)));
            }
        }
    }

    fn check(
        &self,
        Proposal {
            packages,
            accelerator,
        }: &Proposal,
    ) -> Result<Report> {
        let (request, catalog) = (self.request, self.catalog);
        let context = Context {
            target: &request.target,
            knowledge: &request.knowledge,
            host: &Trusted::new(&request.target),
            accelerator: *accelerator,
            witnessed: &self.learned.witnessed,
            bindings: &self.learned.bindings,
            distrusted: request.distrusted.as_ref(),
            is_given: false,
        };
        let for_link: Vec<_> = packages.iter().map(Chosen::for_link).collect();
        let reader = Reader {
            scan: &|id, path, certainty| match request
                .knowledge
                .projects
                .is_cuda_library(packages[id].name().as_str())
            {
                true if !request.wants_warnings => Ok(Coverage::default()),
                _ => catalog.coverage(&packages[id].candidate, path, certainty),
            },
            python: &|id| packages[id].for_imports(catalog),
        };
        native::verify(&for_link, context, &reader)
    }

    /// Adds what the walk over imports finds to the outcome of the link check.
    fn check_imports(
        &mut self,
        proposal: &Proposal,
        outcome: &mut Report,
    ) -> Result<Rc<Judgement>> {
        let (request, stack) = (self.request, &proposal.packages);
        let key = (
            proposal.fingerprint(),
            request.imports.packages.clone(),
            request.tolerated.len(),
        );
        if !self.learned.walks.contains_key(&key) {
            self.catalog.walk_begins();
            let packages: Vec<_> = stack
                .iter()
                .map(|chosen| chosen.for_imports(self.catalog))
                .collect::<Result<_>>()?;
            self.learned.walks.insert(
                key.clone(),
                Rc::new(imports::judge(
                    &packages,
                    request.policy(),
                    Some(self.catalog),
                )?),
            );
        }
        let judgement = self.learned.walks[&key].clone();
        outcome.findings.extend(judgement.findings.iter().cloned());
        // A package that only an import leads to was inferred for it.
        let is_declared = |name: &PackageName| {
            stack
                .iter()
                .flat_map(|user| &user.requires)
                .chain(&request.requirements)
                .any(|wanted| wanted.name == *name)
        };
        let is_inferred = |name: &PackageName| {
            let mut escapes = self
                .learned
                .lessons
                .iter()
                .flat_map(|lesson| &lesson.escapes);
            escapes.any(|escape| matches!(escape, Escape::With(project) if project == name))
                && !request.knowledge.projects.is_provider(name.as_str())
        };
        for (user, used) in &judgement.uses {
            let name = stack[*used].name();
            if !stack[*user].for_link().declares(name) && is_inferred(name) && !is_declared(name) {
                outcome.packages[*user].inferred.insert(*used);
            }
        }
        Ok(judgement)
    }

    /// As with links, a package stays newest and what it imports from follows. Says whether there was a fault.
    fn learn_from_imports(&mut self, proposal: &Proposal, judgement: &Judgement) -> bool {
        let minded = judgement
            .preferences
            .iter()
            .filter(|_| self.learned.minds_builds);
        let faults: Vec<_> = judgement.faults.iter().chain(minded).collect();
        for (fault, way) in &faults {
            for [user, provider] in way
                .array_windows()
                .filter(|_| fault.evidence.unless_with.is_empty())
            {
                self.learned
                    .ranks
                    .record(user, provider, &self.request.knowledge.projects);
            }
            self.learned.add(fault, proposal, self.request);
        }
        !faults.is_empty()
    }

    fn learn(&mut self, proposal: &Proposal, outcome: &Report) {
        let (stack, projects) = (&proposal.packages, &self.request.knowledge.projects);
        for (user, about) in stack
            .iter()
            .zip(&outcome.packages)
            .filter(|(user, _)| user.is_read_whole())
        {
            about.links.iter().for_each(|provider| {
                self.learned
                    .ranks
                    .record(user.name(), stack[*provider].name(), projects)
            });
        }
        // One conflict is enough to go back on. What only adds a project or narrows the accelerator is all learned at once.
        let is_conflict = |fault: &&Fault| {
            fault.evidence.unless_with.is_empty()
                && !matches!(fault.finding.problem, Problem::OtherAccelerator { .. })
        };
        let conflict = outcome.faults.iter().find(is_conflict);
        let mut learned = BTreeSet::new();
        for fault in conflict.map_or(&outcome.faults[..], std::slice::from_ref) {
            if let Problem::NotShipped { provider, .. } = &fault.finding.problem {
                self.learned
                    .ranks
                    .record(&fault.finding.package.name, &provider.name, projects);
            }
            if learned.insert((&fault.finding.package.name, &fault.evidence.unless_with)) {
                self.learned.add(fault, proposal, self.request);
            }
        }
    }

    /// A library that was left to the host is a dependency's if another release of that has it.
    fn finds_witness(&mut self, proposal: &Proposal, outcome: &Report) -> Result<bool> {
        let before = self.learned.witnessed.len();
        for Doubt {
            soname,
            user,
            dependency,
        } in &outcome.doubts
        {
            let (user, dependency) = (&proposal.packages[*user], &proposal.packages[*dependency]);
            let listing = self.catalog.listing(dependency.name())?;
            let limits = || {
                user.requires
                    .iter()
                    .filter(|wanted| wanted.name == *dependency.name())
            };
            let mut others: Vec<_> = listing
                .candidates
                .iter()
                .filter(|it| {
                    it.file.is_wheel()
                        && limits().all(|wanted| wanted.specifier.contains(&it.version))
                })
                .collect();
            others.dedup_by(|a, b| a.version == b.version);
            // The user was likely built against the newest release of its day.
            let is_earlier = |uploaded: Option<i64>| {
                uploaded
                    .zip(user.candidate.file.uploaded)
                    .is_some_and(|(its, users)| its < users)
            };
            let of_its_day = others
                .iter()
                .rposition(|it| is_earlier(it.file.uploaded) && !it.version.any_prerelease());
            let asked = of_its_day.map_or(
                others.len().saturating_sub(limits::WITNESSES)..others.len(),
                |at| at..at + 1,
            );
            for witness in others[asked].iter().rev() {
                let wheel = self.catalog.analysis(witness)?;
                if Question::Offers(soname.clone()).ask_wheel(&wheel, &self.request.knowledge)
                    == Answer::Yes
                {
                    self.learned
                        .witnessed
                        .insert((soname.clone(), dependency.name().clone()));
                    break;
                }
            }
        }
        Ok(self.learned.witnessed.len() > before)
    }
}
