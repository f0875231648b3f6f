//! What a project's folder says of itself. None of its code is run.

use std::collections::BTreeMap;
use std::path::Path;

use super::project_files::ProjectFiles;
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::base::pep::{Metadata, PackageName};
use crate::extract::sdist;
use crate::model::knowledge::projects;
use crate::model::source::unknown_version;

/// An egg-info is left out: in a working folder it is whatever the last install left.
fn settings(files: &ProjectFiles, folder: &Path) -> Result<BTreeMap<String, String>> {
    let present = sdist::TOP_LEVEL
        .into_iter()
        .filter(|name| folder.join(name).is_file());
    present
        .map(|name| Ok((name.to_owned(), files.read_text(&folder.join(name))?)))
        .collect()
}

pub fn name(folder: &Path) -> Option<PackageName> {
    sdist::stated(&settings(&ProjectFiles::default(), folder).ok()?, "name")
}

pub fn metadata(files: &ProjectFiles, folder: &Path, name: &PackageName) -> Result<Metadata> {
    if !folder.is_dir() {
        return Err(Error::input("there is no such folder")
            .with_hint(format!("correct the source of {name}")));
    }
    describe(&settings(files, folder)?, name)
}

/// `settings` are the files that describe a project, by their names.
pub fn describe(settings: &BTreeMap<String, String>, name: &PackageName) -> Result<Metadata> {
    if !settings.contains_key("pyproject.toml") && !settings.contains_key("setup.py") {
        return Err(Error::input("it has no pyproject.toml or setup.py")
            .with_hint(format!("correct the source of {name}")));
    }
    if let Some(other) =
        sdist::stated::<PackageName>(settings, "name").filter(|stated| stated != name)
    {
        return Err(Error::input(format!("it holds {other}, not {name}"))
            .with_hint("list it under its own name"));
    }
    let version = sdist::stated(settings, "version").unwrap_or_else(unknown_version);
    Ok(sdist::describe(settings, (name, &version), projects()))
}

/// Changes when the folder's version or dependencies may have.
pub fn digest(files: &ProjectFiles, folder: &Path, name: &PackageName) -> Result<String> {
    let mut metadata = metadata(files, folder, name)?;
    metadata.requires.sort_by_cached_key(ToString::to_string);
    metadata.extras.sort();
    let Metadata {
        version,
        requires,
        requires_python,
        extras,
        source,
        ..
    } = &metadata;
    let told = match metadata.needs_build() {
        true => serde_json::json!(settings(files, folder)?),
        false => serde_json::json!([
            version,
            requires,
            requires_python,
            extras,
            source.as_ref().map(|it| &it.build_requires)
        ]),
    };
    Ok(hash::sha256(told.to_string().as_bytes()))
}

/// Changes with anything in the files that say how it is built.
pub fn settings_digest(files: &ProjectFiles, folder: &Path) -> Option<String> {
    Some(hash::sha256(
        serde_json::json!(settings(files, folder).ok()?)
            .to_string()
            .as_bytes(),
    ))
}
