//! Kernels that are compiled at run time take a compiler of the CUDA runtime's minor version.

use crate::check::python::need::Need;
use crate::check::python::site::Site;
use crate::model::accelerator::Claim;
use crate::model::imports::Want;
use crate::model::target::CudaVersion;
use crate::stack::PackageId;

pub fn needs(site: &Site<'_>) -> Vec<Need> {
    let projects = &site.knowledge.projects;
    let Some((cuda, runtime)) = newest_runtime(site) else {
        return Vec::new();
    };
    let mut needs = Vec::new();
    for (at, package) in site.packages.iter().enumerate() {
        let release = package.version.release();
        let is_other_minor =
            release[0] == u64::from(cuda.major) && release.get(1) != Some(&cuda.minor.into());
        if is_other_minor && projects.is_compiler_part(package.name.as_str()) {
            let want = Want::Compiler {
                cuda: cuda.to_string(),
            };
            needs.push(Need::of_build(want, runtime, PackageId(at), "libcudart"));
        }
    }
    needs
}

fn newest_runtime(site: &Site<'_>) -> Option<(CudaVersion, PackageId)> {
    let projects = &site.knowledge.projects;
    let mut newest = None;
    for (at, package) in site.packages.iter().enumerate() {
        if projects.is_cuda_runtime(package.name.as_str())
            && let Some(claim) = Claim::of(&package.name, &package.version, projects)
        {
            newest = newest.max(Some((claim.version, PackageId(at))));
        }
    }
    newest
}
