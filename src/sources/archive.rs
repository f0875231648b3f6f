//! A source archive that is no release of its project, such as a repository's `main.zip`.

use std::path::Path;
use std::sync::Arc;

use super::folder;
use super::net::{Listed, RemoteFile};
use super::store::Store;
use crate::base::error::{Error, Result};
use crate::base::pep::{Metadata, PackageName};
use crate::base::text;
use crate::extract::sdist;
use crate::model::address::Address;
use crate::model::source::Subdirectory;

/// The archive's sha256, and what the project in it says of itself. None of its code is run.
pub fn read(
    store: &Store,
    address: &Address,
    name: &PackageName,
    subdirectory: Option<&Subdirectory>,
) -> Result<(String, Metadata)> {
    let file = RemoteFile::open(
        &store.client,
        address,
        Listed::default(),
        store.cache.root(),
    )?;
    let sha256 = file.sha256()?;
    let folder = subdirectory.map(ToString::to_string).unwrap_or_default();
    let settings = sdist::settings_in(Arc::new(file), address.expose().path(), &folder);
    let metadata = settings.and_then(|settings| folder::describe(&settings, name));
    Ok((sha256, metadata.map_err(|error| error.context(address))?))
}

/// Puts the archive on disk for `build`.
pub fn with_download<T>(
    store: &Store,
    address: &Address,
    build: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let folder =
        tempfile::tempdir().map_err(|cause| Error::io("create", &std::env::temp_dir(), cause))?;
    let path = folder.path().join(text::file_name(address.expose().path()));
    let mut file =
        std::fs::File::create_new(&path).map_err(|cause| Error::io("write", &path, cause))?;
    store.client.download(address, &mut file, None)?;
    build(&path)
}
