//! `uv.lock`: a graph for all machines, with a marker on each edge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::pinned::{Commit, Listed, Pinned, Selection, Supply};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier, Version};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct UvLock {
    version: u32,
    requires_python: Option<Specifier>,
    #[serde(default)]
    conflicts: Vec<toml::Value>,
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Package {
    name: PackageName,
    version: Option<Version>,
    source: Source,
    #[serde(default)]
    dependencies: Vec<Edge>,
    #[serde(default)]
    optional_dependencies: BTreeMap<ExtraName, Vec<Edge>>,
    #[serde(default, alias = "dependency-groups")]
    dev_dependencies: BTreeMap<ExtraName, Vec<Edge>>,
    #[serde(default)]
    wheels: Vec<File>,
    sdist: Option<File>,
    #[serde(default)]
    metadata: Declared,
}

/// What a project of the workspace asks for. Empty extras and groups are named only here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "kebab-case")]
struct Declared {
    provides_extras: Vec<ExtraName>,
    requires_dist: Vec<Wanted>,
    requires_dev: BTreeMap<ExtraName, Vec<Wanted>>,
}

#[derive(Deserialize)]
struct Wanted {
    name: PackageName,
    #[serde(default)]
    specifier: Specifier,
    #[serde(default)]
    extras: Vec<ExtraName>,
    marker: Option<String>,
}

impl Wanted {
    fn is_of_an_extra(&self) -> bool {
        self.marker
            .as_ref()
            .is_some_and(|marker| marker.contains("extra"))
    }

    fn requirement(&self) -> Requirement {
        let mut requirement = Requirement::new(self.name.clone(), self.specifier.clone());
        requirement.extras.clone_from(&self.extras);
        requirement
    }
}

type Source = BTreeMap<String, String>;

/// A version or a source is named only where the lock has several of the package.
#[derive(Deserialize)]
struct Edge {
    name: PackageName,
    version: Option<Version>,
    source: Option<Source>,
    marker: Option<String>,
    #[serde(default)]
    extra: Vec<ExtraName>,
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
    /// What `uv sync` installs. `is_default` tells the groups that it takes unasked.
    pub fn pins(
        &self,
        path: &Path,
        selection: &Selection,
        is_default: impl Fn(&ExtraName) -> bool,
    ) -> Result<Vec<Pinned>> {
        if self.version != 1 {
            return Err(
                Error::input(format!("{} has format {}", path.display(), self.version))
                    .with_hint("upgrade stacklock"),
            );
        }
        selection.check_python(path, self.requires_python.as_ref())?;
        let roots = self.roots();
        if roots.is_empty() {
            return Err(
                Error::input(format!("{} names no project to start from", path.display()))
                    .with_hint("write a pylock.toml with `uv export`, and audit that"),
            );
        }
        let extras = roots.iter().flat_map(|root| {
            root.optional_dependencies
                .keys()
                .chain(&root.metadata.provides_extras)
        });
        let groups = roots.iter().flat_map(|root| {
            root.dev_dependencies
                .keys()
                .chain(root.metadata.requires_dev.keys())
        });
        let groups = Vec::from_iter(BTreeSet::from_iter(groups));
        selection.check(path, &Vec::from_iter(BTreeSet::from_iter(extras)), &groups)?;
        let groups: Vec<_> = groups
            .into_iter()
            .filter(|group| is_default(group) || selection.groups.contains(group))
            .collect();

        let (mut open, mut choices) = (Vec::new(), Vec::new());
        for root in &roots {
            open.extend(&root.dependencies);
            open.extend(
                selection
                    .extras
                    .iter()
                    .filter_map(|extra| root.optional_dependencies.get(extra))
                    .flatten(),
            );
            open.extend(
                groups
                    .iter()
                    .filter_map(|group| root.dev_dependencies.get(*group))
                    .flatten(),
            );
            // Where parts conflict, markers ask for them under these names.
            let parts = selection
                .extras
                .iter()
                .map(|extra| ("extra", extra))
                .chain(groups.iter().map(|group| ("group", *group)));
            let spelled = parts.map(|(kind, part)| {
                format!("{kind}-{}-{}-{part}", root.name.as_str().len(), root.name)
            });
            choices.extend(spelled.filter_map(|spelled| spelled.parse::<ExtraName>().ok()));
        }
        let reached = self
            .walk(
                open,
                &Selection {
                    extras: choices,
                    ..selection.clone()
                },
            )
            .map_err(|error| error.context(path.display()))?;
        let is_installed = |package: &Package| {
            !package.source.contains_key("virtual")
                && roots.iter().all(|root| root.name != package.name)
        };
        Ok(reached
            .into_values()
            .filter(|(package, _)| is_installed(package))
            .map(|(package, extras)| package.pinned(extras))
            .collect())
    }

