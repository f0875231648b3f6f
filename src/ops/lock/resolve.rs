//! Solves each variant of a manifest, and puts the solutions into one lock.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::assemble::{Solved, assemble};
use super::parts::{self, WithParts};
use super::start::{self, Upgrade};
use crate::base::error::{Error, Result};
use crate::base::pep::{Origin, PackageName};
use crate::base::text;
use crate::formats::lock::Stored;
use crate::model::release::ResolutionMode;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::report::lock::{Locked, Refused};
use crate::solve::{Chosen, Refusal, Solution, Solver};
use crate::sources::backend;
use crate::{repair, report};

pub enum LockResult {
    Locked(Box<Locked>),
    Refused(Box<Refused>),
}

/// `on_refusal` is told before the search for a fix, which can take longer than all the rest.
pub fn resolve(
    workspace: &Workspace,
    stored: &Stored,
    upgrade: &Upgrade,
    on_refusal: impl Fn(&Refusal, &Target),
) -> Result<LockResult> {
    let fresh = if workspace.differences(stored)?.is_empty() {
        stored.lock()
    } else {
        None
    };
    if let (Some(lock), Upgrade::Nothing) = (fresh, upgrade) {
        let locked = Locked {
            lock: lock.clone(),
            held_back: Vec::new(),
            cautions: workspace.notes.clone(),
            notes: Vec::new(),
        };
        return Ok(LockResult::Locked(Box::new(locked)));
    }
    if let (Stored::Unreadable(cause), Upgrade::Nothing | Upgrade::Packages(_)) = (stored, upgrade)
    {
        return Err(
            Error::input(format!("stack.lock is damaged: {cause}")).with_hint(
                "restore it from version control, or replace it with `stacklock lock --upgrade`",
            ),
        );
    }

    let is_first = stored.lock().is_none();
    let foreign = if is_first
        && !matches!(upgrade, Upgrade::Everything)
        && workspace.manifest.resolve.resolution == ResolutionMode::Highest
    {
        start::foreign_lock(workspace)
    } else {
        None
    };
    let mut solved = Vec::new();
    let mut held_back = Vec::new();
    let mut cautions = IndexSet::<String>::from_iter(workspace.notes.clone());
    let mut notes = BTreeSet::new();
    for variant in workspace.variants()? {
        let target = variant.target.clone();
        let mut request = start::request(workspace, &variant, stored.lock(), upgrade);
        if let Some(file) = &foreign {
            let adopted = start::adopt(workspace, file, &variant, &mut request, upgrade);
            notes.insert(report::adopted_pins(file, adopted.err()));
        }
        let catalog = workspace.catalog_for(&variant, &mut request)?;
        let mut solver = Solver::new(&catalog);
        let solved_parts = parts::solve(&mut solver, &workspace.manifest, &variant, &request)?;
        let (solution, shares) = match solved_parts {
            WithParts::Solved(solution, shares) => (*solution, shares),
            WithParts::Refused(mut refusal) => {
                solver.check_pages_behind(&refusal)?;
                solver.add_symbol_history(&mut refusal);
                on_refusal(&refusal, &target);
                // A fault on the way only costs the hint.
                let fix = repair::loosen(&mut solver, &request, &refusal).unwrap_or(None);
                let explained_late = solver.add_symbol_history(&mut refusal);
                return Ok(LockResult::Refused(Box::new(Refused {
                    target,
                    refusal,
                    fix,
                    explained_late,
                })));
            }
        };
        notes.extend(report::second_cudas(&solution));
        check_nothing_is_left_out(workspace, &target, &solution)?;
        for (user, needed) in solver.lacking_a_project(&solution)? {
            cautions.insert(report::passed_over(&user, &needed));
        }
        held_back.extend(
            solver
                .held_back(&request, &solution)?
                .into_iter()
                .map(|held| (target.clone(), held)),
        );
        cautions.extend(report::cautions(&workspace.manifest, &request, &solution));
        cautions.extend(
            solver
                .shortfalls(&request, &solution)?
                .iter()
                .map(report::shortfall),
        );
        cautions.extend(
            solver
                .untrue_bounds(&request, &solution)?
                .iter()
                .map(report::untrue_bound),
        );
        cautions.extend(asked_another_python(&target, &solution));
        solved.push(Solved {
            variant,
            solution,
            shares,
        });
    }

    let trusted = if let Stored::Whole(lock) = stored {
        Some(lock)
    } else {
        None
    };
    let lock = assemble(
        &workspace.manifest,
        &solved,
        trusted,
        &workspace.store,
        &workspace.indexes,
    )?;
    if is_first && lock.inputs.derived.target_is_implied {
        notes.extend(lock.targets.first().map(report::implied_target));
    }
    let is_absent = |name: &&PackageName| {
        lock.targets
            .iter()
            .all(|target| lock.package(target, name).is_none())
    };
    let waived = workspace
        .manifest
        .waiver
        .iter()
        .map(|waiver| &waiver.package);
    cautions.extend(waived.filter(is_absent).map(report::idle_waiver));
    if let Upgrade::Packages(names) = upgrade {
        cautions.extend(names.iter().filter(is_absent).map(report::idle_upgrade));
    }
    let locked = Locked {
        lock,
        held_back,
        cautions: Vec::from_iter(cautions),
        notes: Vec::from_iter(notes),
    };
    Ok(LockResult::Locked(Box::new(locked)))
}

/// A package whose source cannot be followed is kept out of the solve, since the one of that name on an index is a
/// stranger's. That is only right as long as nothing needs it.
fn check_nothing_is_left_out(
    workspace: &Workspace,
    target: &Target,
    solution: &Solution,
) -> Result<()> {
    let markers = target.markers()?;
    for chosen in &solution.packages {
        for wanted in &chosen.metadata.requires {
            if let Some(version) = workspace.unbuilt_projects.get(&wanted.name)
                && wanted.applies_with(&markers, &chosen.extras, &[])
                && (!wanted.extras.is_empty()
                    || version
                        .as_ref()
                        .is_some_and(|it| !wanted.specifier.contains(it)))
            {
                let message = format!(
                    "{} {} requires {}, which this project is not",
                    chosen.name(),
                    chosen.version(),
                    wanted.without_marker()
                );
                return Err(Error::input(message).with_hint(
                    "give the project a [build-system], so that it takes part in the solve",
                ));
            }
            let Some(cause) = workspace.unfollowed.get(&wanted.name) else {
                continue;
            };
            if wanted.applies_with(&markers, &chosen.extras, &[]) {
                return Err(cause.clone().context(format!(
                    "{} needs {}",
                    chosen.name(),
                    wanted.name
                )));
            }
        }
    }
    Ok(())
}

fn asked_another_python(target: &Target, solution: &Solution) -> Option<String> {
    let was_built = |chosen: &&Chosen| {
        chosen
            .metadata
            .source
            .as_ref()
            .is_some_and(|source| source.origin == Some(Origin::Build))
    };
    let built = text::join(
        solution.packages.iter().filter(was_built).map(Chosen::name),
        ", ",
    );
    if built.is_empty() || backend::interpreter(target.python).is_some() {
        return None;
    }
    Some(report::asked_another_python(target.python, &built))
}
