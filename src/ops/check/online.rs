//! Is every locked file still listed, served and not yanked, with the same hash and size?

use crate::base::error::{Kind, Result};
use crate::base::read_at::ReadAt;
use crate::base::sync::parallel_map;
use crate::formats::lock::{Difference, Lock, LockedPackage};
use crate::model::address::Address;
use crate::ops::workspace::Workspace;
use crate::report::check::FileChange;
use crate::sources::net::{Listed, RemoteFile};

pub fn changed_files(workspace: &Workspace, lock: &Lock) -> Result<Vec<Difference>> {
    let downloads: Vec<&LockedPackage> = lock
        .packages
        .iter()
        .filter(|package| package.is_download())
        .collect();
    let changes = parallel_map(&downloads, 16, |package| {
        if package.is_file() {
            change_of_file(workspace, lock, package)
        } else {
            change_of_archive(workspace, package)
        }
    })?;
    Ok(downloads
        .into_iter()
        .zip(changes)
        .filter_map(|(package, change)| Some(change?.of(package)))
        .collect())
}

fn change_of_file(
    workspace: &Workspace,
    lock: &Lock,
    package: &LockedPackage,
) -> Result<Option<FileChange>> {
    let Some(listed) = workspace.listed_file(package)? else {
        return Ok(Some(FileChange::Unlisted));
    };
    let Some(file) = open(workspace, &listed.address()?)? else {
        return Ok(Some(FileChange::Unserved));
    };
    if file.size() != package.size {
        let lists_old_hash = listed.sha256() == Some(&package.sha256);
        return Ok(Some(if lists_old_hash {
            FileChange::ReplacedUnderOldHash
        } else {
            FileChange::OtherSize(file.size())
        }));
    }
    // Without one hash from the index, only the bytes can tell.
    let sha256 = match listed.sha256() {
        Some(claimed) if !file.is_on_disk() => claimed.to_owned(),
        _ => file.sha256()?,
    };
    if sha256 != package.sha256 {
        return Ok(Some(FileChange::OtherHash(sha256)));
    }
    let is_pinned = lock
        .inputs
        .entries()
        .any(|(name, entry)| *name == package.name && entry.version.is_pin());
    Ok(listed.is_yanked.then_some(FileChange::Yanked { is_pinned }))
}

/// Only its bytes can tell of an archive that is on no index.
pub fn change_of_archive(
    workspace: &Workspace,
    package: &LockedPackage,
) -> Result<Option<FileChange>> {
    let Some(file) = open(workspace, &workspace.address(package)?)? else {
        return Ok(Some(FileChange::Unserved));
    };
    Ok((file.sha256()? != package.identity()).then_some(FileChange::OtherArchive))
}

/// Opens a file afresh. That it is gone is an answer; any other fault is not.
pub fn open(workspace: &Workspace, url: &Address) -> Result<Option<RemoteFile>> {
    match RemoteFile::open(
        &workspace.store.client,
        url,
        Listed::default(),
        workspace.store.cache.root(),
    ) {
        Err(error) if error.is(Kind::Gone) => Ok(None),
        opened => opened.map(Some),
    }
}
