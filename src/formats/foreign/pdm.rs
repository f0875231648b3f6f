//! `pdm.lock` from format 4.4.1: a list, with groups and a marker on each package. An extra is a group there.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::pinned::{Commit, Listed, Pinned, Supply};
use super::selection::{Selection, parts, parts_with_main};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Version};

#[derive(Deserialize)]
pub struct PdmLock {
    metadata: Metadata,
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    groups: Vec<ExtraName>,
}

/// A package has one entry for itself, and one more for each set of extras that is asked of it.
#[derive(Deserialize)]
struct Package {
    name: PackageName,
    version: Option<Version>,
    groups: Option<Vec<ExtraName>>,
    marker: Option<String>,
    #[serde(default)]
    extras: Vec<ExtraName>,
    #[serde(default)]
    files: Vec<File>,
    url: Option<String>,
    path: Option<String>,
    git: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    revision: Option<String>,
}

#[derive(Deserialize)]
struct File {
    file: Option<String>,
    url: Option<String>,
}

impl PdmLock {
    /// The default group, and the selected ones.
    pub fn pins(&self, path: &Path, selection: &Selection) -> Result<Vec<Pinned>> {
        let groups = &self.metadata.groups;
        let taken = parts_with_main(selection, path, &parts(groups, groups), "default")?;
        let mut pins: BTreeMap<(&PackageName, &Option<Version>), Pinned> = BTreeMap::new();
        for package in &self.package {
            let Some(groups) = &package.groups else {
                return Err(Error::input(format!("{} does not say which machines get each package", path.display()))
                    .with_hint("run `pdm lock --strategy inherit_metadata`, or audit the output of `pdm export`"));
            };
            if !taken.iter().any(|part| groups.contains(part.name())) {
                continue;
            }
            if let Some(marker) = &package.marker
                && !selection.holds(marker)?
            {
                continue;
            }
            let pinned = pins
                .entry((&package.name, &package.version))
                .or_insert_with(|| Pinned {
                    name: package.name.clone(),
                    version: package.version.clone(),
                    extras: Vec::new(),
                    supply: package.supply(),
                });
            pinned.extras.extend(package.extras.iter().cloned());
        }
        Ok(pins.into_values().collect())
    }
}

impl Package {
    fn supply(&self) -> Supply {
        if self.git.is_some() {
            let revision = self.revision.as_ref();
            return Supply::Built(
                revision.and_then(|id| Commit::new(id, self.reference.as_deref())),
            );
        }
        if let Some(address) = self.url.as_ref().or(self.path.as_ref()) {
            return Supply::Files(vec![Listed::at(address)]);
        }
        let addresses = self.files.iter().filter_map(|file| file.url.as_deref());
        let listed = Vec::from_iter(addresses.map(Listed::at));
        if !listed.is_empty() {
            return Supply::Files(listed);
        }
        Supply::Index {
            address: None,
            filenames: self.files.iter().filter_map(|it| it.file.clone()).collect(),
        }
    }
}
