//! The lock as text.

use serde::Deserialize;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{Array, DocumentMut, Item, KeyMut, Value};

use super::checksum::Checksums;
use super::older;
use super::seal::cannot_write;
use super::{FORMAT_VERSION, Lock};
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::base::{hash, text};
use crate::model::index_file::IndexFile;
use crate::model::source::PackageSource;

pub const FILE_NAME: &str = "stack.lock";
const HEADER: &str = "# Written by `stacklock lock`. Do not edit.\n";

pub enum Stored {
    Absent,
    /// As stacklock wrote it.
    Whole(Lock),
    /// It parses, but a checksum does not match. The names are those of the packages whose entries fail theirs.
    Edited(Lock, Vec<PackageName>),
    /// It holds merge conflict markers. Our side is kept if that parses.
    Conflicted(Option<Lock>),
    Unreadable(String),
}

impl Stored {
    /// Whether the file holds just this lock, so that there is nothing to write.
    pub fn is(&self, lock: &Lock) -> bool {
        matches!(self, Self::Whole(stored) if stored == lock)
    }

    /// Whatever could be read, for keeping pins.
    pub fn lock(&self) -> Option<&Lock> {
        match self {
            Self::Whole(lock) | Self::Edited(lock, _) | Self::Conflicted(Some(lock)) => Some(lock),
            _ => None,
        }
    }
}

/// Only a newer format is an error: nothing can be said about it, and it must not be overwritten.
pub fn parse(source: &str) -> Result<Stored> {
    if let Some(ours) = our_side(source) {
        return Ok(Stored::Conflicted(parse_whole(&ours)?.lock().cloned()));
    }
    parse_whole(source)
}

fn parse_whole(source: &str) -> Result<Stored> {
    let table: toml::Table = match source.parse() {
        Ok(table) => table,
        Err(cause) => return Ok(unreadable(source, &cause)),
    };
    if let Some(version) = table
        .get("version")
        .and_then(toml::Value::as_integer)
        .filter(|version| *version > FORMAT_VERSION.into())
    {
        let message = format!(
            "{FILE_NAME} has format version {version}, and this stacklock reads up to {FORMAT_VERSION}"
        );
        return Err(
            Error::input(message).with_hint("upgrade stacklock; the file was left untouched")
        );
    }
    let values = serde_json::to_value(&table).unwrap_or_default();
    Ok(match Lock::deserialize(table) {
        Ok(lock) => match unsafe_value(&lock) {
            Some(value) => {
                Stored::Unreadable(format!("`{value}` is not a value that stacklock writes"))
            }
            None => verified(lock, &values),
        },
        Err(cause) => unreadable(source, &cause),
    })
}

fn verified(lock: Lock, values: &serde_json::Value) -> Stored {
    if lock.version < FORMAT_VERSION {
        return match older::migrate(lock, values) {
            Ok(lock) if older::is_whole(values) => Stored::Whole(lock),
            Ok(lock) => Stored::Edited(lock, Vec::new()),
            Err(error) => Stored::Unreadable(error.to_string()),
        };
    }
    let expected = Checksums::of(values);
    let mut altered = Vec::new();
    for (package, checksum) in lock.packages.iter().zip(expected.packages) {
        if package.checksum != checksum {
            altered.push(package.name.clone());
        }
    }
    let has_whole_targets = lock
        .targets
        .iter()
        .map(|target| &target.checksum)
        .eq(&expected.targets);
    if has_whole_targets && altered.is_empty() {
        Stored::Whole(lock)
    } else {
        Stored::Edited(lock, altered)
    }
}

fn unreadable(source: &str, cause: &toml::de::Error) -> Stored {
    let line = cause
        .span()
        .and_then(|span| source.get(..span.start))
        .map(|before| format!("line {}: ", before.matches('\n').count() + 1));
    Stored::Unreadable(format!("{}{}", line.unwrap_or_default(), cause.message()))
}

