//! Clears away the packages of a Python that the environment no longer has.
//!
//! Each Python has a folder of its own under `lib`. So the old packages stay untouched until the new ones are in, and a
//! change of Python that fails can be taken back.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::layout::{Venv, remove, rename};
use super::records::{Recorded, remove_files};
use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::model::target::Python;
use crate::sources::files;

/// The install script uses the same folder.
const SET_ASIDE: &str = ".stacklock-set-aside";
/// What uv, Python and stacklock put in `site-packages` without a `RECORD`.
const UNRECORDED: [&str; 3] = ["_virtualenv.", "_stacklock_", "__pycache__"];

pub fn has_other_pythons(venv: &Venv) -> bool {
    !other_libraries(venv).is_empty()
}

/// Deletes the packages that are `is_ours`, and sets all else aside. Returns the folders that now hold it.
pub fn retire_other_pythons(
    venv: &Venv,
    is_ours: impl Fn(&PackageName) -> bool,
) -> Result<Vec<PathBuf>> {
    let mut set_aside = Vec::new();
    for library in other_libraries(venv) {
        let site = library.join("site-packages");
        let (ours, others): (Vec<_>, Vec<_>) = Recorded::all_in(&site)
            .into_iter()
            .partition(|package| is_ours(&package.name));
        // Scripts and data files have one place for all Pythons.
        let current = Recorded::all_in(&venv.site_packages());
        let in_use: BTreeSet<PathBuf> = current
            .iter()
            .chain(&others)
            .flat_map(Recorded::files)
            .collect();
        for package in ours {
            let files = package.files().into_iter();
            remove_files(
                &venv.folder,
                files.filter(|file| !in_use.contains(file) && !file.starts_with(&package.folder)),
            )?;
            remove(&package.folder)?;
        }
        for entry in files::children(&site) {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if UNRECORDED.iter().any(|start| name.starts_with(start)) {
                remove(&entry)?;
            }
        }
        let _holds_more = std::fs::remove_dir(&site);
        if std::fs::remove_dir(&library).is_err() {
            let mut places =
                (1..).map(|number| venv.folder.join(SET_ASIDE).join(number.to_string()));
            let free = places.find(|place| !place.exists()).unwrap_or_default();
            rename(
                &library,
                &free
                    .join("lib")
                    .join(library.file_name().unwrap_or_default()),
            )?;
            set_aside.push(free);
        }
    }
    Ok(set_aside)
}

fn other_libraries(venv: &Venv) -> Vec<PathBuf> {
    let is_for_another = |library: &PathBuf| {
        let name = library.file_name().unwrap_or_default().to_string_lossy();
        let python = name
            .parse::<Python>()
            .ok()
            .filter(|_| name.starts_with("python"));
        python.is_some_and(|python| python.series() != venv.python.series())
            && !library.is_symlink()
    };
    files::children(&venv.folder.join("lib"))
        .into_iter()
        .filter(is_for_another)
        .collect()
}
