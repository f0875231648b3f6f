//! Which of a package's candidates is tried first.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::pep::{PackageName, Version, same_release};
use crate::model::release::{Candidate, Listing};
use crate::model::target::Rocm;
use crate::model::target::{CudaVersion, Target};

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
        self.pins
            .get(&candidate.name)
            .is_some_and(|(version, _)| *version == candidate.version)
    }

    /// Whether it is the pinned release, in any of its builds.
    pub fn is_pinned_release(&self, candidate: &Candidate) -> bool {
        self.pins
            .get(&candidate.name)
            .is_some_and(|(version, _)| same_release(version, &candidate.version))
    }

    pub fn takes_prereleases(&self, name: &PackageName) -> bool {
        self.allow_all_prereleases || self.allow_prereleases.contains(name)
    }

    /// The first choice among `ordinals`, which ascend.
    pub fn best(
        &self,
        listing: &Listing,
        ordinals: impl DoubleEndedIterator<Item = usize>,
        target: &Target,
    ) -> Option<usize> {
        let name = &listing.candidates.first()?.name;
        let pin = self.pins.get(name);
        let takes_prereleases = self.takes_prereleases(name);
        let pinned_at = pin.filter(|_| self.stay_near_pins).map(|(version, _)| {
            listing
                .candidates
                .partition_point(|candidate| candidate.version < *version)
        });
        // Without a pin, nothing below the newest sound release can win.
        let mut sound_release: Option<&Version> = None;
        let contenders = ordinals.rev().take_while(|ordinal| {
            let Candidate { version, file, .. } = &*listing.candidates[*ordinal];
            if sound_release.is_none()
                && pin.is_none()
                && !file.is_yanked
                && (takes_prereleases || !version.any_prerelease())
            {
                sound_release = Some(version);
            }
            sound_release.is_none_or(|release| same_release(release, version))
        });
        contenders.max_by_key(|&ordinal| {
            let candidate = &listing.candidates[ordinal];
            let Candidate { version, file, .. } = &**candidate;
            let is_kept = pin.map(|(pinned, filename)| {
                (
                    self.is_pinned_release(candidate),
                    pinned == version,
                    *filename == file.filename,
                )
            });
            let is_sound = (
                !file.is_yanked,
                takes_prereleases || !version.any_prerelease(),
            );
            let nearness =
                pinned_at.map(|pinned_at| std::cmp::Reverse(pinned_at.abs_diff(ordinal)));
            let build = (file.is_wheel(), self.build_rank(candidate, target), ordinal);
            (
                is_kept,
                is_sound,
                nearness,
                version.clone().without_local(),
                build,
            )
        })
    }

    /// A label or a folder is a hint at the CUDA version. It orders builds, and the binary decides.
    fn build_rank(
        &self,
        candidate: &Candidate,
        target: &Target,
    ) -> (u8, Option<(u32, Option<u32>)>) {
        if !candidate.version.is_local() && !candidate.index.contains('/') {
            return (3, None);
        }
        let label = candidate.version.local().to_string();
        let named = if label.is_empty() {
            candidate.index.rsplit('/').next().unwrap_or_default()
        } else {
            &label
        };
        if let Some((wanted, label)) = target.rocm.zip(Rocm::from_label(named)) {
            let rank = if wanted.allows(label) {
                6
            } else {
                4 * u8::from(wanted.allows_major(label.major))
            };
            return (rank, label.major.map(|major| (major, label.minor)));
        }
        let Some((major, minor)) = CudaVersion::from_label(named) else {
            let rank = match named {
                _ if named.contains("cpu") => {
                    if target.is_for_cpu() {
                        6
                    } else {
                        1
                    }
                }
                _ if ["rocm", "xpu", "musa"]
                    .iter()
                    .any(|other| named.contains(other)) =>
                {
                    0
                }
                _ => 3,
            };
            return (rank, None);
        };
        let is_named = |version: CudaVersion| {
            version.major == major && minor.is_none_or(|minor| minor == version.minor)
        };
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
