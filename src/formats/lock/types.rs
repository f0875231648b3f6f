//! `stack.lock`. The doc comments here become the JSON Schema's descriptions.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, Origin, PackageName, Requirement, Specifier, Version};
use crate::base::text;
use crate::formats::manifest::{DEFAULT, Manifest, Name, Part, Parts, is_default};
use crate::model::finding::Finding;
use crate::model::source::PackageSource;
use crate::model::target::{Driver, Platform, Python, Rocm};
use crate::model::toolchain::{self, Compiles, HostTool, Tool};

pub const FORMAT_VERSION: u32 = 3;

/// Exact files whose native code links, written by `stacklock lock`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(title = "stack.lock")]
pub struct Lock {
    /// The format's version.
    pub version: u32,
    /// The manifest that this was solved for, without its default index.
    pub inputs: Manifest,
    #[serde(rename = "target")]
    pub targets: Vec<LockedTarget>,
    #[serde(rename = "package", default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<LockedPackage>,
}

/// One machine, and what it must supply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct LockedTarget {
    pub name: Name,
    /// The manifest's target, where `name` also tells which of its conflicting extras and groups are on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Name>,
    pub python: Python,
    pub platform: Platform,
    /// Shows an edit of this entry, or of the settings in `inputs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checksum: String,
    /// The solved version: "12.8", "12" if nothing tells the minor, or "none".
    pub cuda: String,
    /// The ROCm version, for a stack that uses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rocm: Option<Rocm>,
    /// The oldest glibc that the files' tags and symbols allow.
    pub glibc: String,
    /// The newest symbol versions needed from libstdc++.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libstdcxx: Vec<String>,
    /// The newest symbol version needed from libgcc, unless every system has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub libgcc: Option<String>,
    /// The oldest NVIDIA driver branch that serves the CUDA major and every imported driver function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    /// Sonames that the host must supply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_libraries: Vec<String>,
    /// Sonames that only some features need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub optional_host_libraries: Vec<String>,
    /// Folders under site-packages that hold libraries which nothing would load.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub library_paths: Vec<String>,
    /// The libraries in `library-paths`, by the top-level module that needs them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub preload: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LockedPart>")]
    pub extras: BTreeMap<ExtraName, LockedPart>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LockedPart>")]
    pub groups: BTreeMap<ExtraName, LockedPart>,
    /// The packages that compile kernels on first use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compiles: Vec<Compiles>,
    /// Warnings, and what could not be judged.
    #[serde(rename = "finding", default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// What an extra or a group adds. A package that no part lists is always installed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct LockedPart {
    #[schemars(with = "Vec<String>")]
    pub packages: Vec<PackageName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_libraries: Vec<String>,
}

/// One file, or a package with a `source`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct LockedPackage {
    #[schemars(with = "String")]
    pub name: PackageName,
    /// "0" for a folder, a commit or an archive whose version only a build could tell.
    #[schemars(with = "String")]
    pub version: Version,
    /// For a package that is no file. It has no `index`, `filename`, `sha256` or `size`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<PackageSource>,
    /// The version in its METADATA, where that lacks the file name's local version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub installed_version: Option<Version>,
    /// "default", an index's name, a preset's folder such as "pytorch/cu130", or "urls".
    #[serde(default, skip_serializing_if = "is_default")]
    pub index: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub filename: String,
    /// Absent for the default index, so that any mirror serves, and for folders and signed addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sha256: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: u64,
    /// When the file was uploaded, if its index says. Cut-off dates are held against this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub uploaded: Option<Timestamp>,
    /// Shows an edit of this entry, or a merge that changed what it was checked against.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checksum: String,
    /// Nothing in the lock depends on it, but a binary needs it when only some extras and groups are installed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inferred: bool,
    /// The module to import, where the wheel makes that plain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// For a source archive: where its dependencies were read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata_from: Option<Origin>,
    /// For a source archive: what its build needs. The install script takes locked packages from the lock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build_requires: Vec<Requirement>,
    /// What uv overlooks in its metadata, and pip must be told to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pip_objects_to: Vec<Objection>,
    pub targets: Vec<Name>,
    /// The packages whose libraries it binds to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub links: Vec<PackageName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Dependency {
    #[schemars(with = "String")]
    pub name: PackageName,
    #[serde(default, skip_serializing_if = "Specifier::is_any")]
    pub version: Specifier,
    /// Its binaries need this, and its metadata does not say so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inferred: bool,
    /// Absent: all of the package's targets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Name>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Objection {
    /// An upper bound rules the target's Python out.
    RequiresPython,
    /// A requirement is not valid, as `>=2.1.*` is not.
    RequiresDist,
}

