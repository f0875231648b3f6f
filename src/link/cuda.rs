//! One CUDA major per stack, decided by what checked libraries need and not by package names.

use std::collections::BTreeSet;

use super::{Analysis, Package};
use crate::base::pep::{PackageName, Version};
use crate::model::knowledge::{self, projects};
use crate::model::target::{CudaVersion, Target};

#[derive(Debug, Clone, PartialEq)]
pub struct CudaNeed {
    /// `None` if the sonames do not tell.
    pub majors: Option<BTreeSet<u32>>,
    pub works_without: bool,
    /// One library that shows it, and the soname that it needs.
    pub library: String,
    pub soname: String,
}

impl CudaNeed {
    pub(super) fn of(wheel: &Analysis) -> Option<Self> {
        let (mut plain, mut choices): (Vec<Self>, Vec<Self>) = (Vec::new(), Vec::new());
        for group in &wheel.groups {
            let counts = |at: &&usize| wheel.objects[**at].is_entry() && wheel.waiver(wheel.path(**at)).is_none();
            let needs: Vec<_> = group
                .members
                .iter()
                .filter(counts)
                .filter_map(|at| Some((*at, wheel.objects[*at].cuda.as_ref()?)))
                .collect();
            if let Some((at, (soname, _))) = needs.first().filter(|_| needs.len() == group.members.len()) {
                let majors = needs.iter().map(|(_, (_, major))| *major).collect();
                let need = Self {
                    majors,
                    works_without: group.has_cpu_twin,
                    library: wheel.path(*at).to_owned(),
                    soname: soname.clone(),
                };
                if group.only_choice().is_some() { &mut plain } else { &mut choices }.push(need);
            }
        }
        plain.sort_by_key(|need| (need.majors.is_none(), !projects().is_main_library(&need.library)));
        // A wheel with unrelated files for two majors picks between them at run time.
        let plain = plain.into_iter().reduce(|first, other| first.merge(other, |a, b| a | b));
        plain
            .into_iter()
            .chain(choices)
            .reduce(|first, other| first.merge(other, |a, b| if a.is_disjoint(b) { a.clone() } else { a & b }))
    }

    fn merge(self, other: Self, combine: impl Fn(&BTreeSet<u32>, &BTreeSet<u32>) -> BTreeSet<u32>) -> Self {
        let works_without = self.works_without && other.works_without;
        match (&self.majors, &other.majors) {
            (Some(a), Some(b)) => Self { majors: Some(combine(a, b)), works_without, ..self },
            (None, Some(_)) => Self { works_without, ..other },
            _ => Self { works_without, ..self },
        }
    }

    pub fn allows(&self, major: Option<u32>) -> bool {
        major.map_or(self.works_without, |major| self.majors.as_ref().is_none_or(|majors| majors.contains(&major)))
    }

    pub fn only_major(&self) -> Option<u32> {
        self.majors.as_ref().filter(|majors| majors.len() == 1 && !self.works_without)?.first().copied()
    }
}

/// The exact CUDA that a package stands for: the runtime's version, or the label of a framework or of
/// a project that compares its own with the framework's.
pub fn stated_version(name: &PackageName, version: &Version) -> Option<CudaVersion> {
    if projects().is_cuda_runtime(name.as_str()) {
        let part = |at: usize| u32::try_from(*version.release().get(at)?).ok();
        return Some(CudaVersion { major: part(0)?, minor: part(1)? });
    }
    labelled_version(version).filter(|_| {
        projects().framework(name.as_str()).is_some() || projects().checks_cuda_minor(name.as_str(), &version.release())
    })
}

pub fn labelled_version(version: &Version) -> Option<CudaVersion> {
    let (major, minor) = CudaVersion::from_label(&version.local().to_string())?;
    Some(CudaVersion { major, minor: minor? })
}

/// Whether a package is for another CUDA major, and its twin for this one is installed too. Whatever
/// requires both picks one at run time.
pub fn is_spare(package: &Package<'_>, packages: &[Package<'_>], major: Option<u32>) -> bool {
    let fits = |package: &Package<'_>| {
        package.analysis.and_then(|wheel| wheel.cuda.as_ref()).is_none_or(|need| need.allows(major))
    };
    major.is_some()
        && !fits(package)
        && packages.iter().any(|other| projects().are_twins(package.name.as_str(), other.name.as_str()) && fits(other))
}

/// Whether a package can be part of a stack with this CUDA. A stated version binds only within its
/// own major, since names and labels prove nothing about the major.
fn package_allows(package: &Package<'_>, cuda: Option<CudaVersion>) -> bool {
    allows(
        stated_version(package.name, package.version),
        package.analysis.and_then(|analysis| analysis.cuda.as_ref()),
        cuda,
    )
}

pub fn allows(stated: Option<CudaVersion>, need: Option<&CudaNeed>, cuda: Option<CudaVersion>) -> bool {
    let contradicts = stated.zip(cuda).is_some_and(|(stated, cuda)| stated.major == cuda.major && stated != cuda);
    !contradicts && need.is_none_or(|need| need.allows(cuda.map(|cuda| cuda.major)))
}

/// What the target permits. `None` stands for no CUDA.
pub fn options(target: &Target) -> impl Iterator<Item = Option<CudaVersion>> {
    target.cuda.allows_no_cuda().then_some(None).into_iter().chain(target.cuda_versions().map(Some))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Solved {
    NoCuda,
    /// Nothing in the stack tells the minor.
    Major(u32),
    Exactly(CudaVersion),
}

impl Solved {
    pub fn major(self) -> Option<u32> {
        match self {
            Self::NoCuda => None,
            Self::Major(major) | Self::Exactly(CudaVersion { major, .. }) => Some(major),
        }
    }
}

impl std::fmt::Display for Solved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoCuda => f.write_str("none"),
            Self::Major(major) => major.fmt(f),
            Self::Exactly(version) => version.fmt(f),
        }
    }
}

/// The CUDA of a stack, or `None` if its packages and its target agree on none.
pub fn solve(packages: &[Package<'_>], target: &Target) -> Option<Solved> {
    let stated = |package: &Package<'_>| stated_version(package.name, package.version);
    let with_a_say: Vec<_> = packages
        .iter()
        .filter(|package| stated(package).is_some() || package.analysis.is_some_and(|analysis| analysis.cuda.is_some()))
        .collect();
    let possible: Vec<_> = options(target)
        .filter(|cuda| {
            with_a_say.iter().all(|package| {
                package_allows(package, *cuda) || is_spare(package, packages, cuda.map(|cuda| cuda.major))
            })
        })
        .collect();
    let best_of = |versions: &mut dyn Iterator<Item = CudaVersion>| {
        versions.filter(|version| possible.contains(&Some(*version))).max()
    };
    let evident = best_of(&mut packages.iter().filter_map(stated))
        .or_else(|| best_of(&mut packages.iter().filter_map(|package| labelled_version(package.version))));
    if let Some(version) = evident {
        return Some(Solved::Exactly(version));
    }
    if possible.contains(&None) && (target.gpus.is_empty() || with_a_say.is_empty() || possible.len() == 1) {
        return Some(Solved::NoCuda);
    }
    let released = knowledge::gpus().releases.last().map_or(0, |release| release.cuda[0]);
    let majors = || possible.iter().flatten().map(|version| version.major);
    let major = majors().filter(|major| *major <= released).max().or(majors().min())?;
    match possible.iter().flatten().filter(|version| version.major == major).collect::<Vec<_>>()[..] {
        [only] => Some(Solved::Exactly(*only)),
        _ => Some(Solved::Major(major)),
    }
}
