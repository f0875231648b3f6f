//! The modules that a source archive will install, where its files make that plain.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::archive;
use crate::base::error::{Kind, Result};
use crate::base::read_at::ReadAt;
use crate::base::text;

const COMPILED: [&str; 8] = [".c", ".cc", ".cpp", ".cu", ".pyx", ".rs", ".so", ".proto"];

pub struct PythonFiles {
    /// By installed path.
    pub texts: BTreeMap<String, String>,
    /// Whether the build may add modules to these.
    pub builds_more: bool,
}

/// `None` if nothing tells which files are installed.
pub fn python_files(source: Arc<dyn ReadAt>, filename: &str) -> Result<Option<PythonFiles>> {
    let builds_more = Cell::new(false);
    let is_wanted = |path: &str| {
        builds_more.set(builds_more.get() || COMPILED.iter().any(|end| path.ends_with(end)));
        path.ends_with(".py") || path.ends_with(".egg-info/top_level.txt")
    };
    let files = match archive::read(source, filename, is_wanted) {
        Err(error) if !error.is(Kind::Network) => return Ok(None),
        files => files?,
    };
    Ok(installed(&files).map(|texts| PythonFiles {
        texts,
        builds_more: builds_more.get(),
    }))
}

fn installed(files: &BTreeMap<String, String>) -> Option<BTreeMap<String, String>> {
    let (list, names) = files
        .iter()
        .find(|(path, _)| path.ends_with("top_level.txt"))?;
    let root = text::folder(text::folder(list));
    let below_root = files
        .iter()
        .filter_map(|(path, text)| Some((path.strip_prefix(root)?.trim_start_matches('/'), text)));
    let is_in = |path: &str, name: &str| {
        path.split(['/', '.']).next() == Some(name) && path.ends_with(".py")
    };
    let found = below_root.filter(|(path, _)| names.lines().any(|name| is_in(path, name)));
    let found: BTreeMap<String, String> = found
        .map(|(path, text)| (path.to_owned(), text.clone()))
        .collect();
    names
        .split_whitespace()
        .all(|name| found.keys().any(|path| is_in(path, name)))
        .then_some(found)
}
