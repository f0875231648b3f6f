//! Where things are in a virtual environment.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::base::text;
use crate::model::target::Python;
use crate::sources::files;

/// Shows a base image's packages to the environment.
pub const BASE_HOOK: &str = "_stacklock_base.pth";
/// The names of stacklock's own entries start with this.
pub const OWN_PREFIX: &str = ".stacklock";
pub const JOURNAL: &str = ".stacklock-journal";
pub const SCRIPT_MARKER: &str = ".stacklock-unfinished";

/// A folder that is a virtual environment for `python`, or is to become one.
pub struct Venv {
    pub folder: PathBuf,
    pub python: Python,
}

impl Venv {
    pub fn site_packages(&self) -> PathBuf {
        self.folder
            .join(format!("lib/python{}/site-packages", self.python.series()))
    }

    pub fn interpreter(&self) -> PathBuf {
        self.folder.join("bin/python")
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join("pyvenv.cfg").is_file()
    }

    /// Whether an installation there was cut off, and nothing has mended that yet.
    pub fn is_unfinished(folder: &Path) -> bool {
        [JOURNAL, SCRIPT_MARKER]
            .iter()
            .any(|name| folder.join(name).exists())
    }

    /// A sync removes packages, so it must never take a system's or conda's folder, or a folder of documents, for its own.
    pub fn check_usable(&self) -> Result<()> {
        if self.folder.exists() && !self.folder.is_dir() {
            return Err(Error::input(format!(
                "{} is not a folder",
                self.folder.display()
            )));
        }
        let entries = files::children(&self.folder);
        let names: Vec<_> = entries
            .iter()
            .filter_map(|path| path.file_name())
            .map(|name| name.to_string_lossy())
            .collect();
        let is_begun = names.iter().any(|name| name.starts_with(OWN_PREFIX));
        if is_begun || Self::exists(&self.folder) || names.iter().all(|name| name == "lost+found") {
            return Ok(());
        }
        Err(Error::input(format!(
            "{} is not a virtual environment",
            self.folder.display()
        ))
        .with_hint("choose another folder, with --env or UV_PROJECT_ENVIRONMENT"))
    }

    /// Whether its interpreter is there, and is the wanted Python. No program is started to tell.
    pub fn has_interpreter(&self) -> bool {
        let Ok(real) = self.interpreter().canonicalize() else {
            return false;
        };
        let wanted = [3, u32::from(self.python.minor)];
        // A link to `python3` leads to another version after an upgrade of the system.
        let by_name = text::numbers(text::file_name(&real.to_string_lossy()));
        let settings = files::read_text(&self.folder.join("pyvenv.cfg")).unwrap_or_default();
        let by_settings = settings
            .lines()
            .find(|line| line.starts_with("version"))
            .map(text::numbers);
        (by_name.len() < 2 || by_name.starts_with(&wanted))
            && by_settings.is_some_and(|version| version.starts_with(&wanted))
            && self.site_packages().is_dir()
    }

    pub fn package_names(&self) -> Vec<PackageName> {
        files::children(&self.site_packages())
            .iter()
            .filter_map(|folder| package_of(folder))
            .collect()
    }

    /// The folders with an environment's programs: its own, and then its base image's.
    pub fn program_folders(folder: &Path) -> Vec<PathBuf> {
        let mut prefixes = vec![folder.to_owned()];
        for library in files::children(&folder.join("lib")) {
            let hook = files::read_text(&library.join("site-packages").join(BASE_HOOK))
                .unwrap_or_default();
            let sites = hook.lines().filter(|line| line.starts_with('/'));
            prefixes.extend(
                sites
                    .filter_map(|site| Path::new(site).ancestors().nth(3))
                    .map(Path::to_owned),
            );
        }
        prefixes.iter().map(|prefix| prefix.join("bin")).collect()
    }

    /// Writes one of stacklock's own files in `site-packages`, or removes it if there is no `text`.
    pub fn set_hook(&self, name: &str, text: Option<&str>) -> Result<()> {
        let path = self.site_packages().join(name);
        match text {
            Some(text) => files::write_atomically(&path, text.as_bytes()),
            None => remove(&path),
        }
    }

    /// A module that Python imports when it starts. `then` is what follows the import on its line.
    pub fn set_python_hook(&self, module: &str, then: &str, source: Option<&str>) -> Result<()> {
        // In this order, the `.pth` file never names a module that is not there.
        let (code, starter) = (format!("{module}.py"), format!("{module}.pth"));
        if source.is_none() {
            self.set_hook(&starter, None)?;
            return self.set_hook(&code, None);
        }
        self.set_hook(&code, source)?;
        self.set_hook(&starter, Some(&format!("import {module}{then}\n")))
    }

    /// Removes one of stacklock's own entries from the environment's folder, and returns its path.
    pub fn cleared(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        remove(&path)?;
        Ok(path)
    }
}

/// The package that a `.dist-info` folder is named for. Its `METADATA` may not be there.
pub fn package_of(folder: &Path) -> Option<PackageName> {
    let stem = folder.file_name()?.to_str()?.strip_suffix(".dist-info")?;
    pep::package_name(stem.rsplit_once('-').map_or(stem, |(name, _)| name)).ok()
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() && !path.is_symlink() {
        std::fs::remove_dir_all(path)
    } else {
        std::fs::remove_file(path)
    };
    match removed {
        Err(cause) if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(Error::io("remove", path, cause))
        }
        _ => Ok(()),
    }
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    std::fs::create_dir_all(to.with_file_name(""))
        .and_then(|()| std::fs::rename(from, to))
        .map_err(|cause| Error::io("write", to, cause))
}
