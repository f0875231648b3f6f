//! Whether this machine can run a stack, and which of its interpreters is to.

use std::path::Path;

use crate::base::text;
use crate::formats::export::plan::InstallPlan;
use crate::formats::lock::LockedTarget;
use crate::model::target::Arch;
use crate::report::sync::{Failure, HostProblem};
use crate::sources::installed::{Environment, Machine};
use crate::sources::venv::{Interpreter, Venv};
use crate::sources::{host, toolchain};

pub fn problems(target: &LockedTarget, venv: &Venv) -> Vec<HostProblem> {
    let arch = target.platform.arch;
    if Arch::this_machine() != Some(arch) || !cfg!(target_os = "linux") {
        return vec![HostProblem::OtherCpu {
            wanted: arch.name(),
        }];
    }
    let mut problems = Vec::new();
    let glibc = host::glibc_minor();
    if glibc.is_none_or(|minor| [2, u32::from(minor)][..] < text::numbers(&target.glibc)[..]) {
        problems.push(HostProblem::OldGlibc {
            wanted: target.glibc.clone(),
            found: glibc,
        });
    }
    let machine = Machine::around(&venv.site_packages(), Vec::new(), arch);
    let lacks = |soname: &str, version: &str| {
        let library = machine
            .find(soname)
            .and_then(|path| std::fs::read(path).ok())
            .unwrap_or_default();
        memchr::memmem::find(&library, version.as_bytes()).is_none()
    };
    for version in target
        .libstdcxx
        .iter()
        .filter(|version| lacks("libstdc++.so.6", version))
    {
        problems.push(HostProblem::OldLibstdcxx(version.clone()));
    }
    if let Some(version) = target
        .libgcc
        .as_ref()
        .filter(|version| lacks("libgcc_s.so.1", version))
    {
        problems.push(HostProblem::OldLibgcc(version.clone()));
    }
    if target.rocm.is_some()
        && std::fs::OpenOptions::new()
            .write(true)
            .open("/dev/kfd")
            .is_err()
    {
        problems.push(HostProblem::NoRocmDevice);
    }
    if let Some(wanted) = target.driver {
        match host::nvidia().driver {
            None => problems.push(HostProblem::NoDriver { wanted }),
            Some(found) if found < wanted => {
                problems.push(HostProblem::OldDriver { wanted, found })
            }
            Some(_) => {}
        }
    }
    for soname in target
        .host_libraries
        .iter()
        .filter(|soname| machine.find(soname).is_none())
    {
        problems.push(HostProblem::NoLibrary(soname.clone()));
    }
    problems
}

pub fn missing_tools(plan: &InstallPlan<'_>, interpreter: &Path) -> Vec<HostProblem> {
    let mut problems = Vec::new();
    for need in &plan.host_tools {
        if !toolchain::has(need.tool, interpreter, plan.selected.target.python) {
            problems.push(HostProblem::NoTool {
                lack: need.lack(),
                is_required: need.is_required,
            });
        }
    }
    problems
}

/// The first of the wanted series that has the base image's packages, if the stack has any.
pub fn interpreter(plan: &InstallPlan<'_>, venv: &Venv) -> Result<Interpreter, Failure> {
    let mut first_misfit = None;
    for mut interpreter in Interpreter::candidates(venv.python) {
        // The environment may be active, and its own packages are not the image's.
        let own_folder = venv.folder.canonicalize().unwrap_or(venv.folder.clone());
        interpreter.sites = interpreter
            .sites
            .iter()
            .filter_map(|site| site.canonicalize().ok())
            .collect();
        interpreter
            .sites
            .retain(|site| !site.starts_with(&own_folder));
        if plan.base_packages.is_empty() {
            return Ok(interpreter);
        }
        let image = interpreter
            .sites
            .iter()
            .find_map(|site| Environment::open(site, interpreter.sites.clone()).ok());
        let mut lacking = Vec::new();
        for &package in &plan.base_packages {
            let installed = image
                .iter()
                .flat_map(|image| &image.distributions)
                .find(|it| it.metadata.name == package.name);
            let version = installed.map(|installed| installed.metadata.version.clone());
            if version.as_ref() != Some(&package.version) {
                lacking.push((package.clone(), version));
            }
        }
        if lacking.is_empty() {
            return Ok(interpreter);
        }
        first_misfit.get_or_insert(Failure::NotInBaseImage(interpreter.command, lacking));
    }
    Err(first_misfit.unwrap_or(Failure::NoPython(venv.python.series())))
}

/// The lines of a `.pth` file that shows the base image's packages to the environment.
pub fn base_hook(interpreter: &Interpreter) -> String {
    let mut lines = String::new();
    for site in &interpreter.sites {
        // A JSON string is a Python literal too.
        let literal = serde_json::json!(site.to_string_lossy());
        lines += &format!(
            "{}\nimport site; site.addsitedir({literal})\n",
            site.display()
        );
    }
    lines
}
