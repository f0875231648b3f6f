//! The other projects of a workspace. uv solves for all of them at once, with all their extras and groups.

use std::path::{Path, PathBuf};

use super::line::path_from;
use super::{Draft, entries, is_package, list, one_or_many, setting, workspace};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName};
use crate::formats::foreign::uv::{ProjectFile, UvSettings};
use crate::formats::manifest::{MEMBERS_GROUP, PYPROJECT, PackageTable, Part};

struct Member<'a> {
    name: &'a PackageName,
    folder: &'a Path,
    file: toml::Value,
    settings: UvSettings,
}

impl Draft {
    /// Locks the members as a group, and their extras and groups as [parts of the root](Self::part_for).
    pub(super) fn add_members(&mut self, root: &UvSettings) -> Result<()> {
        let mut members = workspace::members(&self.root);
        members.retain(|name, _| Some(name) != self.own_name.as_ref());
        for (name, folder) in &members {
            let path = folder.join(PYPROJECT);
            let file = self.read_toml(&path)?;
            let settings =
                UvSettings::of_pyproject(&file).map_err(|error| error.context(path.display()))?;
            let member = Member {
                name,
                folder,
                file,
                settings: settings.unwrap_or_default(),
            };
            self.add_member(&member, root)
                .map_err(|error| error.context(path.display()))?;
        }
        self.part = None;
        Ok(())
    }

    /// uv begins with the members, by their names, and goes on with what each of them lists.
    pub(super) fn note_order(&mut self) -> Result<()> {
        let members = workspace::members(&self.root);
        self.order.extend(members.keys().cloned());
        // The groups of a root that is no project come first.
        let root = self.own_name.is_none().then_some(Path::new(""));
        for folder in root
            .into_iter()
            .chain(members.values().map(PathBuf::as_path))
        {
            let file: ProjectFile = self
                .files
                .read_toml(&self.root.join(folder).join(PYPROJECT))?;
            self.order.extend(file.listed_packages(&self.selection));
        }
        Ok(())
    }

    fn add_member(&mut self, member: &Member<'_>, root: &UvSettings) -> Result<()> {
        let Member {
            name,
            folder,
            file,
            settings,
        } = member;
        let source = PackageTable {
            path: path_from(&self.root, folder),
            editable: true,
            ..PackageTable::default()
        };
        self.member_sources.insert((*name).clone(), source.into());
        let Some(project) = file.get("project") else {
            return Ok(());
        };
        let is_installed = is_package(file, settings);
        self.part = Some(Part::Group(valid_name(MEMBERS_GROUP)?));
        self.manifest.packages_mut(self.part.as_ref());
        // A workspace that is no project installs its members, whatever groups are chosen.
        if self.own_name.is_none() {
            self.part = None;
        }
        if is_installed {
            self.add(name.as_str())?;
        } else {
            for item in list(project, "dependencies") {
                self.add_item(item, folder)?;
            }
        }

        let rivals = Vec::from_iter(root.conflicts.iter().chain(&settings.conflicts).flatten());
        // Under a root that is a project, a part with rivals is locked only where the root asks for it.
        let is_contested = |part: &Part| rivals.iter().any(|it| it.part().as_ref() == Some(part));
        for (extra, items) in entries(project, "optional-dependencies") {
            let part = Part::Extra(valid_name(extra)?);
            if self.own_name.is_some() && is_contested(&part) {
                continue;
            }
            self.begin(name, &part)?;
            if is_installed {
                self.add(&format!("{name}[{extra}]"))?;
            } else {
                one_or_many(items).try_for_each(|item| self.add_item(item, folder))?;
            }
        }
        for (group, items) in entries(file, "dependency-groups") {
            let part = Part::Group(valid_name(group)?);
            if self.own_name.is_some() && is_contested(&part) {
                continue;
            }
            self.begin(name, &part)?;
            for item in one_or_many(items) {
                match setting(item, "include-group") {
                    Some(other) => {
                        let included = self.part_for(name, &Part::Group(valid_name(other)?))?;
                        self.includes.insert((self.part.clone(), included));
                    }
                    None => self.add_item(item, folder)?,
                }
            }
        }
        for written in settings.dev_dependencies.iter().flatten() {
            self.begin(name, &Part::Group(valid_name("dev")?))?;
            self.add_item(&written.as_str().into(), folder)?;
        }
        if self.own_name.is_none() {
            self.add_conflicts(settings, Some(name))?;
        }
        Ok(())
    }

    fn begin(&mut self, member: &PackageName, part: &Part) -> Result<()> {
        self.part = Some(self.part_for(member, part)?);
        self.manifest.packages_mut(self.part.as_ref());
        Ok(())
    }

    /// A workspace that is no project has its members' parts as its own. Otherwise `docs` of `core` is the group
    /// `workspace-core-docs`.
    fn part_for(&self, member: &PackageName, part: &Part) -> Result<Part> {
        if self.own_name.is_none() {
            return Ok(part.clone());
        }
        Ok(Part::Group(valid_name(&format!(
            "{MEMBERS_GROUP}-{member}-{}",
            part.name()
        ))?))
    }

    /// The groups that do not stand for members.
    pub(super) fn own_groups(&self) -> Vec<ExtraName> {
        let groups = self.manifest.groups.keys().cloned();
        groups
            .filter(|name| !self.manifest.stands_for_members(name))
            .collect()
    }

    /// `owner` is the project whose settings these are.
    pub(super) fn add_conflicts(
        &mut self,
        settings: &UvSettings,
        owner: Option<&PackageName>,
    ) -> Result<()> {
        for rivals in &settings.conflicts {
            let mut parts = Vec::new();
            for rival in rivals {
                let package = rival.package.as_ref().or(owner);
                match rival.part() {
                    None => self.leave_out(
                        &format!("the entry of `conflicts` with {rival}"),
                        "only extras and groups can conflict",
                    )?,
                    Some(part) if self.own_name.is_none() || package == self.own_name.as_ref() => {
                        parts.push(part)
                    }
                    Some(_) => {}
                }
            }
            parts.dedup();
            if parts.len() > 1 && !self.manifest.resolve.conflicts.contains(&parts) {
                self.manifest.resolve.conflicts.push(parts);
            }
        }
        Ok(())
    }
}

fn valid_name(name: &str) -> Result<ExtraName> {
    name.parse()
        .map_err(|_| Error::input(format!("`{name}` is not a valid name")))
}
