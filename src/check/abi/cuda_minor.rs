//! Some of torch's companions raise on import unless they were built for torch's very CUDA version.

use crate::check::python::need::Need;
use crate::check::python::value::Value;
use crate::check::python::walker::Walker;
use crate::model::imports::Want;
use crate::model::target::CudaVersion;
use crate::stack::PackageId;

pub fn need(walker: &mut Walker<'_>, id: PackageId) -> Option<Need> {
    let site = walker.site;
    let package = site.package(id);
    if !site
        .knowledge
        .projects
        .checks_cuda_minor(package.name.as_str(), &package.version.release())
    {
        return None;
    }
    let torch = site.named("torch")?;
    let own = cuda_of(walker, id)?;
    if own == cuda_of(walker, torch)? {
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
fn cuda_of(walker: &mut Walker<'_>, id: PackageId) -> Option<CudaVersion> {
    let package = walker.site.package(id);
    let main = package.facts.main_module(package.name.as_str())?;
    let mut version = package.version.to_string();
    if let Some(module) = walker.module(&format!("{main}.version")) {
        walker.skim(module);
        if let Some(stated) = walker.modules[module.0]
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
