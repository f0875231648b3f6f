//! `stacklock doctor`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::info;

use super::stack::{self, cores};
use crate::base::error::Result;
use crate::base::pep::Metadata;
use crate::base::sync::parallel_map;
use crate::check::{NoReleases, check};
use crate::console::Ui;
use crate::formats::manifest::{self, DEFAULT, Manifest, Parts};
use crate::model::accelerator::Accelerator;
use crate::model::finding::Severity;
use crate::model::target::{CudaConstraint, Rocm, SystemVersions, Target};
use crate::ops::constraints::{installers_constraint_files, limits_in};
use crate::ops::project;
use crate::ops::workspace::{Settings, Workspace};
use crate::repair::{Repair, repair};
use crate::report;
use crate::report::doctor::{Diagnosis, Remedy};
use crate::solve::Request;
use crate::sources::host;
use crate::sources::installed::{Distribution, Environment, SEEDED, damage};
use crate::stack::in_whole_extras;

/// Says whether the environment is sound. Without a `path`, it is the active one.
pub fn doctor(ui: Ui, settings: &Settings, path: Option<&Path>, as_json: bool) -> Result<bool> {
    let path = path.map_or_else(Environment::locate, |path| Ok(path.to_owned()))?;
    let environment = Environment::open(&path, host::python_path())?;
    let nvidia = host::nvidia();
    let target = this_machine(&environment, &nvidia);
    let (workspace, mut request) = match project_of(&environment)
        .map(|root| open_project(root, &environment, &target, settings))
    {
        Some(Ok(opened)) => opened,
        Some(Err(error)) => {
            ui.status(&report::doctor::project_unread(&error));
            without_project(&target, settings)?
        }
        None => without_project(&target, settings)?,
    };
    let diagnosis = diagnose(&environment, &workspace, &mut request, nvidia.fault)?;
    // The diagnosis is on screen before the search for a fix.
    if !as_json {
        ui.tell(diagnosis.messages(ui.is_quiet, ui.is_verbose))?;
    }
    let mut remedy = Remedy::NotSought;
    if diagnosis.report.has(Severity::Failure) && !settings.offline {
        let sought = ui.with_progress("Looking for a fix", &workspace.store, None, || {
            seek_remedy(&workspace, &diagnosis, request)
        });
        // The diagnosis stands without it.
        remedy = sought.unwrap_or_else(Remedy::Failed);
    }
    ui.tell(remedy.notes())?;
    if as_json {
        ui.json(&diagnosis.as_json(&remedy))?;
    } else {
        ui.tell(remedy.hint())?;
    }
    Ok(diagnosis.is_sound())
}

fn this_machine(environment: &Environment, nvidia: &host::Nvidia) -> Target {
    let platform = host::platform();
    Target {
        name: DEFAULT.to_owned(),
        python: environment.python,
        arch: platform.arch,
        system: SystemVersions::for_glibc(platform.glibc_minor),
        cuda: CudaConstraint::Any,
        rocm: None,
        gpus: nvidia.gpus.iter().map(|(gpu, _)| *gpu).collect(),
        gpus_are_required: false,
        driver: nvidia.driver,
        has_toolkit: false,
        libraries: Arc::default(),
    }
}

/// The project that the environment lies in, or else the one around this folder if it has chosen stacklock.
fn project_of(environment: &Environment) -> Option<PathBuf> {
    match environment.prefix.parent() {
        Some(folder)
            if folder.join(manifest::FILE_NAME).is_file() || project::lists_packages(folder) =>
        {
            project::find_root(folder).ok()
        }
        _ => project::find_adopted(Path::new(".")),
    }
}

