//! For which Pythons a manifest's packages have wheels. Old pins often have none for a Python of today.

use std::path::{Path, PathBuf};

use super::import::Draft;
use super::workspace::{Settings, Workspace};
use crate::base::error::Result;
use crate::base::pep::{Requirement, Specifier, Version};
use crate::base::sync::parallel_map;
use crate::check::Releases;
use crate::formats::manifest::{DEFAULT, TargetEntry};
use crate::model::knowledge::python::known_series;
use crate::model::target::Python;
use crate::sources::interpreters;

/// The oldest minor version that a target may have.
const OLDEST_MINOR: u8 = 6;

/// What an index has that meets one requirement, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Supply {
    Wheel,
    Source,
    Nothing,
}

/// The series that `allowed` admits, the nearest to `python` first, and of two the older.
pub fn series_around(python: Python, allowed: &Specifier) -> Vec<Python> {
    let known = known_series().filter_map(|it| it.parse::<Python>().ok());
    let newest = known.map(|it| it.minor).max().unwrap_or(python.minor);
    let mut all = Vec::from_iter((OLDEST_MINOR..=newest).map(|minor| Python {
        minor,
        patch: None,
        free_threaded: false,
    }));
    all.retain(|it| it.minor != python.minor && it.is_among(allowed));
    all.sort_by_key(|it| it.minor.abs_diff(python.minor));
    all
}

/// For each of the workspace's requirements. It reads only index pages, and those once for all Pythons.
fn supplies(
    workspace: &Workspace,
    target: &TargetEntry,
    python: Python,
) -> Result<Vec<(Requirement, Supply)>> {
    let entry = TargetEntry {
        python,
        ..target.clone()
    };
    let mut request = workspace.manifest.request(&entry.named(DEFAULT));
    // With no requirements, the catalog reads no wheel ahead.
    let requirements = std::mem::take(&mut request.requirements);
    let catalog = workspace.catalog(&mut request)?;
    let found = parallel_map(&requirements, 16, |wanted| {
        let is_from_an_index = workspace
            .manifest
            .entry(&wanted.name)
            .is_none_or(|it| it.path.is_none() && it.git.is_none() && it.urls.is_empty());
        if !is_from_an_index {
            return Ok(Supply::Wheel);
        }
        let listing = catalog.listing(&wanted.name)?;
        let files = listing
            .fitting(&wanted.specifier)
            .map(|at| &listing.candidates[at].file);
        let each = files.map(|file| {
            if file.is_wheel() {
                Supply::Wheel
            } else {
                Supply::Source
            }
        });
        Ok(each.min().unwrap_or(Supply::Nothing))
    })?;
    Ok(Vec::from_iter(requirements.into_iter().zip(found)))
}

/// What the indexes have to say about a draft.
pub struct Fit {
    pub python: Python,
    /// What has a wheel for that Python, and none for the one that would have been taken.
    pub without_wheels: Vec<Requirement>,
    pub only_in_conda: Vec<Requirement>,
}

/// `allowed` are the Pythons to choose among, unless one was named. One that is installed goes before its equals.
pub fn fit_to_indexes(
    settings: &Settings,
    target: &TargetEntry,
    draft: &Draft,
    allowed: Option<&Specifier>,
) -> Result<Fit> {
    let mut fit = Fit {
        python: target.python,
        without_wheels: Vec::new(),
        only_in_conda: Vec::new(),
    };
    let mut manifest = draft.manifest.clone();
    // An open requirement has the wheels of today.
    let is_capped = |limit: &Specifier| !limit.contains(&Version::new([u64::from(u32::MAX)]));
    manifest.packages.retain(|name, entry| {
        draft.from_conda.contains(name) || allowed.is_some() && is_capped(&entry.version)
    });
    if manifest.packages.is_empty() {
        return Ok(fit);
    }
    let workspace = Workspace::new(manifest, PathBuf::from("."), settings)?;
    let usual = supplies(&workspace, target, target.python)?;
    let count =
        |all: &[(Requirement, Supply)], supply| all.iter().filter(|(_, it)| *it == supply).count();
    let lack =
        |all: &[(Requirement, Supply)]| (count(all, Supply::Nothing), count(all, Supply::Source));
    let mut best = usual.clone();
    if let Some(allowed) = allowed.filter(|_| lack(&usual) != (0, 0)) {
        let mut others = series_around(target.python, allowed);
        others.sort_by_cached_key(|it| {
            interpreters::find(Path::new("."), |found| found.series() == it.series()).is_none()
        });
        for python in others {
            let found = supplies(&workspace, target, python)?;
            if lack(&found) < lack(&best) {
                (fit.python, best) = (python, found);
            }
        }
    }
    for ((requirement, supply), (_, before)) in best.into_iter().zip(usual) {
        if supply == Supply::Nothing && draft.from_conda.contains(&requirement.name) {
            fit.only_in_conda.push(requirement);
        } else if supply < before {
            fit.without_wheels.push(requirement);
        }
    }
    Ok(fit)
}
