//! What a `pyproject.toml` asks of uv.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::settings::UvSettings;
use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier};
use crate::formats::foreign::Selection;
use crate::formats::manifest::{Choice, Part};

/// What a `pyproject.toml` or a script's block asks for.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct ProjectFile {
    pub(super) project: Option<Project>,
    /// A script's.
    pub(super) dependencies: Vec<String>,
    /// A script's.
    requires_python: Option<String>,
    pub(super) dependency_groups: BTreeMap<ExtraName, Vec<GroupItem>>,
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Project {
    pub name: Option<PackageName>,
    pub version: Option<String>,
    pub requires_python: Option<String>,
    pub dependencies: Vec<String>,
    pub optional_dependencies: BTreeMap<ExtraName, Vec<String>>,
    pub dynamic: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    uv: UvSettings,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "kebab-case")]
pub(super) enum GroupItem {
    Requirement(String),
    Include { include_group: ExtraName },
}

impl ProjectFile {
    pub fn uv(&self) -> &UvSettings {
        &self.tool.uv
    }

    pub fn is_project(&self) -> bool {
        self.project.is_some()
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

    pub fn requires_python(&self) -> Specifier {
        let of_project = self.project.as_ref().map(|it| &it.requires_python);
        let written = of_project.unwrap_or(&self.requires_python).as_ref();
        written.and_then(|it| it.parse().ok()).unwrap_or_default()
    }

    /// What the groups that a choice takes ask of Python.
    pub fn requires_python_for(&self, choice: &Choice) -> Specifier {
        let defaults = self.uv().default_groups.clone().unwrap_or_default();
        let mut limits = Vec::new();
        for group in self.dependency_groups.keys() {
            if choice.takes(&Part::Group(group.clone()), defaults.has(group)) {
                limits.push(self.requires_python_of(group));
            }
        }
        Specifier::all(&limits)
    }

    pub(super) fn requires_python_of(&self, group: &ExtraName) -> Specifier {
        let settings = &self.uv().dependency_groups;
        let included = self.with_included(group).into_iter();
        Specifier::all(included.filter_map(|it| settings.get(it)?.requires_python.as_ref()))
    }

    fn with_included<'a>(&'a self, group: &'a ExtraName) -> BTreeSet<&'a ExtraName> {
        let mut open = vec![group];
        let mut seen = BTreeSet::new();
        while let Some(name) = open.pop() {
            if !seen.insert(name) {
                continue;
            }
            for item in self.dependency_groups.get(name).into_iter().flatten() {
                if let GroupItem::Include { include_group } = item {
                    open.push(include_group);
                }
            }
        }
        seen
    }

    pub(super) fn group<'a>(&'a self, name: &'a ExtraName) -> Vec<&'a String> {
        let mut written = Vec::new();
        for group in self.with_included(name) {
            for item in self.dependency_groups.get(group).into_iter().flatten() {
                if let GroupItem::Requirement(requirement) = item {
                    written.push(requirement);
                }
            }
        }
        if name.as_str() == "dev" {
            written.extend(self.uv().dev_dependencies.iter().flatten());
        }
        written
    }
}

pub(super) fn on_machine<'a>(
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
