//! PEP 751.

use std::path::Path;

use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, value};

use crate::base::paths;
use crate::formats::lock::{LockedPackage, Selected};
use crate::model::address::Address;
use crate::model::source::PackageSource;

/// `addresses` are those of the selected downloads. `folder` is where the document goes.
pub fn render(selected: &Selected, addresses: &[Address], root: &Path, folder: &Path) -> String {
    let target = &selected.target;
    let mut document = DocumentMut::new();
    document["lock-version"] = value("1.0");
    document["environments"] = value(Array::from_iter([format!(
        "sys_platform == 'linux' and platform_machine == '{}'",
        target.platform.arch.name()
    )]));
    document["requires-python"] = value(format!("==3.{}.*", target.python.minor));
    document["created-by"] = value("stacklock");
    let files = selected
        .downloads()
        .into_iter()
        .zip(addresses)
        .map(|(package, url)| entry(package, url, folder));
    let entries: ArrayOfTables = files
        .chain(
            selected
                .lock
                .packages
                .iter()
                .filter_map(|package| tree(package, root, folder)),
        )
        .collect();
    document["packages"] = if entries.is_empty() {
        value(Array::new())
    } else {
        Item::ArrayOfTables(entries)
    };
    document.to_string()
}

fn entry(package: &LockedPackage, url: &Address, folder: &Path) -> Table {
    // pip takes a renamed wheel only as an archive without a version.
    let is_archive = package.installed_version.is_some() || !package.is_file();
    let mut file = InlineTable::new();
    if !is_archive {
        file.insert("name", package.filename.as_str().into());
    }
    match url.local_path() {
        Some(path) => file.insert(
            "path",
            paths::relative(&path, folder)
                .to_string_lossy()
                .as_ref()
                .into(),
        ),
        None => file.insert("url", super::address::encode(url).into()),
    };
    match &package.source {
        Some(PackageSource::Archive {
            subdirectory: Some(folder),
            ..
        }) => file.insert("subdirectory", folder.to_string().into()),
        Some(_) => None,
        None => file.insert(
            "size",
            i64::try_from(package.size).unwrap_or(i64::MAX).into(),
        ),
    };
    file.insert(
        "hashes",
        InlineTable::from_iter([("sha256", package.identity())]).into(),
    );

    let mut entry = Table::new();
    entry["name"] = value(package.name.as_str());
    if is_archive {
        entry["archive"] = value(file);
        return entry;
    }
    entry["version"] = value(package.version.to_string());
    if package.is_wheel() {
        entry["wheels"] = value(Array::from_iter([file]));
    } else {
        entry["sdist"] = value(file);
    }
    entry
}

fn tree(package: &LockedPackage, root: &Path, folder: &Path) -> Option<Table> {
    let (key, place) = match package.source.as_ref()? {
        PackageSource::Git {
            git,
            commit,
            subdirectory,
        } => {
            let keys = [
                ("type", "git".to_owned()),
                ("url", git.to_string()),
                ("commit-id", commit.to_string()),
            ];
            (
                "vcs",
                InlineTable::from_iter(
                    keys.into_iter().chain(
                        subdirectory
                            .iter()
                            .map(|it| ("subdirectory", it.to_string())),
                    ),
                ),
            )
        }
        PackageSource::Folder { path, editable } => {
            let path = paths::relative(&root.join(path.to_string()), folder);
            let mut place = InlineTable::from_iter([("path", path.to_string_lossy().as_ref())]);
            place.insert("editable", (*editable).into());
            ("directory", place)
        }
        PackageSource::Archive { .. } | PackageSource::Base { .. } => return None,
    };
    Some(Table::from_iter([
        ("name", value(package.name.as_str())),
        (key, value(place)),
    ]))
}
