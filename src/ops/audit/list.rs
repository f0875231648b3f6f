//! A pinned requirements file.

use std::path::Path;

use super::contents::Contents;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement};
use crate::formats::foreign::{Listed, Pinned, Selection, Supply};
use crate::formats::manifest::{PackageEntry, Parts};
use crate::ops::import::Draft;

pub fn read(path: &Path, selection: &Selection) -> Result<Contents> {
    selection.parts_among(path, &Parts::new(), |_| false)?;
    let mut draft = Draft::new(selection.markers.clone());
    draft.expands_variables = true;
    draft.add_file(path)?;
    draft.finish(&selection.choice)?;
    if draft.manifest.packages.is_empty() {
        return Err(Error::input(format!("{} lists no package", path.display()))
            .with_hint("export it again"));
    }
    let mut contents = Contents::default();
    for (name, entry) in &draft.manifest.packages {
        // In a conda environment, `pip freeze` gives the place where conda's package was built.
        let is_gone = is_from_a_lost_place(path, entry);
        contents.has_conda |= is_gone;
        let mut pin = pinned(path, name, entry)?;
        if is_gone {
            pin.supply = Supply::Built(None);
        }
        contents.pins.push(pin);
    }
    for source in draft.unreleased {
        let named = source.parse::<Requirement>().ok();
        match named.filter(|_| !source.contains('.')) {
            Some(Requirement { name, extras, .. }) => contents.pins.push(Pinned {
                name,
                version: None,
                extras,
                supply: Supply::Built(None),
            }),
            None => contents.unnamed.push(format!("`{source}`")),
        }
    }
    contents.manifest = draft.manifest;
    Ok(contents)
}

/// Whether it names an absolute path that does not exist.
fn is_from_a_lost_place(list: &Path, entry: &PackageEntry) -> bool {
    let folder = list.with_file_name("");
    entry.urls.iter().chain(&entry.path).any(|location| {
        let is_relative = location.is_path() && Path::new(&location.to_string()).is_relative();
        let local = location
            .address(&folder)
            .ok()
            .and_then(|it| it.local_path());
        !is_relative && local.is_some_and(|path| !path.exists())
    })
}

fn pinned(list: &Path, name: &PackageName, entry: &PackageEntry) -> Result<Pinned> {
    let version = entry.version.pinned_version().cloned();
    if version
        .as_ref()
        .is_some_and(|version| !entry.version.contains(version))
    {
        let wanted = entry.version.after(name);
        return Err(Error::input(format!(
            "{} asks for {wanted}, which no version is",
            list.display()
        ))
        .with_hint("keep one of those lines"));
    }
    let supply = match entry.urls.iter().next() {
        Some(_) if entry.archive(name).is_some() => Supply::Built(None),
        Some(location) => {
            let address = location.address(&Path::new(".").join(list).with_file_name(""))?;
            Supply::Files(vec![Listed::at(address.expose().as_str())])
        }
        None if entry.git.is_some() || entry.path.is_some() => Supply::Built(None),
        None if version.is_some() => Supply::Index {
            address: None,
            filenames: Vec::new(),
        },
        None => {
            return Err(Error::input(format!("{} does not pin {name} with `==`", list.display()))
                .with_hint("audit the output of `uv pip compile` or `pip freeze`; or lock it, with `stacklock init --from`"));
        }
    };
    Ok(Pinned {
        name: name.clone(),
        version,
        extras: entry.extras.iter().cloned().collect(),
        supply,
    })
}
