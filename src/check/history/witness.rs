//! A missing name is only a suspicion, until the same reading finds it in another release: a witness.

use std::sync::Arc;

use crate::base::error::{Kind, Result};
use crate::base::pep::{Specifier, Version};
use crate::base::{limits, text};
use crate::check::python::{Package, Presence, Probe, Site};
use crate::check::releases::Releases;
use crate::model::imports::Want;
use crate::model::knowledge::Knowledge;
use crate::model::release::Candidate;
use crate::model::target::Target;

const DAY: i64 = 24 * 3600 * 1_000_000;
/// Its author may not have tried the provider's newest release, so two earlier ones are asked too.
const DAYS_BACK: [i64; 3] = [0, 60, 365];

#[derive(Clone, Copy)]
pub struct ReleaseHistory<'a> {
    pub catalog: &'a dyn Releases,
    pub target: &'a Target,
    pub knowledge: &'a Knowledge,
}

/// A release, as much of it as a probe needs.
pub fn package_of(catalog: &dyn Releases, candidate: &Candidate) -> Result<Package> {
    Ok(Package {
        name: candidate.name.clone(),
        version: candidate.version.clone(),
        requires: Vec::new(),
        uploaded: candidate.file.uploaded,
        facts: catalog.outline(candidate)?,
        code: catalog.code(candidate)?,
    })
}

impl ReleaseHistory<'_> {
    pub fn ask(&self, package: &Package, want: &Want) -> Result<Presence> {
        Probe::new(&Site::alone(package, self.target, self.knowledge)).ask(want)
    }

    /// An old file that is broken or gone tells nothing.
    pub fn ask_release(&self, candidate: &Candidate, want: &Want) -> Result<Presence> {
        match package_of(self.catalog, candidate).and_then(|package| self.ask(&package, want)) {
            Err(error) if !error.is(Kind::Network) => Ok(Presence::Perhaps),
            answer => answer,
        }
    }

    /// When a package was uploaded, if its index tells.
    pub fn day_of(&self, package: &Package) -> Result<Option<i64>> {
        if package.uploaded.is_some() {
            return Ok(package.uploaded);
        }
        let history = self.catalog.history(&package.name)?;
        Ok(history
            .iter()
            .find(|release| release.version == package.version)
            .and_then(|release| release.file.uploaded))
    }

    /// A release of `provider` that has what this one lacks. `seen` is what this one shows.
    pub fn witness(
        &self,
        consumer: Option<&Package>,
        provider: &Package,
        want: &Want,
        seen: Presence,
    ) -> Result<Option<Arc<Candidate>>> {
        let declared = consumer
            .iter()
            .flat_map(|consumer| &consumer.requires)
            .filter(|wanted| wanted.name == provider.name && !wanted.is_overridden);
        let allowed = Specifier::all(declared.map(|wanted| &wanted.specifier));
        let history = self.catalog.history(&provider.name)?;
        let releases: Vec<&Arc<Candidate>> = history
            .iter()
            .filter(|release| allowed.contains(&release.version))
            .collect();
        let day = consumer
            .map(|consumer| self.day_of(consumer))
            .transpose()?
            .flatten();
        for release in worth_asking(&releases, day, &provider.version) {
            if is_proof(self.ask_release(release, want)?, seen) {
                return Ok(Some(release.clone()));
            }
        }
        Ok(None)
    }

    /// Bisects for the release that is nearest to `lacking` and may have it. Releases between them are taken to lack it.
    pub fn nearest(
        &self,
        witness: &Arc<Candidate>,
        lacking: &Version,
        want: &Want,
        seen: Presence,
    ) -> Result<Arc<Candidate>> {
        let history = self.catalog.history(&witness.name)?;
        let is_removed = witness.version < *lacking;
        let (low, high) = if is_removed {
            (&witness.version, lacking)
        } else {
            (lacking, &witness.version)
        };
        let between = Specifier::newer_than(low).and(&Specifier::older_than(high));
        let mut way: Vec<&Arc<Candidate>> = history
            .iter()
            .filter(|release| between.contains(&release.version))
            .collect();
        if !is_removed {
            way.reverse();
        }
        let (mut nearest, mut rest, mut lacking) = (witness, &way[..], lacking);
        while !rest.is_empty() {
            let at = likeliest_change(&nearest.version, rest, lacking).saturating_sub(1);
            match is_lacking(self.ask_release(rest[at], want)?, seen) {
                true => (lacking, rest) = (&rest[at].version, &rest[..at]),
                false => (nearest, rest) = (rest[at], &rest[at + 1..]),
            }
        }
        Ok(nearest.clone())
    }

    pub fn may_have(&self, release: &Candidate, want: &Want, seen: Presence) -> Result<bool> {
        Ok(!is_lacking(self.ask_release(release, want)?, seen))
    }

    /// A name that is like the wanted one, and that the release with the wanted one did not have.
    pub fn renamed(&self, provider: &Package, having: &Candidate, want: &Want) -> Option<String> {
        let Want::Name { module, name } = want else {
            return None;
        };
        let names = |package: &Package| {
            Probe::new(&Site::alone(package, self.target, self.knowledge)).names_in(module)
        };
        let new = &names(provider) - &names(&package_of(self.catalog, having).ok()?);
        let near = text::closest(name, new.iter().map(|name| name.as_str()))?;
        (strsim::normalized_levenshtein(&name.to_lowercase(), &near.to_lowercase()) >= 0.7)
            .then(|| format!("{module}.{near}"))
    }
}

