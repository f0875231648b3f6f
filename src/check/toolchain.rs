//! Which packages of a stack compile kernels while the program runs, and what that takes.

use super::reach::Reach;
use super::reader::Reader;
use super::report::Report;
use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::model::finding::Problem;
use crate::model::knowledge::KernelCompiler;
use crate::model::target::Gpu;
use crate::model::toolchain::{Compiles, Tool};
use crate::stack::{Package, PackageId, Stack};

/// What torch's `cpp_extension.load` runs and includes.
const FOR_TORCH_EXTENSIONS: [Tool; 4] = [
    Tool::Nvcc,
    Tool::CxxCompiler,
    Tool::PythonHeaders,
    Tool::Ninja,
];

/// With more Python files than this for each CUDA source, the kernels serve a side feature. peft has one source among
/// 250 files, and gsplat has about as many of each.
const MOST_PYTHON_FILES_FOR_EACH_SOURCE: usize = 10;

/// Notes who compiles, and makes the wheels that have its tools its inferred dependencies.
pub fn add_to(
    report: &mut Report,
    stack: &Stack,
    reader: &Reader<'_>,
    reach: &Reach,
) -> Result<()> {
    if stack.accelerator.family().is_none() {
        return Ok(());
    }
    let projects = &reader.policy.knowledge.projects;
    for (at, package) in stack.packages.iter().enumerate() {
        let id = PackageId(at);
        if reach.guarded_by(id).is_some() {
            continue;
        }
        let is_required = reader.policy.imports.is_asked_for(&package.name);
        let is_imported = report.imports.iter().any(|(_, used)| *used == id);
        let rule = projects.kernel_compiler(package.name.as_str());
        let mut needs = match rule {
            Some(rule) => rule.needs.clone(),
            None if (is_required || is_imported) && builds_torch_extension(id, reader)? => {
                FOR_TORCH_EXTENSIONS.to_vec()
            }
            None => continue,
        };
        if needs.contains(&Tool::Nvcc) && stack.accelerator.cuda_major().is_none() {
            continue;
        }
        let gpus = &reader.policy.target.gpus;
        let prebuilt_in = rule.map_or(Vec::new(), |rule| prebuilt_in(rule, stack, report, gpus));
        if !prebuilt_in.is_empty() {
            needs.clear();
        }
        for (other_at, other) in stack.packages.iter().enumerate() {
            let name = other.name.as_str();
            let is_needed = needs.iter().any(|tool| tool.wheel() == Some(name))
                || projects.is_of_toolkit(name) && needs.contains(&Tool::Nvcc);
            if is_needed && !package.declares(&other.name) {
                report.packages[id].inferred.insert(PackageId(other_at));
            }
        }
        report.compiles.push(Compiles {
            package: package.name.clone(),
            needs,
            is_required,
            prebuilt_in,
        });
    }
    Ok(())
}

/// A wheel for torch that is made around CUDA sources, and has no compiled code, has to build them when it is used.
fn builds_torch_extension(id: PackageId, reader: &Reader<'_>) -> Result<bool> {
    let package = &reader.packages[id];
    let projects = &reader.policy.knowledge.projects;
    let mut requires = package.requires.iter();
    if package.built_from.is_some() || !requires.any(|it| projects.is_framework(it.name.as_str())) {
        return Ok(false);
    }
    let facts = reader.python(id)?.facts;
    let count = |ending: &str| {
        let files = facts.files.iter();
        files.filter(|file| file.path.ends_with(ending)).count()
    };
    let (sources, python_files) = (count(".cu"), count(".py"));
    let rests_on_sources =
        sources > 0 && python_files <= sources * MOST_PYTHON_FILES_FOR_EACH_SOURCE;
    Ok(rests_on_sources && facts.libraries.is_empty() && reader.mentions(id, "cpp_extension")?)
}

/// The companions in the stack, if between them they have code for each GPU.
fn prebuilt_in(
    rule: &KernelCompiler,
    stack: &Stack,
    report: &Report,
    gpus: &[Gpu],
) -> Vec<PackageName> {
    let has_kernels = |package: &&Package| {
        let mut wheels = package.analysis.iter();
        rule.is_prebuilt_in(package.name.as_str())
            && wheels.any(|wheel| !wheel.facts().libraries.is_empty())
    };
    let companions = Vec::from_iter(stack.packages.iter().filter(has_kernels));
    let lacks = |companion: &Package, wanted: Gpu| {
        report.findings.iter().any(|finding| {
            finding.package.name == companion.name
                && matches!(finding.problem, Problem::NoDeviceCode { gpu, .. } if gpu == wanted)
        })
    };
    let is_served = |gpu: &Gpu| companions.iter().any(|it| !lacks(it, *gpu));
    if !gpus.iter().all(is_served) {
        return Vec::new();
    }
    companions.iter().map(|it| it.name.clone()).collect()
}
