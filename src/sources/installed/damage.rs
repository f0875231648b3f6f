//! Compares the files on disk with each distribution's RECORD.
//!
//! Sizes are compared for all files. Only a path that two distributions claim is hashed, since hashing
//! gigabytes would take longer than the import that is being spared.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::Environment;
use super::libraries::read_library;
use super::record::RecordEntry;
use crate::base::error::Result;
use crate::base::sync::parallel_map;
use crate::base::{hash, text};
use crate::model::facts::is_library_name;
use crate::model::finding::Severity;
use crate::sources::files::children;

#[derive(Serialize)]
pub struct Damage {
    pub severity: Severity,
    /// `missing`, `changed`, `overwritten`, `stale`, `unrecorded` or `installed-twice`.
    pub kind: &'static str,
    pub package: String,
    pub version: String,
    /// Libraries first.
    pub paths: Vec<String>,
    /// Whose file is there instead.
    pub by: Option<String>,
    /// Whether it came from a folder or an address. An index may have anything under its name.
    #[serde(skip)]
    pub is_direct: bool,
}

/// `checked` holds the libraries that something loads.
pub fn compare(
    environment: &Environment,
    records: &[Vec<RecordEntry>],
    checked: &BTreeSet<&str>,
) -> Result<Vec<Damage>> {
    let mut claims: HashMap<&str, Vec<(usize, &RecordEntry)>> = HashMap::new();
    for (at, record) in records.iter().enumerate() {
        record
            .iter()
            .for_each(|entry| claims.entry(&entry.path).or_default().push((at, entry)));
    }
    let label = |at: usize| &environment.distributions[at].metadata;
    let of_distribution = |&at: &usize| {
        let mut found: BTreeMap<(&'static str, Option<usize>), Vec<String>> = BTreeMap::new();
        let is_exact = environment.distributions[at].has_exact_record();
        for entry in records[at]
            .iter()
            .filter(|entry| is_exact || is_library_name(&entry.path))
        {
            if let Some(fault) = examine(environment, entry, &claims[entry.path.as_str()])
                .filter(|(kind, _)| is_exact || *kind == "missing")
            {
                found.entry(fault).or_default().push(entry.path.clone());
            }
        }
        let folders: BTreeSet<&str> = records[at]
            .iter()
            .filter(|entry| is_library_name(&entry.path))
            .map(|entry| text::folder(&entry.path))
            .collect();
        for folder in folders
            .into_iter()
            .filter(|folder| !folder.is_empty() && !folder.starts_with(['.', '/']))
        {
            let files = children(&environment.site_packages.join(folder))
                .into_iter()
                .filter(|path| !path.is_symlink());
            let paths =
                files.filter_map(|path| Some(format!("{folder}/{}", path.file_name()?.to_str()?)));
            found.entry(("stale", None)).or_default().extend(
                paths.filter(|path| is_library_name(path) && !claims.contains_key(path.as_str())),
            );
        }
        found.retain(|_, paths| !paths.is_empty());
        if records[at].is_empty() {
            found.insert(("unrecorded", None), Vec::new());
        }
        if at > 0 && label(at - 1).name == label(at).name {
            found.insert(("installed-twice", Some(at - 1)), Vec::new());
        }
        let describe = |((kind, by), mut paths): ((&'static str, Option<usize>), Vec<String>)| {
            paths.sort_by_key(|path| !is_library_name(path));
            let will_break = match kind {
                "missing" => paths.iter().any(|path| {
                    is_library_name(path)
                        || path.ends_with("/__init__.py")
                            && path.matches('/').count() == 1
                            && claims[path.as_str()].len() == 1
                            // Without an empty one, the folder still imports, as a namespace.
                            && claims[path.as_str()][0].1.size != Some(0)
                }),
                "changed" => paths.iter().any(|path| {
                    is_library_name(path)
                        && !matches!(
                            read_library(&environment.site_packages.join(path)),
                            Ok(Some(_))
                        )
                }),
                "overwritten" => paths.iter().any(|path| {
                    checked.contains(path.as_str())
                        && !path.contains(".cpython-")
                        && !path.contains(".abi3.")
                }),
                _ => false,
            };
            let severity = if will_break {
                Severity::Failure
            } else {
                Severity::Warning
            };
            Damage {
                severity,
                kind,
                is_direct: environment.distributions[at].origin().is_some(),
                package: label(at).name.to_string(),
                version: label(at).version.to_string(),
                paths,
                by: by.map(|by| format!("{} {}", label(by).name, label(by).version)),
            }
        };
        Ok(found.into_iter().map(describe).collect::<Vec<_>>())
    };
    let mut damage: Vec<Damage> =
        parallel_map(&(0..records.len()).collect::<Vec<_>>(), 4, of_distribution)?
            .into_iter()
            .flatten()
            .collect();
    damage.sort_by_key(|damage| damage.severity);
    Ok(damage)
}

/// What is wrong with one file, and which other distribution's copy is there.
fn examine(
    environment: &Environment,
    entry: &RecordEntry,
    claims: &[(usize, &RecordEntry)],
) -> Option<(&'static str, Option<usize>)> {
    let path = environment.site_packages.join(&entry.path);
    let Ok(about) = std::fs::metadata(&path) else {
        return Some(("missing", None));
    };
    let fits = |claim: &RecordEntry| claim.size.is_none_or(|size| size == about.len());
    let mut rivals = claims
        .iter()
        .filter(|(_, claim)| claim.sha256 != entry.sha256 && fits(claim));
    match (fits(entry), rivals.next()) {
        (true, None) => None,
        (false, None) => Some(("changed", None)),
        (false, Some((by, _))) => Some(("overwritten", Some(*by))),
        (true, Some((by, rival))) => {
            let actual = about.is_file().then(|| {
                std::fs::File::open(&path)
                    .and_then(hash::sha256_of_reader)
                    .ok()
            })??;
            (rival.sha256.as_ref() == Some(&actual)).then_some(("overwritten", Some(*by)))
        }
    }
}
