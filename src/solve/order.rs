//! Which of a package's candidates is tried first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::base::pep::{PackageName, Version, same_release};
use crate::model::release::{Candidate, Listing, Prerelease, ResolutionMode};
use crate::model::target::{CudaVersion, Rocm, Target};

/// What makes one candidate better than another, where both would do.
///
/// With a pin of torch 2.9.1+cu128, that very file comes first, then other builds of 2.9.1, and then the newest release.
#[derive(Clone, Default)]
pub struct Preferences {
    /// What the existing lock has.
    pub pins: BTreeMap<PackageName, Pin>,
    /// When a pin cannot stay, move to its neighbours before the newest release.
    pub stay_near_pins: bool,
    /// Packages that go first, whatever pins must then give way.
    pub upgrade: BTreeSet<PackageName>,
    /// Packages that count as discovered before any other, in this order.
    pub order: Vec<PackageName>,
    pub resolution: ResolutionMode,
    /// The packages that the user's own projects list.
    pub direct: BTreeSet<PackageName>,
    /// Indexes whose releases are all tried before those of any later one.
    pub index_order: Vec<String>,
    pub prerelease: Prerelease,
    /// The packages for which another rule holds.
    pub prerelease_package: BTreeMap<PackageName, Prerelease>,
    /// The CUDA version that builds should match, once it is known.
    pub cuda: Option<CudaVersion>,
}

#[derive(Clone)]
pub struct Pin {
    pub version: Version,
    pub filename: Option<String>,
}

/// The greatest is tried first. Earlier fields weigh more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    is_pinned_release: bool,
    is_pinned_build: bool,
    is_pinned_file: bool,
    is_not_yanked: bool,
    place_of_index: Reverse<usize>,
    is_stable_enough: bool,
    nearness_to_pin: Option<Reverse<usize>>,
    /// Set if the oldest is the best.
    age: Option<Reverse<Version>>,
    release: Version,
    is_wheel: bool,
    build: BuildFit,
    /// The major and minor version of the accelerator that its label names.
    label: Option<(u32, Option<u32>)>,
    ordinal: usize,
}

/// How well a build's label suits the target, from worst to best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum BuildFit {
    OtherAccelerator,
    CpuInPlaceOfGpu,
    AllowedMajor,
    Unlabelled,
    Allowed,
    SettledMajor,
    Exact,
}

impl Pin {
    pub fn of_version(version: &Version) -> Self {
        Self {
            version: version.clone(),
            filename: None,
        }
    }

    pub fn of_file(version: &Version, filename: &str) -> Self {
        Self {
            version: version.clone(),
            filename: Some(filename.to_owned()),
        }
    }
}

impl Preferences {
    pub fn is_pinned(&self, candidate: &Candidate) -> bool {
        self.pins
            .get(&candidate.name)
            .is_some_and(|pin| pin.version == candidate.version)
    }

    /// Whether it is the pinned release, in any of its builds.
    pub fn is_pinned_release(&self, candidate: &Candidate) -> bool {
        self.pins
            .get(&candidate.name)
            .is_some_and(|pin| same_release(&pin.version, &candidate.version))
    }

    pub fn prerelease_of(&self, name: &PackageName) -> Prerelease {
        *self
            .prerelease_package
            .get(name)
            .unwrap_or(&self.prerelease)
    }

    /// Whether a pre-release is as good as any other release.
    pub fn takes_prereleases(&self, name: &PackageName) -> bool {
        self.prerelease_of(name) == Prerelease::Allow
    }

    pub fn wants_oldest(&self, name: &PackageName) -> bool {
        match self.resolution {
            ResolutionMode::Highest => false,
            ResolutionMode::Lowest => true,
            ResolutionMode::LowestDirect => self.direct.contains(name),
        }
    }

