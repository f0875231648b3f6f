//! Builds a lock from solutions. The result depends on them alone, not on how they were found.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::parts::Shares;
use crate::base::error::{Error, Result};
use crate::base::pep;
use crate::base::pep::{PackageName, Specifier};
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::formats::base;
use crate::formats::lock::Objection;
use crate::formats::lock::{Dependency, FORMAT_VERSION, Lock, LockedPackage, LockedTarget};
use crate::formats::manifest::{DEFAULT, Manifest, Name, Variant};
use crate::model::accelerator::Accelerator;
use crate::model::finding::{Finding, Problem};
use crate::model::index_file::{EXTRA_PREFIX, URLS};
use crate::model::knowledge::projects;
use crate::model::source::PackageSource;
use crate::model::target::Rocm;
use crate::model::target::{Python, Target};
use crate::report;
use crate::solve::{Chosen, Solution};
use crate::sources::index::Indexes;
use crate::sources::store::Store;

pub struct Solved {
    pub variant: Variant,
    pub solution: Solution,
    pub shares: Shares,
}

/// `existing` is the lock before this one, if that can be trusted.
pub fn assemble(
    manifest: &Manifest,
    solved: &[Solved],
    existing: Option<&Lock>,
    store: &Store,
    indexes: &Indexes,
) -> Result<Lock> {
    let mut packages: Vec<LockedPackage> = Vec::new();
    let mut targets = Vec::new();
    for one in solved {
        let target = locked_target(one)?;
        let positions: Vec<usize> = (0..one.solution.packages.len()).collect();
        for package in parallel_map(&positions, 4, |at| {
            locked_package(one, *at, &target.name, store, indexes)
        })? {
            match packages.iter_mut().find(|known| {
                (&known.name, &known.filename, known.identity(), &known.index)
                    == (
                        &package.name,
                        &package.filename,
                        package.identity(),
                        &package.index,
                    )
            }) {
                Some(known) => merge(known, package),
                None => packages.push(package),
            }
        }
        targets.push(target);
    }
    for package in &mut packages {
        package
            .dependencies
            .iter_mut()
            .filter(|dependency| dependency.targets == package.targets)
            .for_each(|dependency| dependency.targets.clear());
    }
    packages.sort_by(|a, b| {
        (&a.name, &a.version, &a.filename).cmp(&(&b.name, &b.version, &b.filename))
    });
    // Mirrors differ in their upload times, and a file's entry must not change with the mirror.
    for package in packages.iter_mut().filter(|package| package.is_file()) {
        let before = existing
            .iter()
            .flat_map(|lock| &lock.packages)
            .find(|old| old.sha256 == package.sha256);
        package.uploaded = before
            .and_then(|old| old.uploaded)
            .into_iter()
            .chain(package.uploaded)
            .min();
    }
    Lock {
        version: FORMAT_VERSION,
        inputs: manifest.inputs(),
        targets,
        packages,
    }
    .with_inferred_marked()
    .seal()
}

fn locked_target(
    Solved {
        variant,
        solution,
        shares,
    }: &Solved,
) -> Result<LockedTarget> {
    let (target, checked) = (&variant.target, &solution.report);
    let parts = |kind| {
        shares
            .parts
            .iter()
            .filter(|(part, _)| part.kind() == kind)
            .map(|(part, added)| (part.name().clone(), added.clone()))
            .collect()
    };
    let by_symbols = checked
        .system_versions
        .get("GLIBC")
        .and_then(|version| text::numbers(version).get(1).copied());
    let by_tags = solution
        .packages
        .iter()
        .filter_map(|chosen| glibc_minor_in_tags(&chosen.candidate.file.filename));
    let preload = preload(solution);
    let library_paths: BTreeSet<&str> = preload
        .values()
        .flatten()
        .map(|path| text::folder(path))
        .collect();
    Ok(LockedTarget {
        name: target.name.parse().map_err(Error::input)?,
        machine: (variant.machine != target.name)
            .then(|| variant.machine.parse())
            .transpose()
            .map_err(Error::input)?,
        python: target.python,
        platform: target.platform(),
        checksum: String::new(),
        cuda: solution.accelerator.cuda_in_words(),
        rocm: rocm(solution, target.rocm),
        glibc: format!("2.{}", by_tags.chain(by_symbols).max().unwrap_or(5)),
        libstdcxx: checked
            .system_versions
            .iter()
            .filter(|(series, _)| series.contains("CXX"))
            .map(|(_, version)| version.clone())
            .collect(),
        libgcc: checked
            .system_versions
            .get("GCC")
            .filter(|version| text::numbers(version)[..] >= [5][..])
            .cloned(),
        driver: checked.oldest_driver,
        host_libraries: shares.host_libraries.clone(),
        optional_host_libraries: checked
            .host_libraries
            .iter()
            .filter(|(_, is_required)| !**is_required)
            .map(|(soname, _)| soname.clone())
            .collect(),
        library_paths: library_paths.into_iter().map(str::to_owned).collect(),
        extras: parts("extra"),
        groups: parts("group"),
        compiles: shares.compiles.clone(),
        findings: findings(solution),
        preload,
    })
}

