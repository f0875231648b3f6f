//! `[tool.uv]` and `uv.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier, Version};
use crate::formats::manifest::Part;
use crate::model::release::{Prerelease, ResolutionMode};

/// Keys that cannot change which versions are locked for a machine, or that are read in another place.
#[rustfmt::skip]
const OTHER_KEYS: [&str; 49] = [
    // How uv itself runs.
    "required-version", "system-certs", "native-tls", "offline", "no-cache", "cache-dir", "cache-keys", "preview",
    "preview-features", "concurrent-downloads", "concurrent-builds", "concurrent-installs", "no-proxy",
    "keyring-provider", "link-mode", "compile-bytecode", "reinstall", "reinstall-package", "no-progress",
    // Its other commands.
    "python-preference", "python-downloads", "python-install-mirror", "pypy-install-mirror", "python-downloads-json-url",
    "publish-url", "trusted-publishing", "check-url", "add-bounds", "audit", "build-backend",
    // What it locks for other machines.
    "fork-strategy", "required-environments",
    // `ResolverSettings`.
    "resolution", "prerelease", "prerelease-package", "dependency-metadata", "index-strategy", "no-sources",
    "no-sources-package", "upgrade", "upgrade-package",
    // Bans, which `sources::settings` reads.
    "no-build", "no-build-package", "no-binary", "no-binary-package",
    // How a source is built.
    "config-settings", "config-settings-package", "build-constraint-dependencies", "no-build-isolation",
];

/// One file's settings. In a `uv.toml`, those that describe a project mean nothing.
#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct UvSettings {
    pub index: Vec<UvIndex>,
    pub index_url: Option<String>,
    pub extra_index_url: Vec<String>,
    pub find_links: Vec<String>,
    pub no_index: bool,
    pub torch_backend: Option<String>,
    #[serde(alias = "trusted-host")]
    pub allow_insecure_host: Vec<String>,
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    /// A date, a duration or `false`.
    pub exclude_newer: Option<toml::Value>,
    pub exclude_newer_package: BTreeMap<PackageName, toml::Value>,
    /// For `uv pip` alone.
    pub pip: Option<toml::Table>,

    pub no_build_isolation_package: Vec<PackageName>,
    pub extra_build_dependencies: BTreeMap<PackageName, Vec<BuildRequirement>>,
    pub extra_build_variables: BTreeMap<PackageName, toml::Value>,

    pub package: Option<bool>,
    pub managed: Option<bool>,
    pub workspace: Option<Workspace>,
    pub sources: BTreeMap<PackageName, OneOrMany<UvSource>>,
    pub dev_dependencies: Option<Vec<String>>,
    pub default_groups: Option<DefaultGroups>,
    pub dependency_groups: BTreeMap<ExtraName, GroupSettings>,
    pub conflicts: Vec<Vec<ConflictItem>>,
    pub environments: Option<OneOrMany<String>>,
    pub constraint_dependencies: Vec<String>,
    pub override_dependencies: Vec<MaybeScoped<String>>,
    pub exclude_dependencies: Vec<MaybeScoped<PackageName>>,

    #[serde(flatten)]
    pub others: toml::Table,
}

/// The settings that any place may have, from a variable down to the system's file.
#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ResolverSettings {
    pub resolution: Option<ResolutionMode>,
    pub prerelease: Option<Prerelease>,
    pub prerelease_package: BTreeMap<PackageName, Prerelease>,
    pub dependency_metadata: Vec<StaticMetadata>,
    pub index_strategy: Option<IndexStrategy>,
    pub no_sources: Option<bool>,
    pub no_sources_package: Vec<PackageName>,
    pub upgrade: Option<bool>,
    pub upgrade_package: Vec<String>,
}

/// What counts of the indexes after the first that has a package.
#[derive(Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IndexStrategy {
    /// Nothing.
    #[default]
    FirstIndex,
    /// Their releases, once none of the first's fits.
    #[serde(alias = "unsafe-any-match")]
    UnsafeFirstMatch,
    /// Their releases, as much as the first's.
    UnsafeBestMatch,
}

#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct UvIndex {
    pub name: Option<String>,
    pub url: String,
    pub default: bool,
    pub explicit: bool,
    format: String,
    pub exclude_newer: Option<toml::Value>,
}

/// Where one package comes from. Poetry's tables for a repository, a folder and an address fit it too.
#[derive(Default, Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct UvSource {
    pub index: Option<String>,
    pub git: Option<String>,
    #[serde(alias = "tag", alias = "branch")]
    pub rev: Option<String>,
    pub subdirectory: Option<String>,
    #[serde(alias = "path")]
    pub url: Option<String>,
    /// `true`, or the folder of another workspace.
    pub workspace: Option<toml::Value>,
    #[serde(alias = "develop")]
    pub editable: Option<bool>,
    pub package: Option<bool>,
    pub marker: Option<String>,
    extra: Option<ExtraName>,
    group: Option<ExtraName>,
}

#[derive(Default, Clone, Deserialize)]
#[serde(default)]
pub struct Workspace {
    pub members: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct GroupSettings {
    pub requires_python: Option<Specifier>,
}

/// What a package is taken to declare, in place of its own metadata.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct StaticMetadata {
    pub name: PackageName,
    pub version: Option<Version>,
    #[serde(default)]
    pub requires_dist: Vec<Requirement>,
}

