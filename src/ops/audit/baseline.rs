//! What an audit would have found before a change.

use std::path::Path;

use super::options::AuditOptions;
use super::run::{self, Run};
use super::subject::Subject;
use crate::base::error::{Error, Kind, Result};
use crate::console::Ui;
use crate::formats::manifest::PYPROJECT;
use crate::ops::workspace::Settings;
use crate::report::{self, results::Snapshot};
use crate::sources::{files, git};

/// The files that an audit may read. A repository's data is left where it is.
const READ_BY_AN_AUDIT: [&str; 13] = [
    "*.py",
    "*.ipynb",
    "*.toml",
    "*.lock",
    "*.txt",
    "*.in",
    "*.pip",
    "*requirements*",
    "*.cfg",
    "*.whl",
    "*ignore",
    "*.python-version",
    "*pyvenv.cfg",
];

/// `baseline` is a report of `audit --json`, an earlier lock, or a git revision.
pub fn read(
    ui: Ui,
    settings: &Settings,
    options: &AuditOptions,
    now: &Run,
    baseline: &str,
) -> Result<Snapshot> {
    let file = Path::new(baseline);
    let read = if !file.is_file() {
        of_revision(ui, settings, options, now, baseline)
    } else if files::has_extension(file, "json") {
        serde_json::from_str(&files::read_text(file)?).map_err(|cause| {
            Error::input(format!(
                "it is no report of `stacklock audit --json`: {cause}"
            ))
        })
    } else {
        of_lock(ui, options, now, file)
    };
    read.map_err(|error| error.context(format_args!("the baseline {baseline}")))
}

fn scratch() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|cause| Error::io("create", &std::env::temp_dir(), cause))
}

/// The earlier lock under today's name, with today's project and code.
fn of_lock(ui: Ui, options: &AuditOptions, now: &Run, file: &Path) -> Result<Snapshot> {
    let folder = scratch()?;
    let copy = folder
        .path()
        .join(now.subject.path.file_name().unwrap_or_default());
    files::write_atomically(&copy, files::read_text(file)?.as_bytes())?;
    for name in [PYPROJECT, ".python-version", ".venv"] {
        link(&now.subject.folder().join(name), &folder.path().join(name));
    }
    let mut subject = Subject::find(&copy)?;
    subject.member.clone_from(&now.subject.member);
    let mut audit = run::beside(ui, &now.workspace, &subject, options)?;
    // It is bound to be out of date, and that says nothing of the lock of today.
    audit.outdated = None;
    Ok(audit.snapshot())
}

/// The lock and the code of that commit. If it had no such lock, all is new.
fn of_revision(
    ui: Ui,
    settings: &Settings,
    options: &AuditOptions,
    now: &Run,
    revision: &str,
) -> Result<Snapshot> {
    let here = now.subject.folder();
    if revision == "HEAD" && git::has_no_commit(here) {
        return Ok(Snapshot::default());
    }
    if git::time_of(here, revision).is_none() {
        return Err(
            Error::input("it is no file, and no commit of this repository")
                .with_hint("in a shallow clone, fetch that commit first"),
        );
    }
    let folder = scratch()?;
    let then = git::copy_files(here, revision, &READ_BY_AN_AUDIT, folder.path())?;
    let lock = then.join(now.subject.path.file_name().unwrap_or_default());
    if !lock.is_file() {
        return Ok(Snapshot::default());
    }
    // These decide the Python, and git may not have them.
    for name in [".python-version", ".venv"] {
        link(&here.join(name), &then.join(name));
    }
    let own = now.workspace.own_code()?;
    let paths = own.files.iter().map(|file| file.path.as_str());
    for path in git::beyond_its_sight(here, revision, paths) {
        link(&here.join(path), &then.join(path));
    }
    let audit = || {
        let mut subject = Subject::find(&lock)?;
        subject.member.clone_from(&now.subject.member);
        Run::of(ui, settings, subject, options)
    };
    match audit() {
        Ok(run) => Ok(run.audit.snapshot()),
        // This change may be the one that mends the lock, or that adds the extra which is audited.
        Err(error) if error.is(Kind::Input) => {
            let cause = error.to_string().replace(&*then.to_string_lossy(), "");
            ui.status(&report::audit::baseline_is_unread(revision, &cause));
            Ok(Snapshot::default())
        }
        Err(error) => Err(error),
    }
}

/// Unless there is nothing to link to, or something is there already.
fn link(original: &Path, place: &Path) {
    if let Ok(original) = original.canonicalize() {
        let _ = std::fs::create_dir_all(place.with_file_name(""));
        let _ = std::os::unix::fs::symlink(original, place);
    }
}
