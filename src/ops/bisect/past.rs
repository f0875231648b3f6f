//! Where to look for versions with which the command works.

use std::path::Path;

use super::lab::{Lab, versions_of};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Version};
use crate::formats::foreign::Selection;
use crate::formats::lock;
use crate::formats::manifest::{Cutoff, PYPROJECT};
use crate::ops::audit::{NAMES, Subject};
use crate::repair::culprits::{Holds, Lab as _, Left, Symptom, Versions};
use crate::sources::{files, git};

const DAY: i64 = 24 * 3600 * 1_000_000;
/// Each step back, in days. For an index that has no dates, in releases.
const STEPS: [(i64, usize); 6] = [
    (30, 1),
    (120, 2),
    (365, 4),
    (730, 8),
    (1460, 16),
    (2920, 64),
];
/// An old release may bring back a dependency, whose own old release may bring another.
const MOST_ROUNDS: usize = 4;

pub enum Moment {
    /// In microseconds since 1970, and for packages without dates in releases before the locked one.
    Past(i64, usize),
    Lock(Versions),
}

/// Holds under which the command passes, if any of the moments has them.
pub fn passing_holds(lab: &mut Lab<'_, '_>, symptom: &Symptom) -> Result<Option<Holds>> {
    let moments = match &lab.runner.options.good {
        Some(good) => vec![named(lab, good)?],
        None => likely_moments(lab, symptom)?,
    };
    let mut has_tried_one_alone = false;
    for (at, moment) in moments.iter().enumerate() {
        let holds = holds_at(lab, moment)?;
        let left = Left::Days(moments.len() - at);
        // Mostly the package that has raised is at fault, and then nothing else has to be installed.
        let likeliest = symptom
            .suspects
            .iter()
            .find_map(|name| holds.get_key_value(name));
        if let Some((name, held)) = likeliest
            && !std::mem::replace(&mut has_tried_one_alone, true)
        {
            let alone = Holds::from([(name.clone(), held.clone())]);
            if lab.trial(&alone, &left)?.passes() {
                return Ok(Some(alone));
            }
        }
        if lab.trial(&holds, &left)?.passes() {
            return Ok(Some(holds));
        }
    }
    Ok(None)
}

/// Code most likely worked on the day on which it was written. So the search begins with the day of a package that the
/// project keeps at an old release, or of the last commit. It goes back from there, and then tries the time since.
fn likely_moments(lab: &Lab<'_, '_>, symptom: &Symptom) -> Result<Vec<Moment>> {
    let packages = &lab.start.lock.packages;
    let days = packages.iter().filter_map(|it| it.uploaded);
    let today = days.max().map_or(0, |day| day.as_microsecond());
    let mut kept_old = Vec::new();
    for package in lab.start.lock.requested(&lab.start.target) {
        let newest = lab.releases(&package.name)?.pop();
        if newest.is_some_and(|newest| newest > package.version) {
            let is_suspect = symptom.suspects.contains(&package.name);
            kept_old.extend(
                package
                    .uploaded
                    .map(|day| (is_suspect, day.as_microsecond())),
            );
        }
    }
    let of_package = kept_old.iter().max().map(|(_, day)| *day);
    let of_commit = git::time_of(&lab.project.workspace.root, "HEAD");
    let is_long_ago = |day: &i64| *day < today - STEPS[0].0 * DAY;
    let written = of_commit
        .filter(is_long_ago)
        .or(of_package.filter(is_long_ago));

    let back_from = |day: i64| STEPS.map(|(days, releases)| (day - days * DAY, releases));
    let mut moments = Vec::from(back_from(today));
    if let Some(written) = written {
        moments.retain(|(day, _)| *day > written);
        moments.splice(..0, back_from(written).into_iter().skip(1).take(3));
        moments.insert(0, (written, 1));
    }
    Ok(Vec::from_iter(
        moments
            .into_iter()
            .map(|(day, releases)| Moment::Past(day, releases)),
    ))
}

