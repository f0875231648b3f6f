//! The loop of proposing a stack, verifying it and learning from it.

use std::collections::{BTreeSet, HashSet};

use super::assumptions::AssumptionVerifier;
use super::catalog::Catalog;
use super::declared::Declarations;
use super::edges::Mode;
use super::encode::{self, Attempt};
use super::learned::Learned;
use super::refusal::Refusal;
use super::request::Request;
use super::solution::{Fingerprint, Solution};
use super::verify::Verifier;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::model::knowledge::Projects;

/// Solves requests for one target. What it learns starts empty, and holds for all of them.
///
/// So asking again is cheap. Once a solve has learned that sgl-kernel 0.3.21 does not link with torch 2.10, the question
/// "why not torch 2.10?" is answered without reading a wheel.
#[derive(Clone)]
pub struct Solver<'a> {
    pub(super) catalog: &'a dyn Catalog,
    pub(super) learned: Learned,
}

pub enum Resolution {
    Solved(Box<Solution>),
    Refused(Refusal),
}

impl Resolution {
    pub fn solution(self) -> Option<Solution> {
        match self {
            Self::Solved(solution) => Some(*solution),
            Self::Refused(_) => None,
        }
    }
}

impl<'a> Solver<'a> {
    pub fn new(catalog: &'a dyn Catalog) -> Self {
        Self {
            catalog,
            learned: Learned::default(),
        }
    }

    /// Whether the user's own code has ruled out any stack so far.
    pub fn blames_own_code(&self) -> bool {
        let mut lessons = self.learned.lessons.iter();
        lessons.any(|lesson| lesson.cause.is_from_own_code())
    }

    pub fn catalog(&self) -> &'a dyn Catalog {
        self.catalog
    }

    /// From here on, a search ends with an error once it has looked into wheels of this size in all.
    pub fn limit_reading(&mut self, bytes: u64) {
        self.learned.allowance = Some(bytes);
    }

    /// For another target, where no lesson holds. A limit on reading carries over.
    pub fn afresh(&self) -> Self {
        let mut solver = Self::new(self.catalog);
        solver.learned.allowance = self.learned.allowance;
        solver
    }

    /// How many packages stand between this one and those that nothing links to, as far as has been seen.
    pub fn depth_as_provider(&self, name: &PackageName, projects: &Projects) -> u32 {
        self.learned.ranks.rank(name, projects)
    }

    /// The first solution that passes the check.
    pub(super) fn search(&mut self, original: &Request) -> Result<Resolution> {
        let mut declarations = Declarations::new(self.catalog, original)?;
        let mut assumptions = AssumptionVerifier::new(self.catalog, original);
        let mut request = original.clone();
        let mut passed: Option<(Fingerprint, Solution)> = None;
        let mut failed = HashSet::new();
        let mut tried_cudas = BTreeSet::new();
        loop {
            let attempt = encode::solve(
                self.catalog,
                &request,
                &mut self.learned,
                &mut declarations,
                Mode::Informed,
            )?;
            if self.learned.revise(&request) {
                failed.clear();
                continue;
            }
            let proposal = match attempt {
                Attempt::Solved(proposal) => proposal,
                Attempt::Refused { refusal, lessons } => {
                    if request.verifies_assumptions
                        && assumptions.finds_news(&mut self.learned, &lessons)?
                    {
                        continue;
                    }
                    return Ok(Resolution::Refused(refusal));
                }
            };
            let fingerprint = proposal.fingerprint();
            if failed.contains(&fingerprint) {
                return Err(
                    Error::input("the solver proposed a stack that had failed before").with_hint(
                        "this is a bug in stacklock; please report it with your stack.toml",
                    ),
                );
            }
            let known_links = self.learned.ranks.edge_count();
            let mut verifier = Verifier {
                catalog: self.catalog,
                request: &request,
                learned: &mut self.learned,
            };
            let solution = match passed.take() {
                Some((known, solution)) if known == fingerprint => Some(solution),
                _ => verifier.verify(proposal)?,
            };
            let Some(solution) = solution else {
                if request.gives_up_at_a_clash && self.learned.has_just_met_a_clash() {
                    return Ok(Resolution::Refused(Refusal::new(Vec::new())));
                }
                failed.insert(fingerprint);
                continue;
            };

            // New links change who yields to whom, and a settled CUDA version changes which builds fit best.
            let has_builds = solution
                .packages
                .iter()
                .any(|chosen| chosen.version().is_local());
            if let Some(cuda) = solution.accelerator.cuda_version()
                && has_builds
                && tried_cudas.insert(cuda)
            {
                request.preferences.cuda = Some(cuda);
            } else if verifier.learned.ranks.edge_count() == known_links {
                return Ok(Resolution::Solved(Box::new(
                    verifier.without_leftovers(solution)?,
                )));
            }
            passed = Some((fingerprint, solution));
        }
    }
}
