//! An audit's failures and warnings as a flat list, for a baseline and for other programs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::finding::{FindingJson, describe};
use crate::base::pep::{PackageName, Version};
use crate::base::{hash, text};
use crate::model::finding::{Finding, OWN_CODE, Problem, Severity};

/// One thing that is wrong.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Stays the same while the fault does, whatever happens to versions and line numbers.
    pub fingerprint: String,
    pub severity: Severity,
    pub kind: String,
    pub message: String,
    /// Whose entry in the lock it is about.
    pub package: Option<PackageName>,
    /// The user's own file and line, if it is in one or is reached from one. The path starts at the lock's folder.
    pub place: Option<(String, u32)>,
    /// The audited sets that do not have it.
    pub absent_from: Vec<String>,
}

/// What a later audit is compared with. It is part of `audit --json`, so that a saved report can be a baseline.
#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub versions: BTreeMap<PackageName, BTreeSet<Version>>,
    pub results: Vec<Entry>,
}

pub struct Comparison {
    /// As the user has named it.
    pub baseline: String,
    pub changes: Vec<String>,
    pub new: Vec<Entry>,
    /// What both have.
    pub known: Vec<Entry>,
    pub mended: Vec<Entry>,
}

impl Entry {
    /// For what is wrong with the lock as a whole, or with a package that has no file.
    pub fn of_lock(
        kind: &str,
        package: Option<&PackageName>,
        severity: Severity,
        message: String,
    ) -> Self {
        Self {
            fingerprint: fingerprint(&[kind, package.map_or("", |it| it.as_str())]),
            severity,
            kind: kind.to_owned(),
            message,
            package: package.cloned(),
            place: None,
            absent_from: Vec::new(),
        }
    }

    /// The user's own files may have one fault in many places. Each is a result, told apart by its file and its count there.
    pub fn of_findings<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Self> {
        let mut counts = HashMap::new();
        let mut entries = Vec::new();
        for finding in findings {
            let mut entry = Self::of(finding);
            if entry.package.is_none() {
                let place = (entry.fingerprint.clone(), &finding.library);
                let count: &mut u32 = counts.entry(place).or_default();
                *count += 1;
                entry.fingerprint += &format!("-{}-{count}", fingerprint(&[&finding.library]));
            }
            entries.push(entry);
        }
        entries
    }

    /// The part of its fingerprint that says what is wrong, and not where.
    pub fn fault(&self) -> &str {
        self.fingerprint.split('-').next().unwrap_or_default()
    }

    fn of(finding: &Finding) -> Self {
        let kind = FindingJson::from(finding).kind;
        let is_own = finding.package.name.as_str() == OWN_CODE;
        // A compiled file's name has its Python and often a hash in it.
        let library = finding.library.split(['.', '-']).next().unwrap_or_default();
        let severity = format!("{:?}", finding.severity);
        let parts: [&str; 5] = [
            &severity,
            kind,
            finding.package.name.as_str(),
            if is_own { "" } else { library },
            &what_is_missing(&finding.problem),
        ];
        Self {
            fingerprint: fingerprint(&parts),
            severity: finding.severity,
            kind: kind.to_owned(),
            message: format!("{}: {}", finding.package, describe(finding)),
            package: (!is_own).then(|| finding.package.name.clone()),
            place: own_place(finding, is_own),
            absent_from: Vec::new(),
        }
    }

    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

fn fingerprint(parts: &[&str]) -> String {
    hash::sha256(parts.join("\0").as_bytes())[..16].to_owned()
}

fn what_is_missing(problem: &Problem) -> String {
    match problem {
        Problem::Import(missing) => {
            let keywords = missing.want.shape().map(|it| it.keywords.join(" "));
            format!(
                "{} {}",
                missing.want.path().unwrap_or_default(),
                keywords.unwrap_or_default()
            )
        }
        // One symbol is enough to keep a library from loading, so it does not matter which is named.
        Problem::Symbol(missing) => text::join(missing.provider.iter().map(|it| &it.name), ""),
        Problem::NeedsProject { soname, .. }
        | Problem::NotShipped { soname, .. }
        | Problem::NotOnMachine { soname, .. } => soname.clone(),
        Problem::Clash { other, .. } => other.name.to_string(),
        Problem::NoDeviceCode { gpu, .. } => gpu.to_string(),
        _ => String::new(),
    }
}

/// A notebook's lines are counted within a cell, so it is marked at its top.
fn own_place(finding: &Finding, is_own: bool) -> Option<(String, u32)> {
    let Problem::Import(missing) = &finding.problem else {
        return is_own.then(|| (finding.library.clone(), 1));
    };
    if is_own && !missing.chain.is_empty() {
        return Some((
            finding.library.clone(),
            missing.cell.map_or(missing.line.max(1), |_| 1),
        ));
    }
    let (file, line) = missing
        .chain
        .first()
        .filter(|_| missing.is_from_own_code)?
        .rsplit_once(':')?;
    match file.split_once(".ipynb:cell ") {
        Some((stem, _)) => Some((format!("{stem}.ipynb"), 1)),
        None => Some((file.to_owned(), line.parse().ok()?)),
    }
}

impl Snapshot {
    pub fn has(&self, entry: &Entry) -> bool {
        self.results
            .iter()
            .any(|it| it.fingerprint == entry.fingerprint)
    }

    pub fn changes_since(&self, before: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        for name in BTreeSet::from_iter(before.versions.keys().chain(self.versions.keys())) {
            let [old, new] =
                [before, self].map(|it| it.versions.get(name).map(|all| text::join(all, ", ")));
            changes.extend(match (old, new) {
                (Some(old), Some(new)) => {
                    (old != new).then(|| format!("Updated {name} v{old} -> v{new}"))
                }
                (None, new) => new.map(|new| format!("Added {name} v{new}")),
                (old, None) => old.map(|old| format!("Removed {name} v{old}")),
            });
        }
        changes
    }
}

impl Comparison {
    pub fn known_in_words(&self) -> Option<String> {
        let count = |severity| {
            self.known
                .iter()
                .filter(|it| it.severity == severity)
                .count()
        };
        let failures = text::count(count(Severity::Failure), "failure");
        let warnings = text::count(count(Severity::Warning), "warning");
        (!self.known.is_empty()).then(|| {
            format!(
                "{} already has {failures} and {warnings}, which are left out",
                self.baseline
            )
        })
    }
}

/// The line of a lock or a list on which a package is named, counted from 1.
pub fn line_in_lock(lock: &str, package: &PackageName) -> Option<usize> {
    let key = format!("name = \"{package}\"");
    let is_pin = |line: &str| {
        let name = line
            .split(['=', '[', ' ', '@', ';'])
            .next()
            .unwrap_or_default();
        line.contains(['=', '@']) && name.parse::<PackageName>().is_ok_and(|it| it == *package)
    };
    let at = lock
        .lines()
        .position(|line| line == key)
        .or_else(|| lock.lines().position(is_pin));
    at.map(|at| at + 1)
}

/// Where an entry is to be marked: a file, from where the lock's own path starts, and a line.
pub fn location(entry: &Entry, lock_path: &Path, lock: &str) -> (PathBuf, usize) {
    match &entry.place {
        Some((file, line)) => (lock_path.with_file_name(file), *line as usize),
        None => {
            let line = entry
                .package
                .as_ref()
                .and_then(|package| line_in_lock(lock, package));
            (lock_path.to_owned(), line.unwrap_or(1))
        }
    }
}
