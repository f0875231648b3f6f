//! uv's workspaces: several projects that share one lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::pep::PackageName;
use crate::formats::foreign::uv::UvSettings;
use crate::formats::manifest::PYPROJECT;
use crate::sources::{files, folder};

fn settings_in(folder: &Path) -> Option<UvSettings> {
    UvSettings::of_pyproject(&files::read_toml(&folder.join(PYPROJECT)).ok()?).ok()?
}

/// The members' folders, from the workspace's own.
fn folders(root: &Path, settings: &UvSettings) -> Vec<PathBuf> {
    let Some(workspace) = &settings.workspace else {
        return Vec::new();
    };
    let matching = |patterns: &[String]| -> Vec<PathBuf> {
        let found = patterns.iter().filter_map(|pattern| {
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
    let (mut members, excluded) = (matching(&workspace.members), matching(&workspace.exclude));
    members.retain(|member| {
        let folder = root.join(member);
        let is_managed = settings_in(&folder).is_none_or(|own| own.managed != Some(false));
        !excluded.contains(member) && folder.join(PYPROJECT).is_file() && is_managed
    });
    members
}

/// The way up to the workspace that has this folder as a member, and its uv settings.
pub(super) fn around(folder: &Path) -> Option<(PathBuf, UvSettings)> {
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

/// The way up from a member to its workspace.
pub fn way_to_root(folder: &Path) -> Option<PathBuf> {
    around(folder).map(|(up, _)| up)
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
