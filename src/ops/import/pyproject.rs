//! A `pyproject.toml`: its dependencies, extras and groups.

use std::path::Path;

use super::{Draft, Role, entries, is_package, list, names_packages, one_or_many, setting};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, ExtraName, Requirement, Specifier};
use crate::formats::manifest::{DeclaredMetadata, PackageTable, Part, Parts};
use crate::model::target::Python;
use crate::sources::{files, folder};

impl Draft {
    pub(super) fn add_pyproject(&mut self, path: &Path) -> Result<()> {
        let (file, folder) = (
            self.read_toml(path)?,
            path.parent().unwrap_or(Path::new("")),
        );
        let at = |keys: &[&str]| keys.iter().try_fold(&file, |value, key| value.get(key));
        self.own_name =
            at(&["project", "name"]).and_then(|name| pep::package_name(name.as_str()?).ok());
        let add_all = |draft: &mut Self| {
            draft.add_lists(&file, folder)?;
            draft.add_uv_project(at(&["tool", "uv"]), folder)?;
            at(&["tool", "poetry"]).map_or(Ok(()), |settings| {
                draft.add_poetry_sources(settings, folder)
            })?;
            at(&["tool", "pdm"])
                .map_or(Ok(()), |settings| draft.add_pdm_sources(settings, folder))?;
            if draft.is_whole {
                draft.add_members(&file)?;
                draft.add_itself(&file);
            }
            draft.add_sources_of_folders()?;
            draft.spell_out_includes()
        };
        add_all(self).map_err(|error| error.context(path.display()))
    }

    fn add_lists(&mut self, file: &toml::Value, folder: &Path) -> Result<()> {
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
        self.part = None;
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

    /// As in uv, a project is installed if it says how it is built.
    fn add_itself(&mut self, file: &toml::Value) {
        let Some((name, path)) = self
            .own_name
            .clone()
            .filter(|_| is_package(file))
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

/// `python`, or the nearest series that the file's `requires-python` allows.
pub fn python_for(path: &Path, python: Python) -> Python {
    let allowed = || {
        let file: toml::Value = files::read_toml(path).ok()?;
        file.get("project")?
            .get("requires-python")?
            .as_str()?
            .parse::<Specifier>()
            .ok()
    };
    let Some(allowed) = allowed() else {
        return python;
    };
    let series = (6..=40).map(|minor| Python { minor, ..python });
    let fitting = series.filter(|it| allowed.allows_series(&[3, it.minor.into()]));
    fitting
        .min_by_key(|it| it.minor.abs_diff(python.minor))
        .unwrap_or(python)
}
