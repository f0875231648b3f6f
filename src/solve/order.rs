//! Which package is decided first, and which of its candidates is tried first.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::pep::{PackageName, Version, same_release};
use crate::model::knowledge::Projects;
use crate::model::release::{Candidate, Listing};
use crate::model::target::{CudaConstraint, CudaVersion, Target};

#[derive(Clone, Default)]
pub struct Preferences {
    /// The existing lock: each package's version and file name.
    pub pins: BTreeMap<PackageName, (Version, String)>,
    /// When a pin cannot stay, move to its neighbours before the newest release.
    pub stay_near_pins: bool,
    /// Packages that go first, whatever pins must then give way.
    pub upgrade: BTreeSet<PackageName>,
    pub allow_all_prereleases: bool,
    pub allow_prereleases: BTreeSet<PackageName>,
    /// The CUDA version that builds should match, once it is known.
    pub cuda: Option<CudaVersion>,
}

impl Preferences {
    pub fn is_pinned(&self, candidate: &Candidate) -> bool {
        self.pins.get(&candidate.name).is_some_and(|(version, _)| *version == candidate.version)
    }

    /// Whether it is the pinned release, in any of its builds.
    pub fn is_pinned_release(&self, candidate: &Candidate) -> bool {
        self.pins.get(&candidate.name).is_some_and(|(version, _)| same_release(version, &candidate.version))
    }

    /// The first choice among `ordinals`.
    pub fn best(&self, listing: &Listing, ordinals: impl Iterator<Item = usize>, target: &Target) -> Option<usize> {
        let name = &listing.candidates.first()?.name;
        let pin = self.pins.get(name);
        let takes_prereleases = self.allow_all_prereleases || self.allow_prereleases.contains(name);
        let pinned_at = pin
            .filter(|_| self.stay_near_pins)
            .map(|(version, _)| listing.candidates.partition_point(|candidate| candidate.version < *version));
        ordinals.max_by_key(|&ordinal| {
            let candidate = &listing.candidates[ordinal];
            let Candidate { version, file, .. } = &**candidate;
            let is_kept = pin.map(|(pinned, filename)| {
                (self.is_pinned_release(candidate), pinned == version, *filename == file.filename)
            });
            let is_sound = (!file.is_yanked, file.is_wheel(), takes_prereleases || !version.any_prerelease());
            let nearness = pinned_at.map(|pinned_at| std::cmp::Reverse(pinned_at.abs_diff(ordinal)));
            let build = (self.build_rank(candidate, target), ordinal);
            (is_kept, is_sound, nearness, version.clone().without_local(), build)
        })
    }

    /// A label or a folder is a hint at the CUDA version. It orders builds, and the binary decides.
    fn build_rank(&self, candidate: &Candidate, target: &Target) -> (u8, Option<(u32, Option<u32>)>) {
        if !candidate.version.is_local() && !candidate.index.contains('/') {
            return (3, None);
        }
        let label = candidate.version.local().to_string();
        let named = if label.is_empty() { candidate.index.rsplit('/').next().unwrap_or_default() } else { &label };
        let Some((major, minor)) = CudaVersion::from_label(named) else {
            let rank = match named {
                _ if named.contains("cpu") => {
                    if target.cuda == CudaConstraint::NoCuda {
                        6
                    } else {
                        1
                    }
                }
                _ if ["rocm", "xpu", "musa"].iter().any(|other| named.contains(other)) => 0,
                _ => 3,
            };
            return (rank, None);
        };
        let is_named =
            |version: CudaVersion| version.major == major && minor.is_none_or(|minor| minor == version.minor);
        let rank = match self.cuda {
            Some(settled) if is_named(settled) => 6,
            Some(settled) if settled.major == major && target.cuda_versions().any(is_named) => 5,
            _ if target.cuda_versions().any(is_named) => 4,
            _ if target.cuda_versions().any(|version| version.major == major) => 2,
            _ => 0,
        };
        (rank, Some((major, minor)))
    }
}

/// Who links to whom. A provider is decided after its users, so the extension stays newest and the provider follows.
#[derive(Default, Clone)]
pub struct Ranks {
    users: BTreeMap<PackageName, BTreeSet<PackageName>>,
    /// Every package with a link, in either direction.
    ranks: BTreeMap<PackageName, u32>,
}

impl Ranks {
    pub fn edge_count(&self) -> usize {
        self.users.values().map(BTreeSet::len).sum()
    }

    pub fn is_linked(&self, name: &PackageName) -> bool {
        self.ranks.contains_key(name)
    }

    pub fn rank(&self, name: &PackageName, projects: &Projects) -> u32 {
        let start =
            || if projects.is_cuda_library(name.as_str()) { 2 } else { projects.is_provider(name.as_str()).into() };
        self.ranks.get(name).copied().unwrap_or_else(start)
    }

    /// Ignores a link that would close a cycle.
    pub fn record(&mut self, user: &PackageName, provider: &PackageName, projects: &Projects) {
        if self.users.get(provider).is_some_and(|users| users.contains(user)) || self.leads_to(provider, user) {
            return;
        }
        self.users.entry(provider.clone()).or_default().insert(user.clone());
        self.ranks.insert(user.clone(), self.rank(user, projects));
        let mut raised = vec![(provider.clone(), self.rank(provider, projects).max(self.rank(user, projects) + 1))];
        while let Some((name, rank)) = raised.pop() {
            if self.ranks.get(&name).is_none_or(|known| *known < rank) {
                raised.extend(
                    self.users
                        .iter()
                        .filter(|(_, users)| users.contains(&name))
                        .map(|(provider, _)| (provider.clone(), rank + 1)),
                );
                self.ranks.insert(name, rank);
            }
        }
    }

    /// Whether `from` is `to`, or uses it directly or through others.
    fn leads_to(&self, from: &PackageName, to: &PackageName) -> bool {
        let (mut open, mut seen) = (vec![to], BTreeSet::new());
        while let Some(name) = open.pop() {
            if seen.insert(name) {
                open.extend(self.users.get(name).into_iter().flatten());
            }
        }
        seen.contains(from)
    }
}
