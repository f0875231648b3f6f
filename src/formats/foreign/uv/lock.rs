//! `uv.lock`: a graph for all machines, with a marker on each edge.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::settings::{ConflictItem, MaybeScoped, StaticMetadata};
use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier, Version};
use crate::formats::foreign::pinned::{Commit, Listed, Pinned, Supply};
use crate::formats::foreign::selection::{Selection, parts};
use crate::formats::manifest::Parts;
use crate::model::release::{Prerelease, ResolutionMode};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct UvLock {
    pub(super) version: u32,
    pub(super) requires_python: Option<Specifier>,
    #[serde(default)]
    pub(super) supported_markers: Vec<String>,
    #[serde(default)]
    pub(super) conflicts: Vec<Vec<ConflictItem>>,
    #[serde(default)]
    pub(super) options: Options,
    #[serde(default)]
    pub(super) manifest: Workspace,
    #[serde(default)]
    pub(super) package: Vec<Package>,
}

/// The settings that it was solved with, where they are not the defaults.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Options {
    pub resolution_mode: Option<ResolutionMode>,
    pub prerelease_mode: Option<Prerelease>,
    pub exclude_newer: Option<toml::Value>,
}

/// What belongs to no one project.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Workspace {
    /// Empty if the root is the only one.
    pub members: Vec<PackageName>,
    /// A script's dependencies.
    pub requirements: Vec<Wanted>,
    /// Those of a root that is no project.
    pub dependency_groups: BTreeMap<ExtraName, Vec<Wanted>>,
    pub constraints: Vec<Wanted>,
    /// One that is limited to one package's dependencies has another shape.
    pub overrides: Vec<toml::Value>,
    pub excludes: Vec<MaybeScoped<PackageName>>,
    pub dependency_metadata: Vec<StaticMetadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Package {
    pub name: PackageName,
    pub version: Option<Version>,
    pub source: Source,
    /// Where the lock has several of the package, the machines that get this one.
    #[serde(default)]
    pub resolution_markers: Vec<String>,
    #[serde(default)]
    pub dependencies: Vec<Edge>,
    #[serde(default)]
    pub optional_dependencies: BTreeMap<ExtraName, Vec<Edge>>,
    #[serde(default, alias = "dependency-groups")]
    pub dev_dependencies: BTreeMap<ExtraName, Vec<Edge>>,
    #[serde(default)]
    wheels: Vec<File>,
    sdist: Option<File>,
    #[serde(default)]
    pub metadata: Declared,
}

/// What a project of the workspace asks for. Empty extras and groups are named only here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Declared {
    pub provides_extras: Vec<ExtraName>,
    pub requires_dist: Vec<Wanted>,
    pub requires_dev: BTreeMap<ExtraName, Vec<Wanted>>,
}

/// A requirement as it was written. One with a source other than an index has no specifier.
#[derive(Deserialize)]
pub(super) struct Wanted {
    pub name: PackageName,
    #[serde(default)]
    pub specifier: Specifier,
    #[serde(default)]
    pub extras: Vec<ExtraName>,
    pub marker: Option<String>,
    #[serde(flatten)]
    pub source: toml::Table,
}

pub(super) type Source = BTreeMap<String, String>;

/// A version or a source is named only where the lock has several of the package.
#[derive(Deserialize)]
pub(super) struct Edge {
    pub name: PackageName,
    pub version: Option<Version>,
    pub source: Option<Source>,
    pub marker: Option<String>,
    #[serde(default)]
    pub extra: Vec<ExtraName>,
}

#[derive(Deserialize)]
struct File {
    url: Option<String>,
    path: Option<String>,
    hash: Option<String>,
    #[serde(rename = "upload-time")]
    upload_time: Option<String>,
    size: Option<u64>,
}

impl UvLock {
    /// The Pythons that the lock is for.
    pub fn pythons(&self) -> Option<&Specifier> {
        self.requires_python.as_ref()
    }

