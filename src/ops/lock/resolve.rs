//! Solves each variant of a manifest, and puts the solutions into one lock.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::assemble::{Solved, assemble};
use super::other_python;
use super::parts::{self, WithParts};
use super::start::{self, Upgrade};
use crate::base::error::{Error, Result};
use crate::base::pep::{Origin, PackageName};
use crate::base::{hash, text};
use crate::formats::lock::{self, Lock, Stored};
use crate::model::finding::Finding;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::report::lock::{Locked, Refused};
use crate::solve::{Chosen, Refusal, Request, Solution, Solver};
use crate::sources::backend;
use crate::sources::cache::Bucket;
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
    let is_fresh = workspace.differences(stored)?.is_empty();
    match (stored.lock(), upgrade) {
        (Some(lock), Upgrade::Nothing) if is_fresh => recheck(workspace, stored, lock, on_refusal),
        _ => solve(workspace, stored, upgrade, on_refusal, &mut false),
    }
}

/// A lock that matches its manifest stays as it is, unless the user's code has come to need other versions.
fn recheck(
    workspace: &Workspace,
    stored: &Stored,
    lock: &Lock,
    on_refusal: impl Fn(&Refusal, &Target),
) -> Result<LockResult> {
    let mut kept = Locked {
        lock: lock.clone(),
        held_back: Vec::new(),
        cautions: workspace.notes.clone(),
        notes: Vec::new(),
    };
    let key = served_key(workspace, lock)?;
    let cache = &workspace.store.cache;
    if workspace.own_code()?.files.is_empty() || cache.has(Bucket::Verdicts, &key) {
        return Ok(LockResult::Locked(Box::new(kept)));
    }
    let tell_of_own = |refusal: &Refusal, target: &Target| {
        if refusal.findings().any(Finding::is_from_own_code) {
            on_refusal(refusal, target);
        }
    };
    let mut blames_own_code = false;
    match solve(
        workspace,
        stored,
        &Upgrade::Nothing,
        tell_of_own,
        &mut blames_own_code,
    ) {
        Ok(LockResult::Refused(refused))
            if refused.refusal.findings().any(Finding::is_from_own_code) =>
        {
            return Ok(LockResult::Refused(refused));
        }
        Ok(LockResult::Locked(mut locked))
            if blames_own_code && locked.lock.packages != lock.packages =>
        {
            locked
                .notes
                .push(report::lock::OWN_CODE_HAS_CHANGED.to_owned());
            return Ok(LockResult::Locked(locked));
        }
        Ok(LockResult::Locked(locked)) => kept
            .cautions
            .extend(locked.warnings_of_own_code_beyond(lock)),
        Ok(LockResult::Refused(_)) => {}
        Err(error) => kept.cautions.push(report::lock::own_code_unchecked(&error)),
    }
    if kept.cautions == workspace.notes {
        cache.put(Bucket::Verdicts, &key, &true);
    }
    Ok(LockResult::Locked(Box::new(kept)))
}

/// The cache has an entry under this key once the lock is known to serve the user's code.
fn served_key(workspace: &Workspace, lock: &Lock) -> Result<String> {
    let lock = hash::sha256(lock::render(lock)?.as_bytes());
    let own = workspace.own_code()?.digest;
    Ok(format!("served {lock} {own}"))
}

fn solve(
    workspace: &Workspace,
    stored: &Stored,
    upgrade: &Upgrade,
    on_refusal: impl Fn(&Refusal, &Target),
    blames_own_code: &mut bool,
) -> Result<LockResult> {
    if let (Stored::Unreadable(cause), Upgrade::Nothing | Upgrade::Packages(_)) = (stored, upgrade)
    {
        return Err(
            Error::input(format!("stack.lock is damaged: {cause}")).with_hint(
                "restore it from version control, or replace it with `stacklock lock --upgrade`",
            ),
        );
    }

    let is_first = stored.lock().is_none();
    let mut solved = Vec::new();
    let mut held_back = Vec::new();
    let mut cautions = IndexSet::<String>::from_iter(workspace.notes.clone());
    let mut notes = BTreeSet::new();
    for variant in workspace.variants()? {
        let target = variant.target.clone();
        let (mut request, note) = start::first_request(workspace, &variant, stored, upgrade);
        notes.extend(note);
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
                let fix = other_python::that_solves(workspace, &variant, &request, &refusal)
                    .unwrap_or(None)
                    .or_else(|| repair::loosen(&mut solver, &request, &refusal).unwrap_or(None));
                let explained_late = solver.add_symbol_history(&mut refusal);
                return Ok(LockResult::Refused(Box::new(Refused {
                    target,
                    refusal,
                    fix,
                    explained_late,
                })));
            }
        };
        *blames_own_code |= solver.blames_own_code();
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
    // This spares the next `lock` a solve.
    if !workspace.own_code()?.files.is_empty() {
        let key = served_key(workspace, &lock)?;
        workspace.store.cache.put(Bucket::Verdicts, &key, &true);
    }
    let locked = Locked {
        lock,
        held_back,
        cautions: Vec::from_iter(cautions),
        notes: Vec::from_iter(notes),
    };
    Ok(LockResult::Locked(Box::new(locked)))
}

/// The lock that a solve would give if each of its requests were changed so, or `None` for a refusal. Nothing is explained.
pub fn solve_adjusted(
    workspace: &Workspace,
    stored: &Stored,
    adjust: impl Fn(&mut Request),
) -> Result<Option<Lock>> {
    let mut solved = Vec::new();
    for variant in workspace.variants()? {
        let (mut request, _) = start::first_request(workspace, &variant, stored, &Upgrade::Nothing);
        adjust(&mut request);
        let catalog = workspace.catalog_for(&variant, &mut request)?;
        let mut solver = Solver::new(&catalog);
        match parts::solve(&mut solver, &workspace.manifest, &variant, &request)? {
            WithParts::Solved(solution, shares) => solved.push(Solved {
                variant,
                solution: *solution,
                shares,
            }),
            WithParts::Refused(_) => return Ok(None),
        }
    }
    let Workspace {
        manifest,
        store,
        indexes,
        ..
    } = workspace;
    assemble(manifest, &solved, None, store, indexes).map(Some)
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
