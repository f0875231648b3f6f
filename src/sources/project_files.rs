//! The project's files as one command sees them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::files;
use crate::base::error::Result;
use crate::base::sync::locked;

/// Reads the user's files, and remembers what it read.
///
/// That serves three ends. An edit can be solved before it is saved, since its text stands in for the file. A result is
/// saved only if what it was worked out from is still there. And no output can take the place of an input.
#[derive(Default)]
pub struct ProjectFiles {
    edit: Option<Edit>,
    /// By real path. `None` for a file that was looked for, and could not be read.
    seen: Mutex<BTreeMap<PathBuf, Option<String>>>,
}

/// The text that a file is going to have.
pub struct Edit {
    pub path: PathBuf,
    pub text: String,
}

impl ProjectFiles {
    /// `original` is the text that the edit was made from.
    pub fn with_edit(path: &Path, original: &str, text: String) -> Self {
        let path = files::real_path(path);
        let seen = BTreeMap::from([(path.clone(), Some(files::normalized(original)))]);
        Self {
            edit: Some(Edit { path, text }),
            seen: Mutex::new(seen),
        }
    }

    pub fn edit(&self) -> Option<&Edit> {
        self.edit.as_ref()
    }

    pub fn read_text(&self, path: &Path) -> Result<String> {
        let real = files::real_path(path);
        if let Some(edit) = self.edit.as_ref().filter(|edit| edit.path == real) {
            return Ok(files::normalized(&edit.text));
        }
        let text = files::read_text(path);
        locked(&self.seen)
            .entry(real)
            .or_insert_with(|| text.clone().ok());
        text
    }

    pub fn read_toml<T: serde::de::DeserializeOwned>(&self, path: &Path) -> Result<T> {
        files::parse_toml(&self.read_text(path)?, path)
    }

    /// Counts a file among the inputs, though something else reads it.
    pub fn note_input(&self, path: &Path) {
        locked(&self.seen)
            .entry(files::real_path(path))
            .or_insert_with(|| files::read_text(path).ok());
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        locked(&self.seen).keys().cloned().collect()
    }

    /// A file that is no longer as it was when it was first read.
    pub fn changed_file(&self) -> Option<PathBuf> {
        let seen = locked(&self.seen);
        let changed = seen
            .iter()
            .find(|(path, text)| files::read_text(path).ok() != **text);
        changed.map(|(path, _)| path.clone())
    }
}
