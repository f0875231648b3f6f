//! Paths as values. Nothing here looks at the disk.

use super::text;
use std::path::{Path, PathBuf};

use url::Url;

/// `path` as seen from `folder`. Both are absolute.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    path_clean::clean(pathdiff::diff_paths(path, folder).unwrap_or(path.to_owned()))
}

pub fn local_path(url: &Url) -> Option<PathBuf> {
    url.to_file_path().ok().filter(|_| url.scheme() == "file")
}

/// An absolute path without `.`, `..` or empty parts.
pub fn normalize(path: &str) -> String {
    let mut normal = String::with_capacity(path.len());
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => normal.truncate(text::folder(&normal).len()),
            name => normal.extend(["/", name]),
        }
    }
    normal
}
