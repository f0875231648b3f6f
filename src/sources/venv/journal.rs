//! Clears away what an installer leaves when it is cut off.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::{JOURNAL, Venv, remove};
use super::records::{Recorded, remove_files};
use super::stamp::Stamp;
use crate::base::error::Result;
use crate::base::paths;
use crate::base::pep::{self, PackageName};
use crate::sources::files;

/// A package that an installer is about to install, replace or remove.
pub struct Change {
    pub name: PackageName,
    /// The top-level module that it will have, if that is known.
    pub module: Option<String>,
}

/// What an installer is about to touch. It is on disk for as long as the installer runs.
///
/// Neither uv nor pip changes an environment in one step. Killed halfway through torch, they may leave its `METADATA`
/// and half of its files, and it then looks installed. With the journal, the next run knows which packages to distrust.
/// It removes those that are not intact, which leaves an environment that only lacks some packages.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// Like all paths here, from the environment's folder, which may be moved meanwhile.
    site: PathBuf,
    packages: BTreeMap<PackageName, Before>,
    /// The top level of `site-packages`.
    entries: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Before {
    module: Option<String>,
    record_digest: Option<String>,
    /// An installer may remove the `RECORD` before the files that it lists.
    files: Vec<String>,
}

impl Journal {
    pub fn begin(venv: &Venv, changes: &[Change]) -> Result<()> {
        let site = venv.site_packages();
        let installed = Recorded::all_in(&site);
        let mut packages = BTreeMap::new();
        for Change { name, module } in changes {
            let mut before = Before {
                module: module.clone(),
                ..Before::default()
            };
            for old in installed.iter().filter(|old| old.name == *name) {
                before.record_digest = Some(old.digest());
                let files = old.files();
                before.files.extend(
                    files
                        .iter()
                        .map(|file| paths::relative(file, &venv.folder).display().to_string()),
                );
            }
            packages.insert(name.clone(), before);
        }
        let entries = files::children(&site)
            .iter()
            .map(|entry| entry_name(entry))
            .collect();
        let journal = Self {
            site: paths::relative(&site, &venv.folder),
            packages,
            entries,
        };
        files::write_atomically(
            &venv.folder.join(JOURNAL),
            serde_json::json!(journal).to_string().as_bytes(),
        )
    }

    /// For when the installer has succeeded.
    pub fn end(venv: &Venv) -> Result<()> {
        remove(&venv.folder.join(JOURNAL))
    }

    /// Clears up after an installer that failed or was killed, if there was one. It may itself be cut off and run again.
    pub fn repair(folder: &Path) -> Result<()> {
        let path = folder.join(JOURNAL);
        if !path.exists() {
            return Ok(());
        }
        if let Ok(journal) = serde_json::from_str::<Self>(&files::read_text(&path)?) {
            journal.clear_up(folder)?;
        }
        remove(&path)
    }

    fn clear_up(&self, folder: &Path) -> Result<()> {
        let site = folder.join(&self.site);
        let (sound, broken): (Vec<_>, Vec<_>) = Recorded::all_in(&site)
            .into_iter()
            .partition(|package| !self.packages.contains_key(&package.name) || package.is_intact());

        // Nothing tells what a package that got through was built against.
        let mut stamp = Stamp::read(folder);
        for (name, before) in &self.packages {
            let now = sound
                .iter()
                .find(|package| package.name == *name)
                .map(Recorded::digest);
            if now.is_some() && now != before.record_digest {
                stamp.distrust(name);
            }
        }
        stamp.write(folder)?;

        let owned: BTreeSet<PathBuf> = sound.iter().flat_map(Recorded::files).collect();
        let old_files = self
            .packages
            .values()
            .flat_map(|before| &before.files)
            .map(|file| path_clean::clean(folder.join(file)));
        let leftovers = old_files.chain(broken.iter().flat_map(Recorded::files));
        remove_files(folder, leftovers.filter(|file| !owned.contains(file)))?;
        for package in &broken {
            remove(&package.folder)?;
        }
        // Files that were put there before any RECORD listed them.
        for entry in files::children(&site) {
            let is_owned = owned
                .range(entry.clone()..)
                .next()
                .is_some_and(|file| file.starts_with(&entry));
            if !is_owned && self.is_begun_by_installer(&entry_name(&entry)) {
                remove(&entry)?;
            }
        }
        Ok(())
    }

    /// pip keeps what it is about to remove under a name that starts with `~`.
    fn is_begun_by_installer(&self, entry: &str) -> bool {
        let stem = entry.split(['.', '-']).next().unwrap_or_default();
        let is_of_a_package = pep::package_name(stem)
            .is_ok_and(|name| self.packages.contains_key(&name))
            || self
                .packages
                .values()
                .any(|before| before.module.as_deref() == Some(stem));
        !self.entries.contains(entry) && (is_of_a_package || entry.starts_with('~'))
    }
}

fn entry_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
