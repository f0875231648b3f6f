//! `pylock.toml` (PEP 751): a list, with a marker on each package.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::pinned::{Commit, Listed, Pinned, Supply};
use super::selection::{Selection, parts};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Specifier, Version};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Pylock {
    lock_version: String,
    requires_python: Option<Specifier>,
    #[serde(default)]
    environments: Vec<String>,
    #[serde(default)]
    extras: Vec<ExtraName>,
    #[serde(default)]
    dependency_groups: Vec<ExtraName>,
    #[serde(default)]
    default_groups: Vec<ExtraName>,
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: PackageName,
    version: Option<Version>,
    marker: Option<String>,
    #[serde(default)]
    wheels: Vec<File>,
    sdist: Option<File>,
    archive: Option<File>,
    vcs: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct File {
    url: Option<String>,
    path: Option<String>,
    size: Option<u64>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl Pylock {
    pub fn pythons(&self) -> Option<&Specifier> {
        self.requires_python.as_ref()
    }

    pub fn pins(&self, path: &Path, selection: &Selection) -> Result<Vec<Pinned>> {
        if !self.lock_version.starts_with("1.") {
            return Err(Error::input(format!(
                "{} has format {}",
                path.display(),
                self.lock_version
            ))
            .with_hint("upgrade stacklock"));
        }
        selection.check_python(path, self.requires_python.as_ref())?;
        selection.check_environments(path, &self.environments)?;
        let known = parts(
            &self.extras,
            self.dependency_groups.iter().chain(&self.default_groups),
        );
        let taken =
            selection.parts_among(path, &known, |group| self.default_groups.contains(group))?;
        let mut pins = Vec::new();
        for package in &self.packages {
            if package
                .marker
                .as_ref()
                .map_or(Ok(true), |marker| selection.holds_with(marker, &taken))?
            {
                let listed = |file: &File| {
                    let address = file.path.clone().or(file.url.clone())?;
                    Some(Listed {
                        address,
                        sha256: file.hashes.get("sha256").cloned(),
                        size: file.size,
                        uploaded: None,
                    })
                };
                let files: Vec<_> = package
                    .wheels
                    .iter()
                    .chain(&package.sdist)
                    .chain(&package.archive)
                    .filter_map(listed)
                    .collect();
                let supply = if files.is_empty() {
                    Supply::Built(package.vcs.as_ref().and_then(|vcs| {
                        Commit::new(
                            vcs.get("commit-id")?,
                            vcs.get("requested-revision").map(String::as_str),
                        )
                    }))
                } else {
                    Supply::Files(files)
                };
                pins.push(Pinned {
                    name: package.name.clone(),
                    version: package.version.clone(),
                    extras: Vec::new(),
                    supply,
                });
            }
        }
        Ok(pins)
    }
}
