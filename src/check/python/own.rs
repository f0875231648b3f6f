//! The user's own files, as modules.
//!
//! Which folders are on Python's path is not known. So each file is named by its path, as `/src.app.main`, and an
//! import is tried in each folder that could be.

use rustc_hash::{FxHashMap, FxHashSet};

use super::site::Found;
use crate::base::text;
use crate::model::own_code::{OwnCode, OwnSource};
use crate::model::python::Text;

#[derive(Default)]
pub struct OwnModules<'a> {
    /// `None` is a folder without an `__init__.py`.
    by_name: FxHashMap<Text, Option<&'a OwnSource>>,
    /// The names of all files and folders, wherever they lie.
    anywhere: FxHashSet<&'a str>,
}

impl<'a> OwnModules<'a> {
    pub fn new(code: &'a OwnCode, sources: &'a [OwnSource]) -> Self {
        let mut modules = Self::default();
        for source in sources {
            let name = name_of(&source.path);
            for (end, _) in name.match_indices('.') {
                modules.by_name.entry(name[..end].into()).or_default();
            }
            modules.by_name.insert(name, Some(source));
        }
        modules.anywhere.extend(code.names.iter().map(Text::as_str));
        modules
    }

    pub fn find(&self, name: &str) -> Option<Found<'a>> {
        self.by_name.get(name).map(|source| Found::Own(*source))
    }

    /// The own module that `import name` in the file at `path` would find. A mere folder gives way to a package.
    pub fn imported_from(&self, path: &str, name: &str, is_installed: bool) -> Option<Text> {
        let mut folders = Vec::from_iter(path.rmatch_indices('/').map(|(end, _)| &path[..end]));
        folders.extend(["", "src"]);
        for folder in folders {
            let mut start = name_of_folder(folder);
            if matches!(self.by_name.get(&start), Some(Some(_))) && !folder.is_empty() {
                continue;
            }
            if !folder.is_empty() {
                start.push('.');
            }
            match self.by_name.get(&(start.clone() + text::stem(name))) {
                Some(None) if is_installed => {}
                // A script that is named after a library cannot mean itself.
                Some(Some(source)) if source.path == path && is_installed => {}
                Some(_) => return Some(start + name),
                None => {}
            }
        }
        None
    }

    /// Whether a change of `sys.path` could bring a module of this name into sight.
    pub fn has_anywhere(&self, name: &str) -> bool {
        self.anywhere.contains(name)
    }
}

pub fn name_of(path: &str) -> Text {
    let stem = path.strip_suffix(".py").unwrap_or(path);
    name_of_folder(stem.strip_suffix("/__init__").unwrap_or(stem))
}

fn name_of_folder(path: &str) -> Text {
    format!("/{}", path.replace('.', ":").replace('/', ".")).into()
}
