//! A `pyproject.toml`: its dependencies, extras and groups.

use std::path::Path;

use super::{
    Draft, Role, entries, is_package, list, names_packages, one_or_many, project_of, setting,
};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, Requirement};
use crate::formats::foreign::uv::UvSettings;
use crate::formats::manifest::{DeclaredMetadata, PackageTable, Part, Parts};
use crate::sources::folder;

impl Draft {
    pub(super) fn add_pyproject(&mut self, path: &Path) -> Result<()> {
        let file = self.read_toml(path)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        self.add_project(&file, folder)
            .map_err(|error| error.context(path.display()))
    }

    /// A script's block, which has its `dependencies` at the top.
    pub fn add_script(&mut self, block: toml::Table, folder: &Path) -> Result<()> {
        let mut file = block.clone();
        file.insert("project".to_owned(), block.into());
        self.add_project(&file.into(), folder)
    }

    fn add_project(&mut self, file: &toml::Value, folder: &Path) -> Result<()> {
        let settings = UvSettings::of_pyproject(file)?.unwrap_or_default();
        self.own_name = project_of(file).map(|(name, _)| name);
        self.add_lists(file, &settings, folder)?;
        self.own_listed = self
            .manifest
            .entries()
            .map(|(name, _)| name.clone())
            .collect();
        if self.is_whole {
            self.add_members(&settings)?;
            self.note_order()?;
        }
        self.add_uv_project(&settings, folder)?;
        let tool = |name| file.get("tool")?.get(name);
        if let Some(settings) = tool("poetry") {
            self.add_poetry_sources(settings, folder)?;
        }
        if let Some(settings) = tool("pdm") {
            self.add_pdm_sources(settings, folder)?;
        }
        if self.is_whole {
            self.add_itself(file, &settings);
            for (name, source) in self.member_sources.clone() {
                self.manifest.sources.entry(name).or_insert(source);
            }
        }
        self.add_sources_of_folders()?;
        self.spell_out_includes()
    }

    fn add_lists(
        &mut self,
        file: &toml::Value,
        settings: &UvSettings,
        folder: &Path,
    ) -> Result<()> {
        let nothing = toml::Value::Table(toml::Table::new());
        let at = |keys: &[&str]| keys.iter().try_fold(file, |value, key| value.get(key));
        let (project, in_files) = (
            at(&["project"]).unwrap_or(&nothing),
            at(&["tool", "setuptools", "dynamic"]).unwrap_or(&nothing),
        );
        let is_dynamic = |key: &&str| {
            list(project, "dynamic").any(|item| item.as_str() == Some(key))
                && in_files.get(key).is_none()
        };
        let is_older_poetry = project.get("dependencies").is_none()
            && at(&["tool", "poetry", "dependencies"]).is_some();
        if is_dynamic(&"dependencies") || is_older_poetry || !names_packages(file) {
            return Err(
                Error::input("it has no static [project] dependencies").with_hint(
                    "export them to a requirements.txt, and run `stacklock init --from` on that",
                ),
            );
        }
        if is_dynamic(&"optional-dependencies") {
            self.notes.push(
                "the project's extras were left out: only a build could tell them".to_owned(),
            );
        }
        let part = |kind: fn(ExtraName) -> Part, name: &str| {
            name.parse()
                .map(|name| Some(kind(name)))
                .map_err(|_| Error::input(format!("`{name}` is not a valid name")))
        };
        let mut lists = Vec::new();
        for table in [project, in_files] {
            lists.extend(table.get("dependencies").map(|items| (None, items)));
            for (name, items) in entries(table, "optional-dependencies") {
                lists.push((part(Part::Extra, name)?, items));
            }
        }
        let older_dev = at(&["tool", "uv", "dev-dependencies"]).map(|items| ("dev", items));
        for (name, items) in entries(file, "dependency-groups")
            .map(|(name, items)| (name.as_str(), items))
            .chain(older_dev)
        {
            lists.push((part(Part::Group, name)?, items));
        }
        for (part, items) in lists {
            self.manifest.packages_mut(part.as_ref());
            self.part = part;
            match items.get("file") {
                Some(names) => one_or_many(names)
                    .filter_map(toml::Value::as_str)
                    .try_for_each(|name| self.add_requirements(&folder.join(name), Role::Wanted))?,
                None => one_or_many(items).try_for_each(|item| self.add_item(item, folder))?,
            }
        }
        // A marker may put one of the project's own dependencies into an extra.
        for extra in Vec::from_iter(self.manifest.extras.keys().cloned()) {
            self.part = Some(Part::Extra(extra));
            for item in list(project, "dependencies").filter(|item| is_for_an_extra(item)) {
                self.add_item(item, folder)?;
            }
        }
        self.part = None;
        for (group, limits) in &settings.dependency_groups {
            let python = &self.selection.markers.python_full_version().version;
            if limits
                .requires_python
                .as_ref()
                .is_some_and(|it| !it.contains(python))
            {
                self.manifest
                    .groups
                    .entry(group.clone())
                    .and_modify(|it| it.clear());
                self.notes.push(format!(
                    "group `{group}` is locked empty: its `requires-python` rules out this Python"
                ));
            }
        }
        Ok(())
    }

