//! The user's own Python files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::base::{limits, paths, text};
use crate::extract::python;
use crate::model::imports::OwnSource;
use crate::model::python::Text;

const BUILD_FOLDERS: [&str; 4] = ["build", "dist", "node_modules", "site-packages"];

/// Those under `root`, apart from what git ignores, environments, caches and other projects with a lock of their own.
/// A file that is no valid Python is its author's concern, and is passed over.
pub fn sources(root: &Path) -> Vec<OwnSource> {
    let is_foreign = |entry: &ignore::DirEntry| {
        let has = |name: &&str| entry.path().join(name).exists();
        entry.file_type().is_some_and(|kind| kind.is_dir())
            && (BUILD_FOLDERS.iter().any(|name| entry.file_name() == *name)
                || [
                    "pyvenv.cfg",
                    "conda-meta",
                    "CACHEDIR.TAG",
                    "stack.toml",
                    "stack.lock",
                ]
                .iter()
                .any(has))
    };
    let mut walker = ignore::WalkBuilder::new(root);
    // What differs between two checkouts must not change the lock.
    walker
        .require_git(false)
        .git_global(false)
        .git_exclude(false)
        .parents(false)
        .sort_by_file_name(Ord::cmp);
    let entries = walker
        .filter_entry(move |entry| !is_foreign(entry))
        .build()
        .flatten()
        .take(20 * limits::OWN_SOURCES);
    let files = entries.filter(|entry| {
        entry.file_type().is_some_and(|kind| kind.is_file())
            && super::files::has_extension(entry.path(), "py")
    });
    let paths: BTreeSet<String> = files
        .take(limits::OWN_SOURCES)
        .map(|entry| {
            paths::relative(entry.path(), root)
                .to_string_lossy()
                .into_owned()
        })
        .collect();
    let mut by_folder: BTreeMap<&str, Arc<BTreeSet<Text>>> = BTreeMap::new();
    let mut sources = Vec::new();
    for path in &paths {
        let neighbours = by_folder
            .entry(text::folder(path))
            .or_insert_with_key(|folder| Arc::new(neighbours(folder, &paths)));
        let is_small = std::fs::metadata(root.join(path))
            .is_ok_and(|about| about.len() <= limits::PYTHON_BYTES);
        if let Some(Ok(module)) = is_small
            .then(|| std::fs::read(root.join(path)).ok())
            .flatten()
            .map(|bytes| python::read(&bytes))
        {
            sources.push(OwnSource {
                path: path.clone(),
                module: Arc::new(module),
                neighbours: neighbours.clone(),
            });
        }
    }
    sources
}

/// Any folder on the way to a file may be on Python's path, unless it is a package.
fn neighbours(folder: &str, paths: &BTreeSet<String>) -> BTreeSet<Text> {
    let ancestors = folder
        .match_indices('/')
        .map(|(end, _)| &folder[..end])
        .chain([folder, "src"])
        .map(|folder| format!("{folder}/"));
    let starts = ancestors
        .filter(|start| !paths.contains(&format!("{start}__init__.py")))
        .chain([String::new()]);
    let names = starts.flat_map(|start| {
        paths
            .iter()
            .filter_map(move |path| path.strip_prefix(&start)?.split(['/', '.']).next())
    });
    names.map(Text::from).collect()
}