/// How many of the releases between two others come before the largest step in version numbers, and of several the
/// middle one. Names mostly come and go there, and proving that a release lacks one can take reading all of it.
fn likeliest_change(first: &Version, between: &[&Arc<Candidate>], last: &Version) -> usize {
    let all = Vec::from_iter(
        [first]
            .into_iter()
            .chain(between.iter().map(|it| &it.version))
            .chain([last]),
    );
    let shared = |a: &Version, b: &Version| {
        a.release()
            .iter()
            .zip(b.release().iter())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let steps = Vec::from_iter(all.array_windows().map(|[a, b]| shared(a, b)));
    let least = steps.iter().min();
    let largest = Vec::from_iter((0..steps.len()).filter(|at| Some(&steps[*at]) == least));
    largest[largest.len() / 2]
}

/// Where names are made at run time, only a file of its own is proof.
pub fn is_proof(witnessed: Presence, seen: Presence) -> bool {
    matches!(
        (witnessed, seen),
        (Presence::Submodule, Presence::Absent | Presence::Open)
            | (Presence::Named, Presence::Absent)
    )
}

fn is_lacking(presence: Presence, seen: Presence) -> bool {
    presence == Presence::Absent || presence == seen
}

/// The newest releases of the consumer's day. Without a day, a few from all over.
fn worth_asking<'r>(
    releases: &[&'r Arc<Candidate>],
    day: Option<i64>,
    own: &Version,
) -> Vec<&'r Arc<Candidate>> {
    let until = |instant: i64| {
        releases.iter().rposition(|release| {
            release
                .file
                .uploaded
                .is_some_and(|uploaded| uploaded <= instant)
        })
    };
    let mut places: Vec<usize> = day
        .iter()
        .flat_map(|day| DAYS_BACK.map(|days| until(day - days * DAY)))
        .flatten()
        .collect();
    // A mirror may stamp all its files with the day on which it was filled.
    let times_tell = releases
        .first()
        .zip(releases.last())
        .is_some_and(|(first, last)| first.file.uploaded != last.file.uploaded);
    if places.is_empty() || !times_tell {
        let at = releases.partition_point(|release| release.version < *own);
        let earlier = (0..limits::WITNESSES - 2).filter_map(|step| at.checked_sub(1 << step));
        places = releases
            .len()
            .checked_sub(1)
            .into_iter()
            .chain(earlier)
            .chain((at > 0).then_some(0))
            .collect();
    }
    places.dedup();
    places
        .into_iter()
        .map(|at| releases[at])
        .filter(|release| !crate::base::pep::same_release(&release.version, own))
        .collect()
}
