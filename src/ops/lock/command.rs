//! `stacklock lock`, and how other commands come by a lock that they can rely on.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::resolve::{LockResult, resolve};
use super::start::Upgrade;
use crate::base::error::{Error, Result};
use crate::console::Ui;
use crate::formats::lock::{self, Difference, Lock, Stored};
use crate::ops::check::{CheckOptions, check_lock};
use crate::ops::workspace::{Settings, Workspace};
use crate::report;
use crate::report::lock::{Fate, Locked, Stats};
use crate::sources::transaction::{self, Saved};

/// How often a command starts again because one of its inputs has changed under it.
pub const MOST_ATTEMPTS: usize = 50;

#[derive(Default)]
pub struct LockOptions {
    pub upgrade: Upgrade,
    pub is_dry_run: bool,
    pub is_strict: bool,
    pub as_json: bool,
}

/// What a command does about a lock that does not match the manifest.
#[derive(Clone, Copy, PartialEq)]
pub enum LockPolicy {
    Update,
    /// It fails.
    Locked,
    /// It takes the lock as it is.
    Frozen,
}

/// Under a policy that forbids a change, this only checks the lock. A dry run changes nothing, so it always solves.
pub fn lock(
    ui: Ui,
    settings: &Settings,
    policy: LockPolicy,
    options: &LockOptions,
) -> Result<bool> {
    if policy == LockPolicy::Update || options.is_dry_run {
        return update(ui, settings, options);
    }
    if !matches!(options.upgrade, Upgrade::Nothing) {
        return Err(Error::input(
            "an upgrade would change the lock, which UV_LOCKED or UV_FROZEN forbids",
        )
        .with_hint("unset it"));
    }
    if policy == LockPolicy::Frozen {
        return Ok(usable_lock(ui, settings, policy)?.is_some());
    }
    let options = CheckOptions {
        is_strict: options.is_strict,
        as_json: options.as_json,
        ..CheckOptions::default()
    };
    check_lock(ui, settings, &options)
}

/// Solves, writes the lock and tells what has changed. Says whether there is a lock that is accepted.
fn update(ui: Ui, settings: &Settings, options: &LockOptions) -> Result<bool> {
    for _ in 0..MOST_ATTEMPTS {
        // A page that is stale in the cache would make the lock depend on it.
        let workspace = Workspace::find(
            Path::new("."),
            &Settings {
                refresh: true,
                ..settings.clone()
            },
        )?;
        let stored = workspace.read_lock()?;
        let Some(locked) = resolve_aloud(ui, &workspace, &stored, options)? else {
            return Ok(false);
        };
        let fate = if options.is_strict && !locked.warnings().is_empty() {
            Fate::Rejected
        } else if options.is_dry_run {
            Fate::DryRun
        } else if stored.is(&locked.lock) {
            Fate::Unchanged
        } else {
            Fate::Written
        };
        if fate == Fate::Written {
            let text = lock::render(&locked.lock)?;
            if let Saved::Outdated(file) =
                transaction::save(&workspace.root, &workspace.files, Some(&text))?
            {
                ui.status(&report::lock::changed_meanwhile(&file));
                continue;
            }
        }
        if options.as_json {
            ui.json(&locked.as_json(stored.lock(), fate, &stats(&workspace, Some(&locked.lock))))?;
        } else {
            ui.tell(locked.messages(stored.lock(), fate, ui.is_verbose))?;
        }
        return Ok(fate != Fate::Rejected);
    }
    Err(never_settles())
}

pub fn never_settles() -> Error {
    Error::input("the project's files keep changing, so nothing was saved")
        .with_hint("run the command again")
}

/// Solves, with progress. `None` after telling why there is no solution.
pub fn resolve_aloud(
    ui: Ui,
    workspace: &Workspace,
    stored: &Stored,
    options: &LockOptions,
) -> Result<Option<Locked>> {
    let started = Instant::now();
    // The process is about to end, and freeing every fact would take a tenth of a warm run.
    std::mem::forget(workspace.store.clone());
    let tell_of_indexes = LazyCell::new(|| {
        for note in workspace.indexes.notes() {
            ui.status(&format!("note: {note}"));
        }
    });
    let tell_of_refusal = |refusal: &_, target: &_| {
        LazyCell::force(&tell_of_indexes);
        if !options.as_json {
            ui.alert(&format!(
                "error: {}",
                report::refused(refusal, None, target, &workspace.manifest)
            ));
        }
    };
    let verdict = ui.with_progress("Resolving", &workspace.store, None, || {
        resolve(workspace, stored, &options.upgrade, tell_of_refusal)
    });
    LazyCell::force(&tell_of_indexes);
    let verdict = verdict?;
    if workspace.store.cache.published_has_failed() {
        ui.status(report::lock::SHARED_CACHE_FAILED);
    }
    ui.detail(&report::lock::traffic(
        &stats(workspace, None),
        workspace.store.cache.root(),
    ));
    match verdict {
        LockResult::Locked(locked) => {
            ui.status(&locked.headline(&stats(workspace, Some(&locked.lock)), started.elapsed()));
            Ok(Some(*locked))
        }
        LockResult::Refused(refused) => {
            if options.as_json {
                ui.json(&refused.as_json(&workspace.manifest, &stats(workspace, None)))?;
            } else {
                ui.tell(refused.afterword())?;
            }
            Ok(None)
        }
    }
}

fn stats(workspace: &Workspace, lock: Option<&Lock>) -> Stats {
    let traffic = &workspace.store.client.traffic;
    Stats {
        bytes_read: traffic.bytes.load(Relaxed),
        wheel_bytes: lock
            .iter()
            .flat_map(|lock| &lock.packages)
            .map(|package| package.size)
            .sum(),
        requests: traffic.requests.load(Relaxed),
    }
}

/// The lock, or `None` after saying why it cannot be relied on.
pub fn fresh_lock(ui: Ui, settings: &Settings, as_json: bool) -> Result<Option<(Workspace, Lock)>> {
    let (workspace, stored, differences) = Workspace::with_lock(settings)?;
    unless_it_differs(ui, workspace, stored, &differences, as_json)
}

/// The lock to install, or `None` after saying why there is none.
pub fn usable_lock(
    ui: Ui,
    settings: &Settings,
    policy: LockPolicy,
) -> Result<Option<(Workspace, Lock)>> {
    let (workspace, stored, mut differences) = Workspace::with_lock(settings)?;
    if policy == LockPolicy::Update && !differences.is_empty() {
        return if update(ui, settings, &LockOptions::default())? {
            fresh_lock(ui, settings, false)
        } else {
            Ok(None)
        };
    }
    if policy == LockPolicy::Frozen {
        differences.retain(|difference| !difference.is_about_manifest());
    }
    unless_it_differs(ui, workspace, stored, &differences, false)
}

fn unless_it_differs(
    ui: Ui,
    workspace: Workspace,
    stored: Stored,
    differences: &[Difference],
    as_json: bool,
) -> Result<Option<(Workspace, Lock)>> {
    if let (Stored::Whole(lock), []) = (stored, differences) {
        return Ok(Some((workspace, lock)));
    }
    if as_json {
        ui.json(&report::differences_as_json(differences))?;
    } else {
        ui.alert(&report::differences(differences));
    }
    Ok(None)
}