    /// Whether this machine is among its `environments`.
    pub fn is_for(&self, selection: &Selection) -> bool {
        selection
            .check_environments(Path::new(""), &self.supported_markers)
            .is_ok()
    }

    /// All its packages, whichever part or machine they are for.
    pub fn names(&self) -> impl Iterator<Item = &PackageName> {
        self.package.iter().map(|package| &package.name)
    }

    /// Each project of the workspace, with its folder.
    pub fn member_folders(&self) -> BTreeMap<PackageName, &str> {
        let folders = self
            .members()
            .filter_map(|it| Some((it.name.clone(), it.folder()?)));
        folders.collect()
    }

    /// The folders that it takes packages from, other than the workspace's own.
    pub fn other_folders(&self) -> Vec<&str> {
        let members = self.member_folders();
        let others = self
            .package
            .iter()
            .filter(|it| !members.contains_key(&it.name));
        others.filter_map(Package::folder).collect()
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Package> {
        self.package.iter().filter(|package| {
            let folder = package.folder();
            folder == Some(".") || folder.is_some() && self.manifest.members.contains(&package.name)
        })
    }

    /// The project in the lock's own folder.
    pub(super) fn root(&self) -> Option<&Package> {
        self.members().find(|package| package.folder() == Some("."))
    }
}

impl Wanted {
    pub fn is_of_an_extra(&self) -> bool {
        self.marker
            .as_ref()
            .is_some_and(|marker| marker.contains("extra"))
    }

    pub fn requirement(&self) -> Requirement {
        let mut requirement = Requirement::new(self.name.clone(), self.specifier.clone());
        requirement.extras.clone_from(&self.extras);
        requirement
    }
}

impl Package {
    pub fn folder(&self) -> Option<&str> {
        let mut kinds = ["virtual", "editable", "directory"].into_iter();
        kinds
            .find_map(|kind| self.source.get(kind))
            .map(String::as_str)
    }

    pub fn parts(&self) -> Parts {
        parts(
            self.optional_dependencies
                .keys()
                .chain(&self.metadata.provides_extras),
            self.dev_dependencies
                .keys()
                .chain(self.metadata.requires_dev.keys()),
        )
    }

    pub(super) fn pinned(&self, extras: Vec<ExtraName>) -> Pinned {
        let listed = |file: &File| {
            let in_folder = || {
                Some(
                    Path::new(self.source.get("registry")?)
                        .join(file.path.as_ref()?)
                        .display()
                        .to_string(),
                )
            };
            let own = || self.source.get("url").or(self.source.get("path")).cloned();
            let sha256 = file
                .hash
                .as_deref()
                .and_then(|hash| hash.strip_prefix("sha256:"))
                .map(str::to_owned);
            Some(Listed {
                address: file.url.clone().or_else(in_folder).or_else(own)?,
                sha256,
                size: file.size,
                uploaded: file
                    .upload_time
                    .as_ref()
                    .and_then(|time| time.parse().ok())
                    .map(jiff::Timestamp::as_microsecond),
            })
        };
        let supply = match ["registry", "url", "path"]
            .iter()
            .any(|kind| self.source.contains_key(*kind))
        {
            true => Supply::Files(
                self.wheels
                    .iter()
                    .chain(&self.sdist)
                    .filter_map(listed)
                    .collect(),
            ),
            false => Supply::Built(
                self.source
                    .get("git")
                    .and_then(|address| commit_in(address)),
            ),
        };
        Pinned {
            name: self.name.clone(),
            version: self.version.clone(),
            extras,
            supply,
        }
    }
}

/// From `https://host/repo?branch=main#0123…`.
fn commit_in(address: &str) -> Option<Commit> {
    let url = url::Url::parse(address).ok()?;
    let of = url
        .query_pairs()
        .find(|(key, _)| ["rev", "tag", "branch"].contains(&key.as_ref()));
    Commit::new(
        url.fragment()?,
        of.as_ref().map(|(_, value)| value.as_ref()),
    )
}
