//! A lock of uv's, with the files that it was made from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::formats::foreign::script::Block;
use crate::formats::foreign::uv::{DefaultGroups, ProjectFile};
use crate::formats::foreign::{Members, Selection, UvLock};
use crate::formats::manifest::PYPROJECT;
use crate::model::imports::OwnSource;
use crate::ops::import;
use crate::sources::files;

pub struct UvProject {
    pub lock: UvLock,
    pub script: Option<Script>,
    /// A lock can be audited without it.
    root: Option<ProjectFile>,
    members: BTreeMap<PackageName, ProjectFile>,
}

pub struct Script {
    pub path: PathBuf,
    pub block: toml::Table,
}

impl UvProject {
    pub fn open(path: &Path) -> Result<Self> {
        let mut project = Self {
            lock: files::read_toml(path)?,
            script: None,
            root: None,
            members: BTreeMap::new(),
        };
        if !path.ends_with("uv.lock") {
            let path = path.with_extension("");
            let block = Block::find(&files::read_text(&path)?).ok_or_else(|| {
                Error::input(format!("{} has no `# /// script` block", path.display()))
                    .with_hint("add one with `uv add --script`")
            })?;
            project.root = Some(files::parse_toml(&block.toml, &path)?);
            let block = files::parse_toml(&block.toml, &path)?;
            project.script = Some(Script { path, block });
            return Ok(project);
        }
        let folder = Path::new(".").join(path).with_file_name("");
        if folder.join(PYPROJECT).is_file() {
            project.root = Some(files::read_toml(&path.with_file_name(PYPROJECT))?);
        }
        for (name, member) in import::members(&folder) {
            project.members.insert(
                name,
                files::read_toml(&folder.join(member).join(PYPROJECT))?,
            );
        }
        Ok(project)
    }

    pub fn read(&self, path: &Path, selection: &Selection) -> Result<Contents> {
        let lock = &self.lock;
        let installed =
            lock.installed(path, selection, &self.default_groups(&selection.members))?;
        Ok(Contents {
            pins: installed.pins,
            direct: installed.direct,
            members: installed.members,
            outdated: self.outdated(selection),
            demands: lock.demands(selection),
            limits: lock.limits_for_all_machines(),
            forked: lock.forked(),
            listed_by_rivals: lock.listed_by_rivals(selection),
            ..Contents::default()
        })
    }

    /// Those of the one member that is selected, and else the root's.
    fn default_groups(&self, members: &Members) -> DefaultGroups {
        let file = match members {
            Members::Named(names) if names.len() == 1 => self.members.get(&names[0]),
            _ => self.root.as_ref(),
        };
        file.and_then(|file| file.uv().default_groups.clone())
            .unwrap_or_default()
    }

    fn outdated(&self, selection: &Selection) -> Option<PackageName> {
        let root = self.root.as_ref()?;
        let mut files = self.members.values().chain([root]);
        files
            .find_map(|file| self.lock.outdated_by(file, selection))
            .or_else(|| self.lock.outdated_by_limits(root, selection))
    }

    /// Whether a file of the user's runs with these packages. One in another member's folder does not.
    pub fn runs(&self, source: &OwnSource, contents: &Contents) -> bool {
        let path = Path::new(&source.path);
        if let Some(script) = &self.script {
            return script.path.file_name() == Some(path.as_os_str());
        }
        let folders = self.lock.member_folders();
        let around = folders
            .iter()
            .filter(|(_, folder)| **folder == "." || path.starts_with(folder));
        let owner = around.max_by_key(|(_, folder)| folder.trim_start_matches('.').len());
        owner.is_none_or(|(name, _)| contents.members.contains(name))
    }
}
