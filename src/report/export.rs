//! What to know about an export before installing it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::text;
use crate::formats::base::Record;
use crate::formats::lock::{Lock, LockedPackage};

pub const LOCAL_FILES: &str =
    "note: local files are named by absolute path; to install elsewhere, use `stacklock download`";

pub fn pip_objections(lock: &Lock) -> Option<String> {
    let refused: Vec<_> = lock
        .packages
        .iter()
        .filter(|it| !it.pip_objects_to.is_empty())
        .map(|it| &it.name)
        .collect();
    if refused.is_empty() {
        return None;
    }
    let names = text::join(refused, ", ");
    let flags = lock.pip_flags().join(" ");
    Some(format!(
        "warning: pip refuses the metadata of {names} unless it is given {flags}; uv takes it as it is"
    ))
}

pub fn unusual_pylock_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let label = name
        .trim_end_matches(".toml")
        .trim_start_matches("pylock")
        .trim_matches('.')
        .replace('.', "-");
    let usual = if label.is_empty() {
        "pylock.toml".to_owned()
    } else {
        format!("pylock.{label}.toml")
    };
    (name != usual)
        .then(|| format!("warning: installers take no pylock named {name}; name it {usual}"))
}

/// What to set in place of the addresses that an export leaves out. `variables` come with their files.
pub fn settings_needed(
    is_default_withheld: bool,
    on_other_indexes: &[&LockedPackage],
    variables: &[(String, String)],
) -> Vec<String> {
    let mut needs = Vec::new();
    if is_default_withheld {
        needs.push(
            "set UV_DEFAULT_INDEX or PIP_INDEX_URL to the default index, whose address may hold a token".to_owned(),
        );
    }
    let mut by_index: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for package in on_other_indexes {
        by_index
            .entry(package.index.as_str())
            .or_default()
            .push(package.name.as_str());
    }
    for (index, packages) in by_index {
        needs.push(format!(
            "set UV_INDEX or PIP_EXTRA_INDEX_URL to index `{index}`, for {}",
            packages.join(", ")
        ));
    }
    for (variable, file) in variables {
        needs.push(format!(
            "set {variable} to the address of {file}, which may hold a token"
        ));
    }
    needs
}

pub fn about_image(unmet: &[String], has_ignore_file: bool) -> Vec<String> {
    let mut remarks = Vec::new();
    if !unmet.is_empty() {
        remarks.push(format!(
            "warning: the image will lack {}; build with --build-arg BASE_IMAGE=NAME, and name one that has it",
            unmet.join(", ")
        ));
    }
    if !has_ignore_file {
        remarks.push(
            "note: the image gets the whole project folder; list .venv, .git and any secrets in .dockerignore".to_owned(),
        );
    }
    remarks
}

pub fn wrote(path: &Path) -> String {
    format!("Wrote {}", path.display())
}

pub fn recorded(path: &Path, record: &Record) -> String {
    format!(
        "{} with {}. Commit it, and name it in the manifest's target:\n  python = \"{}\"\n  base = {}",
        wrote(path),
        text::count(record.packages.len(), "package"),
        record.python,
        toml_edit::Value::from(path.display().to_string())
    )
}
