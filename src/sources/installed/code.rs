//! The Python facts of files on disk.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::{limits, text};
use crate::extract::elf::Plain;
use crate::extract::python;
use crate::model::facts::InstalledFile;
use crate::model::python::ImportUse;
use crate::model::python::{Declaration, Detail, ExtensionStrings, Module};
use crate::sources::net::LocalFile;
use crate::stack::Code;

pub struct InstalledCode {
    pub site: PathBuf,
    pub entry_points: String,
}

impl InstalledCode {
    fn read(&self, file: &InstalledFile, detail: Detail) -> Result<Arc<Module>, String> {
        let path = self.site.join(&file.path);
        if std::fs::metadata(&path).is_ok_and(|about| about.len() > limits::PYTHON_BYTES) {
            return Err(python::too_large());
        }
        let bytes = std::fs::read(path).map_err(|cause| cause.to_string())?;
        python::read(&bytes, detail).map(Arc::new)
    }
}

/// A file that is gone or damaged is told of by the comparison with RECORD.
impl Code for InstalledCode {
    fn module(&self, file: &InstalledFile, _: bool) -> Result<Result<Arc<Module>, String>> {
        Ok(self.read(file, Detail::Outline))
    }

    fn whole_module(&self, file: &InstalledFile) -> Result<Result<Arc<Module>, String>> {
        Ok(self.read(file, Detail::Whole))
    }

    fn path_folders(&self, file: &InstalledFile) -> Result<Vec<String>> {
        let listed = std::fs::read(self.site.join(&file.path)).unwrap_or_default();
        Ok(python::path_folders(&listed))
    }

    fn extension_strings(&self, path: &str, _: u64) -> Result<Option<Arc<ExtensionStrings>>> {
        let extension_strings = LocalFile::open(&self.site.join(path))
            .and_then(|file| python::extension_strings(&mut Plain(&file), text::file_name(path)));
        Ok(extension_strings.ok().map(Arc::new))
    }

    fn declarations(&self, path: &str) -> Result<Arc<Vec<Declaration>>> {
        Ok(Arc::new(python::declarations(
            path,
            &std::fs::read(self.site.join(path)).unwrap_or_default(),
        )))
    }

    fn mentions(&self, files: &[InstalledFile], text: &str) -> Result<bool> {
        let sources = files.iter().filter(|file| file.path.ends_with(".py"));
        let mut contents =
            sources.filter_map(|file| std::fs::read(self.site.join(&file.path)).ok());
        Ok(contents.any(|source| memchr::memmem::find(&source, text.as_bytes()).is_some()))
    }

    fn import_use(&self, files: &[InstalledFile], module: &str) -> Result<ImportUse> {
        let mut found = ImportUse::Never;
        for file in files.iter().filter(|file| file.path.ends_with(".py")) {
            if let Ok(source) = std::fs::read(self.site.join(&file.path))
                && source.len() as u64 <= limits::PYTHON_BYTES
            {
                found = found.max(python::import_use(&source, module));
            }
            if found == ImportUse::Unguarded {
                break;
            }
        }
        Ok(found)
    }

    fn scripts(&self) -> Result<Vec<String>> {
        Ok(python::script_modules(&self.entry_points))
    }
}