/// What `--good` says: a day, a lock, or a revision. A revision without a lock stands for its day.
fn named(lab: &Lab<'_, '_>, good: &str) -> Result<Moment> {
    if Path::new(good).is_file() {
        return versions_in(lab, Path::new(good)).map(Moment::Lock);
    }
    let root = &lab.project.workspace.root;
    let Some(committed) = git::time_of(root, good) else {
        let day = good.parse::<Cutoff>().map_err(|_| {
            Error::input(format!(
                "--good `{good}` is no date, no file and no git revision"
            ))
            .with_hint("write a date as 2024-06-30")
        })?;
        return Ok(Moment::Past(day.instant.as_microsecond(), 1));
    };
    let folder =
        tempfile::tempdir().map_err(|cause| Error::io("create", &std::env::temp_dir(), cause))?;
    for name in [PYPROJECT, lock::FILE_NAME].into_iter().chain(NAMES) {
        let Some(text) = git::file_at(root, good, name) else {
            continue;
        };
        let copy = folder.path().join(name);
        files::write_atomically(&copy, text.as_bytes())?;
        // A list of requirements need not be pins.
        if let Ok(versions) = versions_in(lab, &copy) {
            return Ok(Moment::Lock(versions));
        }
    }
    Ok(Moment::Past(committed, 1))
}

fn versions_in(lab: &Lab<'_, '_>, file: &Path) -> Result<Versions> {
    if let Ok(stored) = lock::parse(&files::read_text(file)?)
        && let Some(lock) = stored.lock()
    {
        let same = lock
            .targets
            .iter()
            .find(|it| it.name == lab.start.target.name);
        let packages = same
            .or(lock.targets.first())
            .into_iter()
            .flat_map(|it| lock.packages_for(it));
        return Ok(Versions::from_iter(
            packages.map(|it| (it.name.clone(), it.version.clone())),
        ));
    }
    let mut selection = Selection::usual(lab.request.target.markers()?);
    selection.choice = lab.runner.options.selection.choice.clone();
    let pins = Subject::find(file)?.read(&selection)?.pins.into_iter();
    Ok(Versions::from_iter(
        pins.filter_map(|pin| Some((pin.name, pin.version?))),
    ))
}

/// The holds that lead to the versions of that moment, as far as the project's own constraints allow.
fn holds_at(lab: &Lab<'_, '_>, moment: &Moment) -> Result<Holds> {
    let start = versions_of(&lab.start);
    let mut wanted = Versions::new();
    let mut found = start.clone();
    for _ in 0..MOST_ROUNDS {
        let known = wanted.len();
        for (name, version) in &found {
            if !wanted.contains_key(name) {
                let then = version_at(lab, name, version, moment)?;
                wanted.insert(name.clone(), then.unwrap_or(version.clone()));
            }
        }
        if wanted.len() == known {
            break;
        }
        found = lab.nearest_to(&wanted)?.unwrap_or_default();
    }
    let may_be_newer = matches!(moment, Moment::Lock(_));
    found.retain(|name, version| {
        start
            .get(name)
            .is_none_or(|locked| *version < *locked || may_be_newer && version != locked)
    });
    Ok(found)
}

fn version_at(
    lab: &Lab<'_, '_>,
    name: &PackageName,
    now: &Version,
    moment: &Moment,
) -> Result<Option<Version>> {
    let (day, steps) = match moment {
        Moment::Past(day, steps) => (*day, *steps),
        Moment::Lock(versions) => return Ok(versions.get(name).cloned()),
    };
    let mut releases = lab.dated_releases(name)?;
    releases.retain(|it| it.version <= *now);
    // A mirror may stamp all its files with the day on which it was filled.
    let has_dates = releases.first().map(|it| it.uploaded) != releases.last().map(|it| it.uploaded);
    let at = if has_dates {
        releases
            .iter()
            .rposition(|it| it.uploaded.is_some_and(|at| at <= day))
    } else {
        releases.len().checked_sub(steps + 1)
    };
    Ok(releases.get(at.unwrap_or(0)).map(|it| it.version.clone()))
}
