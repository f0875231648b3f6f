//! A whole solve: the first answer, the passes that improve it, and what is given up before refusing.

use tracing::{debug_span, info, info_span};

use super::passes::{Draft, PASSES};
use super::refusal::{Refusal, Step, Unusable, VersionRuns};
use super::request::Request;
use super::search::{Resolution, Solver};
use super::shortfall::Search;
use super::solution::Solution;
use crate::base::error::Result;
use crate::check::Drawback;

impl Solver<'_> {
    /// The best stack for a request, or why there is none.
    pub fn solve(&mut self, request: &Request) -> Result<Resolution> {
        let _span = info_span!("solve", target = request.target.name).entered();
        // Guessing that unknown sources need nothing shows them all at once. Mostly there are none.
        let request = Request {
            takes_unknown_sources: true,
            ..request.clone()
        };
        let solution = loop {
            match self.search_fully_checked(&request)? {
                Search::FullyChecked(solution) | Search::PartlyChecked(solution, _) => {
                    break *solution;
                }
                Search::Refused(refusal) => match least_drawback(&refusal, &request) {
                    Some(drawback) => self.learned.accept(drawback),
                    None => return Ok(Resolution::Refused(refusal)),
                },
            }
        };
        let mut draft = Draft { request, solution };
        for pass in PASSES {
            let _span = debug_span!("pass", name = pass.name).entered();
            if let Some(improved) = (pass.improve)(self, &draft)? {
                info!("the pass `{}` has given another answer", pass.name);
                draft = improved;
            }
        }
        Ok(unless_sources_are_unknown(draft.solution))
    }
}

/// Of the drawbacks that a refusal rests on, the one to put up with first.
fn least_drawback(refusal: &Refusal, request: &Request) -> Option<Drawback> {
    let weight = |drawback: &&Drawback| match drawback {
        Drawback::OtherBuild | Drawback::OptionalImport(_) | Drawback::CpuOnly(_) => 0,
        Drawback::SecondCuda(name) if !request.knowledge.projects.is_framework(name.as_str()) => 1,
        Drawback::SecondCuda(_) => 2,
    };
    let mut bearable = refusal.drawbacks.clone();
    // Two wheels that are judged as a pair do not link if one needs a CUDA that neither brings.
    if request.ignore_declared.is_some() {
        bearable.retain(|drawback| !matches!(drawback, Drawback::SecondCuda(_)));
    }
    bearable.iter().min_by_key(weight).cloned()
}

/// An older release that tells its dependencies would be no answer: it may be older by years.
fn unless_sources_are_unknown(solution: Solution) -> Resolution {
    let mut steps = Vec::new();
    for chosen in solution
        .packages
        .iter()
        .filter(|chosen| chosen.metadata.needs_build())
    {
        let who = VersionRuns::one(chosen.name(), chosen.version());
        steps.push(Step::Unusable {
            who: Some(who),
            why: Unusable::NeedsBuild,
        });
    }
    if steps.is_empty() {
        Resolution::Solved(Box::new(solution))
    } else {
        Resolution::Refused(Refusal::new(steps))
    }
}
