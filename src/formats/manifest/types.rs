//! `stack.toml`. These types are its meaning: two manifests that mean the same compare equal.
//! Their doc comments become the JSON Schema's descriptions.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::package::{PackageEntry, Packages};
use super::values::{Cutoff, CutoffOrNone, ModuleName, Name, Names, Variable, is_default};
use crate::base::pep::{
    ExtraName, MarkerEnvironment, Metadata, Origin, PackageName, Requirement, Source, Specifier,
    Version,
};
use crate::model::family::Family;
use crate::model::imports::{Check, Starts};
use crate::model::knowledge::{Knowledge, projects};
use crate::model::location::Location;
use crate::model::release::{Prerelease, ResolutionMode};
use crate::model::target::Rocm;
use crate::model::target::{
    Arch, CudaConstraint, Driver, Gpu, Os, Platform, Python, SystemVersions, Target,
};
use crate::model::waiver::Waiver;
use crate::solve::{Preferences, Request};

pub const FILE_NAME: &str = "stack.toml";
pub const PYPROJECT: &str = "pyproject.toml";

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
    pub packages: Packages,
    /// Optional features, each a table like `packages`. They are locked together, and installed with `--extra`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, BTreeMap<String, PackageEntry>>")]
    pub extras: BTreeMap<ExtraName, Packages>,
    /// Tools for working on the project, each a table like `packages`. They are installed with `--group`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, BTreeMap<String, PackageEntry>>")]
    pub groups: BTreeMap<ExtraName, Packages>,
    /// Where packages come from if anything needs them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, PackageEntry>")]
    pub sources: BTreeMap<PackageName, PackageEntry>,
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub imports: ImportsEntry,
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
    /// Only in a lock: what stacklock worked out on reading the manifest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub derived: Derived,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Derived {
    /// The manifest is a `pyproject.toml`.
    #[serde(skip_serializing_if = "is_default")]
    pub from_pyproject: bool,
    /// It names no target, so the one here was taken from the machine that first locked it.
    #[serde(skip_serializing_if = "is_default")]
    pub target_is_implied: bool,
    /// For each folder, local archive and base image that the manifest names, a sha256 of what it says of itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<String, String>,
    /// Where markers make targets ask for different things, each target's own manifest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub per_target: BTreeMap<String, Manifest>,
}

/// An extra or a group.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Extra(#[schemars(with = "String")] ExtraName),
    Group(#[schemars(with = "String")] ExtraName),
}

impl Part {
    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::Extra(_)) {
            "extra"
        } else {
            "group"
        }
    }

    pub fn name(&self) -> &ExtraName {
        let (Self::Extra(name) | Self::Group(name)) = self;
        name
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} `{}`", self.kind(), self.name())
    }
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
    /// The ROCm version, for AMD's GPUs. Takes the place of `cuda`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rocm: Option<Rocm>,
    /// GPUs that need usable device code, by product name, compute capability or `gfx` code.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub gpus: Names<Gpu>,
    /// The NVIDIA driver version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    /// The machine has NVIDIA's CUDA toolkit, so no compiler is locked for packages that compile kernels on first use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cuda_toolkit: bool,
    /// A file from `stacklock record`: an image whose packages are used as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Location>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ResolveEntry {
    /// Ignore files uploaded after this day (UTC) or instant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exclude_newer: Option<Cutoff>,
    /// Another cut-off for some packages, or `false` for none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, CutoffOrNone>")]
    pub exclude_newer_package: BTreeMap<PackageName, CutoffOrNone>,
    /// Take only wheels, so that no package's build code runs. Editable folders are still built.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_build: bool,
    /// The same for some packages.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    #[schemars(with = "Names<String>")]
    pub no_build_package: Names<PackageName>,
    /// Take no wheels, and build every package from its source.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_binary: bool,
    /// The same for some packages.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    #[schemars(with = "Names<String>")]
    pub no_binary_package: Names<PackageName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolution: ResolutionMode,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prerelease: Prerelease,
    /// Another rule for some packages.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Prerelease>")]
    pub prerelease_package: BTreeMap<PackageName, Prerelease>,
    /// Run a source package's build back end if nothing else tells its dependencies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub build_metadata: bool,
    /// Packages to leave out, whatever declares them.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    #[schemars(with = "Names<String>")]
    pub exclude_dependencies: Names<PackageName>,
    /// Extras that an override turns on, wherever its package is required.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Names<String>>")]
    pub override_extras: BTreeMap<PackageName, Names<ExtraName>>,
    /// The groups that are installed unasked. Absent: `dev`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Names<String>>")]
    pub default_groups: Option<Names<ExtraName>>,
    /// Lists of extras and groups of which at most one is installed. Each is then solved on its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Vec<Part>>,
    /// Another tool's lock, whose pins the first lock keeps where it can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_from: Option<Location>,
    /// Presets: pytorch, pytorch-nightly, sglang, flashinfer, pyg, nvidia.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub vendor_indexes: Names<Name>,
    /// Other addresses for presets, by preset name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Location>")]
    pub mirrors: BTreeMap<Name, Location>,
}

