//! The share of a lock that one installation takes.

use std::collections::BTreeSet;

use super::types::{Lock, LockedPackage, LockedTarget, pick_target};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement};
use crate::base::{hash, text};
use crate::formats::manifest::{Choice, Parts, TargetEntry};
use crate::model::source::PackageSource;

/// Which machine, which extras and groups, and whether the project itself.
#[derive(Clone, Default)]
pub struct InstallSelection {
    pub machine: Option<String>,
    pub choice: Choice,
    pub without_project: bool,
}

/// A lock with one target, and with only the packages that are to be there.
pub struct Selected {
    pub lock: Lock,
    pub target: LockedTarget,
}

impl Lock {
    /// The solve that covers a selection, and the parts that the selection comes to.
    pub fn target(&self, selection: &InstallSelection) -> Result<(&LockedTarget, Parts)> {
        let mut machines: Vec<&str> = self.targets.iter().map(LockedTarget::machine).collect();
        machines.dedup();
        let machine = machines[pick_target(&machines, selection.machine.as_deref())?];
        let parts = self.inputs.chosen_parts(&selection.choice)?;
        let covers = |target: &&LockedTarget| {
            target.machine() == machine
                && parts
                    .iter()
                    .all(|part| target.parts().any(|(own, _)| own == *part))
        };
        let lacking = || {
            Error::input(format!("stack.lock lacks {}", text::join(&parts, " with ")))
                .with_hint("run `stacklock lock --upgrade`")
        };
        Ok((self.targets.iter().find(covers).ok_or_else(lacking)?, parts))
    }

    pub fn select(&self, selection: &InstallSelection) -> Result<Selected> {
        let (whole, parts) = self.target(selection)?;
        let chosen = || {
            whole
                .parts()
                .filter(|(part, _)| parts.contains(part))
                .map(|(_, added)| added)
        };
        let mut left_out: BTreeSet<_> = whole
            .parts()
            .flat_map(|(_, added)| &added.packages)
            .collect();
        left_out.retain(|name| chosen().all(|added| !added.packages.contains(name)));
        let is_project = |package: &LockedPackage| matches!(&package.source, Some(PackageSource::Folder { path, .. }) if path.to_string() == ".");
        let mut packages: Vec<LockedPackage> =
            self.packages_for(whole).into_iter().cloned().collect();
        packages.retain(|package| {
            !(left_out.contains(&package.name) || selection.without_project && is_project(package))
        });
        let mut target = LockedTarget {
            extras: Default::default(),
            groups: Default::default(),
            ..whole.clone()
        };
        let host_libraries = whole
            .host_libraries
            .iter()
            .chain(chosen().flat_map(|added| &added.host_libraries));
        target.host_libraries = BTreeSet::from_iter(host_libraries.cloned())
            .into_iter()
            .collect();
        let is_there = |name: &PackageName| packages.iter().any(|it| it.name == *name);
        target.compiles.retain(|it| is_there(&it.package));
        for entry in &mut target.compiles {
            if !entry.prebuilt_in.is_empty() && entry.prebuilt_in.iter().all(is_there) {
                entry.needs.clear();
            }
        }
        let inputs = self.inputs.flat(whole.machine(), &parts)?;
        Ok(Selected {
            lock: Self {
                version: self.version,
                inputs,
                targets: vec![target.clone()],
                packages,
            },
            target,
        })
    }
}

impl Selected {
    /// Tells this selection of this lock from any other.
    pub fn digest(&self) -> String {
        hash::sha256(&serde_json::to_vec(&self.lock).unwrap_or_default())
    }

    pub fn files(&self) -> Vec<&LockedPackage> {
        self.lock
            .packages
            .iter()
            .filter(|package| package.is_file())
            .collect()
    }

    pub fn downloads(&self) -> Vec<&LockedPackage> {
        self.lock
            .packages
            .iter()
            .filter(|package| package.is_download())
            .collect()
    }

    /// What is asked of the packages whose version only their build tells, each after who asks it.
    pub fn limits_on_unknown_versions(&self) -> Vec<(String, Requirement)> {
        let is_unknown = |package: &LockedPackage| {
            package
                .source
                .as_ref()
                .is_some_and(|source| source.hides(&package.version))
        };
        if !self.lock.packages.iter().any(is_unknown) {
            return Vec::new();
        }
        let mut demands = self.lock.demands(&self.target);
        demands.retain(|(_, wanted)| {
            !wanted.specifier.is_any()
                && self
                    .lock
                    .package(&self.target, &wanted.name)
                    .is_some_and(is_unknown)
        });
        demands
    }

    /// The machine, as the manifest describes it.
    pub fn entry(&self) -> Option<&TargetEntry> {
        let mut entries = self.lock.inputs.target_entries();
        let found = entries.find(|(name, _)| *name == self.target.machine());
        found.map(|(_, entry)| entry)
    }

    pub fn has_base(&self) -> bool {
        self.entry().is_some_and(|entry| entry.base.is_some())
    }
}