    /// What uv must satisfy at once on this machine: every member's requirements on an index, with all extras and
    /// groups. If some of those conflict, only the selected ones.
    pub fn demands(&self, selection: &Selection) -> Vec<Requirement> {
        let mut demands = Vec::new();
        let is_on = |part: &ExtraName, selected: &[ExtraName]| {
            self.conflicts.is_empty() || selected.contains(part)
        };
        for Declared {
            provides_extras,
            requires_dist,
            requires_dev,
        } in self
            .package
            .iter()
            .filter(|package| package.is_member(|_| true))
            .map(|package| &package.metadata)
        {
            let extras = provides_extras
                .iter()
                .filter(|extra| is_on(extra, &selection.extras))
                .cloned()
                .collect();
            let with_extras = Selection {
                extras,
                ..selection.clone()
            };
            let groups = requires_dev
                .iter()
                .filter(|(group, _)| is_on(group, &selection.groups))
                .flat_map(|(_, wanted)| wanted);
            let applies = |wanted: &&Wanted| {
                wanted
                    .marker
                    .as_ref()
                    .is_none_or(|marker| with_extras.holds(marker).unwrap_or(false))
                    && self.package.iter().any(|package| {
                        package.name == wanted.name && package.source.contains_key("registry")
                    })
            };
            demands.extend(
                requires_dist
                    .iter()
                    .chain(groups)
                    .filter(applies)
                    .map(Wanted::requirement),
            );
        }
        demands
    }

    /// The packages that other machines have in another version, or can: a member asks for them twice, under two markers.
    pub fn forked(&self) -> BTreeSet<PackageName> {
        let mut forked = BTreeSet::new();
        for [package, next] in self.package.array_windows() {
            if package.name == next.name {
                forked.insert(package.name.clone());
            }
        }
        for package in &self.package {
            let without_extras = package
                .metadata
                .requires_dist
                .iter()
                .filter(|it| !it.is_of_an_extra());
            let mut seen = BTreeSet::new();
            for wanted in without_extras {
                if !seen.insert(&wanted.name) {
                    forked.insert(wanted.name.clone());
                }
            }
        }
        forked
    }

    /// The members' limits on packages that have one version for all machines. One for Windows alone holds here too.
    pub fn limits_for_all_machines(&self) -> Vec<Requirement> {
        let forked = self.forked();
        let all = self
            .package
            .iter()
            .flat_map(|it| &it.metadata.requires_dist);
        all.filter(|wanted| !wanted.is_of_an_extra() && !forked.contains(&wanted.name))
            .map(Wanted::requirement)
            .collect()
    }

    /// The Pythons that the lock is for.
    pub fn pythons(&self) -> Option<&Specifier> {
        self.requires_python.as_ref()
    }

    /// The project in the lock's folder, or every member of a workspace that is no project itself.
    fn roots(&self) -> Vec<&Package> {
        let local = |has_folder| {
            Vec::from_iter(
                self.package
                    .iter()
                    .filter(|package| package.is_member(has_folder)),
            )
        };
        Some(local(|folder| folder == "."))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| local(|_| true))
    }

    fn walk<'a>(
        &'a self,
        mut open: Vec<&'a Edge>,
        selection: &Selection,
    ) -> Result<BTreeMap<&'a PackageName, (&'a Package, Vec<ExtraName>)>> {
        let mut reached: BTreeMap<&PackageName, (&Package, Vec<ExtraName>)> = BTreeMap::new();
        while let Some(edge) = open.pop() {
            if !edge
                .marker
                .as_ref()
                .map_or(Ok(true), |marker| selection.holds(marker))?
            {
                continue;
            }
            let is_meant = |package: &&Package| {
                package.name == edge.name
                    && (edge.version.is_none() || edge.version == package.version)
                    && edge
                        .source
                        .as_ref()
                        .is_none_or(|source| *source == package.source)
            };
            let package = self.package.iter().find(is_meant).ok_or_else(|| {
                Error::input(format!("{} is needed, and has no entry", edge.name))
                    .with_hint("run `uv lock`")
            })?;
            let (known, extras) = reached.entry(&package.name).or_insert_with(|| {
                open.extend(&package.dependencies);
                (package, Vec::new())
            });
            if !std::ptr::eq(*known, package) {
                return Err(Error::input(format!(
                    "it gives two builds of {} for this selection",
                    edge.name
                ))
                .with_hint("choose extras and groups that do not conflict"));
            }
            for extra in &edge.extra {
                if !extras.contains(extra) {
                    open.extend(
                        package
                            .optional_dependencies
                            .get(extra)
                            .into_iter()
                            .flatten(),
                    );
                    extras.push(extra.clone());
                }
            }
        }
        Ok(reached)
    }
}

impl Package {
    fn is_member(&self, has_folder: fn(&String) -> bool) -> bool {
        ["virtual", "editable"]
            .iter()
            .any(|kind| self.source.get(*kind).is_some_and(has_folder))
    }

    fn pinned(&self, extras: Vec<ExtraName>) -> Pinned {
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
