//! What has to change in an environment for it to match a selection.

use std::collections::BTreeSet;

use super::compare::Comparison;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::formats::export::builds::needed_by;
use crate::formats::lock::{LockedPackage, Selected};
use crate::model::knowledge::projects;
use crate::model::source::PackageSource;
use crate::ops::workspace::Workspace;
use crate::report::sync::Changes;
use crate::sources::folder;
use crate::sources::installed::{Distribution, Environment};
use crate::sources::venv::{self, BASE_HOOK, Stamp, Venv};

/// Which of the installed packages that the selection does not have are to go.
pub enum Removal {
    All,
    Only(BTreeSet<PackageName>),
}

impl Removal {
    pub fn nothing() -> Self {
        Self::Only(BTreeSet::new())
    }

    fn covers(&self, name: &PackageName) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(name),
        }
    }
}

pub fn changes<'a>(
    workspace: &Workspace,
    selected: &'a Selected,
    venv: &Venv,
    removal: &Removal,
) -> Result<Changes<'a>> {
    let stamp = Stamp::read(&venv.folder);
    let series = venv.python.series();
    let is_stamp_for_this_python = stamp.python.as_ref().is_none_or(|python| *python == series);
    let mut changes = Changes {
        needs_interpreter: !venv.has_interpreter()
            || !is_stamp_for_this_python
            || venv.site_packages().join(BASE_HOOK).exists() != selected.has_base(),
        moved_from: venv::former_place(&venv.folder),
        is_unfinished: Venv::is_unfinished(&venv.folder),
        install: selected
            .lock
            .packages
            .iter()
            .filter(|package| !package.is_in_base())
            .collect(),
        remove: Vec::new(),
        is_confirmed: false,
    };
    if !venv.site_packages().is_dir() {
        return Ok(changes);
    }

    let environment = Environment::open(&venv.site_packages(), Vec::new())?;
    let comparison = comparison(workspace, selected, &environment);
    let in_base: Vec<&LockedPackage> = selected
        .lock
        .packages
        .iter()
        .filter(|package| package.is_in_base())
        .collect();
    let mut removed: Vec<&Distribution> = comparison
        .strangers()
        .filter(|installed| removal.covers(&installed.metadata.name))
        .collect();
    // A copy in the environment would hide the base image's.
    removed.extend(
        in_base
            .iter()
            .flat_map(|package| comparison.copies(package)),
    );
    removed.retain(|installed| installed.is_own());
    changes.remove = removed
        .iter()
        .map(|it| (it.metadata.name.clone(), it.metadata.version.clone()))
        .collect();

    // Removing one of two packages that share a path takes the other's file along.
    let mut lost = BTreeSet::new();
    for installed in removed {
        lost.extend(installed.record()?.into_iter().map(|entry| entry.path));
    }
    let loses_files = |installed: &Distribution| {
        !lost.is_empty()
            && installed
                .record()
                .is_ok_and(|own| own.iter().any(|entry| lost.contains(&entry.path)))
    };
    let builds = if is_stamp_for_this_python {
        Some(&stamp.builds)
    } else {
        stamp.earlier.get(&series)
    };
    changes.install.retain(|package| {
        let is_locked_build = match builds.and_then(|builds| builds.get(&package.name)) {
            Some(known) => *known == build_of(workspace, selected, package),
            // Another tool has installed it. An archive's address and version do not tell which one it was.
            None => !matches!(package.source, Some(PackageSource::Archive { .. })),
        };
        !comparison.faults(package).is_empty()
            || comparison
                .copies(package)
                .any(|copy| !copy.is_own() || !copy.has_record() || loses_files(copy))
            || !is_locked_build
    });
    changes.is_confirmed = stamp.selection == selected.digest()
        && in_base
            .iter()
            .all(|package| comparison.faults(package).is_empty())
        && !venv::has_other_pythons(venv);
    Ok(changes)
}

pub fn comparison<'a>(
    workspace: &'a Workspace,
    selected: &'a Selected,
    environment: &'a Environment,
) -> Comparison<'a> {
    let accepts_project = !selected.lock.inputs.derived.from_pyproject;
    Comparison {
        environment,
        selected,
        root: &workspace.root,
        accepts_project,
    }
}

pub fn add_reinstall<'a>(
    changes: &mut Changes<'a>,
    selected: &'a Selected,
    name: &PackageName,
) -> Result<()> {
    let Some(package) = selected
        .lock
        .package(&selected.target, name)
        .filter(|package| !package.is_in_base())
    else {
        return Err(
            Error::input(format!("{name} is not among the packages to install"))
                .with_hint("`stacklock tree` lists them"),
        );
    };
    if !changes.install.contains(&package) {
        changes.install.push(package);
    }
    Ok(())
}

/// Changes whenever a package has to be installed again: with its file, and for one that is built, with its frameworks
/// and its own settings.
pub fn build_of(
    workspace: &Workspace,
    Selected { lock, target }: &Selected,
    package: &LockedPackage,
) -> String {
    let mut inputs = vec![package];
    if package.is_built() {
        inputs.extend(
            needed_by(lock, target, package)
                .into_iter()
                .filter(|it| projects().is_framework(it.name.as_str())),
        );
    }
    let mut parts: Vec<String> = inputs
        .iter()
        .map(|it| format!("{} {}", it.version, it.identity()))
        .collect();
    if let Some(PackageSource::Folder { path, .. }) = &package.source {
        parts.extend(folder::settings_digest(
            &workspace.files,
            &workspace.root.join(path.to_string()),
        ));
    }
    parts.join(" ")
}
