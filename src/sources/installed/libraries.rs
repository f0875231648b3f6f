//! The facts of libraries on disk.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::base::error::{Error, Kind, Result};
use crate::base::text;
use crate::extract::elf::{self, Detail, Plain};
use crate::model::facts::{self, Library, LibraryFile, WheelFacts};
use crate::sources::net::LocalFile;

pub fn read_facts(site_packages: &Path, paths: &BTreeSet<String>) -> Result<WheelFacts> {
    let mut facts = WheelFacts::default();
    for path in paths {
        match read_library(&site_packages.join(path)) {
            Ok(None) if facts::is_module_name(path) => facts
                .unreadable
                .push((path.to_owned(), facts::NOT_ELF.to_owned())),
            Ok(library) => facts.libraries.extend(library.map(|library| LibraryFile {
                path: path.to_owned(),
                library: Arc::new(library),
            })),
            // The comparison with RECORD reports it.
            Err(error) if error.is(Kind::Gone) => {}
            Err(error) => facts.unreadable.push((path.to_owned(), error.to_string())),
        }
    }
    Ok(facts)
}

pub fn read_library(path: &Path) -> Result<Option<Library>, Error> {
    elf::read_library(
        &mut Plain(&LocalFile::open(path)?),
        text::file_name(&path.to_string_lossy()),
        Detail::Exact,
    )
}
