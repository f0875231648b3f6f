//! A missing name is only a suspicion, until the same reading finds it in another release: a witness.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::debug;

use crate::base::error::{Kind, Result};
use crate::base::pep::{PackageName, Specifier, Version, same_release};
use crate::base::{limits, text};
use crate::check::policy::Policy;
use crate::check::python::{Need, Package, Presence, Probe, Reached, Site};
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
    /// The packages beside which a release is asked, since its modules may pass on their names and derive from their classes.
    pub stack: &'a [Package],
}

impl<'a> ReleaseHistory<'a> {
    pub fn new(releases: &'a dyn Releases, policy: Policy<'a>) -> Self {
        Self {
            releases,
            target: policy.target,
            knowledge: policy.knowledge,
            stack: &[],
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
        self.probe(package, |probe| probe.ask(want))
    }

    fn probe<T>(&self, package: &Package, ask: impl FnOnce(&mut Probe<'_>) -> T) -> T {
        if self.stack.is_empty() {
            return ask(&mut Probe::new(&Site::alone(
                package,
                self.target,
                self.knowledge,
            )));
        }
        let others = self.stack.iter().filter(|other| other.name != package.name);
        let packages = Vec::from_iter([package].into_iter().chain(others).cloned());
        ask(&mut Probe::new(&Site::new(
            &packages,
            self.target,
            self.knowledge,
        )))
    }

    /// An old file that is broken or gone tells nothing.
    pub(super) fn ask_release(&self, candidate: &Candidate, want: &Want) -> Result<Presence> {
        match self
            .open(candidate)
            .and_then(|package| self.ask(&package, want))
        {
            Err(error) if !error.is(Kind::Network) => Ok(Presence::Perhaps),
            answer => answer.inspect(|presence| {
                debug!(
                    "{} {} is asked for {want:?}: {presence:?}",
                    candidate.name, candidate.version
                );
            }),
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
        need: &Need,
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
        // A line in a function that failed on the day of its own release is kept from running in some way that is not seen.
        let is_in_a_call = matches!(need.reached, Reached::Called | Reached::MayBeCalled);
        let is_dated = day.is_some() && has_dates(&releases);
        for release in worth_asking(&releases, day, &provider.version) {
            let is_own = same_release(&release.version, &provider.version);
            let is_later = release.version > provider.version;
            if is_in_a_call && is_dated && is_own
                || need.reached == Reached::MayBeCalled && is_later
            {
                break;
            }
            if is_own {
                continue;
            }
            let witnessed = self.ask_release(release, &need.want)?;
            if is_proof(witnessed, seen) {
                return Ok(Some(release.clone()));
            }
            if is_in_a_call && is_dated && witnessed == seen {
                break;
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
        Ok(![Presence::Absent, Presence::Unlisted, seen].contains(&presence))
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
        self.probe(package, |probe| probe.names_in(module))
    }

    /// A function's parameters in a release that has what is wanted, and in the provider's.
    pub fn signatures(
        &self,
        provider: &Package,
        having: &Candidate,
        want: &Want,
    ) -> Option<[Vec<String>; 2]> {
        let now = self.probe(provider, |probe| probe.parameters(want))?;
        let before = self.probe(&self.open(having).ok()?, |probe| probe.parameters(want))?;
        Some([before, now])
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

/// Where names are made at run time, only a file of its own is proof. Where they are listed, so is the same list.
pub fn is_proof(witnessed: Presence, seen: Presence) -> bool {
    matches!(
        (witnessed, seen),
        (
            Presence::Submodule,
            Presence::Absent | Presence::Open | Presence::Unlisted
        ) | (Presence::Listed, Presence::Absent | Presence::Unlisted)
            | (Presence::Named, Presence::Absent)
    )
}

/// The newest releases of the consumer's day. Without a day, a few from all over.
fn worth_asking<'r>(
    releases: &[&'r Arc<Candidate>],
    day: Option<i64>,
    own: &Version,
) -> Vec<&'r Arc<Candidate>> {
    if releases.is_empty() {
        return Vec::new();
    }
    let mut places = Vec::new();
    if let Some(day) = day
        && has_dates(releases)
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
        places
            .extend((0..limits::WITNESSES - 2).filter_map(|step| own_place.checked_sub(1 << step)));
        if own_place > 0 {
            places.push(0);
        }
        places.push(releases.len() - 1);
    }
    places.dedup();
    places.into_iter().map(|at| releases[at]).collect()
}

/// A mirror may stamp all its files with the day on which it was filled.
fn has_dates(releases: &[&Arc<Candidate>]) -> bool {
    let uploaded = |release: Option<&&Arc<Candidate>>| release.and_then(|it| it.file.uploaded);
    uploaded(releases.first()) != uploaded(releases.last())
}
