//! The user's own Python files and notebooks.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use super::python::{Module, Text};
use crate::base::error::Result;
use crate::base::sync::parallel_map;

#[derive(Clone, Default, Hash)]
pub struct OwnCode {
    pub files: Vec<OwnFile>,
    /// The name of each module and each folder of modules, wherever it lies, and of the packages of parts that are
    /// not selected. An import of one of these is no mistake.
    pub names: BTreeSet<Text>,
    /// Changes with any of the files.
    pub digest: u128,
}

/// It is parsed only when a walk needs it, which it does not if the cache knows the verdict.
#[derive(Clone)]
pub struct OwnFile {
    pub path: String,
    /// Otherwise it counts only if another file imports it.
    pub is_a_start: bool,
    parsed: Arc<LazyLock<Parsed, Parse>>,
}

type Parse = Box<dyn FnOnce() -> Parsed + Send>;

#[derive(Default)]
pub struct Parsed {
    pub module: Option<Arc<Module>>,
    /// For a notebook: the line of `module` at which each cell begins.
    pub cell_starts: Vec<u32>,
    /// Why the file, or a part of it, is not checked.
    pub gap: Option<String>,
}

/// A file that could be parsed.
pub struct OwnSource {
    pub path: String,
    pub module: Arc<Module>,
    pub cell_starts: Vec<u32>,
    pub is_a_start: bool,
}

impl OwnFile {
    pub fn new(path: &str, parse: impl FnOnce() -> Parsed + Send + 'static) -> Self {
        Self {
            path: path.to_owned(),
            is_a_start: true,
            parsed: Arc::new(LazyLock::new(Box::new(parse))),
        }
    }

    pub fn gap(&self) -> Option<&String> {
        self.parsed.gap.as_ref()
    }

    fn source(&self) -> Option<OwnSource> {
        Some(OwnSource {
            path: self.path.clone(),
            module: self.parsed.module.clone()?,
            cell_starts: self.parsed.cell_starts.clone(),
            is_a_start: self.is_a_start,
        })
    }
}

/// Its contents are in the digest of all.
impl Hash for OwnFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.path, self.is_a_start).hash(state);
    }
}

impl OwnCode {
    pub fn sources(&self) -> Result<Vec<OwnSource>> {
        let sources = parallel_map(&self.files, 4, |file| Ok(file.source()))?;
        Ok(sources.into_iter().flatten().collect())
    }
}

impl Parsed {
    pub fn unread(reason: impl Into<String>) -> Self {
        Self {
            gap: Some(reason.into()),
            ..Self::default()
        }
    }
}
