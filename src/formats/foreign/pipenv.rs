//! `Pipfile.lock`: JSON, with a table of packages for each category. `develop` is the group `dev`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::pinned::{Commit, Listed, Pinned, Supply};
use super::selection::{Selection, parts, parts_with_main};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Specifier};
use crate::model::target::Python;

#[derive(Deserialize)]
pub struct PipfileLock {
    #[serde(rename = "_meta")]
    meta: Meta,
    #[serde(flatten)]
    categories: BTreeMap<ExtraName, BTreeMap<PackageName, Package>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    sources: Vec<Source>,
    requires: Requires,
}

#[derive(Default, Deserialize)]
struct Requires {
    python_full_version: Option<String>,
    python_version: Option<String>,
}

#[derive(Deserialize)]
struct Source {
    name: String,
    url: String,
}

#[derive(Deserialize)]
struct Package {
    version: Option<Specifier>,
    markers: Option<String>,
    index: Option<String>,
    #[serde(default)]
    extras: Vec<ExtraName>,
    #[serde(alias = "path")]
    file: Option<String>,
    #[serde(rename = "ref")]
    commit: Option<String>,
}

impl PipfileLock {
    pub fn parse(text: &str) -> Result<Self> {
        let mut lock: Self =
            serde_json::from_str(text).map_err(|cause| Error::input(cause.to_string()))?;
        let develop = lock
            .categories
            .extract_if(.., |name, _| name.as_str() == "develop")
            .next();
        if let (Some((_, packages)), Ok(dev)) = (develop, "dev".parse()) {
            lock.categories.insert(dev, packages);
        }
        Ok(lock)
    }

    pub fn python(&self) -> Option<Python> {
        let requires = &self.meta.requires;
        let written = requires.python_full_version.as_ref();
        written.or(requires.python_version.as_ref())?.parse().ok()
    }

    /// The default category, and the selected ones. `expand` fills in the variables of an index's address.
    pub fn pins(
        &self,
        path: &Path,
        selection: &Selection,
        expand: impl Fn(&str) -> Result<String>,
    ) -> Result<Vec<Pinned>> {
        let taken = parts_with_main(
            selection,
            path,
            &parts([], self.categories.keys()),
            "default",
        )?;
        let mut pins = BTreeMap::new();
        for (name, package) in taken
            .iter()
            .filter_map(|part| self.categories.get(part.name()))
            .flatten()
        {
            if let Some(marker) = &package.markers
                && !selection.holds(marker)?
            {
                continue;
            }
            let version = package.version.as_ref().and_then(Specifier::pinned_version);
            let supply = if let Some(commit) = &package.commit {
                Supply::Built(Commit::new(commit, None))
            } else if let Some(address) = &package.file {
                Supply::Files(vec![Listed::at(&expand(address)?)])
            } else if version.is_none() {
                return Err(
                    Error::input(format!("{} has no version for {name}", path.display()))
                        .with_hint("run `pipenv lock`"),
                );
            } else {
                // Without a name, it is the first.
                let mut sources = self.meta.sources.iter();
                let source =
                    sources.find(|it| package.index.as_ref().is_none_or(|name| *name == it.name));
                Supply::Index {
                    address: source.map(|source| expand(&source.url)).transpose()?,
                    filenames: Vec::new(),
                }
            };
            let pinned = Pinned {
                name: name.clone(),
                version: version.cloned(),
                extras: package.extras.clone(),
                supply,
            };
            pins.insert(name, pinned);
        }
        Ok(pins.into_values().collect())
    }
}