/// A locked package is always taken from the lock, so `match-runtime` needs no field.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum BuildRequirement {
    Plain(Requirement),
    Table { requirement: Requirement },
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

/// An entry that holds everywhere, or a table that limits it to one package's dependencies.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum MaybeScoped<T> {
    Plain(T),
    Scoped {},
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum DefaultGroups {
    Named(Vec<ExtraName>),
    All(All),
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum All {
    All,
}

/// One side of a conflict: an extra, a group, or with neither a whole project.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct ConflictItem {
    /// In settings, it is left out for the project's own.
    pub package: Option<PackageName>,
    pub extra: Option<ExtraName>,
    pub group: Option<ExtraName>,
}

impl UvSettings {
    /// `table` is a `uv.toml`, or a `[tool.uv]`.
    pub fn parse(table: toml::Value) -> Result<Self> {
        table.try_into().map_err(unfit)
    }

    /// Those of a `pyproject.toml`, if it has any.
    pub fn of_pyproject(file: &toml::Value) -> Result<Option<Self>> {
        let table = file.get("tool").and_then(|tools| tools.get("uv"));
        table.cloned().map(Self::parse).transpose()
    }

    pub fn resolver(&self) -> Result<ResolverSettings> {
        self.others.clone().try_into().map_err(unfit)
    }

    pub fn unknown_keys(&self) -> impl Iterator<Item = &String> {
        self.others
            .keys()
            .filter(|key| !OTHER_KEYS.contains(&key.as_str()))
    }
}

/// The message names the key on a line of its own.
fn unfit(cause: toml::de::Error) -> Error {
    Error::input(cause.to_string().trim().replace('\n', " "))
}

impl ResolverSettings {
    /// As in uv, the first place that sets a value wins, and lists are joined.
    pub fn add(&mut self, later: Self) {
        self.resolution = self.resolution.or(later.resolution);
        self.prerelease = self.prerelease.or(later.prerelease);
        self.index_strategy = self.index_strategy.or(later.index_strategy);
        self.no_sources = self.no_sources.or(later.no_sources);
        self.upgrade = self.upgrade.or(later.upgrade);
        for (name, rule) in later.prerelease_package {
            self.prerelease_package.entry(name).or_insert(rule);
        }
        self.dependency_metadata.extend(later.dependency_metadata);
        self.no_sources_package.extend(later.no_sources_package);
        self.upgrade_package.extend(later.upgrade_package);
    }

    pub fn follows_source_of(&self, package: &PackageName) -> bool {
        self.no_sources != Some(true) && !self.no_sources_package.contains(package)
    }
}

impl StaticMetadata {
    /// What a lock keeps of it as it was written. Markers are reworded there.
    pub fn summary(&self) -> (&PackageName, Option<&Version>, BTreeSet<String>) {
        let requires = self.requires_dist.iter();
        let requires = requires.map(|it| format!("{}{}", it.name, it.specifier));
        (&self.name, self.version.as_ref(), requires.collect())
    }
}

impl UvIndex {
    pub fn is_flat(&self) -> bool {
        self.format == "flat"
    }
}

impl UvSource {
    /// The extra or group that it is limited to.
    pub fn part(&self) -> Option<Part> {
        self.extra
            .clone()
            .map(Part::Extra)
            .or(self.group.clone().map(Part::Group))
    }
}

impl BuildRequirement {
    pub fn requirement(&self) -> &Requirement {
        let (Self::Plain(requirement) | Self::Table { requirement }) = self;
        requirement
    }
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Many(many) => many,
            Self::One(one) => std::slice::from_ref(one),
        }
    }
}

impl<T> MaybeScoped<T> {
    pub fn plain(&self) -> Option<&T> {
        match self {
            Self::Plain(entry) => Some(entry),
            Self::Scoped {} => None,
        }
    }
}

impl DefaultGroups {
    pub fn none() -> Self {
        Self::Named(Vec::new())
    }

    pub fn has(&self, group: &ExtraName) -> bool {
        match self {
            Self::Named(groups) => groups.contains(group),
            Self::All(_) => true,
        }
    }
}

impl Default for DefaultGroups {
    fn default() -> Self {
        Self::Named(Vec::from_iter("dev".parse()))
    }
}

impl ConflictItem {
    pub fn of(package: &PackageName, part: Option<&Part>) -> Self {
        let mut item = Self {
            package: Some(package.clone()),
            extra: None,
            group: None,
        };
        match part {
            Some(Part::Extra(name)) => item.extra = Some(name.clone()),
            Some(Part::Group(name)) => item.group = Some(name.clone()),
            None => {}
        }
        item
    }

    pub fn part(&self) -> Option<Part> {
        self.extra
            .clone()
            .map(Part::Extra)
            .or(self.group.clone().map(Part::Group))
    }
}

impl fmt::Display for ConflictItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.part(), &self.package) {
            (Some(part), Some(package)) => write!(f, "{part} of {package}"),
            (Some(part), None) => write!(f, "{part}"),
            (None, Some(package)) => write!(f, "{package}"),
            (None, None) => write!(f, "the project"),
        }
    }
}
