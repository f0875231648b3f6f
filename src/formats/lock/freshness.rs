//! Is a lock whole, and is it for this manifest? This needs no network and no cache.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{Lock, Stored};
use crate::base::pep::{PackageName, Specifier};
use crate::formats::manifest::{Manifest, Variant};
use crate::model::release::version_in_filename;
use crate::model::target::{CudaConstraint, CudaVersion};

const DIGESTS: &str = "derived.digests.";
const MANIFEST_CHANGED: &str = "manifest-changed";
const RELOCK: &str = "stacklock lock";

/// One way in which a lock does not hold.
#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    /// A stable word for programs, such as `manifest-changed`.
    pub kind: &'static str,
    pub package: Option<PackageName>,
    pub message: String,
    /// The command that mends it.
    pub fix: String,
}

impl Difference {
    pub fn new(
        kind: &'static str,
        package: Option<&PackageName>,
        message: String,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            package: package.cloned(),
            message,
            fix: fix.into(),
        }
    }

    pub fn is_about_manifest(&self) -> bool {
        self.kind == MANIFEST_CHANGED
    }
}

/// Without a manifest, only the lock's own consistency is checked.
pub fn differences(stored: &Stored, manifest: Option<&Manifest>) -> Vec<Difference> {
    let only =
        |kind, message: &str, fix| vec![Difference::new(kind, None, message.to_owned(), fix)];
    let lock = match stored {
        Stored::Absent => return only("no-lock", "there is no stack.lock", RELOCK),
        Stored::Conflicted(_) => {
            return only(
                "merge-conflict",
                "stack.lock has an unresolved merge conflict",
                RELOCK,
            );
        }
        Stored::Unreadable(cause) => {
            return only(
                "unreadable",
                &format!("stack.lock is damaged: {cause}"),
                "stacklock lock --upgrade",
            );
        }
        Stored::Whole(lock) | Stored::Edited(lock, _) => lock,
    };
    let mut found = inconsistencies(lock);
    if let (Stored::Edited(_, altered), true) = (stored, found.is_empty()) {
        found = edits(altered);
    }
    found.extend(
        manifest
            .into_iter()
            .flat_map(|manifest| changed_inputs(&lock.inputs, &manifest.inputs())),
    );
    found
}

fn edits(altered: &[PackageName]) -> Vec<Difference> {
    let edit = |package: Option<&PackageName>, whose: String| {
        let message =
            format!("stack.lock was edited or merged after it was written: {whose} does not match");
        Difference::new("edited", package, message, RELOCK)
    };
    if altered.is_empty() {
        return vec![edit(None, "its checksum".to_owned())];
    }
    altered
        .iter()
        .map(|name| edit(Some(name), format!("the checksum of {name}")))
        .collect()
}

fn changed_inputs(locked: &Manifest, current: &Manifest) -> Vec<Difference> {
    let file = current.file_name();
    let (locked, current) = (settings(locked), settings(current));
    let keys: BTreeSet<&String> = locked.keys().chain(current.keys()).collect();
    let describe = |key: &String| match (locked.get(key), current.get(key)) {
        (Some(old), Some(new)) if old == new || are_spellings_of_one_limit(key, old, new) => None,
        // Whatever adds or removes one of these shows under another key.
        (None, _) | (_, None) if key.starts_with(DIGESTS) => None,
        _ if key.starts_with(DIGESTS) => Some(format!(
            "what `{}` says of itself has changed since it was locked",
            &key[DIGESTS.len()..]
        )),
        _ if key == "derived.target-is-implied" => {
            Some(format!("whether {file} names its target has changed"))
        }
        _ if key == "derived.from-pyproject" => Some(format!(
            "the manifest is {file}, and the lock is for another"
        )),
        (Some(old), Some(new)) => Some(format!(
            "`{key}` is {new} in {file}, but was locked as {old}"
        )),
        (None, Some(new)) => Some(format!("`{key}` = {new} is in {file}, but not in the lock")),
        _ => Some(format!("`{key}` is in the lock, but no longer in {file}")),
    };
    keys.into_iter()
        .filter_map(describe)
        .map(|message| Difference::new(MANIFEST_CHANGED, None, message, RELOCK))
        .collect()
}

