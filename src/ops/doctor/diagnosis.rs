//! The link check on an installed environment, against this machine's loader. Nothing is imported or run.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement};
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::check::native::{self, Bindings, Context, Witnessed};
use crate::check::{imports, python};
use crate::extract::device;
use crate::extract::elf::Plain;
use crate::model::family::Family;
use crate::model::finding::{Finding, Problem, Severity};
use crate::model::imports::Starts;
use crate::model::knowledge::Knowledge;
use crate::model::target::{CudaConstraint, Driver, Rocm, SystemVersions, Target};
use crate::ops::workspace::Workspace;
use crate::sources::host;
use crate::sources::installed::damage::{self, Damage};
use crate::sources::installed::{
    Distribution, Environment, Machine, RecordEntry, SEEDED, read_facts,
};
use crate::sources::net::LocalFile;
use crate::stack::{Analysis, PackageId};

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
    /// The packages whose imports were walked.
    pub starts: Vec<PackageName>,
}

/// `workspace` serves the other releases that make a missing name more than a suspicion.
pub fn diagnose(environment: &Environment, workspace: &Workspace) -> Result<Diagnosis> {
    let (platform, nvidia) = (host::platform(), host::nvidia());
    let mut target = Target {
        name: crate::formats::manifest::DEFAULT.to_owned(),
        python: environment.python,
        arch: platform.arch,
        system: SystemVersions::for_glibc(platform.glibc_minor),
        cuda: CudaConstraint::Any,
        rocm: None,
        gpus: nvidia.gpus.iter().map(|(gpu, _)| *gpu).collect(),
        driver: nvidia.driver,
        libraries: Arc::default(),
    };
    let (markers, threads) = (
        target.markers()?,
        std::thread::available_parallelism().map_or(2, usize::from),
    );
    let knowledge = Knowledge::built_in();
    let records = parallel_map(&environment.distributions, threads, Distribution::record)?;
    let prepare = |at: &usize| {
        let metadata = &environment.distributions[*at].metadata;
        let (site, series) = (&environment.site_packages, environment.python.series());
        let facts = read_facts(
            site,
            &environment.distributions[*at].libraries(site, &records[*at], &series),
        )?;
        // Nothing records which extras were asked for.
        let applies = |requirement: &&Requirement| {
            [None]
                .into_iter()
                .chain(metadata.extras.iter().map(Some))
                .any(|extra| requirement.applies(&markers, extra))
        };
        let requires: Vec<Requirement> =
            metadata.requires.iter().filter(applies).cloned().collect();
        let always: Vec<Requirement> = requires
            .iter()
            .filter(|wanted| wanted.applies(&markers, None))
            .cloned()
            .collect();
        // A torch that is developed in place may have its libraries anywhere.
        let is_unknown = facts.libraries.is_empty()
            && knowledge.projects.is_framework(metadata.name.as_str())
            && (records[*at].is_empty() || environment.distributions[*at].is_editable());
        Ok((
            (!is_unknown).then(|| {
                Analysis::new(
                    Arc::new(facts),
                    (&metadata.name, &metadata.version, &always),
                    &target,
                    &knowledge,
                    &[],
                )
            }),
            requires,
        ))
    };
    let prepared = parallel_map(&(0..records.len()).collect::<Vec<_>>(), threads, prepare)?;
    let packages =
        environment
            .distributions
            .iter()
            .zip(&prepared)
            .map(|(installed, (analysis, requires))| native::Package {
                name: &installed.metadata.name,
                version: &installed.metadata.version,
                analysis: analysis.as_ref(),
                requires,
                archive: None,
            });
    let packages: Vec<_> = packages.collect();

    // What is installed tells the accelerator, whether or not this machine can run it.
    let any_machine = Target {
        driver: None,
        gpus: Vec::new(),
        ..target.clone()
    };
    let accelerator = native::choose_accelerator(&packages, &any_machine, &knowledge, |_| true);
    let cuda_major = accelerator.cuda_major();
    if accelerator.family() == Some(Family::Rocm) {
        (target.cuda, target.rocm) = (
            CudaConstraint::NoCuda,
            Some(Rocm {
                major: accelerator.major(),
                minor: None,
            }),
        );
        (target.gpus, target.driver) = (host::amd_gpus(), None);
    }
    let context = Context {
        target: &target,
        knowledge: &knowledge,
        host: &Machine::new(environment, platform.arch),
        accelerator,
        witnessed: &Witnessed::new(),
        bindings: &Bindings::default(),
        distrusted: None,
        is_given: true,
    };
    let for_imports = environment
        .distributions
        .iter()
        .zip(&records)
        .zip(&prepared)
        .map(|((installed, record), (analysis, requires))| {
            let always = requires
                .iter()
                .filter(|wanted| wanted.applies(&markers, None))
                .cloned()
                .collect();
            installed.for_imports(
                record,
                analysis
                    .as_ref()
                    .map_or(&[], |wheel| &wheel.facts().libraries),
                always,
            )
        });
    let for_imports: Vec<_> = for_imports.collect();
    let scan = |id: PackageId, path: &str, _| {
        let file = LocalFile::open(&environment.site_packages.join(path))?;
        device::scan(&mut Plain(&file), |coverage| {
            native::is_served(packages[id].name, coverage, &target, &knowledge)
        })
    };
    let mut outcome = native::verify(
        &packages,
        context,
        &native::Reader {
            scan: &scan,
            python: &|id| Ok(for_imports[id].clone()),
        },
    )?;
    let hook = environment.preload_hook();
    outcome.findings.retain(|finding| {
        !matches!(&finding.problem, Problem::NotOnMachine { installed_at: Some(path), .. } if hook.contains(path))
    });
    for finding in &mut outcome.findings {
        if let Problem::NotOnMachine {
            installed_at: Some(path),
            ..
        } = &finding.problem
            && let Some(at) = packages
                .iter()
                .position(|package| *package.name == finding.package.name)
            && finding.severity == Severity::Failure
            && mentions(
                environment,
                &records[at],
                text::file_name(text::folder(path)),
            )
        {
            finding.severity = Severity::Warning;
        }
    }
    // A file on disk that cannot be read will hardly load.
    for finding in outcome
        .findings
        .iter_mut()
        .filter(|finding| matches!(finding.problem, Problem::Unreadable { .. }))
    {
        finding.severity = Severity::Warning;
    }
    let (starts, of_imports) = check_imports(&for_imports, &target, workspace)?;
    outcome.findings.extend(of_imports);
    outcome.findings.sort_by_key(|finding| finding.severity);
    let checked: BTreeSet<&str> = outcome
        .packages
        .iter()
        .flat_map(|about| &about.checked)
        .map(String::as_str)
        .collect();
    Ok(Diagnosis {
        damage: damage::compare(environment, &records, &checked)?,
        links: outcome
            .packages
            .iter()
            .map(|about| {
                about
                    .links
                    .iter()
                    .map(|at| packages[*at].name.clone())
                    .collect()
            })
            .collect(),
        libraries_checked: checked.len(),
        findings: outcome.findings,
        needs_driver: cuda_major
            .and_then(Driver::oldest_for_cuda)
            .filter(|needed| target.driver.is_some_and(|driver| driver < *needed)),
        driver_fault: nvidia.fault,
        starts,
        cuda_major,
        target,
    })
}

/// A package whose code names a folder of libraries may well open them itself.
fn mentions(environment: &Environment, record: &[RecordEntry], folder: &str) -> bool {
    let sources = record.iter().filter(|entry| entry.path.ends_with(".py"));
    sources
        .filter_map(|entry| {
            std::fs::read_to_string(environment.site_packages.join(&entry.path)).ok()
        })
        .any(|code| code.contains(folder))
}

/// The diagnosis must not depend on an index, so without one a suspicion stays a warning.
fn check_imports(
    packages: &[python::Package],
    target: &Target,
    workspace: &Workspace,
) -> Result<(Vec<PackageName>, Vec<Finding>)> {
    let mut request = workspace.manifest.request(target);
    let catalog = workspace.catalog(&mut request)?;
    request.imports.packages = Starts::leaves(
        packages
            .iter()
            .map(|package| (&package.name, &package.requires[..])),
    );
    request
        .imports
        .packages
        .retain(|name| !SEEDED.contains(&name.as_str()));
    let judgement = imports::judge(packages, request.policy(), Some(&catalog))
        .or_else(|_| imports::judge(packages, request.policy(), None))?;
    Ok((request.imports.packages, judgement.of_a_given_stack()))
}
