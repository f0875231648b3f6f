//! What a package was built with and must find again, though no symbol or Python name says so.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::Result;
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::check::python::machine::Machine;
use crate::check::python::need::{Need, Presence};
use crate::check::python::site::{Package, Site};
use crate::check::python::value::Value;
use crate::model::accelerator::Claim;
use crate::model::facts::{Assertion, LibraryFile};
use crate::model::imports::Want;
use crate::model::python::Declaration;
use crate::model::target::CudaVersion;
use crate::stack::PackageId;

/// Each header costs a request.
const ASSERTIONS_OF_ONE_LIBRARY: usize = 3;

/// For the packages that a walk has imported.
pub fn needs(machine: &mut Machine<'_>, imported: &BTreeSet<PackageId>) -> Result<Vec<Need>> {
    let site = machine.site;
    let mut needs = Vec::from_iter(compilers(site));
    let has_libraries = |id: &PackageId| !site.package(*id).facts.libraries.is_empty();
    let (compiled, uses) = (
        Vec::from_iter(imported.iter().copied().filter(has_libraries)),
        &machine.walk.uses,
    );
    let of_headers = parallel_map(&compiled, 8, |&id| {
        Ok((
            id,
            Vec::from_iter(
                headers(site, id, uses)?
                    .into_iter()
                    .chain(cython_functions(site, id)?),
            ),
        ))
    })?;
    let mut of_headers = BTreeMap::from_iter(of_headers);
    for &id in imported {
        needs.extend(of_headers.remove(&id).unwrap_or_default());
        needs.extend(cuda_minor(machine, id));
    }
    Ok(needs)
}

fn need(want: Want, [consumer, provider]: [PackageId; 2], file: &str) -> Need {
    let (file, chain) = (file.to_owned(), vec![text::stem(file).replace('/', ".")]);
    Need {
        want,
        consumer: Some(consumer),
        provider: Some(provider),
        file,
        line: 0,
        chain,
        via: vec![consumer],
        is_optional: false,
        premises: Vec::new(),
    }
}

fn presence(
    package: &Package,
    header: &str,
    is_it: impl Fn(&Declaration) -> bool,
) -> Result<Presence> {
    let Some(code) = package
        .code
        .as_ref()
        .filter(|_| package.facts.file(header).is_some())
    else {
        return Ok(Presence::Perhaps);
    };
    Ok(if code.declarations(header)?.iter().any(is_it) {
        Presence::Named
    } else {
        Presence::Absent
    })
}

pub fn has_assertion(
    package: &Package,
    Assertion {
        header,
        line,
        condition,
    }: &Assertion,
) -> Result<Presence> {
    presence(package, header, |found| {
        found.lines.contains(line) && found.text.contains(condition)
    })
}

pub fn has_function(package: &Package, module: &str, name: &str) -> Result<Presence> {
    presence(package, &cython_header(module), |found| found.text == name)
}

fn cython_header(module: &str) -> String {
    format!("{}.pxd", module.replace('.', "/"))
}

/// A wheel may hold a build for each of several releases, under names that differ in their numbers. One that fits is enough.
fn headers(
    site: &Site<'_>,
    id: PackageId,
    uses: &BTreeSet<(PackageId, PackageId)>,
) -> Result<Option<Need>> {
    let package = site.package(id);
    let is_open = |provider: &PackageId| {
        uses.contains(&(id, *provider))
            && !package
                .requires
                .iter()
                .any(|wanted| wanted.pins(&site.package(*provider).name))
    };
    let (mut misfits, mut fitting) = (Vec::new(), BTreeSet::new());
    let family = |path: &str| path.replace(|c: char| c.is_ascii_digit(), "");
    for LibraryFile { path, library } in &package.facts.libraries {
        let before = misfits.len();
        for assertion in library
            .hints
            .assertions
            .iter()
            .take(ASSERTIONS_OF_ONE_LIBRARY)
        {
            let Some(provider) = site.with_file(&assertion.header).filter(is_open) else {
                continue;
            };
            if has_assertion(site.package(provider), assertion)? == Presence::Absent {
                misfits.push(need(Want::Header(assertion.clone()), [id, provider], path));
            }
        }
        fitting.extend((misfits.len() == before).then(|| family(path)));
    }
    Ok(misfits
        .into_iter()
        .find(|need| !fitting.contains(&family(&need.file))))
}

