//! `stacklock add` and `stacklock remove`, as one transaction.
//!
//! The edit is solved and installed while it is only in memory. The manifest and the lock are then saved together, and
//! only if neither has changed meanwhile. If one has, it all starts again from the files as they then are. So a failure
//! leaves nothing to undo in them, and neither an editor's save nor another `add` is lost.

use std::collections::BTreeSet;

use std::sync::Arc;

use super::editor::{Addition, Editor};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Specifier};
use crate::console::Ui;
use crate::formats::lock::{self, InstallSelection, Lock, Selected, Stored};
use crate::formats::manifest::{Choice, PackageEntry, Part};
use crate::ops::lock::{
    self as locking, LockOptions, LockPolicy, LockResult, MOST_ATTEMPTS, Upgrade,
};
use crate::ops::sync::{InstallOptions, Removal, Session};
use crate::ops::workspace::{Settings, Workspace};
use crate::ops::{import, project};
use crate::report;
use crate::report::lock::Fate;
use crate::sources::files;
use crate::sources::transaction::{self, Saved};

pub enum Edit {
    /// Each requirement as it was typed, with the keys that the flags give it.
    Add(Vec<(String, PackageEntry)>),
    Remove(Vec<PackageName>),
}

impl Edit {
    pub fn add(
        arguments: &[String],
        files: &[std::path::PathBuf],
        keys: &PackageEntry,
    ) -> Result<Self> {
        let mut additions = Vec::from_iter(arguments.iter().map(|it| (it.clone(), keys.clone())));
        for file in files {
            for (written, is_editable) in import::requirements_in(file)? {
                let mut keys = keys.clone();
                keys.editable |= is_editable && !written.starts_with("git+");
                additions.push((written, keys));
            }
        }
        Ok(Self::Add(additions))
    }
}

pub struct EditOptions {
    /// The extra or group to edit.
    pub part: Option<Part>,
    pub lock_policy: LockPolicy,
    /// Absent: no environment is changed.
    pub install: Option<InstallOptions>,
    pub target: Option<String>,
}

enum Attempt {
    Saved { is_installed: bool },
    Failed,
    Outdated(std::path::PathBuf),
}

/// Says whether all went well.
pub fn edit(ui: Ui, settings: &Settings, edit: &Edit, options: &EditOptions) -> Result<bool> {
    let settings = &Settings {
        refresh: true,
        ..settings.clone()
    };
    for attempt in 0..MOST_ATTEMPTS {
        let editor = Editor::open()?;
        if attempt == 0 && editor.passes_over_a_nearer_manifest() {
            ui.alert(&report::sync::editing(&editor.path));
        }
        let transaction = Transaction {
            ui,
            settings,
            editor: &editor,
            edit,
            options,
        };
        match transaction.attempt()? {
            Attempt::Outdated(file) => ui.status(&report::lock::changed_meanwhile(&file)),
            Attempt::Failed => {
                ui.alert(&report::sync::left_as_it_was(&editor.path));
                return Ok(false);
            }
            Attempt::Saved { is_installed } => {
                if let (Some(Part::Extra(extra)), true) = (&options.part, editor.is_in_member()) {
                    ui.status(&report::sync::members_extra(extra));
                }
                return Ok(is_installed);
            }
        }
    }
    Err(locking::never_settles())
}

struct Transaction<'a> {
    ui: Ui,
    settings: &'a Settings,
    editor: &'a Editor,
    edit: &'a Edit,
    options: &'a EditOptions,
}

