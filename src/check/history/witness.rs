//! A missing name is only a suspicion, until the same reading finds it in another release: a witness.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::error::{Kind, Result};
use crate::base::pep::{PackageName, Specifier, Version, same_release};
use crate::base::{limits, text};
use crate::check::policy::Policy;
use crate::check::python::{Package, Presence, Probe, Site};
use crate::check::releases::Releases;
use crate::model::imports::Want;
use crate::model::knowledge::Knowledge;
use crate::model::python::Text;
use crate::model::release::Candidate;
use crate::model::target::Target;

const DAY: i64 = 24 * 3600 * 1_000_000;
/// A package's author may not have tried the provider's newest release, so two earlier ones are asked too.
const DAYS_BACK: [i64; 3] = [0, 60, 365];

/// Puts questions to the other releases of a package.
///
/// Say that `user` runs `from lib import old`, and no `old` is to be seen in `lib` 3.0. It may yet be made at run time.
/// But if `lib` 1.0, the newest on the day that `user` was uploaded, plainly defines it, then it was removed. 1.0 is the
/// *witness*, and bisecting between the two tells which release was the last to have it.
#[derive(Clone, Copy)]
pub struct ReleaseHistory<'a> {
    pub releases: &'a dyn Releases,
    pub target: &'a Target,
    pub knowledge: &'a Knowledge,
}

impl<'a> ReleaseHistory<'a> {
    pub fn new(releases: &'a dyn Releases, policy: Policy<'a>) -> Self {
        Self {
            releases,
            target: policy.target,
            knowledge: policy.knowledge,
        }
    }

    /// A release, as much of it as a probe needs.
    pub(super) fn open(&self, candidate: &Candidate) -> Result<Package> {
        Ok(Package {
            name: candidate.name.clone(),
            version: candidate.version.clone(),
            requires: Vec::new(),
            uploaded: candidate.file.uploaded,
            facts: self.releases.outline(candidate)?,
            code: self.releases.code(candidate)?,
        })
    }

    pub fn ask(&self, package: &Package, want: &Want) -> Result<Presence> {
        Probe::new(&Site::alone(package, self.target, self.knowledge)).ask(want)
    }

    /// An old file that is broken or gone tells nothing.
    pub(super) fn ask_release(&self, candidate: &Candidate, want: &Want) -> Result<Presence> {
        match self
            .open(candidate)
            .and_then(|package| self.ask(&package, want))
        {
            Err(error) if !error.is(Kind::Network) => Ok(Presence::Perhaps),
            answer => answer,
        }
    }

    /// When a package was uploaded, if its index tells.
    pub(super) fn day_of(&self, package: &Package) -> Result<Option<i64>> {
        match package.uploaded {
            Some(uploaded) => Ok(Some(uploaded)),
            None => self.upload_time(&package.name, &package.version),
        }
    }

    pub(super) fn upload_time(&self, name: &PackageName, version: &Version) -> Result<Option<i64>> {
        let history = self.releases.history(name)?;
        let release = history.iter().find(|release| release.version == *version);
        Ok(release.and_then(|release| release.file.uploaded))
    }

    /// A release of `provider` that has what this one lacks. `seen` is what this one shows.
    pub fn witness(
        &self,
        consumer: Option<&Package>,
        provider: &Package,
        want: &Want,
        seen: Presence,
    ) -> Result<Option<Arc<Candidate>>> {
        let mut allowed = Specifier::default();
        let mut day = None;
        if let Some(consumer) = consumer {
            let declared = consumer
                .requires
                .iter()
                .filter(|wanted| wanted.name == provider.name && !wanted.is_overridden);
            allowed = Specifier::all(declared.map(|wanted| &wanted.specifier));
            day = self.day_of(consumer)?;
        }
        let history = self.releases.history(&provider.name)?;
        let releases: Vec<_> = history
            .iter()
            .filter(|release| allowed.contains(&release.version))
            .collect();
        for release in worth_asking(&releases, day, &provider.version) {
            if is_proof(self.ask_release(release, want)?, seen) {
                return Ok(Some(release.clone()));
            }
        }
        Ok(None)
    }