    pub(super) fn add_item(&mut self, item: &toml::Value, folder: &Path) -> Result<()> {
        if let Some(group) = setting(item, "include-group").and_then(|name| name.parse().ok()) {
            self.includes
                .insert((self.part.clone(), Part::Group(group)));
            return Ok(());
        }
        let written = item
            .as_str()
            .ok_or_else(|| Error::input("a list of requirements has an item that is no string"))?;
        let is_on_itself = |wanted: &Requirement| {
            Some(&wanted.name) == self.own_name.as_ref()
                && (self.is_whole || !wanted.extras.is_empty())
        };
        match written.parse().ok().filter(is_on_itself) {
            Some(own) if !own.applies(&self.selection.markers, None) => {}
            Some(own) => self.includes.extend(
                own.extras
                    .into_iter()
                    .map(|extra| (self.part.clone(), Part::Extra(extra))),
            ),
            None => self.add_as(written, Role::Wanted, folder)?,
        }
        Ok(())
    }

    fn add_itself(&mut self, file: &toml::Value, settings: &UvSettings) {
        if !is_package(file, settings) {
            self.unbuilt_projects.extend(project_of(file));
        }
        let Some((name, path)) = self
            .own_name
            .clone()
            .filter(|_| is_package(file, settings))
            .zip(".".parse().ok())
        else {
            return;
        };
        if folder::metadata(&self.files, &self.root, &name)
            .is_ok_and(|metadata| metadata.needs_build())
        {
            // Its dependencies have just been read.
            self.manifest.metadata.push(DeclaredMetadata {
                package: name.clone(),
                version: None,
                requires: Vec::new(),
                wheels: false,
            });
        }
        self.manifest.packages.insert(
            name,
            PackageTable {
                path: Some(path),
                editable: true,
                ..PackageTable::default()
            }
            .into(),
        );
    }

    /// A part gets the packages of those that it includes, and their conflicts.
    fn spell_out_includes(&mut self) -> Result<()> {
        let (known, mut count) = (self.manifest.parts(), 0);
        while self.includes.len() > std::mem::replace(&mut count, self.includes.len()) {
            let direct = self.includes.clone();
            let further = direct.iter().flat_map(|(by, middle)| {
                direct
                    .iter()
                    .filter(move |(other, _)| other.as_ref() == Some(middle))
                    .map(move |(_, end)| (by.clone(), end.clone()))
            });
            self.includes.extend(further);
        }
        let conflicts = self.manifest.resolve.conflicts.clone();
        let defaults = self
            .manifest
            .resolve
            .default_groups
            .iter()
            .flat_map(|groups| groups.iter())
            .cloned()
            .map(Part::Group);
        let named = self
            .includes
            .iter()
            .map(|(_, part)| part.clone())
            .chain(conflicts.concat())
            .chain(defaults);
        if let Some(part) = named.collect::<Parts>().difference(&known).next() {
            return Err(Error::input(format!("it names {part}, and has none"))
                .with_hint("correct the name"));
        }
        for (by, included) in &self.includes {
            for (name, entry) in self.manifest.packages_mut(Some(included)).clone() {
                self.manifest
                    .packages_mut(by.as_ref())
                    .entry(name)
                    .or_default()
                    .combine(&entry);
            }
            let rivals = conflicts
                .iter()
                .filter(|rivals| rivals.contains(included))
                .flatten()
                .filter(|rival| *rival != included);
            self.manifest
                .resolve
                .conflicts
                .extend(rivals.filter_map(|rival| Some(vec![by.clone()?, rival.clone()])));
        }
        Ok(())
    }
}

fn is_for_an_extra(item: &toml::Value) -> bool {
    let requirement = item
        .as_str()
        .and_then(|written| written.parse::<Requirement>().ok());
    requirement.is_some_and(|it| it.is_for_an_extra())
}
