//! The Python facts of a source archive.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::wheel::Read;
use crate::base::error::Result;
use crate::extract::python;
use crate::extract::sdist::PythonFiles;
use crate::model::facts::{InstalledFile, WheelFacts};
use crate::model::python::Detail;
use crate::stack::Code;

/// The modules that a source archive copies.
#[derive(Serialize, Deserialize)]
pub struct SourceCode {
    by_path: BTreeMap<String, Read>,
    builds_more: bool,
}

impl SourceCode {
    pub fn of(PythonFiles { texts, builds_more }: PythonFiles) -> Self {
        let read = texts.into_iter().map(|(path, text)| {
            (
                path,
                python::read(text.as_bytes(), Detail::Whole).map(Arc::new),
            )
        });
        Self {
            by_path: read.collect(),
            builds_more,
        }
    }

    pub fn outline(&self) -> WheelFacts {
        WheelFacts {
            files: self
                .by_path
                .keys()
                .map(|path| InstalledFile {
                    path: path.clone(),
                    crc32: 0,
                })
                .collect(),
            ..WheelFacts::default()
        }
    }
}

impl Code for SourceCode {
    fn module(&self, file: &InstalledFile, _: bool) -> Result<Read> {
        Ok(self
            .by_path
            .get(&file.path)
            .cloned()
            .unwrap_or_else(|| Ok(Arc::default())))
    }

    fn builds_more(&self) -> bool {
        self.builds_more
    }
}
