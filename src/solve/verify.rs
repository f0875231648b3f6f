//! Runs the check on a proposal, reading as little as it takes to find a fault.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use tracing::{debug, info_span};

use super::catalog::Catalog;
use super::learned::Learned;
use super::lookahead::prefetch_down_to_likeliest;
use super::request::Request;
use super::solution::{Chosen, Proposal, Solution};
use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::base::text;
use crate::check::{Checker, Fault, Report};
use crate::model::facts::Depth;
use crate::model::finding::Problem;
use crate::stack::{Stack, Trusted};

pub struct Verifier<'a> {
    pub catalog: &'a dyn Catalog,
    pub request: &'a Request,
    pub learned: &'a mut Learned,
}

/// How much of a proposal is read.
///
/// Most faults lie between a framework and what extends it. Finding them first spares reading the gigabytes of NVIDIA
/// wheels that a wrong torch pins.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// What is requested, what uses a framework, and the frameworks, perhaps in a sketch.
    FirstLook,
    /// The same, all of it whole.
    Frameworks,
    All,
}

impl Verifier<'_> {
    /// The solution, or `None` after learning why this proposal is none.
    pub fn verify(&mut self, proposal: Proposal) -> Result<Option<Solution>> {
        debug!(
            "trying {}",
            text::join(
                proposal
                    .packages
                    .iter()
                    .map(|chosen| &chosen.candidate.file.filename),
                " "
            )
        );
        let solution = self.verify_in_stages(proposal)?;
        self.learned.watch_suspects();
        Ok(solution)
    }

    fn verify_in_stages(&mut self, mut proposal: Proposal) -> Result<Option<Solution>> {
        let mut stage = Stage::FirstLook;
        loop {
            self.read(&mut proposal.packages, stage)?;
            if self
                .learned
                .lessons
                .iter()
                .any(|lesson| lesson.rules_out(&proposal, &self.request.knowledge))
            {
                return Ok(None);
            }
            let report = self.check(&proposal)?;
            self.learn_links(&proposal, &report);
            let faults = self.learned.minded(&report);
            if let Some(first) = faults.first() {
                if first.evidence.import_chain.is_empty() {
                    self.learn_from_libraries(&proposal, &faults);
                    self.look_past_frameworks(&proposal.packages);
                } else {
                    self.learn_from_imports(&proposal, &faults);
                }
                return Ok(None);
            }
            if proposal.packages.iter().all(Chosen::is_read_whole) {
                return Ok(Some(self.solution(proposal, report)));
            }
            let has_sketch = proposal
                .packages
                .iter()
                .flat_map(|chosen| &chosen.analysis)
                .any(|wheel| wheel.is_sketch());
            let may_yet_fail = report.is_suspect || !self.request.target.gpus.is_empty();
            stage = if has_sketch && may_yet_fail {
                Stage::Frameworks
            } else {
                Stage::All
            };
        }
    }

    /// Drops packages that were inferred for a library which the final stack does not use.
    pub fn without_leftovers(&mut self, solution: Solution) -> Result<Solution> {
        let needed = solution.needed_by(&self.request.requirements);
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
        let report = self.check(&smaller)?;
        if self.learned.minded(&report).is_empty() {
            Ok(self.solution(smaller, report))
        } else {
            Ok(solution)
        }
    }

    fn check(&mut self, proposal: &Proposal) -> Result<Report> {
        let stack = Stack {
            packages: proposal.packages.iter().map(Chosen::package).collect(),
            accelerator: proposal.accelerator,
            host: Rc::new(Trusted::new(&self.request.target)),
            preloads: self.request.preloads.clone(),
        };
        let Learned {
            tolerance, memory, ..
        } = &mut *self.learned;
        let checker = Checker {
            policy: self.request.policy(),
            releases: self.catalog,
            stops_at: &|fault| tolerance.minds(fault),
            wants_warnings: self.request.wants_warnings,
        };
        checker.check(&stack, memory)
    }

    /// A package that nothing declares, and that a lesson has added, was inferred for those that import it.
    fn solution(&self, proposal: Proposal, report: Report) -> Solution {
        let mut solution = Solution {
            packages: proposal.packages,
            accelerator: proposal.accelerator,
            report,
        };
        for (user, used) in solution.report.imports.clone() {
            let name = solution.packages[used].name();
            if self.learned.has_inferred(name)
                && !self.request.knowledge.projects.is_provider(name.as_str())
                && self.request.requirement(name).is_none()
                && solution.requirements_on(name).next().is_none()
            {
                solution.report.packages[user].inferred.insert(used);
            }
        }
        solution
    }

    fn read(&mut self, stack: &mut [Chosen], stage: Stage) -> Result<()> {
        let _span = info_span!("read").entered();
        self.prefetch(stack, stage);
        for chosen in stack {
            if !chosen.is_read_whole() && self.is_due(chosen, stage) {
                let wheel = self
                    .catalog
                    .analysis_at(&chosen.candidate, self.depth(chosen, stage))?;
                chosen.analysis = Some(self.learned.keep(chosen.name(), chosen.ordinal, wheel));
            }
        }
        Ok(())
    }

    fn is_due(&self, chosen: &Chosen, stage: Stage) -> bool {
        stage == Stage::All
            || self.request.requirement(chosen.name()).is_some()
            || self.is_framework(chosen.name())
            || chosen
                .requires
                .iter()
                .any(|wanted| self.is_framework(&wanted.name))
    }

    fn is_framework(&self, name: &PackageName) -> bool {
        self.request.knowledge.projects.is_framework(name.as_str())
    }

    fn depth(&self, chosen: &Chosen, stage: Stage) -> Depth {
        match stage {
            Stage::FirstLook => self.learned.first_look(chosen.name(), self.request),
            Stage::Frameworks | Stage::All => Depth::Whole,
        }
    }

    /// Starts on what is due, and then on what is likely to stay even if this proposal fails. Large files go first.
    fn prefetch(&self, stack: &[Chosen], stage: Stage) {
        // What a package pins, and all that a framework requires, comes and goes with its release.
        let mut tied = BTreeSet::new();
        for user in stack {
            let is_framework = self.is_framework(user.name());
            let requirements = user
                .requires
                .iter()
                .filter(|wanted| is_framework || wanted.specifier.is_pin());
            tied.extend(requirements.map(|wanted| &wanted.name));
        }
        let projects = &self.request.knowledge.projects;
        let mut soon = Vec::new();
        for chosen in stack.iter().filter(|chosen| !chosen.is_read_whole()) {
            let is_likely_to_stay =
                !tied.contains(chosen.name()) && !projects.is_cuda_library(chosen.name().as_str());
            if is_likely_to_stay || self.is_due(chosen, stage) {
                soon.push(chosen);
            }
        }
        soon.sort_by_key(|chosen| {
            (
                !self.is_due(chosen, stage),
                Reverse(chosen.candidate.file.size),
            )
        });
        for chosen in soon {
            self.catalog
                .prefetch_analysis(&chosen.candidate, self.depth(chosen, stage));
        }
        if stage == Stage::All {
            self.catalog.prefetch_imports(
                stack
                    .iter()
                    .map(|chosen| chosen.candidate.clone())
                    .collect(),
            );
        }
    }

    /// Once a framework has been at fault, prefetches the releases that will be tried in its place.
    fn look_past_frameworks(&mut self, stack: &[Chosen]) {
        for chosen in stack {
            let name = chosen.name();
            if self.learned.first_look(name, self.request) == Depth::Sketch
                && self.learned.blames(name)
                && !self.learned.likeliest.contains_key(name)
                && let Some(ordinal) =
                    prefetch_down_to_likeliest(self.catalog, self.request, chosen, stack)
            {
                self.learned.likeliest.insert(name.clone(), ordinal);
            }
        }
    }

    fn learn_links(&mut self, proposal: &Proposal, report: &Report) {
        for (user, about) in proposal.packages.iter().zip(&report.packages) {
            if !user.is_read_whole() {
                continue;
            }
            for provider in &about.links {
                let provider = proposal.packages[*provider].name();
                self.learned
                    .ranks
                    .record(user.name(), provider, &self.request.knowledge.projects);
            }
        }
    }

    /// One conflict is enough to go back on. What only adds a project or narrows the accelerator is all learned at once.
    fn learn_from_libraries(&mut self, proposal: &Proposal, faults: &[&Fault]) {
        let conflict = faults.iter().find(|fault| {
            fault.evidence.unless_with.is_empty()
                && !matches!(fault.finding.problem, Problem::OtherAccelerator { .. })
        });
        let mut learned = BTreeSet::new();
        for fault in conflict.map_or(faults, std::slice::from_ref) {
            let user = &fault.finding.package.name;
            if let Problem::NotShipped { provider, .. } = &fault.finding.problem {
                self.learned
                    .ranks
                    .record(user, &provider.name, &self.request.knowledge.projects);
            }
            if learned.insert((user, &fault.evidence.unless_with, fault.drawback.is_some())) {
                self.learned.add(fault, proposal, self.request);
            }
        }
    }

    /// As with links, a package stays newest and what it imports from follows.
    fn learn_from_imports(&mut self, proposal: &Proposal, faults: &[&Fault]) {
        for fault in faults {
            if fault.evidence.unless_with.is_empty() {
                for [user, provider] in fault.evidence.import_chain.array_windows() {
                    self.learned
                        .ranks
                        .record(user, provider, &self.request.knowledge.projects);
                }
            }
            self.learned.add(fault, proposal, self.request);
        }
    }
}
