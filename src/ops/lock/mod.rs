//! From a manifest and the existing lock to a new lock, or to a refusal.

mod assemble;
mod parts;
mod start;

pub use start::{Upgrade, request};

use std::collections::BTreeSet;

use crate::base::error::{Error, Result};
use crate::base::pep::{Origin, PackageName};
use crate::base::text;
use crate::formats::lock::{self, Lock, Stored};
use crate::model::finding::Finding;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::solve::{Chosen, Fix, HeldBack, Refusal, Solution, Solver};
use crate::sources::backend;
use assemble::{Solved, assemble};

pub enum Verdict {
    Locked(Box<Locked>),
    Refused(Box<Refused>),
}

pub struct Locked {
    pub lock: Lock,
    /// Each with its target's name. These tell of the search, so they stay out of the lock.
    pub held_back: Vec<(String, HeldBack)>,
    pub cautions: Vec<String>,
    pub notes: Vec<String>,
}

pub struct Refused {
    pub target: Target,
    pub refusal: Refusal,
    pub fix: Option<Fix>,
    /// The findings whose cause only the search for a fix brought out.
    pub explained_late: Vec<Finding>,
}

/// `on_refusal` is told before the search for a fix, which can take longer than all the rest.
pub fn lock(
    workspace: &Workspace,
    stored: &Stored,
    upgrade: &Upgrade,
    on_refusal: impl Fn(&Refusal, &Target),
) -> Result<Verdict> {
    match (stored, upgrade) {
        (Stored::Whole(lock), Upgrade::Nothing) if lock::differences(stored, Some(&workspace.manifest)).is_empty() => {
            return Ok(Verdict::Locked(Box::new(Locked {
                lock: lock.clone(),
                held_back: Vec::new(),
                cautions: workspace.notes.clone(),
                notes: Vec::new(),
            })));
        }
        (Stored::Unreadable(cause), Upgrade::Nothing | Upgrade::Packages(_)) => {
            return Err(Error::input(format!("stack.lock is damaged: {cause}"))
                .with_hint("restore it from version control, or replace it with `stacklock lock --upgrade`"));
        }
        _ => {}
    }
    let (mut solved, mut held_back, mut cautions, mut notes) =
        (Vec::new(), Vec::new(), workspace.notes.clone(), BTreeSet::new());
    let is_first = stored.lock().is_none();
    let foreign = start::foreign_lock(workspace).filter(|_| is_first && !matches!(upgrade, Upgrade::Everything));
    for variant in workspace.variants()? {
        let (target, mut request) = (variant.target.clone(), request(workspace, &variant, stored.lock(), upgrade));
        if let Some(file) = &foreign {
            notes.insert(match start::adopt(workspace, file, &variant, &mut request, upgrade) {
                Ok(()) => format!("the pins of {file} were kept where they could be"),
                Err(error) => format!("the pins of {file} were not used: {error}"),
            });
        }
        let catalog = workspace.catalog_for(&variant, &mut request)?;
        let mut solver = Solver::new(&catalog);
        let (solution, shares) = match parts::solve(&mut solver, &catalog, (&workspace.manifest, &variant), &request)? {
            Ok(solved) => solved,
            Err(mut refusal) => {
                solver.trust(&refusal)?;
                solver.add_evidence(&mut refusal);
                on_refusal(&refusal, &target);
                let fix = solver.find_fix(&request, &refusal);
                let explained_late = solver.add_evidence(&mut refusal);
                return Ok(Verdict::Refused(Box::new(Refused { target, refusal, fix, explained_late })));
            }
        };
        let lacking = solver.lacking_a_project(&solution)?.into_iter();
        cautions.extend(
            lacking
                .map(|(user, needed)| format!("{user} was passed over, because no index lists any file of {needed}")),
        );
        let older = solver.held_back(&request, &solution)?;
        cautions.extend(older.iter().filter_map(report::avoided_sources));
        held_back.extend(older.into_iter().map(|held| (target.name.clone(), held)));
        cautions.extend(report::cautions(&workspace.manifest, &request, &solution));
        cautions.extend(solver.shortfalls(&request, &solution)?.iter().map(report::shortfall));
        cautions.extend(asked_another_python(&target, &solution));
        solved.push(Solved { variant, solution, shares });
    }
    let lock = assemble(&workspace.manifest, &solved, &workspace.store, &workspace.indexes)?;
    let lock = stored
        .lock()
        .filter(|old| matches!(stored, Stored::Whole(_)) && says_the_same(old, &lock))
        .cloned()
        .unwrap_or(lock);
    if let Some(target) = lock.targets.first().filter(|_| is_first && lock.inputs.derived.target_is_implied) {
        let (python, platform) = (target.python, target.platform);
        notes.insert(format!(
            "the lock is for Python {python} on {platform}; to name another machine, add [tool.stacklock.target]"
        ));
    }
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
    Ok(Verdict::Locked(Box::new(Locked {
        lock,
        held_back,
        cautions: Vec::from_iter(indexmap::IndexSet::<String>::from_iter(cautions)),
        notes: Vec::from_iter(notes),
    })))
}

/// An unchanged lock keeps its format. Format 1 has its findings in words.
fn says_the_same(old: &Lock, new: &Lock) -> bool {
    let mut as_before = Lock { version: old.version, checksum: old.checksum.clone(), ..report::in_words(new) };
    as_before.targets.iter_mut().for_each(|target| target.findings.clear());
    as_before.packages.iter_mut().for_each(|package| package.pip_objects_to.clear());
    old.version == 1 && *old == as_before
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
