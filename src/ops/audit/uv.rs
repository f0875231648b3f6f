//! A lock of uv's, with the files that it was made from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Specifier};
use crate::formats::foreign::script::Block;
use crate::formats::foreign::uv::{
    Comparison, DefaultGroups, Outdated, Placed, ProjectFile, ResolverSettings,
};
use crate::formats::foreign::{Members, Selection, UvLock};
use crate::formats::manifest::{Choice, PYPROJECT};
use crate::model::own_code::OwnCode;
use crate::ops::import;
use crate::ops::workspace::Workspace;
use crate::sources::{files, own, settings};

pub struct UvProject {
    pub lock: UvLock,
    pub script: Option<Script>,
    /// A lock can be audited without it.
    root: Option<ProjectFile>,
    members: BTreeMap<PackageName, Folder>,
    /// The other folders that the lock takes packages from, each with the root of its own workspace.
    others: Vec<(Folder, Folder)>,
    /// Absolute.
    folder: PathBuf,
    resolver: ResolverSettings,
}

struct Folder {
    path: PathBuf,
    file: ProjectFile,
}

impl Folder {
    fn open(path: PathBuf) -> Result<Self> {
        let file = files::read_toml(&path.join(PYPROJECT))?;
        Ok(Self { path, file })
    }

    fn placed(&self) -> Placed<'_> {
        Placed {
            file: &self.file,
            folder: &self.path,
        }
    }
}

pub struct Script {
    pub path: PathBuf,
    pub block: toml::Table,
}

impl UvProject {
    pub fn open(path: &Path) -> Result<Self> {
        let folder = files::real_path(&Path::new(".").join(path).with_file_name(""));
        let mut project = Self {
            lock: files::read_toml(path)?,
            script: None,
            root: None,
            members: BTreeMap::new(),
            others: Vec::new(),
            folder: folder.clone(),
            resolver: ResolverSettings::default(),
        };
        if !path.ends_with("uv.lock") {
            let path = path.with_extension("");
            let block = Block::find(&files::read_text(&path)?).ok_or_else(|| {
                Error::input(format!("{} has no `# /// script` block", path.display()))
                    .with_hint("add one with `uv add --script`")
            })?;
            let file: ProjectFile = files::parse_toml(&block.toml, &path)?;
            project.resolver = file.uv().resolver()?;
            project.root = Some(file);
            let block = files::parse_toml(&block.toml, &path)?;
            project.script = Some(Script { path, block });
            return Ok(project);
        }
        project.resolver = settings::resolver_settings(&folder)?;
        if folder.join(PYPROJECT).is_file() {
            project.root = Some(files::read_toml(&path.with_file_name(PYPROJECT))?);
        }
        for (name, member) in import::members(&folder) {
            let member = Folder::open(path_clean::clean(folder.join(member)))?;
            project.members.insert(name, member);
        }
        for other in project.lock.other_folders() {
            // One that is not here, or that only a build can read, is named among the unproven.
            let path = path_clean::clean(folder.join(other));
            if let Ok(shared) = Folder::open(import::root_of(&path))
                && let Ok(own) = Folder::open(path)
                && own.file.is_project()
            {
                project.others.push((own, shared));
            }
        }
        Ok(project)
    }

    pub fn read(&self, path: &Path, selection: &Selection) -> Result<Contents> {
        let lock = &self.lock;
        let installed =
            lock.installed(path, selection, &self.default_groups(&selection.members))?;
        let folders = lock.member_folders();
        let is_root = |name| folders.get(name).is_some_and(|folder| *folder == ".");
        Ok(Contents {
            is_root_a_dependency: matches!(&selection.members, Members::Named(names) if !names.iter().any(is_root)),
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

    /// That of the one member that is selected, and else the root's.
    fn file_of(&self, members: &Members) -> Option<&ProjectFile> {
        match members {
            Members::Named(names) if names.len() == 1 => Some(&self.members.get(&names[0])?.file),
            _ => self.root.as_ref(),
        }
    }

    fn default_groups(&self, members: &Members) -> DefaultGroups {
        self.file_of(members)
            .and_then(|file| file.uv().default_groups.clone())
            .unwrap_or_default()
    }

    /// What the selected groups ask of Python.
    pub fn requires_python_for(&self, members: &Members, choice: &Choice) -> Specifier {
        self.file_of(members)
            .map(|file| file.requires_python_for(choice))
            .unwrap_or_default()
    }

    fn outdated(&self, selection: &Selection) -> Option<Outdated> {
        let root = Placed {
            file: self.root.as_ref()?,
            folder: &self.folder,
        };
        let of_root = Comparison {
            lock: &self.lock,
            lock_folder: &self.folder,
            selection,
            resolver: &self.resolver,
            own: root,
            shared: root,
            knows_indexes: settings::variable("UV_INDEX").is_none(),
        };
        let mut files = vec![(root, root)];
        for member in self.members.values() {
            // uv gives the root's sources to no member that lies inside another project.
            let mut between = member
                .path
                .ancestors()
                .skip(1)
                .take_while(|it| it.starts_with(&self.folder));
            let is_nested = between.any(|it| it != self.folder && it.join(PYPROJECT).is_file());
            files.push((
                member.placed(),
                if is_nested { member.placed() } else { root },
            ));
        }
        let pythons = Vec::from_iter(files.iter().map(|(own, _)| own.file.requires_python()));
        files.extend(
            self.others
                .iter()
                .map(|(own, shared)| (own.placed(), shared.placed())),
        );
        for (own, shared) in files {
            if let Some(name) = (Comparison {
                own,
                shared,
                ..of_root
            })
            .of_requirements()
            {
                return Some(Outdated::Package(name));
            }
        }
        let setting = of_root.of_settings(&Specifier::all(&pythons));
        let package = of_root.of_limits().map(Outdated::Package);
        package.or(setting.map(Outdated::Setting))
    }

    /// The user's files that run with these packages. Those in another member's folder do not.
    pub fn own_code(&self, workspace: &Workspace, contents: &Contents) -> Result<OwnCode> {
        if let Some(script) = &self.script {
            return Ok(own::read_script(&script.path));
        }
        let folders = self.lock.member_folders();
        let owner_of = |path: &str| {
            let all = folders.iter();
            let around =
                all.filter(|(_, folder)| **folder == "." || Path::new(path).starts_with(folder));
            around.max_by_key(|(_, folder)| folder.trim_start_matches('.').len())
        };
        let runs =
            |path: &str| owner_of(path).is_none_or(|(name, _)| contents.members.contains(name));
        let mut code = OwnCode::clone(&*workspace.own_code()?);
        code.files.retain(|file| runs(&file.path));
        // The root's tests and scripts run with the root's own set.
        for file in code
            .files
            .iter_mut()
            .filter(|_| contents.is_root_a_dependency)
        {
            file.is_a_start = owner_of(&file.path).is_some_and(|(_, folder)| *folder != ".");
        }
        for name in self.lock.names() {
            if contents.pins.iter().all(|pin| pin.name != *name) {
                code.names.insert(name.as_str().replace('-', "_").into());
            }
        }
        Ok(code)
    }
}