impl Objection {
    pub fn pip_flag(self) -> &'static str {
        match self {
            Self::RequiresPython => "--ignore-requires-python",
            Self::RequiresDist => "--use-deprecated=legacy-resolver",
        }
    }
}

impl Lock {
    /// What pip needs to install these packages.
    pub fn pip_flags(&self) -> Vec<&'static str> {
        let objections: BTreeSet<_> = self
            .packages
            .iter()
            .flat_map(|package| &package.pip_objects_to)
            .collect();
        objections
            .into_iter()
            .map(|objection| objection.pip_flag())
            .collect()
    }

    /// What the manifest asks of a target, with all its parts.
    pub fn requirements(&self, target: &LockedTarget) -> Vec<Requirement> {
        let flat = self.inputs.flat(
            target.machine(),
            &target.parts().map(|(part, _)| part).collect(),
        );
        flat.map(|flat| flat.requirements(target.machine()))
            .unwrap_or_default()
    }

    pub fn packages_for(&self, target: &LockedTarget) -> Vec<&LockedPackage> {
        self.packages
            .iter()
            .filter(|package| package.targets.contains(&target.name))
            .collect()
    }

    /// The package of this name, or of the name that it is short for.
    pub fn package(&self, target: &LockedTarget, name: &PackageName) -> Option<&LockedPackage> {
        let named = |name: &str| {
            self.packages.iter().find(|package| {
                package.name.as_str() == name && package.targets.contains(&target.name)
            })
        };
        named(name.as_str())
            .or_else(|| named(crate::model::knowledge::projects().alias(name.as_str())?))
    }

    /// The tools for compiling kernels that no locked package brings.
    pub fn host_tools<'a>(&self, target: &'a LockedTarget) -> Vec<HostTool<'a>> {
        let packages = self.packages_for(target);
        toolchain::host_tools(&target.compiles, |name| {
            packages.iter().any(|package| package.name.as_str() == name)
        })
    }

    /// Each machine's lines, once, and marked with its name unless it has none.
    pub fn per_target(&self, lines: impl Fn(&LockedTarget) -> Vec<String>) -> Vec<String> {
        let mut all = IndexSet::new();
        for target in &self.targets {
            let mark = if target.machine() == DEFAULT {
                String::new()
            } else {
                format!("[{}] ", target.machine())
            };
            all.extend(lines(target).iter().map(|line| format!("{mark}{line}")));
        }
        all.into_iter().collect()
    }

    /// The packages that nothing leads to: no requirement of the manifest's, and no dependency.
    pub fn unneeded(&self, target: &LockedTarget) -> Vec<&LockedPackage> {
        let mut left: BTreeMap<&PackageName, &LockedPackage> = self
            .packages_for(target)
            .into_iter()
            .map(|package| (&package.name, package))
            .collect();
        let inferred = left.values().copied().filter(|package| package.inferred);
        let mut open: Vec<&PackageName> = inferred
            .chain(self.requested(target))
            .map(|package| &package.name)
            .collect();
        while let Some(name) = open.pop() {
            if let Some(package) = left.remove(name) {
                open.extend(
                    package
                        .dependencies_for(target)
                        .map(|dependency| &dependency.name),
                );
            }
        }
        left.into_values().collect()
    }

    /// Each requirement on a target's packages, after the package or the file that has it.
    pub fn demands(&self, target: &LockedTarget) -> Vec<(String, Requirement)> {
        let file = self.inputs.file_name();
        let mut demands: Vec<_> = self
            .requirements(target)
            .into_iter()
            .map(|wanted| (file.to_owned(), wanted))
            .collect();
        for package in self.packages_for(target) {
            for dependency in package.dependencies_for(target) {
                let wanted = Requirement::new(dependency.name.clone(), dependency.version.clone());
                demands.push((package.name.to_string(), wanted));
            }
        }
        let flat = self
            .inputs
            .flat(target.machine(), &Parts::new())
            .unwrap_or_default();
        for (name, limit) in flat.constraints {
            if self.package(target, &name).is_some() {
                demands.push((file.to_owned(), Requirement::new(name, limit)));
            }
        }
        demands
    }

    /// The packages that the manifest names.
    pub fn requested(&self, target: &LockedTarget) -> Vec<&LockedPackage> {
        self.requirements(target)
            .iter()
            .filter_map(|requirement| self.package(target, &requirement.name))
            .collect()
    }
}