impl Transaction<'_> {
    fn attempt(&self) -> Result<Attempt> {
        let workspace = self.workspace_with(self.edited_text()?)?;
        if self.options.lock_policy == LockPolicy::Frozen {
            return self.save(&workspace, None);
        }
        let stored = workspace.read_lock()?;
        if self.options.lock_policy == LockPolicy::Locked
            && !workspace.differences(&stored)?.is_empty()
        {
            self.ui.alert(report::sync::LOCK_WOULD_CHANGE);
            return Ok(Attempt::Failed);
        }
        let Some(locked) =
            locking::resolve_aloud(self.ui, &workspace, &stored, &LockOptions::default())?
        else {
            return Ok(Attempt::Failed);
        };
        let new_lock = Some(&locked.lock).filter(|lock| !stored.is(lock));
        let tell_changes = || {
            self.ui
                .tell(locked.messages(stored.lock(), Fate::Written, self.ui.is_verbose))
        };

        let has_one_target = self.options.target.is_some() || locked.lock.inputs.targets.len() <= 1;
        let Some(install) = self.options.install.as_ref().filter(|_| has_one_target) else {
            let attempt = self.save(&workspace, new_lock)?;
            if matches!(attempt, Attempt::Saved { .. }) {
                tell_changes()?;
                if self.options.install.is_some() {
                    self.ui.status(report::sync::NOT_INSTALLED_FOR_ANY_TARGET);
                }
            }
            return Ok(attempt);
        };

        let selected = self.selection(&workspace, &locked.lock)?;
        let session = Session::begin(self.ui, &workspace, &selected, install)?;
        if let Some(file) = workspace.files.changed_file() {
            return Ok(Attempt::Outdated(file));
        }
        tell_changes()?;
        let installed_before = session.installed();
        // The edited project's own build reads its `pyproject.toml` from the disk, so it waits until that is saved. So do
        // removals, which a failure could not take back for a package that the old lock has only in an extra.
        let edited_folder = files::real_path(&self.editor.path.with_file_name(""));
        if !session.install(
            &workspace,
            &selected,
            &Removal::nothing(),
            Some(&edited_folder),
        )? {
            self.restore_environment(&session, &stored, &installed_before);
            return Ok(Attempt::Failed);
        }
        if let outdated @ Attempt::Outdated(_) = self.save(&workspace, new_lock)? {
            return Ok(outdated);
        }
        // Whatever else is installed stays, such as an extra that an earlier sync brought.
        let mut dropped = names(stored.lock());
        dropped.retain(|name| {
            locked
                .lock
                .packages
                .iter()
                .all(|package| package.name != *name)
        });
        Ok(Attempt::Saved {
            is_installed: session.install(&workspace, &selected, &Removal::Only(dropped), None)?,
        })
    }

    fn edited_text(&self) -> Result<String> {
        let part = self.options.part.as_ref();
        match self.edit {
            Edit::Remove(names) => self.editor.without(part, names),
            Edit::Add(arguments) => {
                let mut additions: Vec<Addition> = arguments
                    .iter()
                    .map(|(written, keys)| self.editor.addition(written, keys))
                    .collect::<Result<_>>()?;
                if self.options.lock_policy == LockPolicy::Update {
                    self.set_lower_bounds(&mut additions)?;
                }
                self.editor.with(part, &additions)
            }
        }
    }

    /// As in uv, a bare name that is new to the manifest gets the version that it is locked at as its lower bound.
    fn set_lower_bounds(&self, additions: &mut [Addition]) -> Result<()> {
        let part = self.options.part.as_ref();
        let mut before = project::read(&self.editor.root, &Arc::default())?.manifest;
        let listed = before.packages_mut(part);
        let is_bare = |addition: &Addition| {
            addition.requirement.specifier.is_any()
                && addition.source.is_none()
                && !listed.contains_key(&addition.requirement.name)
        };
        if !additions.iter().any(is_bare) {
            return Ok(());
        }
        let workspace = self.workspace_with(self.editor.with(part, additions)?)?;
        let stored = workspace.read_lock()?;
        let solve = || locking::resolve(&workspace, &stored, &Upgrade::Nothing, |_, _| ());
        // A refusal is told when the edit itself is solved.
        let LockResult::Locked(locked) =
            self.ui
                .with_progress("Resolving", &workspace.store, None, solve)?
        else {
            return Ok(());
        };
        for Addition { requirement, .. } in
            additions.iter_mut().filter(|addition| is_bare(addition))
        {
            let files = locked
                .lock
                .packages
                .iter()
                .filter(|package| package.name == requirement.name && package.is_file());
            requirement.specifier = files
                .map(|package| &package.version)
                .min()
                .map(Specifier::at_least)
                .unwrap_or_default();
        }
        Ok(())
    }

    fn workspace_with(&self, text: String) -> Result<Workspace> {
        Workspace::open(
            self.editor.root.clone(),
            Arc::new(self.editor.files_with(text)),
            self.settings,
        )
    }

    /// The default groups, and the part that was added to.
    fn selection(&self, workspace: &Workspace, lock: &Lock) -> Result<Selected> {
        let mut choice = Choice::default();
        if let Edit::Add(..) = self.edit {
            choice.parts.extend(
                self.options
                    .part
                    .clone()
                    .filter(|part| lock.inputs.parts().contains(part)),
            );
        }
        let selection = InstallSelection {
            machine: self.options.target.clone(),
            choice,
            without_project: false,
        };
        lock.select(&project::with_members(
            &selection,
            &lock.inputs,
            &workspace.root,
        ))
    }

    fn save(&self, workspace: &Workspace, lock: Option<&Lock>) -> Result<Attempt> {
        let text = lock.map(lock::render).transpose()?;
        Ok(
            match transaction::save(&workspace.root, &workspace.files, text.as_deref())? {
                Saved::Done => Attempt::Saved { is_installed: true },
                Saved::Outdated(file) => Attempt::Outdated(file),
            },
        )
    }

    /// Takes the environment back to the old lock. If that fails too, the next `sync` or `run` does it.
    fn restore_environment(
        &self,
        session: &Session,
        stored: &Stored,
        installed_before: &[PackageName],
    ) {
        let restore = || {
            let Stored::Whole(old) = stored else {
                return Ok(false);
            };
            let workspace = Workspace::find(&self.editor.root, self.settings)?;
            let selection = InstallSelection {
                machine: self.options.target.clone(),
                ..InstallSelection::default()
            };
            let selected = old.select(&project::with_members(
                &selection,
                &old.inputs,
                &workspace.root,
            ))?;
            let mut added: BTreeSet<PackageName> = session.installed().into_iter().collect();
            added.retain(|name| !installed_before.contains(name));
            if installed_before.is_empty() && added.is_empty()
                || !workspace.differences(stored)?.is_empty()
            {
                return Ok(false);
            }
            session.install(&workspace, &selected, &Removal::Only(added), None)
        };
        if let Err::<_, Error>(error) = restore() {
            self.ui.error(&error);
        }
    }
}

fn names(lock: Option<&Lock>) -> BTreeSet<PackageName> {
    lock.iter()
        .flat_map(|lock| &lock.packages)
        .map(|package| package.name.clone())
        .collect()
}