/// The check that Python's imports find their modules and names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ImportsEntry {
    #[serde(skip_serializing_if = "is_default")]
    pub check: Check,
    /// Modules that must import, besides each listed package's own.
    #[serde(skip_serializing_if = "Names::is_empty")]
    pub modules: Names<ModuleName>,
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
    /// Look here first for every package, as uv does in an extra index. Earlier ones go first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub search: bool,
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
    /// It also takes the place of what the package's wheels declare.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wheels: bool,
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

impl Manifest {
    pub fn file_name(&self) -> &'static str {
        if self.derived.from_pyproject {
            PYPROJECT
        } else {
            FILE_NAME
        }
    }

    /// A table's name as this manifest spells it.
    pub fn table(&self, name: &str) -> String {
        format!(
            "{}{name}",
            if self.derived.from_pyproject {
                "tool.stacklock."
            } else {
                ""
            }
        )
    }

    pub fn target_entries(&self) -> impl Iterator<Item = (&str, &TargetEntry)> {
        self.target.iter().map(|entry| (DEFAULT, entry)).chain(
            self.targets
                .iter()
                .map(|(name, entry)| (name.as_str(), entry)),
        )
    }

    pub fn requirements(&self, target: &str) -> Vec<Requirement> {
        let wanted = self.packages.iter().filter(|(_, entry)| {
            entry.targets.is_empty() || entry.targets.iter().any(|name| name.as_str() == target)
        });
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
        let preferences = self.preferences(&requirements);
        Request {
            constraints: self.constraints.clone(),
            overrides: self.overrides.clone(),
            whole_overrides: self.whole_overrides(),
            imports: Starts {
                check: self.imports.check,
                packages: requirements
                    .iter()
                    .map(|wanted| wanted.name.clone())
                    .collect(),
                of_extras: Default::default(),
                modules: self
                    .imports
                    .modules
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
                own: Default::default(),
            },
            waivers: self.waiver.clone(),
            excluded: self.resolve.exclude_dependencies.0.clone(),
            sourced: self.sources.keys().cloned().collect(),
            preferences,
            builds_metadata: self.resolve.build_metadata,
            ..Request::new(target, Knowledge::built_in(), requirements)
        }
    }

    /// An override of uv's takes the place of a requirement's extras and marker too.
    fn whole_overrides(&self) -> BTreeMap<PackageName, Vec<ExtraName>> {
        let mut whole = BTreeMap::new();
        for name in self.overrides.keys() {
            let extras = self.resolve.override_extras.get(name);
            if extras.is_some() || self.derived.from_pyproject {
                let extras = extras.into_iter().flat_map(|extras| extras.iter());
                whole.insert(name.clone(), extras.cloned().collect());
            }
        }
        whole
    }

    fn preferences(&self, requirements: &[Requirement]) -> Preferences {
        let requested = requirements.iter().map(|it| (&it.name, &it.specifier));
        let limits = requested.chain(&self.constraints).chain(&self.overrides);
        let mut preferences = Preferences {
            resolution: self.resolve.resolution,
            direct: requirements.iter().map(|it| it.name.clone()).collect(),
            prerelease: self.resolve.prerelease,
            prerelease_package: self.resolve.prerelease_package.clone(),
            ..Preferences::default()
        };
        for (name, limit) in limits {
            if limit.names_prerelease() && preferences.prerelease_of(name) == Prerelease::Explicit {
                let rules = &mut preferences.prerelease_package;
                rules.insert(name.clone(), Prerelease::IfNecessary);
            }
        }
        preferences
    }

    /// What a source package's build needs on a target, by its own word and by this manifest's.
    pub fn build_requires(
        &self,
        name: &PackageName,
        source: &Source,
        markers: &MarkerEnvironment,
    ) -> Vec<Requirement> {
        let all = source.build_requires.iter().chain(
            self.build
                .get(name)
                .into_iter()
                .flat_map(|entry| &entry.requires),
        );
        let mut requires: Vec<_> = all
            .filter(|wanted| wanted.applies(markers, None))
            .map(Requirement::without_marker)
            .collect();
        requires.sort_by_cached_key(ToString::to_string);
        requires.dedup();
        requires
    }

    /// What a manifest without extras or groups says of a package, under its name or a short one.
    pub fn entry(&self, name: &PackageName) -> Option<&PackageEntry> {
        let is_alias =
            |short: &PackageName| projects().alias(short.as_str()) == Some(name.as_str());
        let by_alias = || {
            self.entries()
                .find(|(short, _)| is_alias(short))
                .map(|(_, entry)| entry)
        };
        let named = [self.packages.get(name), self.sources.get(name)]
            .into_iter()
            .flatten();
        named
            .min_by_key(|entry| entry.source().is_none())
            .or_else(by_alias)
    }

    pub fn default_index(&self) -> Option<&IndexEntry> {
        self.index.iter().find(|index| index.default)
    }

    /// With `[tool.stacklock]` added. Where both set a value, that one counts.
    pub fn overlaid(mut self, settings: &Self) -> Self {
        let Self {
            target,
            targets,
            sources,
            constraints,
            overrides,
            resolve,
            mut index,
            waiver,
            metadata,
            build,
            derived,
            imports,
            ..
        } = settings.clone();
        self.sources.extend(sources);
        self.constraints.extend(constraints);
        self.overrides.extend(overrides);
        self.metadata.extend(metadata);
        self.build.extend(build);
        self.index.retain(|own| {
            index
                .iter()
                .all(|other| other.name != own.name && !(other.default && own.default))
        });
        index.extend(self.index);
        let own = self.resolve;
        let resolve = ResolveEntry {
            exclude_newer: resolve.exclude_newer.or(own.exclude_newer),
            prerelease: if is_default(&resolve.prerelease) {
                own.prerelease
            } else {
                resolve.prerelease
            },
            resolution: if is_default(&resolve.resolution) {
                own.resolution
            } else {
                resolve.resolution
            },
            prerelease_package: own
                .prerelease_package
                .into_iter()
                .chain(resolve.prerelease_package)
                .collect(),
            override_extras: own
                .override_extras
                .into_iter()
                .chain(resolve.override_extras)
                .collect(),
            no_build: resolve.no_build || own.no_build,
            no_build_package: Names(&resolve.no_build_package.0 | &own.no_build_package.0),
            no_binary: resolve.no_binary || own.no_binary,
            no_binary_package: Names(&resolve.no_binary_package.0 | &own.no_binary_package.0),
            exclude_dependencies: Names(
                &resolve.exclude_dependencies.0 | &own.exclude_dependencies.0,
            ),
            vendor_indexes: Names(&resolve.vendor_indexes.0 | &own.vendor_indexes.0),
            default_groups: resolve.default_groups.or(own.default_groups),
            conflicts: [own.conflicts, resolve.conflicts].concat(),
            ..resolve
        };
        Self {
            target,
            targets,
            resolve,
            imports,
            index,
            waiver,
            derived: Derived {
                per_target: self.derived.per_target,
                ..derived
            },
            ..self
        }
    }

    /// The part that a lock depends on. Any mirror of the default index serves the same lock.
    pub fn inputs(&self) -> Self {
        let named: BTreeSet<&Name> = self
            .entries()
            .filter_map(|(_, entry)| entry.index.as_ref())
            .collect();
        let mut inputs = self.clone();
        inputs
            .index
            .retain(|index| !index.default && (index.search || named.contains(&index.name)));
        inputs.resolve.start_from = None;
        inputs.forget_order_and(self.default_index().map(|index| &index.name));
        inputs
    }

    fn forget_order_and(&mut self, default_index: Option<&Name>) {
        let lists = [&mut self.packages]
            .into_iter()
            .chain(self.extras.values_mut())
            .chain(self.groups.values_mut());
        let entries = lists.flat_map(|packages| {
            packages.sort_keys();
            packages.values_mut()
        });
        for entry in entries.chain(self.sources.values_mut()) {
            entry.index.take_if(|name| Some(&*name) == default_index);
        }
        self.derived
            .per_target
            .values_mut()
            .for_each(|own| own.forget_order_and(default_index));
    }

    /// Every entry of every table that has packages' entries.
    pub fn entries(&self) -> impl Iterator<Item = (&PackageName, &PackageEntry)> {
        [self]
            .into_iter()
            .chain(self.derived.per_target.values())
            .flat_map(|own| {
                let lists = [&own.packages]
                    .into_iter()
                    .chain(own.extras.values())
                    .chain(own.groups.values());
                lists.flatten().chain(&own.sources)
            })
    }

    /// The manifest's own spelling of a locked location, which has the login or signed query that the lock lacks.
    pub fn with_secrets<'a>(&'a self, locked: &'a Location) -> &'a Location {
        self.locations()
            .find(|own| *own == locked)
            .unwrap_or(locked)
    }

    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        let urls = self.entries().flat_map(|(_, entry)| entry.urls.iter());
        urls.chain(self.index.iter().map(|index| &index.url))
            .chain(self.resolve.mirrors.values())
    }
}

