//! uv's workspaces: several projects that share one lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::line::path_from;
use super::{Draft, is_package, list};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName};
use crate::formats::manifest::{PYPROJECT, PackageTable, Part};
use crate::sources::{files, folder};

/// The group that holds the members.
pub const GROUP: &str = "workspace";

fn settings_in(folder: &Path) -> Option<toml::Value> {
    files::read_toml::<toml::Value>(&folder.join(PYPROJECT))
        .ok()?
        .get("tool")?
        .get("uv")
        .cloned()
}

/// The members' folders, from the workspace's own.
fn folders(root: &Path, settings: &toml::Value) -> Vec<PathBuf> {
    let matching = |key| -> Vec<PathBuf> {
        let patterns = settings
            .get("workspace")
            .into_iter()
            .flat_map(|workspace| list(workspace, key))
            .filter_map(toml::Value::as_str);
        let found = patterns.filter_map(|pattern| {
            glob::glob(&format!(
                "{}/{pattern}",
                glob::Pattern::escape(root.to_str()?)
            ))
            .ok()
        });
        found
            .flatten()
            .flatten()
            .map(|path| crate::base::paths::relative(&path, root))
            .collect()
    };
    let (mut members, excluded) = (matching("members"), matching("exclude"));
    members
        .retain(|member| !excluded.contains(member) && root.join(member).join(PYPROJECT).is_file());
    members
}

/// The way up to the workspace that has this folder as a member, and its uv settings.
pub(super) fn around(folder: &Path) -> Option<(PathBuf, toml::Value)> {
    let member = Path::new(".").join(folder).canonicalize().ok()?;
    member
        .ancestors()
        .zip(0..)
        .skip(1)
        .find_map(|(root, depth)| {
            let settings = settings_in(root)?;
            let is_member = folders(root, &settings)
                .iter()
                .any(|other| root.join(other) == member);
            is_member.then(|| ("../".repeat(depth).into(), settings))
        })
}

/// The folder of the workspace that has this one as a member, or else this one.
pub fn root_of(folder: &Path) -> PathBuf {
    around(folder).map_or(folder.to_owned(), |(up, _)| {
        path_clean::clean(folder.join(up))
    })
}

/// Each project of the workspace that a folder is or belongs to, with the way to it from that folder.
pub fn members(folder: &Path) -> BTreeMap<PackageName, PathBuf> {
    let (up, settings) = around(folder).unzip();
    let up = up.unwrap_or_default();
    let Ok(root) = Path::new(".").join(folder).join(&up).canonicalize() else {
        return BTreeMap::new();
    };
    let others = settings
        .or_else(|| settings_in(&root))
        .map(|settings| folders(&root, &settings))
        .unwrap_or_default();
    let named = |member: PathBuf| Some((folder::name(&root.join(&member))?, up.join(member)));
    others
        .into_iter()
        .chain([".".into()])
        .filter_map(named)
        .collect()
}

impl Draft {
    /// Locks the members as a group, which is a default one if the workspace is no project itself.
    pub(super) fn add_members(&mut self, own: &toml::Value) -> Result<()> {
        let mut members = members(&self.root);
        members.retain(|name, _| Some(name) != self.own_name.as_ref());
        let group: ExtraName = GROUP.parse().map_err(|_| Error::input(GROUP))?;
        if own.get("project").is_none() && !members.is_empty() {
            let mut defaults = self
                .manifest
                .groups
                .keys()
                .filter(|name| self.manifest.is_default_group(name))
                .cloned()
                .collect::<Vec<_>>();
            defaults.push(group.clone());
            self.manifest
                .resolve
                .default_groups
                .get_or_insert_default()
                .0
                .extend(defaults);
        }
        for (name, folder) in members {
            let file = self.read_toml(&folder.join(PYPROJECT))?;
            self.part = Some(Part::Group(group.clone()));
            if file.get("dependency-groups").is_some() {
                self.notes.push(format!(
                    "the groups of workspace member {name} were left out; list their packages in the root's"
                ));
            }
            let source = PackageTable {
                path: path_from(&self.root, &folder),
                editable: true,
                ..PackageTable::default()
            };
            self.manifest
                .sources
                .entry(name.clone())
                .or_insert(source.into());
            match file.get("project").filter(|_| !is_package(&file)) {
                Some(project) => list(project, "dependencies")
                    .try_for_each(|item| self.add_item(item, &folder))?,
                None => self.add(name.as_str())?,
            }
        }
        self.part = None;
        Ok(())
    }
}
