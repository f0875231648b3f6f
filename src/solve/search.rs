//! The loop of proposing a stack, verifying it and learning from it.

use std::collections::{BTreeSet, HashSet};

use super::assumptions::AssumptionVerifier;
use super::catalog::Catalog;
use super::declared::Declarations;
use super::encode::{self, Attempt};
use super::learned::Learned;
use super::refusal::Refusal;
use super::request::Request;
use super::solution::{Fingerprint, Solution};
use super::verify::Verifier;
use crate::base::error::{Error, Result};

pub type Answer = Result<Solution, Refusal>;

/// Solves requests for one target. What it learns holds for all of them, and starts empty.
#[derive(Clone)]
pub struct Solver<'a> {
    pub(super) catalog: &'a dyn Catalog,
    pub(super) learned: Learned,
}

impl<'a> Solver<'a> {
    pub fn new(catalog: &'a dyn Catalog) -> Self {
        Self {
            catalog,
            learned: Learned::default(),
        }
    }

    /// The first solution that verifies.
    pub(super) fn search(&mut self, request: &Request) -> Result<Answer> {
        let (mut declarations, mut scout) = (
            Declarations::new(self.catalog, request)?,
            AssumptionVerifier::new(self.catalog, request),
        );
        let mut request = request.clone();
        let mut verified: Option<(Fingerprint, Solution)> = None;
        let (mut failed, mut tried_cudas) = (HashSet::new(), BTreeSet::new());
        loop {
            let attempt =
                encode::solve(self.catalog, &request, &mut self.learned, &mut declarations)?;
            if self.learned.revise(&request) {
                failed.clear();
                continue;
            }
            let proposal = match attempt {
                Attempt::Solved(proposal) => proposal,
                Attempt::Refused(_, lessons)
                    if request.verifies_assumptions
                        && scout.finds_news(&mut self.learned, &lessons)? =>
                {
                    continue;
                }
                Attempt::Refused(refusal, _) => return Ok(Err(refusal)),
                Attempt::Retry => continue,
            };
            let (fingerprint, links) = (proposal.fingerprint(), self.learned.ranks.edge_count());
            if failed.contains(&fingerprint) {
                return Err(
                    Error::input("the solver proposed a stack that had failed before").with_hint(
                        "this is a bug in stacklock; please report it with your stack.toml",
                    ),
                );
            }
            let mut verifier = Verifier {
                catalog: self.catalog,
                request: &request,
                learned: &mut self.learned,
            };
            let known = verified
                .take()
                .filter(|(known, _)| *known == fingerprint)
                .map(|(_, solution)| solution);
            let Some(solution) =
                known.map_or_else(|| verifier.verify(proposal), |known| Ok(Some(known)))?
            else {
                failed.insert(fingerprint);
                continue;
            };
            // New links change who yields to whom, and a settled CUDA version changes which builds fit best.
            let has_builds = solution
                .packages
                .iter()
                .any(|chosen| chosen.version().is_local());
            let settled = solution
                .accelerator
                .cuda_version()
                .filter(|version| has_builds && tried_cudas.insert(*version));
            if settled.is_none() && links == verifier.learned.ranks.edge_count() {
                return verifier.without_leftovers(solution).map(Ok);
            }
            request.preferences.cuda = settled.or(request.preferences.cuda);
            verified = Some((fingerprint, solution));
        }
    }
}
