//! `poetry.lock` from format 2.1: a list, with groups and markers on each package, and file names without addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::pinned::{Commit, Listed, Pinned, Supply};
use super::selection::{Selection, parts, parts_with_main};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Version};
use crate::formats::manifest::Part;

#[derive(Deserialize)]
pub struct PoetryLock {
    #[serde(default)]
    package: Vec<Package>,
    #[serde(default)]
    extras: BTreeMap<ExtraName, toml::Value>,
}

#[derive(Deserialize)]
struct Package {
    name: PackageName,
    version: Version,
    groups: Option<Vec<ExtraName>>,
    markers: Option<Markers>,
    #[serde(default)]
    files: Vec<File>,
    source: Option<Source>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Markers {
    Same(String),
    ByGroup(BTreeMap<ExtraName, String>),
}

#[derive(Deserialize)]
struct File {
    file: String,
}

#[derive(Deserialize)]
struct Source {
    #[serde(rename = "type")]
    kind: String,
    url: String,
    reference: Option<String>,
    resolved_reference: Option<String>,
}

impl PoetryLock {
    /// The main group, and the selected ones.
    pub fn pins(&self, path: &Path, selection: &Selection) -> Result<Vec<Pinned>> {
        if self.package.iter().any(|package| package.groups.is_none()) {
            return Err(Error::input(format!(
                "{} does not say which machines get each package",
                path.display()
            ))
            .with_hint("run `poetry lock` with Poetry 2, or audit the output of `poetry export`"));
        }
        let groups: BTreeSet<_> = self
            .package
            .iter()
            .flat_map(|package| &package.groups)
            .flatten()
            .collect();
        let known = parts(self.extras.keys(), groups);
        let taken = parts_with_main(selection, path, &known, "main")?;
        let mut pins = Vec::new();
        for package in &self.package {
            let is_selected = |group: &&ExtraName| taken.contains(&Part::Group((*group).clone()));
            for group in package.groups.iter().flatten().filter(is_selected) {
                let marker = package.markers.as_ref().and_then(|markers| match markers {
                    Markers::Same(marker) => Some(marker),
                    Markers::ByGroup(markers) => markers.get(group),
                });
                if marker.map_or(Ok(true), |marker| selection.holds_with(marker, &taken))? {
                    pins.push(package.pinned());
                    break;
                }
            }
        }
        Ok(pins)
    }
}

impl Package {
    fn pinned(&self) -> Pinned {
        let filenames = self.files.iter().map(|file| file.file.clone()).collect();
        let supply = match self
            .source
            .as_ref()
            .map(|source| (source.kind.as_str(), &source.url))
        {
            None => Supply::Index {
                address: None,
                filenames,
            },
            Some(("legacy", url)) => Supply::Index {
                address: Some(url.clone()),
                filenames,
            },
            Some(("url" | "file", address)) => Supply::Files(vec![Listed::at(address)]),
            Some(_) => Supply::Built(self.source.as_ref().and_then(|source| {
                Commit::new(
                    source.resolved_reference.as_ref()?,
                    source.reference.as_deref(),
                )
            })),
        };
        Pinned {
            name: self.name.clone(),
            version: Some(self.version.clone()),
            extras: Vec::new(),
            supply,
        }
    }
}
