//! A project's manifest and lock, on disk.

use std::path::{Path, PathBuf};

use super::project_files::ProjectFiles;
use crate::base::error::{Kind, Result};
use crate::base::hash;
use crate::formats::base::Record;
use crate::formats::lock::{self, Stored};
use crate::model::location::Location;

/// The nearest folder at or above `start` that holds a file of this name.
pub fn find(start: &Path, file_name: &str) -> Option<PathBuf> {
    std::path::absolute(start)
        .ok()?
        .ancestors()
        .find(|folder| folder.join(file_name).is_file())
        .map(Path::to_owned)
}

pub fn read_lock(files: &ProjectFiles, folder: &Path) -> Result<Stored> {
    let path = folder.join(lock::FILE_NAME);
    match files.read_text(&path) {
        Err(_) if !path.exists() => Ok(Stored::Absent),
        Err(error) if error.is(Kind::Input) => Ok(Stored::Unreadable(error.to_string())),
        text => lock::parse(&text?),
    }
}

pub fn read_base(files: &ProjectFiles, root: &Path, file: &Location) -> Result<(Record, String)> {
    let path = root.join(file.to_string());
    let text = files
        .read_text(&path)
        .map_err(|error| error.with_hint("run `stacklock record` in the image to write it"))?;
    Ok((
        Record::parse(&text).map_err(|error| error.context(path.display()))?,
        hash::sha256(text.as_bytes()),
    ))
}