impl DeclaredMetadata {
    /// `source` is what the package itself tells of its build.
    pub fn metadata(&self, version: &Version, source: Option<Source>) -> Metadata {
        let source = Some(Source {
            origin: Some(Origin::Manifest),
            ..source.unwrap_or_default()
        });
        Metadata {
            source,
            ..Metadata::new(self.package.clone(), version.clone(), self.requires.clone())
        }
    }
}

impl TargetEntry {
    pub fn named(&self, name: &str) -> Target {
        let glibc_minor = self
            .platform
            .map_or(Platform::DEFAULT_GLIBC_MINOR, |platform| {
                platform.glibc_minor
            });
        let rocm = self.rocm.or(self
            .gpus
            .iter()
            .any(|gpu| gpu.family() == Family::Rocm)
            .then(Rocm::default));
        Target {
            name: name.to_owned(),
            python: self.python,
            arch: self.platform.map_or(Arch::X86_64, |platform| platform.arch),
            system: self
                .os
                .map_or(SystemVersions::for_glibc(glibc_minor), Os::system),
            cuda: if rocm.is_some() {
                CudaConstraint::NoCuda
            } else {
                self.cuda.clone()
            },
            rocm,
            gpus: self.gpus.iter().copied().collect(),
            driver: self.driver,
            gpus_are_required: true,
            has_toolkit: self.cuda_toolkit,
            libraries: Default::default(),
        }
    }
}