fn are_spellings_of_one_limit(key: &str, old: &Value, new: &Value) -> bool {
    fn parse<T: std::str::FromStr>(value: &Value) -> Option<T> {
        value.as_str()?.parse().ok()
    }
    let allowed = |cuda: CudaConstraint| {
        (
            cuda.allows_no_cuda(),
            CudaVersion::all()
                .filter(|version| cuda.allows(*version))
                .collect::<Vec<_>>(),
        )
    };
    match key.split('.').collect::<Vec<_>>()[..] {
        ["target" | "targets", .., "cuda"] => parse(old)
            .zip(parse(new))
            .is_some_and(|(a, b)| allowed(a) == allowed(b)),
        ["packages" | "constraints" | "overrides", _]
        | ["packages", _, "version"]
        | ["extras" | "groups", _, _]
        | ["extras" | "groups", _, _, "version"] => parse::<Specifier>(old)
            .zip(parse(new))
            .is_some_and(|(a, b)| a.means_the_same(&b)),
        _ => false,
    }
}

/// Each value under its dotted key.
fn settings(manifest: &Manifest) -> BTreeMap<String, Value> {
    let (mut open, mut flat) = (
        vec![(
            String::new(),
            serde_json::to_value(manifest).unwrap_or_default(),
        )],
        BTreeMap::new(),
    );
    while let Some((key, value)) = open.pop() {
        match value {
            // An extra or a group counts even while it is empty.
            Value::Object(table)
                if !table.is_empty() || !key.contains(".extras.") && !key.contains(".groups.") =>
            {
                open.extend(
                    table
                        .into_iter()
                        .map(|(inner, value)| (format!("{key}.{inner}"), value)),
                )
            }
            value => drop(flat.insert(key.trim_start_matches('.').to_owned(), value)),
        }
    }
    flat
}

fn inconsistencies(lock: &Lock) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut report = |package: Option<&PackageName>, message| {
        found.push(Difference::new("inconsistent", package, message, RELOCK))
    };
    for package in lock.packages.iter().filter(|package| {
        package.is_file()
            && version_in_filename(&package.name, &package.filename).as_ref()
                != Some(&package.version)
    }) {
        report(
            Some(&package.name),
            format!(
                "{} is locked as {}, but its file is {}",
                package.name, package.version, package.filename
            ),
        );
    }
    let (wanted, locked) = (lock.inputs.variants().unwrap_or_default(), &lock.targets);
    if !wanted
        .iter()
        .map(|Variant { target, .. }| (target.name.as_str(), target.python, target.platform()))
        .eq(locked
            .iter()
            .map(|target| (target.name.as_str(), target.python, target.platform)))
    {
        report(
            None,
            "the lock's targets are not those of its inputs".to_owned(),
        );
    }
    for package in &lock.packages {
        if package.targets.is_empty()
            || !package
                .targets
                .iter()
                .all(|name| locked.iter().any(|it| it.name == *name))
        {
            report(
                Some(&package.name),
                format!(
                    "{} is locked for a target that the lock lacks",
                    package.name
                ),
            );
        }
    }
    for target in locked {
        let mut names = BTreeSet::new();
        for package in lock.packages_for(target) {
            if !names.insert(&package.name) {
                report(
                    Some(&package.name),
                    format!("{} is locked twice", package.name),
                );
            }
        }
        let mut told = BTreeSet::new();
        for (who, wanted) in lock.demands(target) {
            let message = match lock.package(target, &wanted.name) {
                None => format!("{who} needs {}, which is not in the lock", wanted.name),
                Some(package) if !package.satisfies(&wanted.specifier) => {
                    format!(
                        "{who} needs {}, but {} is locked",
                        wanted.specifier.after(&wanted.name),
                        package.version
                    )
                }
                Some(_) => continue,
            };
            if told.insert(wanted.name.clone()) {
                report(Some(&wanted.name), message);
            }
        }
        for package in lock.unneeded(target) {
            report(
                Some(&package.name),
                format!("{} is locked, and nothing needs it", package.name),
            );
        }
    }
    found
}
