//! `pixi.lock` from format 6: for each environment and platform, the addresses of conda's packages and of PyPI's.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::pinned::{Listed, Pinned, Supply};
use super::selection::{Selection, parts};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, ExtraName, PackageName, Version};
use crate::base::text;
use crate::formats::manifest::Parts;
use crate::model::target::Python;

const DEFAULT: &str = "default";

#[derive(Deserialize)]
pub struct PixiLock {
    version: u32,
    /// From format 7, a platform may have a name of its own.
    #[serde(default)]
    platforms: Vec<Platform>,
    environments: BTreeMap<ExtraName, Environment>,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Platform {
    name: String,
    subdir: Option<String>,
}

#[derive(Deserialize)]
struct Environment {
    packages: BTreeMap<String, Vec<Package>>,
}

/// In an environment it has only its address, and perhaps extras.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Package {
    conda: Option<String>,
    pypi: Option<String>,
    name: Option<String>,
    version: Option<String>,
    sha256: Option<String>,
    extras: Vec<ExtraName>,
    /// The Python projects that a conda package stands for, as `pkg:pypi/numpy?source=…`.
    purls: Vec<String>,
}

impl PixiLock {
    pub fn parse(text: &str) -> Result<Self> {
        let lock: Self =
            serde_norway::from_str(text).map_err(|cause| Error::input(cause.to_string()))?;
        if lock.version < 6 {
            return Err(Error::input(format!("it has format {}", lock.version))
                .with_hint("run `pixi lock` with a newer pixi"));
        }
        Ok(lock)
    }

    /// An environment other than the default one is chosen as a group.
    fn installed(&self, path: &Path, selection: &Selection) -> Result<&[Package]> {
        let taken = selection.parts_among(path, &parts([], self.environments.keys()), |_| false)?;
        if taken.len() > 1 {
            return Err(
                Error::input("a pixi.lock is audited one environment at a time")
                    .with_hint("name one with --group"),
            );
        }
        let name = taken.first().map_or(DEFAULT, |part| part.name().as_str());
        let subdir = match selection.markers.platform_machine() {
            "x86_64" => "linux-64".to_owned(),
            other => format!("linux-{other}"),
        };
        let is_here = |platform: &String| {
            let mut named = self.platforms.iter();
            *platform == subdir
                || named.any(|it| it.name == *platform && it.subdir.as_ref() == Some(&subdir))
        };
        let environment = self
            .environments
            .iter()
            .find(|(own, _)| own.as_str() == name);
        let mut platforms = environment.into_iter().flat_map(|(_, it)| &it.packages);
        match platforms.find(|(platform, _)| is_here(platform)) {
            Some((_, packages)) => Ok(packages),
            None => Err(Error::input(format!(
                "{} has no environment `{name}` for {subdir}",
                path.display()
            ))
            .with_hint("name another with --group, or another machine with --platform")),
        }
    }

    /// Each one that there is for this machine, as the group that chooses it.
    pub fn environments_for(&self, selection: &Selection) -> Vec<Parts> {
        let mut all = Vec::from_iter(self.environments.keys().map(|name| parts([], [name])));
        all.retain(|parts| {
            let mut one = selection.clone();
            one.choice.parts.clone_from(parts);
            self.installed(Path::new(""), &one).is_ok()
        });
        all
    }

    /// The one that conda installs.
    pub fn python(&self, path: &Path, selection: &Selection) -> Result<Option<Python>> {
        let installed = self.installed(path, selection)?.iter();
        let mut releases = installed.filter_map(|it| conda_release(it.conda.as_ref()?));
        Ok(releases
            .find(|(name, _)| *name == "python")
            .and_then(|(_, version)| version.parse().ok()))
    }

    /// A Python project that conda installs is there, and cannot be read.
    pub fn pins(&self, path: &Path, selection: &Selection) -> Result<Vec<Pinned>> {
        let mut pins = BTreeMap::new();
        for listed in self.installed(path, selection)? {
            let mut all = self.packages.iter();
            let package = all.find(|it| it.conda == listed.conda && it.pypi == listed.pypi);
            if let (Some(address), Some(package)) = (&listed.conda, package) {
                let version = conda_release(address).and_then(|(_, version)| version.parse().ok());
                for name in package.purls.iter().filter_map(|purl| project_in(purl)) {
                    pins.entry(name.clone()).or_insert(Pinned {
                        name,
                        version: version.clone(),
                        extras: Vec::new(),
                        supply: Supply::Built(None),
                    });
                }
            } else if let Some(address) = &listed.pypi {
                let name = package.and_then(|it| pep::package_name(it.name.as_ref()?).ok());
                let (Some(package), Some(name)) = (package, name) else {
                    let file = text::file_name(address.split('?').next().unwrap_or_default());
                    return Err(Error::input(format!(
                        "{} has no entry for {file}",
                        path.display()
                    ))
                    .with_hint("run `pixi lock`"));
                };
                let file = Listed {
                    sha256: package.sha256.clone(),
                    ..Listed::at(address.trim_start_matches("direct+"))
                };
                let pinned = Pinned {
                    name: name.clone(),
                    version: package
                        .version
                        .as_ref()
                        .and_then(|it| it.parse::<Version>().ok()),
                    extras: listed.extras.clone(),
                    supply: if address.starts_with("git+") {
                        Supply::Built(None)
                    } else {
                        Supply::Files(vec![file])
                    },
                };
                pins.insert(name, pinned);
            }
        }
        Ok(pins.into_values().collect())
    }
}

/// The name and version in `…/python-3.12.7-hc5c86c4_0_cpython.conda`.
fn conda_release(address: &str) -> Option<(&str, &str)> {
    let (release, _build) = text::file_name(address).rsplit_once('-')?;
    release.rsplit_once('-')
}

fn project_in(purl: &str) -> Option<PackageName> {
    pep::package_name(purl.strip_prefix("pkg:pypi/")?.split(['?', '@']).next()?).ok()
}
