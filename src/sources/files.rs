//! Reading and writing the user's files.

use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};

const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Reads text as editors and PowerShell save it: UTF-8 or UTF-16, with or without a BOM.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::io("read", path, cause))?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(Error::input(format!(
            "{} is larger than 64 MiB",
            path.display()
        )));
    }
    decode(&bytes).ok_or_else(|| {
        Error::input(format!(
            "{} is neither UTF-8 nor UTF-16 text",
            path.display()
        ))
        .with_hint("save it as UTF-8")
    })
}

/// Byte for byte, so that its line ends stay.
pub fn read_for_editing(path: &Path) -> Result<String> {
    std::fs::read_to_string(path)
        .map_err(|cause| Error::io("read", path, cause).with_hint("save it as UTF-8"))
}

fn decode(bytes: &[u8]) -> Option<String> {
    // A BOM outranks this. Format 1 also allows UTF-16 without one.
    let encoding = match bytes {
        [1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, _, is_malformed) = encoding.decode(bytes);
    (!is_malformed).then(|| normalized(&text))
}

/// Without a BOM, and with Unix line ends.
pub fn normalized(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// Where a path leads through any links, whether or not there is a file yet.
pub fn real_path(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let target = std::fs::read_link(path).map_or(path.to_owned(), |target| {
        path.with_file_name("").join(target)
    });
    let folder = Path::new(".")
        .join(target.with_file_name(""))
        .canonicalize();
    match (folder, target.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => target,
    }
}

/// Replaces `path` in one step, so that a crash or a full disk leaves the old file whole. A link is written through.
///
/// This is for stacklock's own files. One that the user names goes through `output::Output`.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let real = real_path(path);
    let write = || {
        stage(&real, contents)?
            .persist(&real)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::io("write", path, cause))
}

/// The next contents of `path`, safely on its disk and with its permissions. A rename is all that is left to do.
pub fn stage(path: &Path, contents: &[u8]) -> std::io::Result<tempfile::NamedTempFile> {
    let mut file = temporary_beside(path)?;
    if let Ok(old) = std::fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
        // Only root may give a file away, and only root's writes would take it from its owner.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// A temporary file that can be renamed to `path`, with the permissions of an ordinary new file.
pub fn temporary_beside(path: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    tempfile::Builder::new()
        .prefix(".stacklock-")
        .make_in(folder, |path| std::fs::File::create_new(path))
}

pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(&read_text(path)?, path)
}

pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|cause| Error::input(cause.message()).context(path.display()))
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension == wanted)
}

pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
