//! From a manifest and the existing lock to a new lock, or to a refusal.

mod assemble;

use std::collections::BTreeSet;

use crate::base::error::{Error, Result};
use crate::base::pep::{Origin, PackageName};
use crate::base::text;
use crate::formats::lock::{self, Lock, Stored};
use crate::model::finding::Severity;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::solve::{Chosen, Fix, HeldBack, Refusal, Request, Solution, Solver};
use crate::sources::backend;
use assemble::{Solved, assemble};

#[derive(Debug, Clone, Default)]
pub enum Upgrade {
    #[default]
    Nothing,
    Packages(BTreeSet<PackageName>),
    Everything,
}

pub enum Verdict {
    Locked(Box<Locked>),
    Refused(Box<Refused>),
}

pub struct Locked {
    pub lock: Lock,
    /// Each with its target's name. These tell of the search, so they stay out of the lock.
    pub held_back: Vec<(String, HeldBack)>,
    pub cautions: Vec<String>,
}

pub struct Refused {
    pub target: Target,
    pub refusal: Refusal,
    pub fix: Option<Fix>,
}

pub fn lock(workspace: &Workspace, stored: &Stored, upgrade: &Upgrade) -> Result<Verdict> {
    match (stored, upgrade) {
        (Stored::Whole(lock), Upgrade::Nothing) if lock::differences(stored, Some(&workspace.manifest)).is_empty() => {
            return Ok(Verdict::Locked(Box::new(Locked {
                lock: lock.clone(),
                held_back: Vec::new(),
                cautions: Vec::new(),
            })));
        }
        (Stored::Unreadable(cause), Upgrade::Nothing | Upgrade::Packages(_)) => {
            return Err(Error::input(format!("stack.lock is damaged: {cause}"))
                .with_hint("restore it from version control, or replace it with `stacklock lock --upgrade`"));
        }
        _ => {}
    }
    let (mut solved, mut held_back, mut cautions) = (Vec::new(), Vec::new(), Vec::new());
    for target in workspace.manifest.all_targets() {
        let mut request = request(workspace, &target, stored.lock(), upgrade);
        let catalog = workspace.catalog(&mut request)?;
        let mut solver = Solver::new(&catalog);
        let solution = match solver.solve(&request)? {
            Ok(solution) => solution,
            Err(mut refusal) => {
                let fix = solver.find_fix(&request, &refusal);
                solver.add_evidence(&mut refusal);
                return Ok(Verdict::Refused(Box::new(Refused { target, refusal, fix })));
            }
        };
        let older = solver.held_back(&request, &solution)?;
        cautions.extend(older.iter().filter_map(report::avoided_sources));
        held_back.extend(older.into_iter().map(|held| (target.name.clone(), held)));
        cautions.extend(report::cautions(&workspace.manifest, &request, &solution));
        cautions.extend(solver.shortfalls(&request, &solution)?.iter().map(report::shortfall));
        cautions.extend(asked_another_python(&target, &solution));
        solved.push(in_words(target, solution));
    }
    let lock = assemble(&workspace.manifest, &solved, &workspace.store, &workspace.indexes)?;
    let is_stranger = |name: &&PackageName| lock.targets.iter().all(|target| lock.package(target, name).is_none());
    let waived: BTreeSet<_> = workspace.manifest.waiver.iter().map(|waiver| &waiver.package).collect();
    cautions.extend(
        waived
            .into_iter()
            .filter(is_stranger)
            .map(|name| format!("{name} is not in the stack, so its waiver does nothing")),
    );
    if let Upgrade::Packages(names) = upgrade {
        cautions.extend(
            names.iter().filter(is_stranger).map(|name| format!("{name} is not in the stack, so it was not upgraded")),
        );
    }
    Ok(Verdict::Locked(Box::new(Locked { lock, held_back, cautions })))
}

fn asked_another_python(target: &Target, solution: &Solution) -> Option<String> {
    let was_built =
        |chosen: &&Chosen| chosen.metadata.source.as_ref().is_some_and(|source| source.origin == Some(Origin::Build));
    let built = text::join(solution.packages.iter().filter(was_built).map(Chosen::name), ", ");
    (!built.is_empty() && backend::interpreter(target.python).is_none()).then(|| {
        format!(
            "there is no python{} here, so the dependencies of {built} are those for another Python",
            target.python.series()
        )
    })
}

/// The request for one target, which prefers what `existing` has locked.
pub fn request(workspace: &Workspace, target: &Target, existing: Option<&Lock>, upgrade: &Upgrade) -> Request {
    let mut request = workspace.manifest.request(target);
    request.builds_metadata |= workspace.builds_metadata;
    let Some(lock) = existing.filter(|_| !matches!(upgrade, Upgrade::Everything)) else { return request };
    // A new or renamed target starts from another's pins.
    let Some(locked) = lock.target(Some(&target.name)).ok().or(lock.targets.first()) else { return request };
    let named = if let Upgrade::Packages(names) = upgrade { names } else { &BTreeSet::new() };
    let in_stack =
        |name| lock.package(locked, name).map(|it| &it.name).or(request.requirement(name).map(|_| name)).cloned();
    let upgraded: BTreeSet<_> = named.iter().filter_map(in_stack).collect();
    let kept = lock.packages_for(locked).into_iter().filter(|package| !upgraded.contains(&package.name));
    request.preferences.pins =
        kept.map(|package| (package.name.clone(), (package.version.clone(), package.filename.clone()))).collect();
    request.preferences.upgrade = upgraded;
    request
}

fn in_words(target: Target, solution: Solution) -> Solved {
    let findings = &solution.outcome.findings;
    let (warnings, unproven) =
        (report::summaries(findings, Severity::Warning), report::summaries(findings, Severity::Unproven));
    Solved { target, solution, warnings, unproven }
}
