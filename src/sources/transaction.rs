//! Saves a manifest and its lock, so that both are old or both are new.
//!
//! No system call replaces two files at once. So both are first written beside their places, where a full disk does no
//! harm, and two renames are all that is left. Signals wait for those. If a kill or a power cut comes between them, the
//! new lock is still there under its pending name, and the next command puts it in place.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::file_lock::FolderLock;
use super::files;
use super::project_files::{Edit, ProjectFiles};
use crate::base::error::{Error, Result};
use crate::formats::lock;

const PENDING_LOCK: &str = ".stack.lock.new";

#[must_use]
pub enum Saved {
    Done,
    /// Nothing was saved, because this file has changed since it was read.
    Outdated(PathBuf),
}

/// Saves the edit that `project` holds, if any, and `lock_text`, if any.
pub fn save(root: &Path, project: &ProjectFiles, lock_text: Option<&str>) -> Result<Saved> {
    let _others_wait = FolderLock::acquire(root, || ())?;
    let lock_path = files::real_path(&root.join(lock::FILE_NAME));
    let stage = |path: &Path, text: &str| {
        files::stage(path, text.as_bytes()).map_err(|cause| Error::io("write", path, cause))
    };
    let edit = project.edit();
    let new_manifest = edit
        .map(|Edit { path, text }| stage(path, text))
        .transpose()?;
    let new_lock = lock_text.map(|text| stage(&lock_path, text)).transpose()?;
    // As late as can be, since an editor takes no lock.
    if let Some(changed) = project.changed_file() {
        return Ok(Saved::Outdated(changed));
    }
    let put = |file: tempfile::NamedTempFile, path: &Path| {
        file.persist(path)
            .map(drop)
            .map_err(|failure| Error::io("write", path, failure.error))
    };
    match (new_manifest.zip(edit), new_lock) {
        (None, None) => {}
        (None, Some(lock)) => put(lock, &lock_path)?,
        (Some((manifest, edit)), None) => put(manifest, &edit.path)?,
        (Some((manifest, edit)), Some(lock)) => without_interruption(|| {
            let pending = pending_lock(root);
            put(lock, &pending)?;
            if let Err(error) = put(manifest, &edit.path) {
                let _ = std::fs::remove_file(&pending);
                return Err(error);
            }
            std::fs::rename(&pending, &lock_path)
                .map_err(|cause| Error::io("write", &lock_path, cause))
        })?,
    }
    Ok(Saved::Done)
}

/// Ends a `save` that was cut off. `is_due` is given the text of the pending lock, and tells whether its manifest was saved.
pub fn recover(root: &Path, is_due: impl FnOnce(&str) -> Result<bool>) -> Result<()> {
    let pending = pending_lock(root);
    if !pending.exists() {
        return Ok(());
    }
    let _others_wait = FolderLock::acquire(root, || ())?;
    // It may have been a running command's.
    if !pending.exists() {
        return Ok(());
    }
    let lock_path = files::real_path(&root.join(lock::FILE_NAME));
    let ended = if is_due(&files::read_text(&pending)?)? {
        std::fs::rename(&pending, &lock_path)
    } else {
        std::fs::remove_file(&pending)
    };
    ended.map_err(|cause| Error::io("write", &lock_path, cause))
}

/// Changes one of the user's files as it is at this moment. `change` is given its very text, or nothing if it is absent.
pub fn edit_file(path: &Path, change: impl Fn(&str) -> Result<String>) -> Result<()> {
    let _others_wait = FolderLock::acquire(&Path::new(".").join(path.with_file_name("")), || ())?;
    let before = if path.exists() {
        files::read_for_editing(path)?
    } else {
        String::new()
    };
    let after = change(&before)?;
    if after == before {
        Ok(())
    } else {
        files::write_atomically(path, after.as_bytes())
    }
}

fn pending_lock(root: &Path) -> PathBuf {
    files::real_path(&root.join(lock::FILE_NAME)).with_file_name(PENDING_LOCK)
}

/// A signal that would end the process during `work` ends it right after.
fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    let is_done = Arc::new(AtomicBool::new(false));
    let received = Arc::new(AtomicUsize::new(0));
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        // Without a handler, `recover` is still there.
        let _ = signal_hook::flag::register_conditional_default(signal, is_done.clone());
        let _ = signal_hook::flag::register_usize(signal, received.clone(), signal as usize);
    }
    let result = work();
    is_done.store(true, SeqCst);
    if let signal @ 1.. = received.load(SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
    result
}