/// The labels' version where they agree, and else as much as the target and the binaries tell.
fn rocm(solution: &Solution, wanted: Option<Rocm>) -> Option<Rocm> {
    let Accelerator::Rocm { major } = solution.accelerator else {
        return None;
    };
    let labels: BTreeSet<Rocm> = solution
        .packages
        .iter()
        .filter_map(|chosen| Rocm::of(chosen.version()))
        .collect();
    let by_label = labels.first().copied().filter(|_| labels.len() == 1);
    by_label
        .or(wanted.filter(|_| labels.is_empty()))
        .or(Some(Rocm {
            major: Some(major),
            minor: None,
        }))
}

/// Nothing can be done about the base image, and the user's own Python code has no binaries to miss.
fn findings(solution: &Solution) -> Vec<Finding> {
    let is_of_interest = |finding: &&Finding| {
        let given = solution
            .get(&finding.package.name)
            .and_then(|chosen| chosen.candidate.given.as_ref());
        given.is_none_or(|given| match (&given.source, &finding.problem) {
            (PackageSource::Folder { .. }, Problem::SourceOnly) => {
                let mut tools = given
                    .metadata
                    .source
                    .iter()
                    .flat_map(|source| &source.build_requires);
                tools.any(|tool| projects().is_framework(tool.name.as_str()))
            }
            (source, _) => !source.is_base(),
        })
    };
    let mut findings: Vec<Finding> = solution
        .report
        .findings
        .iter()
        .filter(is_of_interest)
        .cloned()
        .collect();
    findings.sort_by_cached_key(|finding| (finding.severity, report::summary(finding)));
    findings.dedup();
    findings
}

/// The libraries to load ahead of each top-level module: the one that holds the library in need, and
/// the package's main one, which may open it by path.
fn preload(solution: &Solution) -> BTreeMap<String, Vec<String>> {
    let mut by_module: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (chosen, about) in solution
        .packages
        .iter()
        .zip(&solution.report.packages)
        .filter(|(chosen, about)| !about.preload.is_empty() && chosen.candidate.given.is_none())
    {
        let main = chosen
            .analysis
            .as_ref()
            .and_then(|wheel| wheel.facts().main_module(chosen.name().as_str()));
        for (user, library) in &about.preload {
            for module in user
                .split(['/', '.'])
                .take(1)
                .chain(main.as_deref())
                .filter(|name| !name.is_empty())
            {
                by_module
                    .entry(module.to_owned())
                    .or_default()
                    .insert(library.trim_start_matches(base::ROUTE).to_owned());
            }
        }
    }
    by_module
        .into_iter()
        .map(|(module, libraries)| (module, libraries.into_iter().collect()))
        .collect()
}

/// The oldest glibc on which installers accept the file.
fn glibc_minor_in_tags(filename: &str) -> Option<u32> {
    let minor = |tag: &str| match *text::numbers(tag.strip_prefix("manylinux")?) {
        [2, minor, ..] => Some(minor),
        [2014, ..] => Some(17),
        [2010, ..] => Some(12),
        _ => Some(5),
    };
    filename
        .rsplit('-')
        .next()?
        .split('.')
        .filter_map(minor)
        .min()
}

