//! The pass that adds the tools with which packages compile kernels on first use.

use super::draft::Draft;
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Specifier};
use crate::model::target::CudaVersion;
use crate::model::toolchain::{self, NINJA_WHEEL, Tool};
use crate::solve::order::Pin;
use crate::solve::request::Request;
use crate::solve::search::Solver;

/// Nothing that is in the stack moves for them. A tool that cannot be added is left to the machine.
pub fn add_compilers(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    if !draft.request.locks_compilers {
        return Ok(None);
    }
    let packages = &draft.solution.packages;
    let has = |name: &str| packages.iter().any(|it| it.name().as_str() == name);
    let mut improved: Option<Draft> = None;
    let compiles = &draft.solution.report.compiles;
    let is_needed = |tool| compiles.iter().any(|it| it.needs.contains(&tool));
    if is_needed(Tool::Ninja) && !has(NINJA_WHEEL) {
        improved = with_more(
            solver,
            draft,
            &[(package_name(NINJA_WHEEL)?, Specifier::default())],
        )?;
    }
    let Some(cuda) = wheels_release(draft).filter(|_| is_needed(Tool::Nvcc)) else {
        return Ok(improved);
    };
    let projects = &draft.request.knowledge.projects;
    let of_minor: Specifier = format!("=={cuda}.*").parse().map_err(Error::input)?;
    let mut lacking = Vec::new();
    for name in projects.compiler_parts.iter().filter(|name| !has(name)) {
        lacking.push((package_name(name)?, of_minor.clone()));
    }
    for name in projects.compiler_headers.iter().filter(|name| !has(name)) {
        let name = package_name(name)?;
        if let Some(limit) = versions_of_headers(solver, draft, &name, &of_minor)? {
            lacking.push((name, limit));
        }
    }
    if lacking.is_empty() {
        return Ok(improved);
    }
    let whole = with_more(solver, improved.as_ref().unwrap_or(draft), &lacking)?;
    Ok(whole.or(improved))
}

fn package_name(name: &str) -> Result<PackageName> {
    pep::package_name(name).map_err(Error::input)
}

/// Not all are numbered like CUDA. The wheel `cuda-toolkit`, which torch requires, pins each of them in an extra.
fn versions_of_headers(
    solver: &Solver<'_>,
    draft: &Draft,
    name: &PackageName,
    of_minor: &Specifier,
) -> Result<Option<Specifier>> {
    let packages = draft.solution.packages.iter();
    let declared = packages.flat_map(|chosen| &chosen.metadata.requires);
    let of_extras = declared.filter(|wanted| wanted.name == *name);
    let any = Specifier::default();
    let mut limits = of_extras.map(|it| &it.specifier).chain([of_minor, &any]);
    let listing = solver.catalog.listing(name)?;
    let is_offered = |limit: &&Specifier| {
        let mut candidates = listing.candidates.iter();
        candidates.any(|it| limit.contains(&it.version))
    };
    Ok(limits.find(is_offered).cloned())
}

/// The runtime's release, if the compiler is to come from wheels and that release's would do.
fn wheels_release(Draft { request, solution }: &Draft) -> Option<CudaVersion> {
    let cuda = solution.accelerator.cuda_version()?;
    let mut gpus = request.target.gpus.iter();
    let suits = cuda.major >= 13 && gpus.all(|gpu| toolchain::compiles_for(cuda, *gpu));
    (suits && !request.target.has_toolkit).then_some(cuda)
}

fn with_more(
    solver: &mut Solver<'_>,
    Draft { request, solution }: &Draft,
    more: &[(PackageName, Specifier)],
) -> Result<Option<Draft>> {
    let mut wider: Request = request.without_verifying_assumptions();
    for chosen in &solution.packages {
        wider.constrain(chosen.name(), &Specifier::identical(chosen.version()));
        let pin = Pin::of_file(chosen.version(), &chosen.candidate.file.filename);
        wider.preferences.pins.insert(chosen.name().clone(), pin);
    }
    for (name, limit) in more {
        if request.excluded.contains(name) {
            return Ok(None);
        }
        wider.require(name, limit);
    }
    Draft::solve(solver, wider)
}
