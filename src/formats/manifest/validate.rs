//! Checks on a manifest that involve more than one value.

use std::collections::BTreeMap;
use std::ops::Range;

use toml::de::{DeTable, DeValue};

use super::package::PackageEntry;
use super::types::Part;
use super::{DEFAULT, Manifest, TargetEntry};
use crate::base::pep::PackageName;
use crate::base::{pep, text};
use crate::model::family::Family;
use crate::model::index_file::IndexFile;
use crate::model::knowledge;
use crate::model::target::{CudaConstraint, Platform};

type Mistake = (Option<Range<usize>>, String);

pub fn check(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    if manifest.target.is_some() && !manifest.targets.is_empty() {
        return Err((
            span(source, &["target"]),
            "use either [target] or [targets.NAME], not both".into(),
        ));
    }
    if source.contains_key("derived") {
        return Err((
            span(source, &["derived"]),
            "only a lock has this table; remove it".into(),
        ));
    }
    let unnamed = manifest.target.iter().map(|entry| (vec!["target"], entry));
    for (path, entry) in unnamed.chain(
        manifest
            .targets
            .iter()
            .map(|(name, entry)| (vec!["targets", name.as_str()], entry)),
    ) {
        check_target(entry).map_err(|(key, message)| {
            (span(source, &[path.as_slice(), &[key]].concat()), message)
        })?;
    }
    let table = |key: &str| source.get(key).and_then(|value| value.get_ref().as_table());
    let lists = ["extras", "groups"]
        .into_iter()
        .filter_map(table)
        .flatten()
        .filter_map(|(_, list)| list.get_ref().as_table());
    let plain = [
        "packages",
        "constraints",
        "overrides",
        "sources",
        "extras",
        "groups",
    ]
    .into_iter()
    .filter_map(table);
    plain.chain(lists).try_for_each(check_names)?;
    check_parts(manifest, source)?;
    check_indexes(manifest, source)?;
    check_packages(manifest, source)?;
    match manifest
        .waiver
        .iter()
        .position(|waiver| waiver.reason.trim().is_empty())
    {
        Some(at) => Err((
            span(source, &["waiver", &at.to_string(), "reason"]),
            "a waiver needs a reason; say why these files may fail".into(),
        )),
        None => Ok(()),
    }
}

/// On a contradiction, the key to blame and what to say.
pub fn check_target(entry: &TargetEntry) -> Result<(), (&'static str, String)> {
    if let (Some(os), Some(platform)) = (entry.os, entry.platform)
        && ![os.system().glibc_minor, Platform::DEFAULT_GLIBC_MINOR].contains(&platform.glibc_minor)
    {
        let (glibc, arch) = (os.system().glibc_minor, platform.arch.name());
        return Err((
            "platform",
            format!("{os} has glibc 2.{glibc}; beside `os`, write just `platform = \"{arch}\"`"),
        ));
    }
    let (is_amds, has_nvidias) = (
        entry.named(DEFAULT).rocm.is_some(),
        entry.gpus.iter().any(|gpu| gpu.family() == Family::Cuda),
    );
    let nvidias = [
        ("cuda", !entry.cuda.allows_no_cuda()),
        ("driver", entry.driver.is_some()),
        ("gpus", has_nvidias),
    ];
    if let Some((key, _)) = nvidias.into_iter().find(|(_, is_set)| is_amds && *is_set) {
        return Err((
            key,
            format!(
                "this target is for AMD's ROCm, but `{key}` is for NVIDIA's; give each a [targets.NAME] of its own"
            ),
        ));
    }
    match entry.driver {
        _ if entry.cuda == CudaConstraint::NoCuda && has_nvidias => Err((
            "gpus",
            "GPUs need CUDA, but `cuda` is \"none\"; remove one of the two".into(),
        )),
        Some(driver)
            if !entry.cuda.allows_no_cuda()
                && entry.named(DEFAULT).cuda_versions().next().is_none() =>
        {
            Err((
                "driver",
                format!(
                    "driver {driver} is too old for CUDA {}; change `cuda` or `driver`",
                    entry.cuda
                ),
            ))
        }
        _ => Ok(()),
    }
}

/// `Torch` and `torch` are one package, and a map would silently keep only one of them.
fn check_names(table: &DeTable<'_>) -> Result<(), Mistake> {
    let mut seen = BTreeMap::new();
    for (key, _) in table {
        let name =
            pep::package_name(key.get_ref()).map_err(|message| (Some(key.span()), message))?;
        if let Some(other) = seen.insert(name, key.get_ref()) {
            return Err((
                Some(key.span()),
                format!(
                    "`{}` and `{other}` name the same package; keep one",
                    key.get_ref()
                ),
            ));
        }
    }
    Ok(())
}

fn check_indexes(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    let presets: Vec<&str> = knowledge::vendors()
        .iter()
        .map(|vendor| vendor.name.as_str())
        .collect();
    let resolve = &manifest.resolve;
    let named = resolve
        .vendor_indexes
        .iter()
        .map(|name| ("vendor-indexes", name));
    for (key, name) in named.chain(resolve.mirrors.keys().map(|name| ("mirrors", name))) {
        if !presets.contains(&name.as_str()) {
            return Err((
                span(source, &["resolve", key]),
                format!(
                    "there is no preset `{name}`{}",
                    text::suggest(name.as_str(), &presets)
                ),
            ));
        }
    }
    for (at, index) in manifest.index.iter().enumerate() {
        let (earlier, name) = (&manifest.index[..at], &index.name);
        let (key, message) = if earlier.iter().any(|other| other.name == *name) {
            (
                "name",
                format!("two indexes are named `{name}`; rename one"),
            )
        } else if index.default && earlier.iter().any(|other| other.default) {
            (
                "default",
                "only one index can be the default; remove this line".to_owned(),
            )
        } else if !index.default && [DEFAULT, "urls"].contains(&name.as_str()) {
            (
                "name",
                format!("`{name}` is reserved; choose another name, or add `default = true`"),
            )
        } else if resolve.vendor_indexes.0.contains(name) {
            (
                "name",
                format!(
                    "`{name}` is also a preset; to change its address, set it in [resolve.mirrors]"
                ),
            )
        } else {
            continue;
        };
        return Err((span(source, &["index", &at.to_string(), key]), message));
    }
    Ok(())
}

