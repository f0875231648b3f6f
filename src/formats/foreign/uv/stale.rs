//! Whether a `uv.lock` is still for its `pyproject.toml` files, as far as one machine can tell.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::demands::applies;
use super::lock::{UvLock, Wanted};
use super::origin::Origin;
use super::project_file::{ProjectFile, on_machine};
use super::settings::ResolverSettings;
use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier, Version};
use crate::formats::foreign::Selection;
use crate::formats::manifest::{Part, Parts};
use crate::model::target::Python;

/// What a project says otherwise than when it was locked.
#[derive(Clone, Debug)]
pub enum Outdated {
    Package(PackageName),
    Setting(&'static str),
}

/// A project file, with its folder as an absolute path.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub file: &'a ProjectFile,
    pub folder: &'a Path,
}

/// Holds one project file against a lock.
pub struct Comparison<'a> {
    pub lock: &'a UvLock,
    pub lock_folder: &'a Path,
    pub selection: &'a Selection,
    pub resolver: &'a ResolverSettings,
    pub own: Placed<'a>,
    /// The root of its workspace, whose sources it inherits.
    pub shared: Placed<'a>,
    /// Not if a variable may have given the indexes other addresses.
    pub knows_indexes: bool,
}

impl Comparison<'_> {
    /// The first package in which the file and the lock differ.
    pub fn of_requirements(&self) -> Option<PackageName> {
        let file = self.own.file;
        let Some(project) = &file.project else {
            let locked = &self.lock.manifest;
            return self
                .first_difference(&file.dependencies, &locked.requirements, None)
                .or_else(|| self.of_groups(&locked.dependency_groups));
        };
        let name = project.name.as_ref()?;
        let mut packages = self.lock.package.iter();
        let Some(package) = packages.find(|it| it.name == *name && it.folder().is_some()) else {
            return Some(name.clone());
        };
        let version = project.version.as_ref();
        let version = version.and_then(|it| it.parse::<Version>().ok());
        if version.is_some() && package.version.is_some() && version != package.version {
            return Some(name.clone());
        }
        let locked = &package.metadata;
        // Locks from before uv 0.3 do not record what was asked for.
        let is_unrecorded = locked.requires_dist.is_empty() && !package.dependencies.is_empty();
        let mut replaced = self.resolver.dependency_metadata.iter();
        if is_unrecorded || replaced.any(|it| it.name == *name) {
            return None;
        }
        let mut dynamic = project.dynamic.iter();
        if !dynamic.any(|key| key.ends_with("dependencies")) {
            let extras = project.optional_dependencies.keys();
            let extras = extras.chain(&locked.provides_extras).map(Some);
            for extra in [None].into_iter().chain(extras) {
                let of_extra = extra.and_then(|extra| project.optional_dependencies.get(extra));
                let written = project.dependencies.iter();
                let written = Vec::from_iter(written.chain(of_extra.into_iter().flatten()));
                // uv spells out a project's use of its own extras in some locks, and not in others.
                let declared = on_machine(written.clone(), self.selection, extra);
                if declared.iter().all(|wanted| wanted.name != *name)
                    && let Some(differing) =
                        self.first_difference(written, &locked.requires_dist, extra)
                {
                    return Some(differing);
                }
            }
        }
        let is_member = self.lock.members().any(|member| member.name == *name);
        self.of_groups(&locked.requires_dev).filter(|_| is_member)
    }

    /// The same for the constraints, overrides and exclusions of a workspace's root.
    pub fn of_limits(&self) -> Option<PackageName> {
        let (settings, locked) = (self.own.file.uv(), &self.lock.manifest);
        let overrides = settings.override_dependencies.iter();
        let overrides = overrides.filter_map(|it| it.plain());
        let locked_overrides = locked.overrides.iter().cloned();
        let locked_overrides = Vec::from_iter(locked_overrides.filter_map(|it| it.try_into().ok()));
        let excluded = settings.exclude_dependencies.iter();
        let excluded = BTreeSet::from_iter(excluded.filter_map(|it| it.plain()));
        let locked_excluded =
            BTreeSet::from_iter(locked.excludes.iter().filter_map(|it| it.plain()));
        let mut differing = excluded.symmetric_difference(&locked_excluded);
        self.first_difference(&settings.constraint_dependencies, &locked.constraints, None)
            .or_else(|| self.first_difference(overrides, &locked_overrides, None))
            .or_else(|| differing.next().copied().cloned())
    }

    /// A lock may have settings from flags, so only those that the project has are compared.
    pub fn of_settings(&self, requires_python: &Specifier) -> Option<&'static str> {
        let (settings, resolver) = (self.own.file.uv(), self.resolver);
        let (options, locked) = (&self.lock.options, &self.lock.manifest);
        let pythons = self.lock.pythons().filter(|_| !requires_python.is_any());
        let resolution = options.resolution_mode.unwrap_or_default();
        let prerelease = options.prerelease_mode.unwrap_or_default();
        let day = settings.exclude_newer.as_ref().and_then(day_of);
        let locked_day = options.exclude_newer.as_ref().and_then(day_of);
        // A day is locked as its end in the time zone of whoever ran uv.
        let is_near = |day: jiff::civil::Date| {
            locked_day.is_some_and(|locked| (locked - day).get_days().abs() <= 2)
        };
        let metadata = resolver.dependency_metadata.iter();
        let metadata = BTreeSet::from_iter(metadata.map(|it| it.summary()));
        let locked_metadata = locked.dependency_metadata.iter().map(|it| it.summary());
        let differences = [
            (
                "requires-python",
                pythons.is_some_and(|it| oldest_series(it) != oldest_series(requires_python)),
            ),
            (
                "resolution",
                resolver.resolution.is_some_and(|it| it != resolution),
            ),
            (
                "prerelease",
                resolver.prerelease.is_some_and(|it| it != prerelease),
            ),
            ("exclude-newer", day.is_some_and(|day| !is_near(day))),
            ("dependency-metadata", metadata != locked_metadata.collect()),
            (
                "conflicts",
                settings.conflicts.len() > self.lock.conflicts.len(),
            ),
        ];
        let differing = differences.into_iter().find(|(_, differs)| *differs);
        differing.map(|(key, _)| key)
    }

    fn of_groups(&self, locked: &BTreeMap<ExtraName, Vec<Wanted>>) -> Option<PackageName> {
        let file = self.own.file;
        let dev = "dev".parse().ok();
        let groups = file.dependency_groups.keys().chain(locked.keys());
        // One that is limited to some Pythons has other markers in the lock.
        let mut unlimited = groups
            .chain(&dev)
            .filter(|group| file.requires_python_of(group).is_any());
        unlimited.find_map(|group| {
            let entries = locked.get(group).map_or(&[][..], Vec::as_slice);
            self.first_difference(file.group(group), entries, None)
        })
    }

    fn first_difference<'w>(
        &self,
        written: impl IntoIterator<Item = &'w String>,
        locked: &[Wanted],
        extra: Option<&ExtraName>,
    ) -> Option<PackageName> {
        let mut declared = Vec::new();
        for line in written {
            let before_marker = line.split(';').next().unwrap_or_default();
            let address = before_marker.split_once('@').map(|(_, it)| it.trim());
            for requirement in on_machine([line], self.selection, extra) {
                declared.push((requirement, address));
            }
        }
        let parts = Parts::from_iter(extra.cloned().map(Part::Extra));
        let locked = locked.iter();
        let locked = Vec::from_iter(locked.filter(|it| applies(it, self.selection, &parts)));
        for (wanted, address) in &declared {
            if !locked
                .iter()
                .any(|it| self.is_entry_for(it, wanted, *address))
            {
                return Some(wanted.name.clone());
            }
        }
        let is_declared = |entry: &Wanted| {
            let mut all = declared.iter();
            all.any(|(wanted, address)| self.is_entry_for(entry, wanted, *address))
        };
        let undeclared = locked.into_iter().find(|entry| !is_declared(entry));
        undeclared.map(|entry| entry.name.clone())
    }

    fn is_entry_for(&self, entry: &Wanted, declared: &Requirement, address: Option<&str>) -> bool {
        if entry.name != declared.name
            || BTreeSet::from_iter(&entry.extras) != BTreeSet::from_iter(&declared.extras)
        {
            return false;
        }
        let locked = Origin::of_locked(entry, self.lock_folder);
        let is_by_version = matches!(locked, Origin::AnyIndex | Origin::Index(_));
        if is_by_version && entry.specifier != declared.specifier {
            return false;
        }
        if let Some(address) = address {
            let is_unknown = address.contains("${");
            if is_unknown || Origin::of_address(address, self.own.folder) == locked {
                return true;
            }
        }
        let origins = self.origins(&declared.name, address.is_none());
        origins.iter().any(|origin| match (origin, &locked) {
            (Origin::Index(_), Origin::Index(_)) if !self.knows_indexes => true,
            _ => origin.is_met_by(&locked),
        })
    }

    /// The places that `[tool.uv.sources]` allows for a package on this machine, in one extra or another.
    fn origins(&self, name: &PackageName, is_by_name: bool) -> Vec<Origin> {
        let files = [self.own, self.shared];
        let mut indexes = Vec::new();
        for Placed { file, folder } in files {
            indexes.extend(file.uv().index.iter().map(|index| (index, folder)));
        }
        let mut origins = Vec::new();
        let mut has_source_for_all_parts = false;
        let listed = files
            .iter()
            .find_map(|it| Some((it.file.uv().sources.get(name)?, it.folder)));
        if let Some((sources, folder)) = listed.filter(|_| self.resolver.follows_source_of(name)) {
            for source in sources.as_slice() {
                origins.push(Origin::of_source(source, folder, &indexes));
                let marker = source.marker.as_ref();
                has_source_for_all_parts |= source.part().is_none()
                    && marker.is_none_or(|it| self.selection.holds(it).unwrap_or(false));
            }
        }
        if is_by_name && !has_source_for_all_parts {
            origins.push(Origin::AnyIndex);
        }
        if self.lock.members().any(|member| member.name == *name) {
            origins.push(Origin::Workspace);
        }
        origins
    }
}

fn day_of(cutoff: &toml::Value) -> Option<jiff::civil::Date> {
    let written = cutoff.as_str().map_or(cutoff.to_string(), str::to_owned);
    written.get(..10)?.parse().ok()
}

fn oldest_series(allowed: &Specifier) -> Option<u8> {
    (0..=40).find(|minor| {
        let series = Python {
            minor: *minor,
            patch: None,
            free_threaded: false,
        };
        series.is_among(allowed)
    })
}