/// A lock may come from anyone's pull request, and these values end up in paths and scripts.
fn unsafe_value(lock: &Lock) -> Option<&str> {
    let is_word = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
    };
    let of_packages = lock.packages.iter().flat_map(|package| {
        let checks = [
            (
                &package.filename,
                if package.is_file() {
                    IndexFile::is_safe_name(&package.filename)
                } else {
                    package.filename.is_empty()
                },
            ),
            (
                &package.sha256,
                if package.is_file() {
                    hash::is_sha256(&package.sha256)
                } else {
                    package.sha256.is_empty()
                },
            ),
            (&package.index, is_word(&package.index)),
        ];
        checks
            .into_iter()
            .chain(match &package.source {
                Some(PackageSource::Archive { sha256, .. }) => {
                    Some((sha256, hash::is_sha256(sha256)))
                }
                _ => None,
            })
            .chain(
                package
                    .module
                    .iter()
                    .map(|module| (module, is_word(module))),
            )
            .chain(
                package
                    .url
                    .iter()
                    .map(|url| (url, !url.contains(text::is_unprintable))),
            )
    });
    let of_targets = lock
        .targets
        .iter()
        .flat_map(|target| {
            [&target.cuda, &target.glibc]
                .into_iter()
                .chain(&target.libstdcxx)
        })
        .map(|value| (value, is_word(value)));
    of_packages
        .chain(of_targets)
        .find(|(_, is_safe)| !is_safe)
        .map(|(value, _)| value.as_str())
}

/// The text without the other side of its merge conflicts, if it has any.
fn our_side(source: &str) -> Option<String> {
    let (mut ours, mut is_theirs, mut has_conflict) = (String::new(), false, false);
    for line in source.lines() {
        match line.get(..7) {
            Some("<<<<<<<" | ">>>>>>>") => (has_conflict, is_theirs) = (true, false),
            Some("=======" | "|||||||") => is_theirs = true,
            _ if !is_theirs => ours.extend([line, "\n"]),
            _ => {}
        }
    }
    has_conflict.then_some(ours)
}

pub fn render(lock: &Lock) -> Result<String> {
    let mut document: DocumentMut = toml::to_string(lock)
        .map_err(cannot_write)?
        .parse()
        .map_err(cannot_write)?;
    OneItemPerLine { depth: 0 }.visit_document_mut(&mut document);
    Ok(format!("{HEADER}{document}"))
}

/// Keeps diffs to the lines that changed.
struct OneItemPerLine {
    /// How many lists of tables lie around the item.
    depth: usize,
}

impl VisitMut for OneItemPerLine {
    fn visit_table_like_kv_mut(&mut self, mut key: KeyMut<'_>, item: &mut Item) {
        let is_detail = [
            "source", "package", "provider", "other", "excuse", "need", "has",
        ]
        .contains(&key.get())
            && self.depth > 0;
        if key == "dependencies" && item.is_array_of_tables() || is_detail && item.is_table() {
            *item = std::mem::take(item)
                .into_value()
                .map_or_else(|item| item, Item::Value);
            key.fmt();
        }
        // What a part adds is a list that two branches may both add to.
        if let Some(packages) = item
            .as_array_mut()
            .filter(|list| key == "packages" && !list.is_empty())
        {
            one_per_line(packages);
        }
        let step = usize::from(item.is_array_of_tables());
        self.depth += step;
        visit_mut::visit_table_like_kv_mut(self, key, item);
        self.depth -= step;
    }

    fn visit_array_mut(&mut self, array: &mut Array) {
        if array.iter().any(Value::is_inline_table) || array.to_string().len() > 60 {
            one_per_line(array);
        }
    }
}

fn one_per_line(array: &mut Array) {
    for item in array.iter_mut() {
        item.decor_mut().set_prefix("\n    ");
    }
    array.set_trailing("\n");
    array.set_trailing_comma(true);
}
