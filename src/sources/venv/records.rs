//! Which files belong to which package, even where an installer was cut off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::layout::{package_of, remove};
use crate::base::error::Result;
use crate::base::hash;
use crate::base::pep::PackageName;
use crate::sources::files;

/// A `.dist-info` folder, with the files that its `RECORD` lists.
pub struct Recorded {
    pub name: PackageName,
    pub folder: PathBuf,
    record: String,
}

impl Recorded {
    pub fn all_in(site: &Path) -> Vec<Self> {
        let mut found = Vec::new();
        for folder in files::children(site) {
            let Some(name) = package_of(&folder) else {
                continue;
            };
            let record =
                String::from_utf8_lossy(&std::fs::read(folder.join("RECORD")).unwrap_or_default())
                    .into_owned();
            found.push(Self {
                name,
                folder,
                record,
            });
        }
        found
    }

    pub fn digest(&self) -> String {
        hash::sha256(self.record.as_bytes())
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.rows().into_iter().map(|(path, _)| path).collect()
    }

    /// Whether an installer has finished with it, and none has begun to remove it.
    ///
    /// A wheel comes with a `RECORD` of its own. The installer's last step is to replace that with one which also lists
    /// the file `INSTALLER`.
    pub fn is_intact(&self) -> bool {
        let site = self.folder.with_file_name("");
        let rows = self.rows();
        let is_there = |(path, size): &(PathBuf, Option<u64>)| match std::fs::metadata(path) {
            // Scripts are rewritten when the environment moves.
            Ok(about) => !path.starts_with(&site) || size.is_none_or(|size| size == about.len()),
            Err(_) => files::has_extension(path, "pyc"),
        };
        self.record.ends_with('\n')
            && rows
                .iter()
                .any(|(path, _)| *path == self.folder.join("INSTALLER"))
            && rows.iter().all(is_there)
    }

    fn rows(&self) -> Vec<(PathBuf, Option<u64>)> {
        let site = self.folder.with_file_name("");
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(self.record.as_bytes());
        let mut rows = Vec::new();
        for row in reader.into_records().flatten() {
            let size = row.get(2).and_then(|size| size.parse().ok());
            rows.push((
                path_clean::clean(site.join(row.get(0).unwrap_or_default())),
                size,
            ));
        }
        rows
    }
}

/// Removes those of `paths` that are files inside `environment`, with their bytecode and any folder that this empties.
pub fn remove_files(environment: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    let mut folders = BTreeSet::new();
    for path in paths {
        if path.starts_with(environment) && (path.is_symlink() || !path.is_dir()) {
            remove(&path)?;
            folders.extend(
                path.ancestors()
                    .skip(1)
                    .take_while(|folder| *folder != environment)
                    .map(Path::to_owned),
            );
        }
    }
    // The deepest first. Removing one that still holds something fails, and is meant to.
    for folder in folders
        .iter()
        .rev()
        .filter(|folder| !folder.ends_with("site-packages"))
    {
        remove(&folder.join("__pycache__"))?;
        let _ = std::fs::remove_dir(folder);
    }
    Ok(())
}
