//! What `check` has found of a lock's files, exports and environment.

use std::path::Path;

use serde_json::json;

use super::changes::lock_findings;
use super::differences::differences_as_json;
use super::finding::{FindingJson, summary};
use crate::base::text;
use crate::formats::export::script::quote;
use crate::formats::lock::{Difference, Lock, LockedPackage};
use crate::model::finding::{Finding, Problem, Severity};

/// How a locked file is no longer what it was.
pub enum FileChange {
    Unlisted,
    Unserved,
    OtherSize(u64),
    OtherHash(String),
    OtherArchive,
    /// Its index still lists the old hash.
    ReplacedUnderOldHash,
    Yanked {
        is_pinned: bool,
    },
}

impl FileChange {
    pub fn of(self, package: &LockedPackage) -> Difference {
        let (kind, what) = match self {
            Self::Unlisted => (
                "vanished",
                format!("is no longer listed by index `{}`", package.index),
            ),
            Self::Unserved => ("vanished", "is no longer served".to_owned()),
            Self::OtherSize(size) => (
                "replaced",
                format!(
                    "was replaced: it has {size} bytes, and the lock says {}",
                    package.size
                ),
            ),
            Self::OtherHash(sha256) => (
                "replaced",
                format!(
                    "was replaced: its sha256 is {sha256}, and the lock says {}",
                    package.sha256
                ),
            ),
            Self::OtherArchive => (
                "replaced",
                "was replaced: it has another sha256 than the lock says".to_owned(),
            ),
            Self::ReplacedUnderOldHash => (
                "replaced",
                "was replaced, and no lock can mend that until its index lists the new hash"
                    .to_owned(),
            ),
            Self::Yanked { is_pinned: true } => (
                "yanked",
                "was yanked; first loosen its pin in the manifest".to_owned(),
            ),
            Self::Yanked { is_pinned: false } => ("yanked", "was yanked".to_owned()),
        };
        let fix = format!("stacklock lock --upgrade-package {}", package.name);
        Difference::new(
            kind,
            Some(&package.name),
            format!("{} {what}", package.file_name()),
            fix,
        )
    }
}

pub fn broken(failure: &Finding) -> Difference {
    let is_of_import = match &failure.problem {
        Problem::Import(_) => true,
        Problem::NeedsProject { soname, .. } => !soname.contains(".so"),
        _ => false,
    };
    let kind = if is_of_import {
        "does-not-import"
    } else {
        "does-not-link"
    };
    Difference::new(
        kind,
        Some(&failure.package.name),
        summary(failure),
        "stacklock lock --upgrade",
    )
}

pub fn warnings(lock: &Lock) -> impl Iterator<Item = Difference> {
    let warnings = lock_findings(lock, Severity::Warning).into_iter();
    warnings.map(|warning| Difference::new("warning", None, warning, "stacklock check"))
}

/// `flags` choose the selection, each after a space.
pub fn stale_export(path: &Path, flags: &str) -> Difference {
    let fix = format!(
        "stacklock export{flags} -o {}",
        quote(&path.to_string_lossy())
    );
    Difference::new(
        "stale-export",
        None,
        format!("{} is not what stack.lock exports", path.display()),
        fix,
    )
}

pub fn sync_command(environment: &Path, flags: &str) -> String {
    format!(
        "stacklock sync{flags} --env {}",
        quote(&environment.to_string_lossy())
    )
}

pub fn with_fix(difference: &Difference) -> String {
    format!("{}; run `{}`", difference.message, difference.fix)
}

/// What was checked besides the lock itself.
pub struct Extent {
    pub online: bool,
    pub deep: bool,
    pub environment: bool,
    pub exports: bool,
}

pub fn up_to_date(packages: usize, extent: &Extent) -> String {
    let mut parts = vec![text::count(packages, "package")];
    for (was_checked, words) in [
        (extent.online, "all are still served"),
        (extent.deep, "hashes and links verified"),
        (extent.environment, "the environment matches"),
        (extent.exports, "its exports are current"),
    ] {
        if was_checked {
            parts.push(words.to_owned());
        }
    }
    format!("stack.lock is up to date ({})", parts.join("; "))
}

/// `findings` are there if the files were checked again.
pub fn as_json(differences: &[Difference], findings: Option<&[Finding]>) -> serde_json::Value {
    let mut value = differences_as_json(differences);
    if let Some(findings) = findings {
        value["findings"] = json!(Vec::from_iter(findings.iter().map(FindingJson::from)));
    }
    value
}
