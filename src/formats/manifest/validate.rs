//! Checks on a manifest that involve more than one value.

use std::collections::BTreeMap;
use std::ops::Range;

use toml::de::{DeTable, DeValue};

use super::{DEFAULT, Manifest, TargetEntry};
use crate::base::{pep, text};
use crate::model::knowledge;
use crate::model::target::{CudaConstraint, Platform};

type Mistake = (Option<Range<usize>>, String);

pub fn check(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    match (&manifest.target, manifest.targets.is_empty()) {
        (None, true) => {
            return Err((None, "there is no [target] table; add one with at least `python = \"3.12\"`".into()));
        }
        (Some(_), false) => {
            return Err((span(source, &["target"]), "use either [target] or [targets.NAME], not both".into()));
        }
        _ => {}
    }
    let unnamed = manifest.target.iter().map(|entry| (vec!["target"], entry));
    for (path, entry) in
        unnamed.chain(manifest.targets.iter().map(|(name, entry)| (vec!["targets", name.as_str()], entry)))
    {
        check_target(entry).map_err(|(key, message)| (span(source, &[path.as_slice(), &[key]].concat()), message))?;
    }
    for table in ["packages", "constraints", "overrides"] {
        check_names(source, table)?;
    }
    check_indexes(manifest, source)?;
    check_packages(manifest, source)?;
    match manifest.waiver.iter().position(|waiver| waiver.reason.trim().is_empty()) {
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
        return Err(("platform", format!("{os} has glibc 2.{glibc}; beside `os`, write just `platform = \"{arch}\"`")));
    }
    match entry.driver {
        _ if entry.cuda == CudaConstraint::NoCuda && !entry.gpus.is_empty() => {
            Err(("gpus", "GPUs need CUDA, but `cuda` is \"none\"; remove one of the two".into()))
        }
        Some(driver) if !entry.cuda.allows_no_cuda() && entry.named(DEFAULT).cuda_versions().next().is_none() => {
            Err(("driver", format!("driver {driver} is too old for CUDA {}; change `cuda` or `driver`", entry.cuda)))
        }
        _ => Ok(()),
    }
}

/// `Torch` and `torch` are one package, and a map would silently keep only one of them.
fn check_names(source: &DeTable<'_>, table: &str) -> Result<(), Mistake> {
    let mut seen = BTreeMap::new();
    for (key, _) in source.get(table).and_then(|value| value.get_ref().as_table()).into_iter().flatten() {
        let name = pep::package_name(key.get_ref()).map_err(|message| (Some(key.span()), message))?;
        if let Some(other) = seen.insert(name, key.get_ref()) {
            return Err((
                Some(key.span()),
                format!("`{}` and `{other}` name the same package; keep one", key.get_ref()),
            ));
        }
    }
    Ok(())
}

fn check_indexes(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    let presets: Vec<&str> = knowledge::vendors().iter().map(|vendor| vendor.name.as_str()).collect();
    let resolve = &manifest.resolve;
    let named = resolve.vendor_indexes.iter().map(|name| ("vendor-indexes", name));
    for (key, name) in named.chain(resolve.mirrors.keys().map(|name| ("mirrors", name))) {
        if !presets.contains(&name.as_str()) {
            return Err((
                span(source, &["resolve", key]),
                format!("there is no preset `{name}`{}", text::suggest(name.as_str(), &presets)),
            ));
        }
    }
    for (at, index) in manifest.index.iter().enumerate() {
        let (earlier, name) = (&manifest.index[..at], &index.name);
        let (key, message) = if earlier.iter().any(|other| other.name == *name) {
            ("name", format!("two indexes are named `{name}`; rename one"))
        } else if index.default && earlier.iter().any(|other| other.default) {
            ("default", "only one index can be the default; remove this line".to_owned())
        } else if !index.default && [DEFAULT, "urls"].contains(&name.as_str()) {
            ("name", format!("`{name}` is reserved; choose another name, or add `default = true`"))
        } else if resolve.vendor_indexes.0.contains(name) {
            ("name", format!("`{name}` is also a preset; to change its address, set it in [resolve.mirrors]"))
        } else {
            continue;
        };
        return Err((span(source, &["index", &at.to_string(), key]), message));
    }
    Ok(())
}

fn check_packages(manifest: &Manifest, source: &DeTable<'_>) -> Result<(), Mistake> {
    let indexes: Vec<&str> = manifest.index.iter().map(|index| index.name.as_str()).collect();
    let targets = manifest.all_targets();
    let targets: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
    for (name, entry) in &manifest.packages {
        let at = |key| span(source, &["packages", name.as_str(), key]);
        if let Some(index) = &entry.index {
            if !entry.urls.is_empty() {
                return Err((at("index"), format!("`{name}` has both `index` and `urls`; keep one")));
            }
            if !indexes.contains(&index.as_str()) {
                return Err((
                    at("index"),
                    format!("no [[index]] is named `{index}`{}", text::suggest(index.as_str(), &indexes)),
                ));
            }
        }
        if let Some(unknown) = entry.targets.iter().find(|target| !targets.contains(&target.as_str())) {
            return Err((
                at("targets"),
                format!("no target is named `{unknown}`{}", text::suggest(unknown.as_str(), &targets)),
            ));
        }
    }
    Ok(())
}

/// Where the value at a path of keys and list positions stands.
pub fn span(source: &DeTable<'_>, path: &[&str]) -> Option<Range<usize>> {
    let mut value = source.get(path[0])?;
    for step in &path[1..] {
        value = match value.get_ref() {
            DeValue::Array(items) => items.get(step.parse::<usize>().ok()?)?,
            other => {
                let is_step =
                    |key: &str| key == *step || pep::package_name(key).is_ok_and(|name| name.as_str() == *step);
                other.as_table()?.iter().find(|(key, _)| is_step(key.get_ref()))?.1
            }
        };
    }
    Some(value.span())
}
