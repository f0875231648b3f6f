//! `stack.toml`. These types are its meaning: two manifests that mean the same compare equal.
//! Their doc comments become the JSON Schema's descriptions.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Cutoff, Name, Names, PackageEntry, Variable};
use crate::base::pep::{MarkerEnvironment, PackageName, Requirement, Source, Specifier, Version};
use crate::model::address::Location;
use crate::model::knowledge::Knowledge;
use crate::model::target::{Arch, CudaConstraint, Driver, Gpu, Os, Platform, Python, SystemVersions, Target};
use crate::model::waiver::Waiver;
use crate::solve::{Preferences, Request};

/// The name of an unnamed `[target]`, and of the default index.
pub const DEFAULT: &str = "default";

/// The packages to lock, and the machines that will run them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "stack.toml")]
pub struct Manifest {
    /// The machine that will run the stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetEntry>,
    /// Several machines, each solved on its own. Takes the place of `target`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, TargetEntry>")]
    pub targets: BTreeMap<Name, TargetEntry>,
    /// What to install: a version constraint, or a table. Of two that cannot both be newest, the earlier one is.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, PackageEntry>")]
    pub packages: IndexMap<PackageName, PackageEntry>,
    /// Limits on packages that something else brings in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Specifier>")]
    pub constraints: BTreeMap<PackageName, Specifier>,
    /// Versions that replace whatever other packages declare.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Specifier>")]
    pub overrides: BTreeMap<PackageName, Specifier>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolve: ResolveEntry,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub index: Vec<IndexEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiver: Vec<Waiver>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metadata: Vec<DeclaredMetadata>,
    /// What source packages need to be built.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, BuildEntry>")]
    pub build: BTreeMap<PackageName, BuildEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TargetEntry {
    /// The CPython version.
    pub python: Python,
    /// CPU and glibc. Without it: x86-64, with the glibc of `os` or else 2.28.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    /// A distribution, which stands for its glibc and libstdc++.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub os: Option<Os>,
    /// The CUDA versions to choose from. Absent: any. "none": no CUDA.
    #[serde(default, skip_serializing_if = "CudaConstraint::is_any")]
    pub cuda: CudaConstraint,
    /// GPUs that need usable device code, by product name or compute capability.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub gpus: Names<Gpu>,
    /// The NVIDIA driver version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ResolveEntry {
    /// Ignore files uploaded after this day (UTC) or instant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exclude_newer: Option<Cutoff>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prerelease: Prerelease,
    /// Run a source package's build back end if nothing else tells its dependencies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub build_metadata: bool,
    /// Packages to leave out, whatever declares them.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    #[schemars(with = "Names<String>")]
    pub exclude_dependencies: Names<PackageName>,
    /// Presets: pytorch, pytorch-nightly, sglang, flashinfer.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub vendor_indexes: Names<Name>,
    /// Other addresses for presets, by preset name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Location>")]
    pub mirrors: BTreeMap<Name, Location>,
}

/// When to choose a pre-release.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Prerelease {
    /// When no stable release fits, or when the package's constraint names one.
    #[default]
    IfNecessary,
    /// Whenever it is the newest.
    Allow,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct IndexEntry {
    pub name: Name,
    /// A URL, or a folder relative to this file.
    pub url: Location,
    /// One page or folder of files, as for pip's `--find-links`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flat: bool,
    /// Serve every package that names no index. Otherwise only those that name this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: bool,
}

/// The dependencies of a source-only package whose metadata would take a build to learn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct DeclaredMetadata {
    #[schemars(with = "String")]
    pub package: PackageName,
    /// Absent: every version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub version: Option<Version>,
    pub requires: Vec<Requirement>,
}

