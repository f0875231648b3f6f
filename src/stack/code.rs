//! Access to a package's Python files.

use std::sync::Arc;

use crate::base::error::Result;
use crate::model::facts::InstalledFile;
use crate::model::python::{Declaration, ExtensionStrings, ImportUse, Module};

/// Reads one package's files, as far as they are asked for.
pub trait Code: Send + Sync {
    /// The module, or why it is not checked. With `will_run`, what it imports will be asked for next.
    fn module(&self, file: &InstalledFile, will_run: bool) -> Result<Result<Arc<Module>, String>>;

    /// The same, with its methods.
    fn whole_module(&self, file: &InstalledFile) -> Result<Result<Arc<Module>, String>> {
        self.module(file, false)
    }

    /// A hint: `whole_module` will be asked for.
    fn expect_whole(&self, _file: &InstalledFile) {}

    /// The folders that a `.pth` file puts on Python's path.
    fn path_folders(&self, _file: &InstalledFile) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// A hint: a name will be searched for in this module, and in all that it imports `*` from.
    fn expect_search(&self, _file: &InstalledFile) {}

    /// `None` if that would take fetching more than `budget` bytes.
    fn extension_strings(
        &self,
        _path: &str,
        _budget: u64,
    ) -> Result<Option<Arc<ExtensionStrings>>> {
        Ok(None)
    }

    /// Those of a header.
    fn declarations(&self, _path: &str) -> Result<Arc<Vec<Declaration>>> {
        Ok(Arc::default())
    }

    /// Whether any of the Python files among `files` has this text.
    fn mentions(&self, _files: &[InstalledFile], _text: &str) -> Result<bool> {
        Ok(false)
    }

    /// How the Python files among `files` import a top-level module. Where that is not known, it is without a guard.
    fn import_use(&self, _files: &[InstalledFile], _module: &str) -> Result<ImportUse> {
        Ok(ImportUse::Unguarded)
    }

    /// Whether installing it may add modules that are not among its files.
    fn builds_more(&self) -> bool {
        false
    }

    /// The modules that its programs start.
    fn scripts(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
