//! Answers that take further solves: where a symbol was last seen, and what change would help.

use super::refusal::{Refusal, Step};
use super::request::Request;
use super::search::Solver;
use super::solution::Solution;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::base::{limits, text};
use crate::model::device::Unusable;
use crate::model::finding::{Finding, Problem};
use crate::model::target::CudaConstraint;
use crate::model::target::Gpu;

/// A change to the manifest that was verified to solve.
pub enum Fix {
    Allow(PackageName, Version),
    AllowCuda(String),
}

impl Solver<'_> {
    /// Notes, for each missing symbol, the nearest release of its provider that was seen to have it.
    /// Returns the findings that had no such release before.
    pub fn add_evidence(&self, refusal: &mut Refusal) -> Vec<Finding> {
        let mut explained = Vec::new();
        for step in &mut refusal.steps {
            let Step::Link { finding, .. } = step else {
                continue;
            };
            let Problem::Symbol(missing) = &mut finding.problem else {
                continue;
            };
            let Some((provider, listing)) = missing
                .provider
                .as_ref()
                .and_then(|provider| Some((provider, self.catalog.listing(&provider.name).ok()?)))
            else {
                continue;
            };
            let having = self.learned.wheels(&provider.name).filter(|(_, wheel)| {
                wheel
                    .facts()
                    .defines(&missing.name, missing.version.as_deref())
            });
            let (older, newer): (Vec<&Version>, _) = having
                .map(|(at, _)| &listing.candidates[at].version)
                .partition(|version| **version < provider.version);
            let was_unseen = missing.defined_in.is_none();
            missing.defined_in = older.into_iter().max().or(newer.into_iter().min()).cloned();
            if was_unseen && missing.defined_in.is_some() {
                explained.push(Finding::clone(finding));
            }
        }
        explained
    }

    /// Loosens one thing at a time, providers first, and returns the first change that solves.
    /// A fault on the way, or the end of its allowance, only costs the advice.
    pub fn find_fix(&mut self, request: &Request, refusal: &Refusal) -> Option<Fix> {
        self.learned.allowance = Some(limits::ADVICE_WHEEL_BYTES);
        let request = Request {
            wants_warnings: false,
            ..request.clone()
        };
        let fix = refusal
            .is_about_binaries()
            .then(|| self.loosen(&request, refusal));
        self.learned.allowance = None;
        fix.flatten()
    }

    fn loosen(&mut self, request: &Request, refusal: &Refusal) -> Option<Fix> {
        let mut limited: Vec<&Requirement> = refusal
            .requested()
            .filter(|requirement| !requirement.specifier.is_any())
            .collect();
        limited.sort_by_key(|requirement| {
            std::cmp::Reverse(
                self.learned
                    .ranks
                    .rank(&requirement.name, &request.knowledge.projects),
            )
        });
        limited.truncate(3);
        for requirement in &limited {
            let listing = self.catalog.listing(&requirement.name).ok()?;
            let newest = listing
                .candidates
                .iter()
                .rfind(|candidate| requirement.specifier.contains(&candidate.version))?;
            // A provider usually broke its extensions by moving on, so look back before looking ahead.
            let mut directions = [
                Specifier::older_than(&newest.version),
                Specifier::newer_than(&newest.version),
            ];
            if !request
                .knowledge
                .projects
                .is_provider(requirement.name.as_str())
                || refusal.findings().any(needs_newer_provider)
            {
                directions.reverse();
            }
            for direction in directions {
                if let Some(solution) = self.solve_loosened(
                    request,
                    &requirement.name,
                    direction.and(&nearby(&listing, &newest.version)),
                )? {
                    return Some(Fix::Allow(
                        requirement.name.clone(),
                        solution.get(&requirement.name)?.version().clone(),
                    ));
                }
            }
        }
        if refusal
            .steps
            .iter()
            .any(|step| matches!(step, Step::Accelerator { .. }))
            && !request.target.cuda.is_any()
            && request.target.rocm.is_none()
        {
            let mut loosened = request.clone();
            loosened.target.cuda = CudaConstraint::Any;
            let mut afresh = Solver::new(self.catalog);
            afresh.learned.allowance = self.learned.allowance;
            return Some(Fix::AllowCuda(
                afresh
                    .solve(&loosened)
                    .ok()?
                    .ok()?
                    .accelerator
                    .cuda_in_words(),
            ));
        }
        None
    }

    /// Limits packages to the releases around their pins. That is enough in looking for a rival to a known answer.
    pub fn stay_near_pins<'n>(
        &self,
        request: &mut Request,
        names: impl IntoIterator<Item = &'n PackageName>,
    ) -> Result<()> {
        for name in names {
            if let Some((pinned, _)) = request.preferences.pins.get(name) {
                request.constrain(name, &nearby(&*self.catalog.listing(name)?, pinned));
            }
        }
        Ok(())
    }

    /// The outer `None` is a fault. A release without native code is no fix for one that has it.
    fn solve_loosened(
        &mut self,
        request: &Request,
        name: &PackageName,
        specifier: Specifier,
    ) -> Option<Option<Solution>> {
        let mut loosened = Request {
            verifies_assumptions: false,
            ..request.clone()
        };
        loosened
            .requirements
            .iter_mut()
            .filter(|requirement| requirement.name == *name)
            .for_each(|requirement| requirement.specifier = specifier.clone());
        Some(self.solve_in_full(&loosened).ok()?.0.ok())
    }
}

fn needs_newer_provider(finding: &Finding) -> bool {
    match &finding.problem {
        Problem::Symbol(missing) => missing.version.is_some(),
        Problem::NoDeviceCode {
            gpu: Gpu::Nvidia(sm),
            has: Unusable::OtherGpus { cubins, .. },
            ..
        } => cubins
            .iter()
            .flat_map(|code| text::numbers(code))
            .all(|arch| arch < *sm),
        _ => false,
    }
}

/// Advice is not worth reading a project's whole history.
fn nearby(listing: &crate::model::release::Listing, version: &Version) -> Specifier {
    const RELEASES: usize = 12;
    let mut versions: Vec<Version> = listing
        .candidates
        .iter()
        .filter(|candidate| candidate.file.is_wheel())
        .map(|candidate| candidate.version.clone().without_local())
        .collect();
    versions.dedup();
    let at = versions.partition_point(|other| other < version);
    let newer_than_oldest = at
        .checked_sub(RELEASES + 1)
        .map(|oldest| Specifier::newer_than(&versions[oldest]))
        .unwrap_or_default();
    newer_than_oldest.and(
        &versions
            .get(at + RELEASES)
            .map(Specifier::at_most)
            .unwrap_or_default(),
    )
}