/// How one source package is built. With an entry, it is only ever built against the locked packages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct BuildEntry {
    /// Packages that its build needs, beyond those that it declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Requirement>,
    /// Environment variables for its build. They are copied into the lock, so put no secret here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub env: BTreeMap<Variable, String>,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Manifest {
    pub fn target_entries(&self) -> impl Iterator<Item = (&str, &TargetEntry)> {
        self.target
            .iter()
            .map(|entry| (DEFAULT, entry))
            .chain(self.targets.iter().map(|(name, entry)| (name.as_str(), entry)))
    }

    pub fn all_targets(&self) -> Vec<Target> {
        self.target_entries().map(|(name, entry)| entry.named(name)).collect()
    }

    pub fn requirements(&self, target: &str) -> Vec<Requirement> {
        let wanted = self
            .packages
            .iter()
            .filter(|(_, entry)| entry.targets.is_empty() || entry.targets.iter().any(|name| name.as_str() == target));
        wanted
            .map(|(name, entry)| {
                let mut requirement = Requirement::new(name.clone(), entry.version.clone());
                requirement.extras = entry.extras.iter().cloned().collect();
                requirement
            })
            .collect()
    }

    /// What to solve for one of its targets.
    pub fn request(&self, target: &Target) -> Request {
        let requirements = self.requirements(&target.name);
        let requested = requirements.iter().map(|requirement| (&requirement.name, &requirement.specifier));
        let limits = requested.chain(&self.constraints).chain(&self.overrides);
        let preferences = Preferences {
            allow_all_prereleases: self.resolve.prerelease == Prerelease::Allow,
            allow_prereleases: limits
                .filter(|(_, limit)| limit.names_prerelease())
                .map(|(name, _)| name.clone())
                .collect(),
            ..Preferences::default()
        };
        Request {
            constraints: self.constraints.clone(),
            overrides: self.overrides.clone(),
            excluded: self.resolve.exclude_dependencies.0.clone(),
            preferences,
            builds_metadata: self.resolve.build_metadata,
            ..Request::new(target, Knowledge::built_in(), requirements)
        }
    }

    /// What a source package's build needs on a target, by its own word and by this manifest's.
    pub fn build_requires(&self, name: &PackageName, source: &Source, markers: &MarkerEnvironment) -> Vec<Requirement> {
        let all =
            source.build_requires.iter().chain(self.build.get(name).into_iter().flat_map(|entry| &entry.requires));
        let mut requires: Vec<_> =
            all.filter(|wanted| wanted.applies(markers, None)).map(Requirement::without_marker).collect();
        requires.sort_by_cached_key(ToString::to_string);
        requires.dedup();
        requires
    }

    pub fn default_index(&self) -> Option<&IndexEntry> {
        self.index.iter().find(|index| index.default)
    }

    /// The part that a lock depends on. Any mirror of the default index serves the same lock.
    pub fn inputs(&self) -> Self {
        let named: BTreeSet<&Name> = self.packages.values().filter_map(|entry| entry.index.as_ref()).collect();
        let mut inputs = self.clone();
        inputs.packages.sort_keys();
        inputs.index.retain(|index| !index.default && named.contains(&index.name));
        for entry in inputs.packages.values_mut() {
            entry.index.take_if(|name| self.default_index().is_some_and(|index| index.name == *name));
        }
        inputs
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        let urls = self.packages.values().flat_map(|entry| entry.urls.iter());
        urls.chain(self.index.iter().map(|index| &index.url)).chain(self.resolve.mirrors.values())
    }
}

impl TargetEntry {
    pub fn named(&self, name: &str) -> Target {
        let glibc_minor = self.platform.map_or(Platform::DEFAULT_GLIBC_MINOR, |platform| platform.glibc_minor);
        Target {
            name: name.to_owned(),
            python: self.python,
            arch: self.platform.map_or(Arch::X86_64, |platform| platform.arch),
            system: self.os.map_or(SystemVersions::for_glibc(glibc_minor), Os::system),
            cuda: self.cuda.clone(),
            gpus: self.gpus.iter().copied().collect(),
            driver: self.driver,
        }
    }
}
