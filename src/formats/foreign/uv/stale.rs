//! Whether a `uv.lock` is still for its `pyproject.toml` files, as far as one machine can tell.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::demands::applies;
use super::lock::{UvLock, Wanted};
use super::settings::UvSettings;
use crate::base::pep::{ExtraName, PackageName, Requirement};
use crate::formats::foreign::Selection;
use crate::formats::manifest::{Part, Parts};

/// What a `pyproject.toml` or a script's block asks for.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ProjectFile {
    project: Option<Project>,
    /// A script's.
    dependencies: Vec<String>,
    dependency_groups: BTreeMap<ExtraName, Vec<GroupItem>>,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Project {
    name: Option<PackageName>,
    dependencies: Vec<String>,
    optional_dependencies: BTreeMap<ExtraName, Vec<String>>,
    dynamic: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    uv: UvSettings,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "kebab-case")]
enum GroupItem {
    Requirement(String),
    Include { include_group: ExtraName },
}

impl ProjectFile {
    pub fn uv(&self) -> &UvSettings {
        &self.tool.uv
    }

    /// Its own dependencies on this machine, if they are static.
    pub fn requirements(&self, selection: &Selection) -> Vec<Requirement> {
        let project = self
            .project
            .iter()
            .flat_map(|project| &project.dependencies);
        on_machine(project.chain(&self.dependencies), selection, None)
    }

    /// The packages that it lists for this machine, in the order in which `uv lock` comes across them. It sorts each list.
    pub fn listed_packages(&self, selection: &Selection) -> Vec<PackageName> {
        let mut lists = vec![self.requirements(selection)];
        for (extra, written) in self.project.iter().flat_map(|it| &it.optional_dependencies) {
            lists.push(on_machine(written, selection, Some(extra)));
        }
        let dev = "dev".parse().ok();
        for group in BTreeSet::from_iter(self.dependency_groups.keys().chain(&dev)) {
            lists.push(on_machine(self.group(group), selection, None));
        }
        let sorted =
            |list: Vec<Requirement>| BTreeSet::from_iter(list.into_iter().map(|it| it.name));
        lists.into_iter().flat_map(sorted).collect()
    }

    fn group(&self, name: &ExtraName) -> Vec<&String> {
        let mut written = Vec::new();
        let mut open = vec![name];
        let mut seen = BTreeSet::new();
        while let Some(name) = open.pop() {
            if !seen.insert(name) {
                continue;
            }
            for item in self.dependency_groups.get(name).into_iter().flatten() {
                match item {
                    GroupItem::Requirement(requirement) => written.push(requirement),
                    GroupItem::Include { include_group } => open.push(include_group),
                }
            }
        }
        if name.as_str() == "dev" {
            written.extend(self.uv().dev_dependencies.iter().flatten());
        }
        written
    }
}

impl UvLock {
    /// The first requirement in which a file of the workspace and the lock differ.
    pub fn outdated_by(&self, file: &ProjectFile, selection: &Selection) -> Option<PackageName> {
        let Some(project) = &file.project else {
            let locked = &self.manifest.requirements;
            return first_difference(&file.requirements(selection), locked, selection, None)
                .or_else(|| outdated_groups(file, &self.manifest.dependency_groups, selection));
        };
        let name = project.name.as_ref()?;
        let Some(member) = self.members().find(|member| member.name == *name) else {
            return Some(name.clone());
        };
        let locked = &member.metadata;
        // Locks from before uv 0.3 do not record what was asked for.
        if locked.requires_dist.is_empty() && !member.dependencies.is_empty() {
            return None;
        }
        let is_static = project
            .dynamic
            .iter()
            .all(|key| !key.ends_with("dependencies"));
        let extras = project
            .optional_dependencies
            .keys()
            .chain(&locked.provides_extras);
        for extra in [None]
            .into_iter()
            .chain(extras.map(Some))
            .filter(|_| is_static)
        {
            let of_extra = extra.and_then(|extra| project.optional_dependencies.get(extra));
            let written = project
                .dependencies
                .iter()
                .chain(of_extra.into_iter().flatten());
            let declared = on_machine(written, selection, extra);
            // uv spells out a project's use of its own extras in some locks, and not in others.
            if declared.iter().all(|wanted| wanted.name != *name)
                && let Some(differing) =
                    first_difference(&declared, &locked.requires_dist, selection, extra)
            {
                return Some(differing);
            }
        }
        outdated_groups(file, &locked.requires_dev, selection)
    }

    /// The same for the constraints and overrides of the workspace's root.
    pub fn outdated_by_limits(
        &self,
        root: &ProjectFile,
        selection: &Selection,
    ) -> Option<PackageName> {
        let constraints = on_machine(&root.uv().constraint_dependencies, selection, None);
        let written = root.uv().override_dependencies.iter();
        let overrides = on_machine(written.filter_map(|it| it.plain()), selection, None);
        let locked = self.manifest.overrides.iter().cloned();
        let locked = Vec::from_iter(locked.filter_map(|it| it.try_into::<Wanted>().ok()));
        first_difference(&constraints, &self.manifest.constraints, selection, None)
            .or_else(|| first_difference(&overrides, &locked, selection, None))
    }
}

fn outdated_groups(
    file: &ProjectFile,
    locked: &BTreeMap<ExtraName, Vec<Wanted>>,
    selection: &Selection,
) -> Option<PackageName> {
    let dev = "dev".parse().ok();
    let groups = file
        .dependency_groups
        .keys()
        .chain(locked.keys())
        .chain(&dev);
    // One that is limited to some Pythons has other markers in the lock.
    let mut unlimited = groups.filter(|group| !file.uv().dependency_groups.contains_key(*group));
    unlimited.find_map(|group| {
        let declared = on_machine(file.group(group), selection, None);
        first_difference(
            &declared,
            locked.get(group).map_or(&[], Vec::as_slice),
            selection,
            None,
        )
    })
}

fn on_machine<'a>(
    written: impl IntoIterator<Item = &'a String>,
    selection: &Selection,
    extra: Option<&ExtraName>,
) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    for line in written {
        // An address may be relative, and only a name is compared for it.
        let (body, marker) = line.split_at(line.find(';').unwrap_or(line.len()));
        let named = body.split('@').next().unwrap_or_default();
        if let Ok(requirement) = format!("{named}{marker}").parse::<Requirement>()
            && requirement.applies(&selection.markers, extra)
        {
            requirements.push(requirement);
        }
    }
    requirements
}

fn first_difference(
    declared: &[Requirement],
    locked: &[Wanted],
    selection: &Selection,
    extra: Option<&ExtraName>,
) -> Option<PackageName> {
    let parts = Parts::from_iter(extra.cloned().map(Part::Extra));
    let locked = Vec::from_iter(locked.iter().filter(|it| applies(it, selection, &parts)));
    let unlocked = declared
        .iter()
        .find(|it| !locked.iter().any(|entry| is_entry_for(entry, it)));
    let undeclared = locked
        .iter()
        .find(|entry| !declared.iter().any(|it| is_entry_for(entry, it)));
    unlocked
        .map(|it| &it.name)
        .or(undeclared.map(|it| &it.name))
        .cloned()
}

fn is_entry_for(entry: &Wanted, declared: &Requirement) -> bool {
    let has_own_source = entry
        .source
        .keys()
        .any(|key| !["index", "conflict"].contains(&key.as_str()));
    entry.name == declared.name
        && BTreeSet::from_iter(&entry.extras) == BTreeSet::from_iter(&declared.extras)
        && (has_own_source || entry.specifier == declared.specifier)
}
