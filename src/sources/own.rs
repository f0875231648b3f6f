//! The user's own Python files and notebooks.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use crate::base::error::{Error, Result};
use crate::base::sync::parallel_map;
use crate::base::{limits, paths, text};
use crate::extract::python;
use crate::formats::foreign::script::Block;
use crate::model::own_code::{OwnCode, OwnFile, Parsed};
use crate::model::python::{Detail, Text};

/// Tools write to these. One that is a Python package, or lies in one, is the user's all the same.
const BUILD_FOLDERS: [&str; 4] = ["build", "dist", "node_modules", "site-packages"];
/// A folder with one of these is an environment, a cache, or another project that its own lock speaks for.
const SIGNS_OF_OTHERS: [&str; 11] = [
    "pyvenv.cfg",
    "conda-meta",
    "CACHEDIR.TAG",
    "stack.toml",
    "stack.lock",
    "uv.lock",
    "pylock.toml",
    "poetry.lock",
    "pdm.lock",
    "Pipfile.lock",
    "pixi.lock",
];

/// All under `root`, apart from what git ignores, environments, caches, other projects and scripts with their own
/// dependencies.
pub fn read_folder(root: &Path) -> Result<OwnCode> {
    let mut code = OwnCode::default();
    let paths = Vec::from_iter(list(root, &mut code.files)?);
    let outcomes = parallel_map(&paths, 4, |path| Ok(read(root, path, false)))?;
    for (path, outcome) in paths.iter().zip(outcomes) {
        add(&mut code, path, outcome);
    }
    Ok(code)
}

/// One script that has its own dependencies.
pub fn read_script(path: &Path) -> OwnCode {
    let mut code = OwnCode::default();
    let folder = Path::new(".").join(path).with_file_name("");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    add(&mut code, &name, read(&folder, &name, true));
    for neighbour in super::files::children(&folder) {
        let stem = neighbour.file_stem().unwrap_or_default().to_string_lossy();
        code.names.insert(stem.into());
    }
    code
}

fn add(code: &mut OwnCode, path: &str, (file, digest): (Option<OwnFile>, u128)) {
    code.names
        .extend(path.split('/').map(|part| Text::from(text::stem(part))));
    code.files.extend(file);
    let so_far = [code.digest, digest, xxh3_128(path.as_bytes())];
    code.digest = xxh3_128(so_far.map(u128::to_le_bytes).as_flattened());
}

fn list(root: &Path, unread: &mut Vec<OwnFile>) -> Result<BTreeSet<String>> {
    let mut walker = ignore::WalkBuilder::new(root);
    // What differs between two checkouts must not change the lock.
    walker
        .require_git(false)
        .git_global(false)
        .git_exclude(false)
        .parents(false)
        .follow_links(true)
        .filter_entry(|entry| {
            !entry.file_type().is_some_and(|it| it.is_dir()) || is_own_folder(entry)
        });
    let mut found = BTreeSet::new();
    for (count, entry) in walker.build().enumerate() {
        if count > limits::OWN_ENTRIES {
            return Err(too_many(limits::OWN_ENTRIES, "files"));
        }
        let relative = |path: &Path| paths::relative(path, root).to_string_lossy().into_owned();
        match entry {
            Ok(entry)
                if entry.file_type().is_some_and(|it| it.is_file()) && is_code(entry.path()) =>
            {
                found.insert(relative(entry.path()));
            }
            Err(error) => {
                if let Some(path) = forbidden(&error) {
                    unread.push(forbidden_file(&relative(path)));
                }
            }
            Ok(_) => {}
        }
        if found.len() > limits::OWN_SOURCES {
            return Err(too_many(limits::OWN_SOURCES, "Python files and notebooks"));
        }
    }
    unread.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// A link that leads nowhere, or in a circle, hides no code.
fn forbidden(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithDepth { err, .. } => forbidden(err),
        ignore::Error::WithPath { path, err } => {
            (err.io_error()?.kind() == std::io::ErrorKind::PermissionDenied).then_some(path)
        }
        _ => None,
    }
}

fn too_many(limit: usize, what: &str) -> Error {
    Error::input(format!(
        "the project has more than the limit of {limit} {what}"
    ))
    .with_hint("list the folders that hold no code of yours in .gitignore or .ignore")
}

fn is_code(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| it == "py" || it == "ipynb")
}

/// A link to a folder mostly leads to data, so it is followed only to a package.
fn is_own_folder(entry: &ignore::DirEntry) -> bool {
    let folder = entry.path();
    let is_package = |folder: &Path| folder.join("__init__.py").is_file();
    if entry.path_is_symlink() && !is_package(folder) {
        return false;
    }
    if BUILD_FOLDERS.iter().any(|name| entry.file_name() == *name) {
        return is_package(folder) || folder.parent().is_some_and(is_package);
    }
    !SIGNS_OF_OTHERS
        .iter()
        .any(|name| folder.join(name).exists())
}

/// The file, unless it is a script with its own dependencies, and a digest of it.
fn read(root: &Path, path: &str, is_the_script: bool) -> (Option<OwnFile>, u128) {
    let is_notebook = path.ends_with(".ipynb");
    let limit = if is_notebook {
        limits::NOTEBOOK_BYTES
    } else {
        limits::PYTHON_BYTES
    };
    let file = root.join(path);
    if std::fs::metadata(&file).is_ok_and(|about| about.len() > limit) {
        let reason = format!("it is larger than {} MiB", limit >> 20);
        return (Some(OwnFile::new(path, || Parsed::unread(reason))), 1);
    }
    let Ok(bytes) = std::fs::read(file) else {
        return (Some(forbidden_file(path)), 0);
    };
    let digest = xxh3_128(&bytes);
    let file = if is_notebook {
        // Its outputs may be far larger than its code, so they are not kept for later.
        let parsed = parse_notebook(&bytes);
        Some(OwnFile::new(path, || parsed))
    } else if is_the_script || !has_own_dependencies(&bytes) {
        Some(OwnFile::new(path, move || parse_module(&bytes)))
    } else {
        None
    };
    (file, digest)
}

fn forbidden_file(path: &str) -> OwnFile {
    OwnFile::new(path, || Parsed::unread("it cannot be opened"))
}

fn parse_module(bytes: &[u8]) -> Parsed {
    match python::read(bytes, Detail::Whole) {
        Ok(module) => Parsed {
            module: Some(Arc::new(module)),
            ..Parsed::default()
        },
        Err(reason) => Parsed::unread(reason),
    }
}

fn parse_notebook(bytes: &[u8]) -> Parsed {
    let notebook = match python::read_notebook(bytes) {
        Ok(notebook) => notebook,
        Err(reason) => return Parsed::unread(reason),
    };
    let cells = text::join(&notebook.unread_cells, ", ");
    Parsed {
        module: Some(Arc::new(notebook.module)),
        cell_starts: notebook.cell_starts,
        gap: (!cells.is_empty()).then(|| format!("cell {cells} is not valid Python")),
    }
}

fn has_own_dependencies(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"# /// script").is_some()
        && Block::find(&String::from_utf8_lossy(bytes)).is_some()
}
