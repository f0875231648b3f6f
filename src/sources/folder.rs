//! What a project's folder says of itself. None of its code is run.

use std::collections::BTreeMap;
use std::path::Path;

use super::files;
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::base::pep::{Metadata, PackageName};
use crate::extract::sdist;
use crate::model::knowledge::projects;
use crate::model::source::unknown_version;

/// An egg-info is left out: in a working folder it is whatever the last install left.
fn settings(folder: &Path) -> Result<BTreeMap<String, String>> {
    let present = sdist::TOP_LEVEL.into_iter().filter(|name| folder.join(name).is_file());
    present.map(|name| Ok((name.to_owned(), files::read_text(&folder.join(name))?))).collect()
}

pub fn name(folder: &Path) -> Option<PackageName> {
    sdist::stated(&settings(folder).ok()?, "name")
}

pub fn metadata(folder: &Path, name: &PackageName) -> Result<Metadata> {
    let settings = settings(folder)?;
    if !settings.contains_key("pyproject.toml") && !settings.contains_key("setup.py") {
        let what = if folder.is_dir() { "it has no pyproject.toml or setup.py" } else { "there is no such folder" };
        return Err(Error::input(what).with_hint(format!("correct the source of {name}")));
    }
    if let Some(other) = sdist::stated::<PackageName>(&settings, "name").filter(|stated| stated != name) {
        return Err(Error::input(format!("it holds {other}, not {name}")).with_hint("list it under its own name"));
    }
    let version = sdist::stated(&settings, "version").unwrap_or_else(unknown_version);
    Ok(sdist::describe(&settings, (name, &version), projects()))
}

/// Changes when the folder's version or dependencies may have.
pub fn digest(folder: &Path, name: &PackageName) -> Result<String> {
    let mut metadata = metadata(folder, name)?;
    metadata.requires.sort_by_cached_key(ToString::to_string);
    metadata.extras.sort();
    let Metadata { version, requires, requires_python, extras, source, .. } = &metadata;
    let told = match metadata.needs_build() {
        true => serde_json::json!(settings(folder)?),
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
pub fn settings_digest(folder: &Path) -> Option<String> {
    Some(hash::sha256(serde_json::json!(settings(folder).ok()?).to_string().as_bytes()))
}
