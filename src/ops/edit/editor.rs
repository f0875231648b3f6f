//! The text of a manifest, with packages added or removed.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement};
use crate::formats::edit::Document;
use crate::formats::manifest::{FILE_NAME, PYPROJECT, PackageEntry, Part};
use crate::ops::import::{self, Line, path_from};
use crate::ops::project;
use crate::sources::given::name_in_repository;
use crate::sources::project_files::ProjectFiles;
use crate::sources::{self, files};

/// The manifest of the project that one is in. In a workspace, that is the member's own.
pub struct Editor {
    pub path: PathBuf,
    /// The folder of the lock.
    pub root: PathBuf,
    original: String,
}

pub struct Addition {
    pub requirement: Requirement,
    pub source: Option<PackageEntry>,
}

impl Editor {
    pub fn open() -> Result<Self> {
        let root = project::find_root(Path::new("."))?;
        project::finish_interrupted_edit(&root)?;
        let path = if root.join(FILE_NAME).is_file() {
            root.join(FILE_NAME)
        } else {
            let member = sources::project::find(Path::new("."), PYPROJECT)
                .filter(|folder| import::root_of(folder) == root);
            member.unwrap_or(root.clone()).join(PYPROJECT)
        };
        Ok(Self {
            original: files::read_for_editing(&path)?,
            path,
            root,
        })
    }

    /// Whether a folder between here and the manifest's has a `pyproject.toml` that the user may take for the manifest.
    pub fn passes_over_a_nearer_manifest(&self) -> bool {
        let nearest = sources::project::find(Path::new("."), PYPROJECT);
        nearest.is_some_and(|folder| {
            let is_nearer = folder.starts_with(self.path.with_file_name(""))
                && folder.join(PYPROJECT) != self.path;
            is_nearer && (folder != self.root || project::lists_packages(&folder))
        })
    }

    /// The project's files as they would be with `text` in the manifest.
    pub fn files_with(&self, text: String) -> ProjectFiles {
        ProjectFiles::with_edit(&self.path, &self.original, text)
    }

    pub fn is_in_member(&self) -> bool {
        let folder = self.path.with_file_name("");
        self.is_pyproject() && import::root_of(&folder) != folder
    }

    fn is_pyproject(&self) -> bool {
        self.path.ends_with(PYPROJECT)
    }

    /// Reads an argument of `add`. `settings` holds the keys that its flags give.
    pub fn addition(&self, written: &str, settings: &PackageEntry) -> Result<Addition> {
        let folder = self.path.with_file_name("");
        let here = std::env::current_dir()
            .ok()
            .and_then(|here| path_from(&folder, &here))
            .map(|here| here.to_string());
        let mut line = Line::parse(written, &folder, Path::new(&here.unwrap_or_default()));
        let mut source = line.source.clone().unwrap_or_default();
        (source.rev, source.index) = (
            settings.rev.clone().or(source.rev.clone()),
            settings.index.clone(),
        );
        source.editable = settings.editable;
        let flags = [
            ("--rev", source.rev.is_some() && source.git.is_none()),
            ("--editable", source.editable && source.path.is_none()),
            ("--index", source.index.is_some() && line.address.is_some()),
        ];
        if let Some((flag, _)) = flags.iter().find(|(_, is_unfit)| *is_unfit) {
            return Err(
                Error::input(format!("{flag} does not go with `{}`", line.shown()))
                    .with_hint("add that package on its own"),
            );
        }
        if source.git.iter().any(|git| git.credentials.is_some())
            || source.urls.iter().any(|url| url.has_secret())
        {
            return Err(Error::input(
                "the address has a login or a signed query, which would be committed",
            )
            .with_hint("put a login in ~/.netrc; or download the file, and add its path"));
        }
        if line.named.is_none() {
            line.named = name_in_repository(&source)?.map(|name| name.to_string());
        }
        let requirement = line.requirement()?.ok_or_else(|| {
            Error::input(format!("cannot tell which package `{}` is", line.shown())).with_hint(
                "name a wheel, a source archive, a project's folder or a git repository, as `NAME @ ADDRESS`",
            )
        })?;
        if self.is_pyproject()
            && requirement.extras.is_empty()
            && sources::folder::name(&folder).as_ref() == Some(&requirement.name)
        {
            return Err(
                Error::input(format!("{} is the project itself", requirement.name))
                    .with_hint("a project with a [build-system] is installed unasked"),
            );
        }
        if !self.is_pyproject() && requirement != requirement.without_marker() {
            return Err(Error::input("stack.toml has no markers")
                .with_hint("add it without, and give its entry `targets`"));
        }
        Ok(Addition {
            requirement,
            source: source.source(),
        })
    }

    pub fn with(&self, part: Option<&Part>, additions: &[Addition]) -> Result<String> {
        let members = import::members(&self.path.with_file_name(""));
        self.change(|document| {
            additions.iter().try_for_each(
                |Addition {
                     requirement,
                     source,
                 }| {
                    if self.is_pyproject() {
                        return document.add_requirement(
                            part,
                            requirement,
                            source.as_ref(),
                            members.contains_key(&requirement.name),
                        );
                    }
                    let mut entry = source.clone().unwrap_or_default();
                    entry.version = requirement.specifier.clone();
                    entry.extras.0.extend(requirement.extras.iter().cloned());
                    document.add_entry(part, &requirement.name, &entry)
                },
            )
        })
    }

    pub fn without(&self, part: Option<&Part>, names: &[PackageName]) -> Result<String> {
        let remove = if self.is_pyproject() {
            Document::remove_requirement
        } else {
            Document::remove_entry
        };
        self.change(|document| {
            for name in names {
                if !remove(document, part, name)? {
                    let place = part.map_or(
                        "the project's own dependencies".to_owned(),
                        ToString::to_string,
                    );
                    return Err(Error::input(format!("{name} is not in {place}")).with_hint(
                        "if it is in an extra or a group, name that with --optional or --group",
                    ));
                }
            }
            Ok(())
        })
    }

    fn change(&self, edit: impl FnOnce(&mut Document) -> Result<()>) -> Result<String> {
        let mut document = Document::parse(self.original.trim_start_matches('\u{feff}'))
            .map_err(|error| error.context(self.path.display()))?;
        edit(&mut document)?;
        Ok(document.render())
    }
}
