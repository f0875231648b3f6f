//! `stacklock check`

use std::path::{Path, PathBuf};

use super::{deep, online};
use crate::base::error::{Error, Result};
use crate::console::Ui;
use crate::formats::lock::{self, Difference, InstallSelection, Lock};
use crate::ops::sync::Comparison;
use crate::ops::workspace::{Settings, Workspace};
use crate::ops::{export, project};
use crate::report;
use crate::report::check::Extent;
use crate::sources::installed::Environment;

#[derive(Default)]
pub struct CheckOptions {
    pub is_online: bool,
    pub is_deep: bool,
    pub environment: Option<PathBuf>,
    pub exports: Vec<PathBuf>,
    pub is_strict: bool,
    pub as_json: bool,
    /// For the environment and the exports.
    pub selection: InstallSelection,
    /// The flags that gave that selection, for the commands that would mend a difference.
    pub selection_flags: String,
}

/// Says whether the lock holds.
pub fn check_lock(ui: Ui, settings: &Settings, options: &CheckOptions) -> Result<bool> {
    if options.is_online && settings.offline {
        return Err(Error::input("--online cannot be answered with --offline")
            .with_hint("leave one of them out"));
    }
    if options.environment.is_none()
        && options.exports.is_empty()
        && !options.selection_flags.is_empty()
    {
        return Err(
            Error::input("a selection counts only for --env and --export")
                .with_hint("name one of them, or leave it out"),
        );
    }
    project::find_root(Path::new("."))?;
    let (workspace, stored, mut differences) = Workspace::with_lock(&Settings {
        refresh: true,
        ..settings.clone()
    })?;
    // A gate must not pass because the manifest went missing.
    if project::has_lost_its_manifest(&workspace.root, &stored) {
        return Err(
            Error::input("stack.lock is for a stack.toml, and there is none")
                .with_hint("restore it, or run `stacklock lock` to lock pyproject.toml"),
        );
    }
    let mut findings = None;
    if let Some(lock) = stored.lock()
        && differences.is_empty()
    {
        differences = cheaper_checks(ui, &workspace, lock, options)?;
        if options.is_deep && differences.is_empty() {
            let bytes = lock
                .packages
                .iter()
                .fold(0, |total: u64, package| total.saturating_add(package.size));
            let verified = ui.with_progress("Verifying", &workspace.store, Some(bytes), || {
                deep::verify(&workspace, lock)
            })?;
            differences = verified.differences;
            findings = Some(verified.findings);
        }
    }

    if options.as_json {
        ui.json(&report::check::as_json(&differences, findings.as_deref()))?;
    } else if differences.is_empty() {
        let extent = Extent {
            online: options.is_online,
            deep: options.is_deep,
            environment: options.environment.is_some(),
            exports: !options.exports.is_empty(),
        };
        ui.confirmation(&report::check::up_to_date(
            stored.lock().map_or(0, |lock| lock.packages.len()),
            &extent,
        ))?;
    } else {
        ui.result(&report::differences(&differences))?;
    }
    for difference in &differences {
        let file = if difference.is_about_manifest() {
            workspace.manifest.file_name()
        } else {
            lock::FILE_NAME
        };
        let message = report::check::with_fix(difference);
        ui.annotate(
            &workspace.root.join(file),
            difference.package.as_ref(),
            &message,
            options.as_json,
        );
    }
    Ok(differences.is_empty())
}

fn cheaper_checks(
    ui: Ui,
    workspace: &Workspace,
    lock: &Lock,
    options: &CheckOptions,
) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    if let Some(path) = &options.environment {
        let environment = Environment::open(path, Vec::new())?;
        let selected = lock.select(&options.selection)?;
        let comparison = Comparison {
            environment: &environment,
            selected: &selected,
            root: &workspace.root,
            accepts_project: true,
        };
        differences.extend(comparison.differences(&report::check::sync_command(
            &environment.prefix,
            &options.selection_flags,
        )));
    }
    for path in &options.exports {
        if !export::is_current(workspace, &lock.select(&options.selection)?, path)? {
            differences.push(report::check::stale_export(path, &options.selection_flags));
        }
    }
    if options.is_strict {
        differences.extend(report::check::warnings(lock));
    }
    if options.is_online {
        differences.extend(ui.with_progress("Checking", &workspace.store, None, || {
            online::changed_files(workspace, lock)
        })?);
    }
    Ok(differences)
}
