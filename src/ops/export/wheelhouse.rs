//! A folder of the locked files. A file gets its name only once its hash is verified.

use std::fs::{File, OpenOptions};
use std::io::Seek;
use std::path::Path;

use crate::base::error::{Error, Kind, Result};
use crate::base::hash;
use crate::base::sync::parallel_map;
use crate::formats::lock::{Lock, LockedPackage};
use crate::ops::workspace::Workspace;
use crate::report::download::Status;
use crate::sources::output::Output;

/// About how much is left to fetch.
pub fn missing_bytes(packages: &[&LockedPackage], folder: &Path) -> u64 {
    let held = |name: &str| std::fs::metadata(folder.join(name)).map_or(0, |about| about.len());
    let missing = packages.iter().map(|package| {
        package
            .size
            .saturating_sub(held(&package.filename).max(held(&partial_name(package))))
    });
    missing.fold(0, u64::saturating_add)
}

/// Two targets may have different files of one name, and one folder cannot hold both.
pub fn check_room(lock: &Lock, packages: &[&LockedPackage], folder: &Path) -> Result<()> {
    let is_rival = |other: &&LockedPackage| {
        packages
            .iter()
            .any(|package| package.filename == other.filename && package.sha256 != other.sha256)
    };
    match lock
        .packages
        .iter()
        .filter(is_rival)
        .find(|other| is_present(other, folder))
    {
        Some(other) => Err(Error::input(format!(
            "{} holds another target's {}",
            folder.display(),
            other.filename
        ))
        .with_hint("download each target to a folder of its own")),
        None => Ok(()),
    }
}

fn is_present(package: &LockedPackage, folder: &Path) -> bool {
    File::open(folder.join(&package.filename)).is_ok_and(|file| has_hash(&file, package))
}

fn has_hash(mut file: &File, package: &LockedPackage) -> bool {
    file.rewind()
        .and_then(|()| hash::sha256_of_reader(file))
        .is_ok_and(|actual| actual == package.sha256)
}

pub fn download(
    workspace: &Workspace,
    packages: &[&LockedPackage],
    folder: &Path,
    force: bool,
) -> Result<Vec<Status>> {
    // A file that has a locked name and another hash may be the user's own build.
    let output = Output {
        inputs: &workspace.inputs(),
        is_ours: &|_| false,
        force,
    };
    std::fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, cause))?;
    parallel_map(packages, 6, |package| {
        match fetch(workspace, package, folder, &output) {
            Err(error) if error.is(Kind::Gone) => Ok(Status::Gone),
            status => status,
        }
    })
}

fn partial_name(package: &LockedPackage) -> String {
    format!(".{}.part", package.sha256)
}

fn fetch(
    workspace: &Workspace,
    package: &LockedPackage,
    folder: &Path,
    output: &Output<'_>,
) -> Result<Status> {
    let (path, partial) = (
        folder.join(&package.filename),
        folder.join(partial_name(package)),
    );
    if is_present(package, folder) {
        return Ok(Status::Present);
    }
    output.check(&path)?;
    let url = workspace.address(package)?;
    let io_error = |cause| Error::io("write", &partial, cause);
    let mut file = OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(&partial)
        .map_err(io_error)?;
    // Another run may be filling the same file.
    if file.try_lock().is_err() && file.lock().is_ok() && is_present(package, folder) {
        return Ok(Status::Present);
    }
    // What an earlier run left may be bad, so a resumed download gets a second try from the start.
    let tries = if file.metadata().map_err(io_error)?.len() > 0 {
        2
    } else {
        1
    };
    for _ in 0..tries {
        workspace
            .store
            .client
            .download(&url, &mut file, Some(package.size))?;
        if has_hash(&file, package) {
            file.sync_all().map_err(io_error)?;
            output.rename(&partial, &path)?;
            return Ok(Status::Downloaded);
        }
        file.set_len(0).map_err(io_error)?;
    }
    std::fs::remove_file(&partial).map_err(io_error)?;
    Ok(Status::Mismatch)
}