/// The project gives its indexes, waivers, constraints and own code. The machine is still this one.
fn open_project(
    root: PathBuf,
    environment: &Environment,
    target: &Target,
    settings: &Settings,
) -> Result<(Workspace, Request)> {
    let manifest = project::read(&root, &Arc::default())?.manifest;
    let likeliest = manifest
        .target_entries()
        .min_by_key(|(_, entry)| entry.python.series() != target.python.series());
    let machine = likeliest.map_or(DEFAULT, |(name, _)| name);
    let workspace = Workspace::new(manifest.flat(machine, &Parts::new())?, root, settings)?;
    let mut request = workspace.manifest.request(target);
    for part in manifest.parts() {
        let with_part = manifest.flat(machine, &Parts::from([part]))?;
        for wanted in with_part.requirements(DEFAULT) {
            // Nothing records which extras and groups are installed. What is met now must stay met.
            let is_met = environment.distributions.iter().any(|installed| {
                let Metadata { name, version, .. } = &installed.metadata;
                *name == wanted.name && wanted.specifier.contains(version)
            });
            if is_met && !request.requirements.contains(&wanted) {
                request.constrain(&wanted.name, &wanted.specifier);
            }
        }
    }
    request.imports.own = workspace.own_code()?;
    // Locking has the user's leave to run builds. A diagnosis does not.
    request.builds_metadata = false;
    Ok((workspace, request))
}

fn without_project(target: &Target, settings: &Settings) -> Result<(Workspace, Request)> {
    let workspace = Workspace::new(Manifest::default(), PathBuf::from("."), settings)?;
    let request = workspace.manifest.request(target);
    Ok((workspace, request))
}

/// Leaves in `request` the accelerator that is installed, and where the walk over imports begins.
fn diagnose(
    environment: &Environment,
    workspace: &Workspace,
    request: &mut Request,
    driver_fault: Option<String>,
) -> Result<Diagnosis> {
    let records = parallel_map(&environment.distributions, cores(), Distribution::record)?;
    let stack = stack::of_environment(environment, &records, request)?;
    if let Accelerator::Rocm { major } = stack.accelerator {
        request.target.cuda = CudaConstraint::NoCuda;
        request.target.rocm = Some(Rocm {
            major: Some(major),
            minor: None,
        });
        request.target.gpus = host::amd_gpus();
        request.target.driver = None;
    }
    let markers = request.target.markers()?;
    let of_extras = in_whole_extras(&stack.packages, &markers);
    for leaf in stack.leaves(&markers) {
        if !SEEDED.contains(&leaf.as_str()) && !request.imports.packages.contains(&leaf) {
            if of_extras.contains(&leaf) {
                request.imports.of_extras.insert(leaf.clone());
            }
            request.imports.packages.push(leaf);
        }
    }
    // A diagnosis must not depend on an index. Without one there are no witnesses, so a suspicion stays a warning.
    let with_witnesses = workspace
        .catalog(&mut request.clone())
        .and_then(|catalog| check(&stack, request.policy(), &catalog));
    let report = with_witnesses.or_else(|error| {
        info!("checking without witnesses: {error}");
        check(&stack, request.policy(), &NoReleases)
    })?;
    let checked: BTreeSet<&str> = report
        .packages
        .iter()
        .flat_map(|about| &about.checked)
        .map(String::as_str)
        .collect();
    Ok(Diagnosis {
        prefix: environment.prefix.clone(),
        target: request.target.clone(),
        damage: damage::compare(environment, &records, &checked)?,
        libraries_checked: checked.len(),
        driver_fault,
        toolchain: super::toolchain::problems(environment, &stack, &report, &request.target),
        stack,
        report,
    })
}

fn seek_remedy(
    workspace: &Workspace,
    diagnosis: &Diagnosis,
    mut request: Request,
) -> Result<Remedy> {
    let catalog = workspace.catalog(&mut request)?;
    for limit in limits_in(&installers_constraint_files(), &request.target)? {
        request.constrain(&limit.name, &limit.specifier);
    }
    match repair(&diagnosis.stack, &diagnosis.report, &request, &catalog)? {
        Repair::Found(changes) => Ok(Remedy::Install(changes.installs)),
        Repair::Refused(_) | Repair::NotFound => Ok(Remedy::NotFound),
    }
}
