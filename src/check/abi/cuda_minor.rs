//! Some of torch's companions raise on import unless they were built for torch's very CUDA version.

use crate::check::python::machine::Machine;
use crate::check::python::need::Need;
use crate::check::python::value::Value;
use crate::model::imports::Want;
use crate::model::target::CudaVersion;
use crate::stack::PackageId;

pub fn need(machine: &mut Machine<'_>, id: PackageId) -> Option<Need> {
    let site = machine.site;
    let package = site.package(id);
    if !site
        .knowledge
        .projects
        .checks_cuda_minor(package.name.as_str(), &package.version.release())
    {
        return None;
    }
    let torch = site.named("torch")?;
    let own = cuda_of(machine, id)?;
    if own == cuda_of(machine, torch)? {
        return None;
    }
    let file = format!("{}/version.py", package.name);
    Some(Need::of_build(
        Want::SameCuda {
            cuda: own.to_string(),
        },
        id,
        torch,
        &file,
    ))
}

/// The CUDA version in a package's `version.py`, which PyPI leaves out of the file's name.
fn cuda_of(machine: &mut Machine<'_>, id: PackageId) -> Option<CudaVersion> {
    let package = machine.site.package(id);
    let main = package.facts.main_module(package.name.as_str())?;
    let mut version = package.version.to_string();
    if let Some(module) = machine.module(&format!("{main}.version")) {
        machine.skim(module);
        if let Some(stated) = machine.modules[module.0]
            .bound
            .names
            .get("__version__")
            .and_then(Value::as_str)
        {
            version = stated.to_owned();
        }
    }
    let (_, label) = version.split_once('+')?;
    let (major, minor) = CudaVersion::from_label(label)?;
    Some(CudaVersion {
        major,
        minor: minor?,
    })
}