/// A `pyproject.toml` has its parts elsewhere.
fn check_parts(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    let defaults = manifest
        .resolve
        .default_groups
        .iter()
        .flat_map(|groups| groups.iter());
    let named = defaults.map(|name| ("default-groups", Part::Group(name.clone())));
    let mut named = named.chain(
        manifest
            .resolve
            .conflicts
            .iter()
            .flatten()
            .map(|part| ("conflicts", part.clone())),
    );
    match named
        .find(|(_, part)| !manifest.derived.from_pyproject && !manifest.parts().contains(part))
    {
        Some((key, part)) => Err((
            span(source, &["resolve", key]),
            format!("there is no {part}"),
        )),
        None => Ok(()),
    }
}

fn check_packages(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    for part in [None]
        .into_iter()
        .chain(manifest.parts().into_iter().map(Some))
    {
        for (name, entry) in manifest.clone().packages_mut(part.as_ref()).iter() {
            check_entry(manifest, name, entry).map_err(|(key, message)| {
                (
                    entry_span(source, part.as_ref(), &[name.as_str(), key]),
                    message,
                )
            })?;
        }
    }
    for (name, entry) in &manifest.sources {
        if entry.source().as_ref() != Some(entry) {
            let message = "a source has only `index`, `urls`, `git` or `path`; limit its version under [constraints]";
            return Err((span(source, &["sources", name.as_str()]), message.into()));
        }
        check_entry(manifest, name, entry)
            .map_err(|(key, message)| (span(source, &["sources", name.as_str(), key]), message))?;
    }
    Ok(())
}

/// On a mistake, the key to blame and what to say.
fn check_entry(
    manifest: &Manifest,
    name: &PackageName,
    entry: &PackageEntry,
) -> Result<(), (&'static str, String)> {
    let places = [
        ("index", entry.index.is_some()),
        ("urls", !entry.urls.is_empty()),
        ("git", entry.git.is_some()),
        ("path", entry.path.is_some()),
    ];
    let places: Vec<&str> = places
        .into_iter()
        .filter_map(|(key, is_set)| is_set.then_some(key))
        .collect();
    if let [first, second, ..] = places[..] {
        return Err((
            first,
            format!("`{name}` has both `{first}` and `{second}`; keep one"),
        ));
    }
    let details = [
        ("rev", entry.rev.is_some(), "git"),
        (
            "subdirectory",
            entry.subdirectory.is_some() && entry.archive(name).is_none(),
            "git",
        ),
        ("editable", entry.editable, "path"),
    ];
    if let Some((key, _, place)) = details
        .into_iter()
        .find(|(_, is_set, place)| *is_set && places != [*place])
    {
        return Err((key, format!("`{key}` only goes with `{place}`")));
    }
    if entry.path.as_ref().is_some_and(|path| {
        !path.is_path() || IndexFile::is_safe_name(text::file_name(&path.to_string()))
    }) {
        return Err((
            "path",
            "`path` names a project's folder; for a file or an address, use `urls`".into(),
        ));
    }
    let indexes: Vec<&str> = manifest
        .index
        .iter()
        .map(|index| index.name.as_str())
        .collect();
    if let Some(index) = entry
        .index
        .as_ref()
        .filter(|index| !indexes.contains(&index.as_str()))
    {
        return Err((
            "index",
            format!(
                "no [[index]] is named `{index}`{}",
                text::suggest(index.as_str(), &indexes)
            ),
        ));
    }
    let targets: Vec<&str> = manifest.target_entries().map(|(name, _)| name).collect();
    match entry
        .targets
        .iter()
        .find(|target| !targets.contains(&target.as_str()))
    {
        Some(unknown) => Err((
            "targets",
            format!(
                "no target is named `{unknown}`{}",
                text::suggest(unknown.as_str(), &targets)
            ),
        )),
        None => Ok(()),
    }
}

/// Like `span`, from the table of a part or from `packages`.
pub fn entry_span(
    source: &DeTable<'_>,
    part: Option<&Part>,
    path: &[&str],
) -> Option<Range<usize>> {
    let table = match part {
        None => vec!["packages"],
        Some(Part::Extra(name)) => vec!["extras", name.as_str()],
        Some(Part::Group(name)) => vec!["groups", name.as_str()],
    };
    span(source, &[&table, path].concat())
}

/// Where the value at a path of keys and list positions stands.
pub fn span(source: &DeTable<'_>, path: &[&str]) -> Option<Range<usize>> {
    let mut value = source.get(path[0])?;
    for step in &path[1..] {
        value = match value.get_ref() {
            DeValue::Array(items) => items.get(step.parse::<usize>().ok()?)?,
            other => {
                let is_step = |key: &str| {
                    key == *step || pep::package_name(key).is_ok_and(|name| name.as_str() == *step)
                };
                other
                    .as_table()?
                    .iter()
                    .find(|(key, _)| is_step(key.get_ref()))?
                    .1
            }
        };
    }
    Some(value.span())
}