    fn place_of(&self, index: &str) -> usize {
        let place = self.index_order.iter().position(|name| name == index);
        place.unwrap_or(self.index_order.len())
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
        let wants_oldest = self.wants_oldest(name);
        let pin_position = match pin {
            Some(pin) if self.stay_near_pins => Some(
                listing
                    .candidates
                    .partition_point(|candidate| candidate.version < pin.version),
            ),
            _ => None,
        };
        let mut best: Option<Merit> = None;
        for ordinal in ordinals.rev() {
            let candidate = &listing.candidates[ordinal];
            let Candidate { version, file, .. } = &**candidate;
            // Without a pin, nothing below the newest sound release can win.
            if let (None, Some(best)) = (pin, &best)
                && !wants_oldest
                && self.index_order.is_empty()
                && best.is_not_yanked
                && best.is_stable_enough
                && !same_release(&best.release, version)
            {
                break;
            }
            let (build, label) = self.build_fit(candidate, target);
            best = best.max(Some(Merit {
                is_pinned_release: pin.is_some_and(|pin| same_release(&pin.version, version)),
                is_pinned_build: pin.is_some_and(|pin| pin.version == *version),
                is_pinned_file: pin
                    .is_some_and(|pin| pin.filename.as_ref() == Some(&file.filename)),
                is_not_yanked: !file.is_yanked,
                is_stable_enough: takes_prereleases || !version.any_prerelease(),
                nearness_to_pin: pin_position.map(|position| Reverse(position.abs_diff(ordinal))),
                place_of_index: Reverse(self.place_of(&candidate.index)),
                age: wants_oldest.then(|| Reverse(version.clone().without_local())),
                release: version.clone().without_local(),
                is_wheel: file.is_wheel(),
                build,
                label,
                ordinal,
            }));
        }
        best.map(|merit| merit.ordinal)
    }

    /// A label such as `+cu128`, or else a vendor's folder, hints at the accelerator. It orders builds, and the binary decides.
    fn build_fit(
        &self,
        candidate: &Candidate,
        target: &Target,
    ) -> (BuildFit, Option<(u32, Option<u32>)>) {
        let label = if candidate.version.is_local() {
            candidate.version.local().to_string()
        } else if let Some((_, folder)) = candidate.index.rsplit_once('/') {
            folder.to_owned()
        } else {
            return (BuildFit::Unlabelled, None);
        };
        if let (Some(wanted), Some(rocm)) = (target.rocm, Rocm::from_label(&label)) {
            return (
                rocm_fit(wanted, rocm),
                rocm.major.map(|major| (major, rocm.minor)),
            );
        }
        if let Some((major, minor)) = CudaVersion::from_label(&label) {
            return (self.cuda_fit(major, minor, target), Some((major, minor)));
        }
        let fit = if label.contains("cpu") {
            if target.is_for_cpu() {
                BuildFit::Exact
            } else {
                BuildFit::CpuInPlaceOfGpu
            }
        } else if ["rocm", "xpu", "musa"]
            .iter()
            .any(|other| label.contains(other))
        {
            BuildFit::OtherAccelerator
        } else {
            BuildFit::Unlabelled
        };
        (fit, None)
    }

    fn cuda_fit(&self, major: u32, minor: Option<u32>, target: &Target) -> BuildFit {
        let is_named = |version: CudaVersion| {
            version.major == major && minor.is_none_or(|minor| minor == version.minor)
        };
        let is_allowed = target.cuda_versions().any(is_named);
        match self.cuda {
            Some(settled) if is_named(settled) => BuildFit::Exact,
            Some(settled) if is_allowed && settled.major == major => BuildFit::SettledMajor,
            _ if is_allowed => BuildFit::Allowed,
            _ if target.cuda_versions().any(|version| version.major == major) => {
                BuildFit::AllowedMajor
            }
            _ => BuildFit::OtherAccelerator,
        }
    }
}

fn rocm_fit(wanted: Rocm, label: Rocm) -> BuildFit {
    if wanted.allows(label) {
        BuildFit::Exact
    } else if wanted.allows_major(label.major) {
        BuildFit::Allowed
    } else {
        BuildFit::OtherAccelerator
    }
}
