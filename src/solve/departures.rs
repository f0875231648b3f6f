//! The way from uv's answer to a solution, one cause at a time.

use serde::Serialize;

use super::declared::Declarations;
use super::edges::Mode;
use super::encode::{self, Attempt};
use super::learned::Learned;
use super::lesson::Lesson;
use super::refusal::Refusal;
use super::request::Request;
use super::search::Solver;
use super::solution::{Chosen, Proposal, Solution};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier, Version, same_release};
use crate::model::finding::Problem;

/// What a resolver that reads no binary and builds every source archive would answer. That is uv's answer.
pub enum ByMetadata {
    Solved(Proposal),
    Refused(Refusal),
}

/// Leads from uv's answer to a solution, by pinning one package after another to the solution's version.
///
/// If a kernel has sent torch back, the first step pins torch. torchvision, triton and NVIDIA's wheels then move by their
/// metadata. Nothing differs any more, so torch is the one cause.
pub struct Departures<'s> {
    solution: &'s Solution,
    /// The request with the pins so far, and what metadata alone makes of it.
    request: Request,
    pub plain: Proposal,
}

/// One step: the package that was pinned, and all that moved.
pub struct Departure {
    pub cause: PackageName,
    pub moves: Vec<Move>,
}

/// How a package differs between two stacks. `None` where a stack lacks it.
#[derive(Clone, Serialize)]
pub struct Move {
    pub name: PackageName,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

impl Solver<'_> {
    pub fn by_metadata_alone(&self, request: &Request) -> Result<ByMetadata> {
        let request = Request {
            takes_unknown_sources: true,
            ..request.clone()
        };
        let attempt = encode::solve(
            self.catalog,
            &request,
            &mut Learned::default(),
            &mut Declarations::new(self.catalog, &request)?,
            Mode::MetadataAlone,
        )?;
        Ok(match attempt {
            Attempt::Solved(proposal) => ByMetadata::Solved(proposal),
            Attempt::Refused { refusal, .. } => ByMetadata::Refused(refusal),
        })
    }
}

impl<'s> Departures<'s> {
    pub fn start(
        solver: &Solver<'_>,
        request: &Request,
        solution: &'s Solution,
    ) -> Result<Option<Self>> {
        let mut request = request.clone();
        // Builds of one release require different things, and uv would be given the index that has the right one.
        request.preferences.cuda = solution.accelerator.cuda_version();
        let ByMetadata::Solved(plain) = solver.by_metadata_alone(&request)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            solution,
            request,
            plain,
        }))
    }

    /// Whether every package that both stacks have is of the same release.
    pub fn has_arrived(&self) -> bool {
        self.differing()
            .all(|(plain, own)| same_release(plain.version(), own.version()))
    }

    fn differing(&self) -> impl Iterator<Item = (&Chosen, &'s Chosen)> {
        self.plain.packages.iter().filter_map(|plain| {
            let own = self.solution.get(plain.name())?;
            (own.version() != plain.version()).then_some((plain, own))
        })
    }

    /// `None` once nothing differs.
    pub fn step(&mut self, solver: &Solver<'_>) -> Result<Option<Departure>> {
        let likeliest = self
            .differing()
            .min_by_key(|(plain, own)| self.unlikeliness(&solver.learned, plain, own));
        let Some((_, cause)) = likeliest else {
            return Ok(None);
        };
        self.request
            .constrain(cause.name(), &Specifier::identical(cause.version()));
        let ByMetadata::Solved(next) = solver.by_metadata_alone(&self.request)? else {
            return Ok(None);
        };
        let moves = moves(&self.plain, &next);
        self.plain = next;
        Ok(Some(Departure {
            cause: cause.name().clone(),
            moves,
        }))
    }

    /// The least is the package that most likely moved for a fault of its own, and not because another did.
    fn unlikeliness(&self, learned: &Learned, plain: &Chosen, own: &Chosen) -> impl Ord + use<> {
        let name = own.name();
        let is_about_files = |lesson: &Lesson| {
            !lesson.is_inference()
                && !matches!(lesson.cause.problem, Problem::OtherAccelerator { .. })
                && lesson.has_suspect(name)
        };
        let is_framework = self.request.knowledge.projects.is_framework(name.as_str());
        let follows_another = self
            .solution
            .requirements_on(name)
            .any(|wanted| !wanted.specifier.contains(plain.version()));
        (
            !learned.lessons.iter().any(is_about_files),
            !is_framework,
            !learned.blames(name),
            follows_another,
            self.request.requirement(name).is_none(),
        )
    }
}

fn moves(before: &Proposal, after: &Proposal) -> Vec<Move> {
    let mut names = Vec::from_iter(
        before
            .packages
            .iter()
            .chain(&after.packages)
            .map(Chosen::name),
    );
    names.sort();
    names.dedup();
    let mut moves = Vec::new();
    for name in names {
        let from = before.get(name).map(Chosen::version).cloned();
        let to = after.get(name).map(Chosen::version).cloned();
        if from != to {
            let name = name.clone();
            moves.push(Move { name, from, to });
        }
    }
    moves
}