fn locked_package(
    Solved {
        solution,
        variant:
            Variant {
                manifest,
                target: machine,
                ..
            },
        ..
    }: &Solved,
    at: usize,
    target: &Name,
    store: &Store,
    indexes: &Indexes,
) -> Result<LockedPackage> {
    let (chosen, about) = (&solution.packages[at], &solution.report.packages[at]);
    let (name, file) = (chosen.name(), &chosen.candidate.file);
    let mut dependencies: BTreeMap<&PackageName, (Vec<&Specifier>, bool)> = about
        .inferred
        .iter()
        .map(|other| (solution.packages[*other].name(), (Vec::new(), true)))
        .collect();
    for requirement in &chosen.requires {
        dependencies
            .entry(&requirement.name)
            .or_default()
            .0
            .push(&requirement.specifier);
    }
    let dependency =
        |(name, (limits, inferred)): (&PackageName, (Vec<&Specifier>, bool))| Dependency {
            name: name.clone(),
            version: Specifier::all(limits),
            inferred,
            targets: vec![target.clone()],
        };
    let given = chosen.candidate.given.as_ref();
    let (filename, sha256, size) = match given {
        Some(_) => Default::default(),
        None => (
            file.filename.clone(),
            store.sha256(file)?,
            store.size(file)?,
        ),
    };
    let (source, markers) = (chosen.metadata.source.as_ref(), machine.markers()?);
    Ok(LockedPackage {
        name: name.clone(),
        version: chosen.version().clone(),
        installed_version: Some(chosen.metadata.version.clone())
            .filter(|installed| installed != chosen.version()),
        index: chosen.candidate.index.clone(),
        source: given.map(|given| given.source.clone()),
        filename,
        url: address(manifest, chosen, indexes),
        sha256,
        size,
        uploaded: file
            .uploaded
            .and_then(|uploaded| Timestamp::from_second(uploaded / 1_000_000).ok()),
        checksum: String::new(),
        inferred: false,
        module: chosen
            .analysis
            .as_ref()
            .and_then(|wheel| wheel.facts().main_module(name.as_str())),
        metadata_from: source.and_then(|source| source.origin),
        build_requires: source
            .map(|source| manifest.build_requires(name, source, &markers))
            .unwrap_or_default(),
        pip_objects_to: objections(chosen, machine),
        targets: vec![target.clone()],
        links: about
            .links
            .iter()
            .map(|other| solution.packages[*other].name().clone())
            .collect(),
        dependencies: dependencies.into_iter().map(dependency).collect(),
    })
}

fn objections(
    Chosen {
        candidate,
        metadata,
        ..
    }: &Chosen,
    target: &Target,
) -> Vec<Objection> {
    let ranges = || {
        metadata
            .requires_python
            .iter()
            .chain(&candidate.file.requires_python)
    };
    // Without a patch release, any one of the series may be what runs.
    let patches = || target.python.patch.map_or(0..=30, |patch| patch..=patch);
    let allows = |patch| {
        ranges().all(|range| {
            pep::python_is_allowed(
                range,
                &Python {
                    patch: Some(patch),
                    ..target.python
                }
                .version(),
            )
        })
    };
    let too_new = (!patches().any(allows)).then_some(Objection::RequiresPython);
    too_new
        .into_iter()
        .chain(metadata.is_sloppy.then_some(Objection::RequiresDist))
        .collect()
}

/// An address that holds for any checkout, and holds no secret.
fn address(manifest: &Manifest, chosen: &Chosen, indexes: &Indexes) -> Option<String> {
    let url = &chosen.candidate.file.url;
    match chosen.candidate.index.as_str() {
        DEFAULT => None,
        name if name.starts_with(EXTRA_PREFIX) => None,
        URLS => manifest
            .locations()
            .find(|listed| {
                indexes
                    .direct_file(listed)
                    .is_ok_and(|file| file.url == *url)
            })
            .map(ToString::to_string),
        _ => (url.starts_with("http")
            && !url.contains('?')
            && !chosen.candidate.file.had_credentials)
            .then(|| url.clone()),
    }
}

fn merge(known: &mut LockedPackage, other: LockedPackage) {
    known.targets.extend(other.targets);
    known.pip_objects_to = Vec::from_iter(BTreeSet::from_iter(
        known.pip_objects_to.drain(..).chain(other.pip_objects_to),
    ));
    let more: Vec<_> = other
        .build_requires
        .into_iter()
        .filter(|wanted| !known.build_requires.contains(wanted))
        .collect();
    known.build_requires.extend(more);
    known.links = known
        .links
        .drain(..)
        .chain(other.links)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    for dependency in other.dependencies {
        let is_same = |old: &&mut Dependency| {
            (&old.name, &old.version, old.inferred)
                == (&dependency.name, &dependency.version, dependency.inferred)
        };
        match known.dependencies.iter_mut().find(is_same) {
            Some(old) => old.targets.extend(dependency.targets),
            None => known.dependencies.push(dependency),
        }
    }
    known.dependencies.sort_by(|a, b| a.name.cmp(&b.name));
}