fn cython_functions(site: &Site<'_>, id: PackageId) -> Result<Vec<Need>> {
    let mut needs: Vec<Need> = Vec::new();
    for LibraryFile { path, library } in &site.package(id).facts.libraries {
        let with_header = |module| Some((module, site.with_file(&cython_header(module))?));
        let sources: Vec<(&str, PackageId)> = library
            .hints
            .cython_modules
            .iter()
            .filter_map(|it: &String| with_header(it))
            .collect();
        // A wheel with a folder for each CUDA major takes the one of its provider's version.
        let is_in_use = |provider: PackageId| {
            CudaVersion::from_label(path).is_none_or(|(major, _)| {
                site.package(provider).version.release()[0] == u64::from(major)
            })
        };
        let outside = || {
            sources
                .iter()
                .filter(|(_, provider)| *provider != id && is_in_use(*provider))
        };
        for name in library
            .hints
            .cython_functions
            .iter()
            .filter(|_| outside().next().is_some())
        {
            let answers: Vec<_> = sources
                .iter()
                .map(|(module, of)| has_function(site.package(*of), module, name))
                .collect::<Result<_>>()?;
            for (module, provider) in
                outside().filter(|_| answers.iter().all(|answer| *answer == Presence::Absent))
            {
                let want = Want::CythonFunction {
                    module: (*module).to_owned(),
                    name: name.clone(),
                };
                needs.extend(
                    needs
                        .iter()
                        .all(|known| known.want != want)
                        .then(|| need(want, [id, *provider], path)),
                );
            }
        }
    }
    Ok(needs)
}

/// The CUDA version in a package's `version.py`, which PyPI leaves out of the file's name.
fn cuda_of(machine: &mut Machine<'_>, id: PackageId) -> Option<CudaVersion> {
    let package = machine.site.package(id);
    let stated = machine
        .module(&format!(
            "{}.version",
            package.facts.main_module(package.name.as_str())?
        ))
        .and_then(|module| {
            machine.skim(module);
            machine.modules[module.0]
                .bound
                .names
                .get("__version__")
                .and_then(Value::as_str)
                .map(str::to_owned)
        });
    let (major, minor) = CudaVersion::from_label(
        stated
            .unwrap_or(package.version.to_string())
            .split_once('+')?
            .1,
    )?;
    Some(CudaVersion {
        major,
        minor: minor?,
    })
}

fn cuda_minor(machine: &mut Machine<'_>, id: PackageId) -> Option<Need> {
    let (site, package) = (machine.site, machine.site.package(id));
    let torch = site.named("torch").filter(|_| {
        site.knowledge
            .projects
            .checks_cuda_minor(package.name.as_str(), &package.version.release())
    })?;
    let (own, other) = (cuda_of(machine, id)?, cuda_of(machine, torch)?);
    (own != other).then(|| {
        need(
            Want::SameCuda {
                cuda: own.to_string(),
            },
            [id, torch],
            &format!("{}/version.py", package.name),
        )
    })
}

fn compilers<'a>(site: &'a Site<'_>) -> impl Iterator<Item = Need> + 'a {
    let (projects, all) = (&site.knowledge.projects, || {
        site.packages.iter().zip((0..).map(PackageId))
    });
    let runtimes = all().filter(|(package, _)| projects.is_cuda_runtime(package.name.as_str()));
    let runtime = runtimes
        .filter_map(|(it, id)| Some((Claim::of(&it.name, &it.version, projects)?.version, id)))
        .max();
    all()
        .filter(|(package, _)| projects.is_compiler_part(package.name.as_str()))
        .filter_map(move |(compiler, id)| {
            let (cuda, runtime) = runtime?;
            let release = compiler.version.release();
            let differs =
                release[0] == u64::from(cuda.major) && release.get(1) != Some(&cuda.minor.into());
            differs.then(|| {
                need(
                    Want::Compiler {
                        cuda: cuda.to_string(),
                    },
                    [runtime, id],
                    "libcudart",
                )
            })
        })
}
