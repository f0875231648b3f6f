//! Keeps a file from winning only because there is less of it to check.

use super::refusal::Refusal;
use super::request::Request;
use super::search::{Resolution, Solver};
use super::solution::{Chosen, Solution};
use crate::base::error::Result;
use crate::base::pep::{Specifier, Version};
use crate::check::{Answer, Question};
use crate::model::family::Family;

/// A chosen file of which less can be checked than of one that was passed over.
///
/// If no CUDA build of a kernel links, its pure-Python wheel or an empty placeholder always would. The user wanted neither.
pub struct Shortfall<'s> {
    pub chosen: &'s Chosen,
    /// What it answers no to, and the other one yes.
    pub lacks: Question,
    pub passed_over: Version,
}

pub enum Search {
    FullyChecked(Box<Solution>),
    /// A last resort that has shortfalls, and why there is none without.
    PartlyChecked(Box<Solution>, Refusal),
    Refused(Refusal),
}

impl Search {
    pub fn without_last_resort(self) -> Resolution {
        match self {
            Self::FullyChecked(solution) => Resolution::Solved(solution),
            Self::PartlyChecked(_, refusal) | Self::Refused(refusal) => {
                Resolution::Refused(refusal)
            }
        }
    }
}

impl Solver<'_> {
    /// One search, with no pass after it and no last resort.
    pub fn solve_strictly(&mut self, request: &Request) -> Result<Resolution> {
        Ok(self.search_fully_checked(request)?.without_last_resort())
    }

    /// Searches again and again, each time demanding what the last solution fell short of.
    pub(super) fn search_fully_checked(&mut self, request: &Request) -> Result<Search> {
        let mut request = request.clone();
        let mut last_resort = None;
        loop {
            let solution = match self.search(&request)? {
                Resolution::Solved(solution) => solution,
                Resolution::Refused(refusal) => {
                    return Ok(match last_resort {
                        Some(solution) => Search::PartlyChecked(solution, refusal),
                        None => Search::Refused(refusal),
                    });
                }
            };
            let mut shortfalls = self.shortfalls(&request, &solution)?;
            if shortfalls.is_empty() {
                return Ok(Search::FullyChecked(solution));
            }
            // A release with nothing to import, or a source archive, is no resort at all. Those are ruled out first, so
            // that a last resort is still found among what is left.
            let is_useless = shortfalls
                .iter()
                .any(|short| short.lacks == Question::HasModule);
            if is_useless {
                shortfalls.retain(|short| short.lacks == Question::HasModule);
            }
            for short in shortfalls {
                request
                    .demands
                    .push((short.chosen.name().clone(), short.lacks));
            }
            if !is_useless {
                last_resort = Some(solution);
            }
        }
    }

    /// The files that stand in for one which this stack's metadata allows too, and which has more to check.
    pub fn shortfalls<'s>(
        &self,
        request: &Request,
        solution: &'s Solution,
    ) -> Result<Vec<Shortfall<'s>>> {
        let mut found = Vec::new();
        for chosen in &solution.packages {
            let matters =
                self.learned.blames(chosen.name()) || request.requirement(chosen.name()).is_some();
            if matters && !request.preferences.is_pinned(&chosen.candidate) {
                found.extend(self.shortfall(request, solution, chosen)?);
            }
        }
        Ok(found)
    }

    fn shortfall<'s>(
        &self,
        request: &Request,
        solution: &Solution,
        chosen: &'s Chosen,
    ) -> Result<Option<Shortfall<'s>>> {
        let name = chosen.name();
        let listing = self.catalog.listing(name)?;
        let allowed = request
            .allowed(name, &solution.packages)
            .and(&Specifier::at_least(chosen.version()));
        let mut rivals = Vec::new();
        for (ordinal, wheel) in self.learned.wheels(name) {
            let candidate = &listing.candidates[ordinal];
            if allowed.contains(&candidate.version)
                && let Ok(metadata) = self.catalog.metadata(candidate)?
            {
                rivals.push((&candidate.version, wheel, metadata));
            }
        }
        for merit in merits(request, solution, chosen) {
            if chosen
                .analysis
                .as_ref()
                .is_some_and(|wheel| request.is_met(&merit, wheel, &chosen.metadata))
            {
                continue;
            }
            let newest_with_it = rivals
                .iter()
                .rfind(|(_, wheel, metadata)| request.is_met(&merit, wheel, metadata));
            if let Some(&(version, ..)) = newest_with_it {
                return Ok(Some(Shortfall {
                    chosen,
                    lacks: merit,
                    passed_over: version.clone(),
                }));
            }
        }
        Ok(None)
    }
}

/// What makes more of a file checked, the most basic first.
fn merits(request: &Request, solution: &Solution, chosen: &Chosen) -> Vec<Question> {
    let mut merits = vec![Question::HasModule, Question::HasCode, Question::HasEntries];
    merits.extend(solution.accelerator.family().map(Question::IsBuiltFor));
    // A CPU build is as good as any beside a framework for the CPU.
    let for_cuda = Question::IsBuiltFor(Family::Cuda);
    let extends_a_cpu_framework = solution.packages.iter().any(|other| {
        request
            .knowledge
            .projects
            .is_framework(other.name().as_str())
            && solution.links(chosen.name(), other.name())
            && for_cuda.ask(&other.package(), &request.knowledge) == Some(Answer::No)
    });
    if request.target.cuda_versions().next().is_some() && !extends_a_cpu_framework {
        merits.push(for_cuda);
    }
    merits
}
