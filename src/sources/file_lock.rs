//! Keeps two stacklock processes from changing the same files at once.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::base::error::{Error, Result};

/// The install script locks an environment through a file of the same name.
pub const FILE_NAME: &str = ".stacklock-lock";

/// An exclusive lock on a folder, held through a file in it.
///
/// The system releases it when its holder dies. A file, unlike the folder itself, can also be locked across the machines
/// that share a network disk. It is deleted on release, so whoever was waiting for it has to start over with a new one.
pub struct FolderLock {
    file: File,
    path: PathBuf,
}

impl FolderLock {
    /// Makes the folder if need be. `None` if it is read-only, so that nobody could change it, or cannot be locked at all.
    pub fn acquire(folder: &Path, on_wait: impl Fn()) -> Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        loop {
            let opened = std::fs::create_dir_all(folder).and_then(|()| {
                OpenOptions::new()
                    .read(true)
                    .append(true)
                    .create(true)
                    .open(&path)
            });
            let file = match opened {
                Ok(file) => file,
                Err(cause)
                    if matches!(
                        cause.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                    ) =>
                {
                    return Ok(None);
                }
                // The last holder has just removed the folder, which it had made.
                Err(cause)
                    if cause.kind() == ErrorKind::NotFound
                        && !folder.is_symlink()
                        && !path.is_symlink() =>
                {
                    continue;
                }
                Err(cause) => return Err(Error::io("write to", folder, cause)),
            };
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    on_wait();
                    file.lock()
                        .map_err(|cause| Error::io("lock", &path, cause))?;
                }
                // Some cluster file systems are mounted without locks.
                Err(TryLockError::Error(_)) => {
                    let _ = std::fs::remove_file(&path);
                    return Ok(None);
                }
            }
            let identity = |about: std::fs::Metadata| (about.dev(), about.ino());
            if std::fs::metadata(&path).map(identity).ok() == file.metadata().map(identity).ok() {
                return Ok(Some(Self { file, path }));
            }
        }
    }

    /// An empty input for a child process, which then holds the lock too. If stacklock is killed and the child goes on,
    /// the next run waits for it.
    pub fn as_input(lock: Option<&Self>) -> std::io::Result<Stdio> {
        match lock {
            Some(lock) => lock.file.try_clone().map(Stdio::from),
            None => Ok(Stdio::null()),
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // If either fails, the lock still ends with the process.
        let _ = std::fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}
