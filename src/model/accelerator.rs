//! The one accelerator that a stack runs on, and what packages say about it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::family::Family;
use super::knowledge::{self, Projects};
use super::target::{CudaVersion, Target};
use crate::base::pep::{PackageName, Version};
use crate::model::target::Rocm;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Accelerator {
    None,
    /// The minor is absent if nothing in the stack tells it.
    Cuda {
        major: u32,
        minor: Option<u32>,
    },
    Rocm {
        major: u32,
    },
    Other,
}

impl Accelerator {
    /// What the target permits, in the order to take them if no package tells.
    pub fn options(target: &Target) -> Vec<Self> {
        if let Some(rocm) = target.rocm {
            return (4..12)
                .rev()
                .filter(|major| rocm.allows_major(Some(*major)))
                .map(|major| Self::Rocm { major })
                .collect();
        }
        let released = knowledge::gpus()
            .releases
            .last()
            .map_or(0, |release| release.cuda[0]);
        let mut versions: Vec<CudaVersion> = target.cuda_versions().collect();
        versions.sort_by_key(|version| (version.major.max(released), Reverse(*version)));
        let mut options = Vec::from_iter(target.cuda.allows_no_cuda().then_some(Self::None));
        for minors in versions.chunk_by(|a, b| a.major == b.major) {
            options.extend((minors.len() > 1).then_some(Self::Cuda {
                major: minors[0].major,
                minor: None,
            }));
            options.extend(minors.iter().copied().map(Self::from));
        }
        // A target's GPUs are NVIDIA's.
        if target.cuda.allows_no_cuda() && target.gpus.is_empty() {
            options.extend(
                (4..12)
                    .rev()
                    .map(|major| Self::Rocm { major })
                    .chain([Self::Other]),
            );
        }
        options
    }

    /// One for each family and major. Binaries tell no finer difference.
    pub fn kinds() -> impl Iterator<Item = Self> {
        let cuda = CudaVersion::all()
            .filter(|version| version.minor == 0)
            .map(|version| Self::from(version).kind());
        [Self::None, Self::Other]
            .into_iter()
            .chain(cuda)
            .chain((4..12).map(|major| Self::Rocm { major }))
    }

    pub fn kind(self) -> Self {
        if let Self::Cuda { major, .. } = self {
            Self::Cuda { major, minor: None }
        } else {
            self
        }
    }

    /// The first choice among `options` for packages that make these claims.
    pub fn preferred(options: impl Iterator<Item = Self>, claims: &[Claim]) -> Option<Self> {
        options.min_by_key(|option| {
            Reverse(
                claims
                    .iter()
                    .filter(|claim| Self::from(claim.version) == *option)
                    .max(),
            )
        })
    }

    pub fn family(self) -> Option<Family> {
        match self {
            Self::None => None,
            Self::Cuda { .. } => Some(Family::Cuda),
            Self::Rocm { .. } => Some(Family::Rocm),
            Self::Other => Some(Family::Other),
        }
    }

    pub fn major(self) -> Option<u32> {
        match self {
            Self::Cuda { major, .. } | Self::Rocm { major } => Some(major),
            Self::None | Self::Other => None,
        }
    }

    pub fn cuda_major(self) -> Option<u32> {
        self.major().filter(|_| self.family() == Some(Family::Cuda))
    }

    /// Whether a build with this label can be of use. A label tells ROCm's major where the sonames do not.
    pub fn suits_rocm_label(self, label: Rocm) -> bool {
        self.family() != Some(Family::Rocm) || label.allows_major(self.major())
    }

    pub fn cuda_version(self) -> Option<CudaVersion> {
        if let Self::Cuda {
            major,
            minor: Some(minor),
        } = self
        {
            Some(CudaVersion { major, minor })
        } else {
            None
        }
    }

    /// "12.8", "12" or "none", as in a lock.
    pub fn cuda_in_words(self) -> String {
        let major = self.cuda_major().map(|major| major.to_string());
        self.cuda_version()
            .map(|version| version.to_string())
            .or(major)
            .unwrap_or("none".to_owned())
    }
}

impl From<CudaVersion> for Accelerator {
    fn from(CudaVersion { major, minor }: CudaVersion) -> Self {
        Self::Cuda {
            major,
            minor: Some(minor),
        }
    }
}

/// The CUDA version that a package's name and version speak of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    /// The runtime's version settles the minor, as does the label of a framework or of a project that
    /// compares its own with the framework's. Other labels are hints.
    pub settles_minor: bool,
    pub version: CudaVersion,
}

impl Claim {
    pub fn of(name: &PackageName, version: &Version, projects: &Projects) -> Option<Self> {
        if projects.is_cuda_runtime(name.as_str()) {
            let part = |at: usize| u32::try_from(*version.release().get(at)?).ok();
            return Some(Self {
                settles_minor: true,
                version: CudaVersion {
                    major: part(0)?,
                    minor: part(1)?,
                },
            });
        }
        let (major, minor) =
            CudaVersion::from_label(&version.is_local().then(|| version.local().to_string())?)?;
        let settles_minor = projects.is_framework(name.as_str())
            || projects.checks_cuda_minor(name.as_str(), &version.release());
        Some(Self {
            settles_minor,
            version: CudaVersion {
                major,
                minor: minor?,
            },
        })
    }

    /// Names prove nothing about the major. They do show that the stack is meant for CUDA, so that its
    /// CUDA libraries cannot go unchecked.
    pub fn allows(self, accelerator: Accelerator, target: &Target) -> bool {
        match accelerator.cuda_major() {
            Some(major) => {
                !self.settles_minor
                    || major != self.version.major
                    || accelerator == self.version.into()
            }
            None => !target.allows_cuda(self.version),
        }
    }
}

/// What a library or a wheel needs of one family of accelerators.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct RuntimeNeed {
    pub family: Family,
    /// `None` if the sonames do not tell.
    pub majors: Option<BTreeSet<u32>>,
    /// Whether the wheel is of use without this family.
    pub is_optional: bool,
    /// One library that shows it, and the soname that it needs.
    pub library: String,
    pub soname: String,
}

impl RuntimeNeed {
    pub fn is_met_by(&self, accelerator: Accelerator) -> bool {
        let has_major = |majors: &BTreeSet<u32>| {
            accelerator
                .major()
                .is_some_and(|major| majors.contains(&major))
        };
        accelerator.family() == Some(self.family) && self.majors.as_ref().is_none_or(has_major)
    }
}