    /// Bisects for the release that is nearest to `lacking` and may have it. Those between them are taken to lack it.
    pub fn nearest(
        &self,
        witness: &Arc<Candidate>,
        lacking: &Version,
        want: &Want,
        seen: Presence,
    ) -> Result<Arc<Candidate>> {
        let history = self.releases.history(&witness.name)?;
        let low = lacking.min(&witness.version);
        let high = lacking.max(&witness.version);
        let between = Specifier::newer_than(low).and(&Specifier::older_than(high));
        let mut way: Vec<_> = history
            .iter()
            .filter(|release| between.contains(&release.version))
            .collect();
        if witness.version >= *lacking {
            way.reverse();
        }
        let mut having = witness;
        let mut lacking = lacking;
        let mut untried = &way[..];
        while !untried.is_empty() {
            let at = likeliest_change(&having.version, untried, lacking).saturating_sub(1);
            if self.may_have(untried[at], want, seen)? {
                having = untried[at];
                untried = &untried[at + 1..];
            } else {
                lacking = &untried[at].version;
                untried = &untried[..at];
            }
        }
        Ok(having.clone())
    }

    /// Whether a release shows more of what is wanted than the one that showed `seen`.
    pub fn may_have(&self, release: &Candidate, want: &Want, seen: Presence) -> Result<bool> {
        let presence = self.ask_release(release, want)?;
        Ok(presence != Presence::Absent && presence != seen)
    }

    /// A name that is like the wanted one, and that the release with the wanted one did not have.
    pub fn renamed(&self, provider: &Package, having: &Candidate, want: &Want) -> Option<String> {
        let Want::Name { module, name } = want else {
            return None;
        };
        let before = self.names_in(&self.open(having).ok()?, module);
        let new = &self.names_in(provider, module) - &before;
        let near = text::closest(name, new.iter().map(|name| name.as_str()))?;
        let likeness = strsim::normalized_levenshtein(&name.to_lowercase(), &near.to_lowercase());
        (likeness >= 0.7).then(|| format!("{module}.{near}"))
    }

    fn names_in(&self, package: &Package, module: &str) -> BTreeSet<Text> {
        Probe::new(&Site::alone(package, self.target, self.knowledge)).names_in(module)
    }
}

/// How many of the releases between two others come before the largest step in version numbers, and of several the
/// middle one. Names mostly come and go there, and proving that a release lacks one can take reading all of it.
fn likeliest_change(first: &Version, between: &[&Arc<Candidate>], last: &Version) -> usize {
    let mut versions = vec![first];
    versions.extend(between.iter().map(|release| &release.version));
    versions.push(last);
    let steps: Vec<usize> = versions
        .array_windows()
        .map(|[a, b]| shared_parts(a, b))
        .collect();
    let least = steps.iter().min();
    let largest: Vec<usize> = (0..steps.len())
        .filter(|at| Some(&steps[*at]) == least)
        .collect();
    largest[largest.len() / 2]
}

/// 2 for 1.4.0 and 1.4.1.
fn shared_parts(a: &Version, b: &Version) -> usize {
    a.release()
        .iter()
        .zip(b.release().iter())
        .take_while(|(a, b)| a == b)
        .count()
}

/// Where names are made at run time, only a file of its own is proof.
pub fn is_proof(witnessed: Presence, seen: Presence) -> bool {
    matches!(
        (witnessed, seen),
        (Presence::Submodule, Presence::Absent | Presence::Open)
            | (Presence::Named, Presence::Absent)
    )
}

/// The newest releases of the consumer's day. Without a day, a few from all over.
fn worth_asking<'r>(
    releases: &[&'r Arc<Candidate>],
    day: Option<i64>,
    own: &Version,
) -> Vec<&'r Arc<Candidate>> {
    let (Some(first), Some(last)) = (releases.first(), releases.last()) else {
        return Vec::new();
    };
    let mut places = Vec::new();
    // A mirror may stamp all its files with the day on which it was filled.
    if let Some(day) = day
        && first.file.uploaded != last.file.uploaded
    {
        for days in DAYS_BACK {
            let until = day - days * DAY;
            places.extend(
                releases
                    .iter()
                    .rposition(|release| release.file.uploaded.is_some_and(|at| at <= until)),
            );
        }
    }
    if places.is_empty() {
        let own_place = releases.partition_point(|release| release.version < *own);
        places.push(releases.len() - 1);
        places
            .extend((0..limits::WITNESSES - 2).filter_map(|step| own_place.checked_sub(1 << step)));
        if own_place > 0 {
            places.push(0);
        }
    }
    places.dedup();
    places
        .into_iter()
        .map(|at| releases[at])
        .filter(|release| !same_release(&release.version, own))
        .collect()
}
