//! The link check on an installed environment, against this machine's loader. Nothing is imported or run.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement};
use crate::base::sync::parallel_map;
use crate::extract::device;
use crate::extract::elf::Plain;
use crate::link::{self, Analysis, Context, Finding, Problem, Severity, cuda, gpu};
use crate::model::knowledge::projects;
use crate::model::target::{CudaConstraint, Driver, SystemVersions, Target};
use crate::sources::host;
use crate::sources::installed::damage::{self, Damage};
use crate::sources::installed::{Distribution, Environment, machine, read_facts};
use crate::sources::net::LocalFile;

pub struct Diagnosis {
    pub target: Target,
    pub findings: Vec<Finding>,
    pub damage: Vec<Damage>,
    /// For each distribution, the packages that its libraries bind to.
    pub links: Vec<Vec<PackageName>>,
    pub libraries_checked: usize,
    pub cuda_major: Option<u32>,
    /// The driver that the environment's CUDA needs, if this machine's is older.
    pub needs_driver: Option<Driver>,
    /// Why `nvidia-smi` failed, so that GPUs and driver went unchecked.
    pub driver_fault: Option<String>,
}

pub fn diagnose(environment: &Environment) -> Result<Diagnosis> {
    let (platform, nvidia) = (host::platform(), host::nvidia());
    let target = Target {
        name: crate::formats::manifest::DEFAULT.to_owned(),
        python: environment.python,
        arch: platform.arch,
        system: SystemVersions::for_glibc(platform.glibc_minor),
        cuda: CudaConstraint::Any,
        gpus: nvidia.gpus.iter().map(|(gpu, _)| *gpu).collect(),
        driver: nvidia.driver,
    };
    let (markers, threads) = (target.markers()?, std::thread::available_parallelism().map_or(2, usize::from));
    let records = parallel_map(&environment.distributions, threads, Distribution::record)?;
    let prepare = |at: &usize| {
        let metadata = &environment.distributions[*at].metadata;
        let (site, series) = (&environment.site_packages, environment.python.series());
        let facts = read_facts(site, &environment.distributions[*at].libraries(site, &records[*at], &series))?;
        // Nothing records which extras were asked for.
        let applies = |requirement: &&Requirement| {
            [None].into_iter().chain(metadata.extras.iter().map(Some)).any(|extra| requirement.applies(&markers, extra))
        };
        let requires: Vec<Requirement> = metadata.requires.iter().filter(applies).cloned().collect();
        // A torch that is developed in place may have its libraries anywhere.
        let is_unknown = facts.libraries.is_empty()
            && projects().framework(metadata.name.as_str()).is_some()
            && (records[*at].is_empty() || environment.distributions[*at].is_editable());
        Ok((
            (!is_unknown).then(|| Analysis::new(Arc::new(facts), &metadata.name, &metadata.version, &target, &[])),
            requires,
        ))
    };
    let prepared = parallel_map(&(0..records.len()).collect::<Vec<_>>(), threads, prepare)?;
    let packages =
        environment.distributions.iter().zip(&prepared).map(|(installed, (analysis, requires))| link::Package {
            name: &installed.metadata.name,
            version: &installed.metadata.version,
            analysis: analysis.as_ref(),
            requires,
        });
    let packages: Vec<_> = packages.collect();

    let machine = machine::inspect(environment, &packages, platform.arch)?;
    let cuda_major = cuda_major(&packages, &target);
    let mut outcome = link::check(&packages, Context { target: &target, cuda_major, machine: Some(&machine) });
    for (package, about) in packages.iter().zip(&outcome.packages).filter(|_| !target.gpus.is_empty()) {
        let scan = |path: &&str| {
            device::scan(&mut Plain(&LocalFile::open(&environment.site_packages.join(path))?), |coverage| {
                gpu::is_served(package.name, coverage, &target)
            })
        };
        let paths = gpu::libraries_to_scan(package, about);
        let coverages = parallel_map(&paths, threads, scan)?;
        outcome.findings.extend(gpu::judge(package, &paths.into_iter().zip(coverages).collect::<Vec<_>>(), &target));
    }
    // RECORD tells more of a clash than the link check can: which file is there.
    outcome.findings.retain(|finding| !matches!(finding.problem, Problem::Clash { .. }));
    let hook = environment.preload_hook();
    outcome.findings.retain(|finding| {
        !matches!(&finding.problem, Problem::NotOnMachine { installed_at: Some(path), .. } if hook.contains(path))
    });
    // A file on disk that cannot be read will hardly load.
    for finding in outcome.findings.iter_mut().filter(|finding| matches!(finding.problem, Problem::Unreadable { .. })) {
        finding.severity = Severity::Warning;
    }
    outcome.findings.sort_by_key(|finding| finding.severity);
    let checked = packages.iter().zip(&outcome.packages).flat_map(|(package, about)| {
        about.checked.iter().filter_map(|at| Some(package.analysis?.facts.libraries[*at].path.as_str()))
    });
    let checked: BTreeSet<&str> = checked.collect();
    Ok(Diagnosis {
        damage: damage::compare(environment, &records, &checked)?,
        links: outcome
            .packages
            .iter()
            .map(|about| about.links.iter().map(|at| packages[*at].name.clone()).collect())
            .collect(),
        libraries_checked: checked.len(),
        findings: outcome.findings,
        needs_driver: cuda_major
            .and_then(Driver::oldest_for_cuda)
            .filter(|needed| target.driver.is_some_and(|driver| driver < *needed)),
        driver_fault: nvidia.fault,
        cuda_major,
        target,
    })
}

/// Where packages disagree, the framework's word counts, so that the others are reported.
fn cuda_major(packages: &[link::Package<'_>], target: &Target) -> Option<u32> {
    let any_driver = Target { driver: None, gpus: Vec::new(), ..target.clone() };
    if let Some(agreed) = cuda::solve(packages, &any_driver) {
        return agreed.major();
    }
    let needs = packages.iter().filter_map(|package| {
        Some((projects().framework(package.name.as_str()).is_some(), package.analysis?.cuda.as_ref()?.only_major()?))
    });
    needs.max().map(|(_, major)| major)
}
