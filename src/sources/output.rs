//! The one way to write a file whose path the user has chosen. It replaces only what stacklock wrote.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::files;
use crate::base::error::{Error, Result};
use crate::formats::{lock, manifest};

/// What a command knows about the files that it may find in its way.
pub struct Output<'a> {
    /// The command's own inputs, by real path. Not even `--force` replaces one.
    pub inputs: &'a [PathBuf],
    /// Whether this command would have written the file that is there.
    pub is_ours: &'a (dyn Fn(&Path) -> bool + Sync),
    pub force: bool,
}

impl Output<'_> {
    pub fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        if is_stream(path) {
            let stream = std::fs::OpenOptions::new().append(true).open(path);
            return stream
                .and_then(|mut stream| stream.write_all(contents))
                .map_err(|cause| Error::io("write", path, cause));
        }
        self.check(path)?;
        files::write_atomically(path, contents)
    }

    /// Moves a finished file to `path`.
    pub fn rename(&self, finished: &Path, path: &Path) -> Result<()> {
        self.check(path)?;
        std::fs::rename(finished, path).map_err(|cause| Error::io("write", path, cause))
    }

    /// Fails as writing would, for a command that should not do long work first.
    pub fn check(&self, path: &Path) -> Result<()> {
        if is_stream(path) {
            return Ok(());
        }
        let real = files::real_path(path);
        let project_files = [manifest::FILE_NAME, manifest::PYPROJECT, lock::FILE_NAME];
        let is_project_file = project_files
            .iter()
            .any(|name| path.ends_with(name) || real.ends_with(name));
        if is_project_file || real.exists() && self.inputs.contains(&real) {
            let message = format!(
                "that would overwrite {}, which stacklock reads",
                path.display()
            );
            return Err(Error::input(message).with_hint("name another file"));
        }
        if real.is_dir() {
            return Err(
                Error::input(format!("{} is a folder", path.display())).with_hint("name a file")
            );
        }
        if real.exists() && !self.force && !(self.is_ours)(&real) {
            let message = format!(
                "that would overwrite {}, which this command did not write",
                path.display()
            );
            return Err(Error::input(message).with_hint("name another file, or pass --force"));
        }
        Ok(())
    }
}

/// A pipe or a device keeps nothing that could be lost. `/dev/stdout` is one even where it leads to a file.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|start| path.starts_with(start));
    is_descriptor || std::fs::metadata(path).is_ok_and(|about| !about.is_file() && !about.is_dir())
}