impl LockedTarget {
    pub fn machine(&self) -> &str {
        self.machine.as_ref().unwrap_or(&self.name).as_str()
    }

    pub fn needs_tool(&self, tool: Tool) -> bool {
        self.compiles.iter().any(|it| it.needs.contains(&tool))
    }

    pub fn parts(&self) -> impl Iterator<Item = (Part, &LockedPart)> {
        let extras = self
            .extras
            .iter()
            .map(|(name, added)| (Part::Extra(name.clone()), added));
        extras.chain(
            self.groups
                .iter()
                .map(|(name, added)| (Part::Group(name.clone()), added)),
        )
    }
}

impl LockedPackage {
    pub fn is_file(&self) -> bool {
        self.source.is_none()
    }

    /// A file, or a source archive that is no release. Either is known by its sha256.
    pub fn is_download(&self) -> bool {
        matches!(self.source, None | Some(PackageSource::Archive { .. }))
    }

    /// The name of its file or its archive.
    pub fn file_name(&self) -> String {
        match &self.source {
            Some(PackageSource::Archive { archive, .. }) => archive.file_name(),
            _ => self.filename.clone(),
        }
    }

    pub fn is_from_default_index(&self) -> bool {
        self.index == DEFAULT
    }

    pub fn is_wheel(&self) -> bool {
        self.filename.ends_with(".whl")
    }

    /// Whether installing it takes files that lie with the project.
    pub fn is_in_project_folder(&self) -> bool {
        match &self.source {
            Some(PackageSource::Folder { .. }) => true,
            Some(PackageSource::Archive { archive, .. }) => archive.is_path(),
            _ => false,
        }
    }

    pub fn is_from_git(&self) -> bool {
        matches!(self.source, Some(PackageSource::Git { .. }))
    }

    pub fn is_in_base(&self) -> bool {
        self.source.as_ref().is_some_and(PackageSource::is_base)
    }

    /// Whether it is built when it is installed.
    pub fn is_built(&self) -> bool {
        !self.is_wheel() && !self.is_in_base()
    }

    pub fn satisfies(&self, specifier: &Specifier) -> bool {
        specifier.contains(&self.version)
            || self
                .source
                .as_ref()
                .is_some_and(|source| source.hides(&self.version))
    }

    /// Tells it from any other build.
    pub fn identity(&self) -> String {
        match &self.source {
            Some(source @ PackageSource::Folder { editable: true, .. }) => {
                format!("editable {source}")
            }
            Some(PackageSource::Archive { sha256, .. }) => sha256.clone(),
            Some(source) => source.to_string(),
            None => self.sha256.clone(),
        }
    }

    pub fn dependencies_for(&self, target: &LockedTarget) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(|dependency| {
            dependency.targets.is_empty() || dependency.targets.contains(&target.name)
        })
    }
}

/// The position of the wanted target among `names`.
pub fn pick_target(names: &[&str], wanted: Option<&str>) -> Result<usize> {
    match wanted {
        Some(wanted) => names
            .iter()
            .position(|name| *name == wanted)
            .ok_or_else(|| {
                Error::input(format!(
                    "no target is named `{wanted}`{}",
                    text::suggest(wanted, names)
                ))
            }),
        None if names.len() == 1 => Ok(0),
        None => Err(Error::input(format!(
            "there are several targets: {}",
            text::join(names, ", ")
        ))
        .with_hint("choose one with --target NAME")),
    }
}
