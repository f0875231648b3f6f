//! The stack that an installer would make of another tool's pins.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use tracing::info_span;

use super::contents::Contents;
use super::files::{Pick, pick};
use super::subject::Subject;
use crate::base::error::{Error, Result};
use crate::base::pep::{MarkerEnvironment, PackageName, python_is_new_enough};
use crate::base::sync::parallel_map;
use crate::check::Releases;
use crate::formats::foreign::Pinned;
use crate::model::accelerator::Accelerator;
use crate::model::source::unknown_version;
use crate::ops::workspace::Workspace;
use crate::solve::{Catalog, Request};
use crate::sources::catalog::IndexCatalog;
use crate::sources::index::Filter;
use crate::sources::installed::SEEDED;
use crate::stack::{
    Analysis, Package, Preloads, Source, Stack, Trusted, in_whole_extras, likeliest_accelerator,
    turn_on_extras,
};

pub fn of_pins(
    workspace: &Workspace,
    subject: &Subject,
    contents: &Contents,
    request: &Request,
    catalog: &IndexCatalog,
) -> Result<Stack> {
    let _span = info_span!("read").entered();
    let target = &request.target;
    let filter = Filter {
        tags: target.tags()?,
        python: target.python.version(),
    };
    let picks = parallel_map(&contents.pins, 24, |pinned| {
        pick(workspace, catalog, &filter, pinned)
    })?;
    let mut picks = Vec::from_iter(contents.pins.iter().zip(picks));
    picks.sort_by_key(|(_, file)| Reverse(file.candidate().and_then(|it| it.file.size)));
    let candidates = picks.iter().filter_map(|(_, file)| file.candidate());
    catalog.prefetch_imports(candidates.cloned().collect());
    let mut packages = parallel_map(&picks, 24, |(pinned, file)| {
        package(pinned, file.clone(), request, catalog)
    })?;
    packages.sort_by(|a, b| a.name.cmp(&b.name));
    let file = subject.path.display();
    if let Some([twice, _]) = packages.array_windows().find(|[a, b]| a.name == b.name) {
        return Err(Error::input(format!(
            "{file} gives two builds of {} for this selection",
            twice.name
        ))
        .with_hint("choose extras and groups that do not conflict"));
    }
    let markers = target.markers()?;
    // A list does not tell which extras it was compiled with.
    let mut of_extras = BTreeSet::new();
    if subject.is_list() {
        of_extras = in_whole_extras(&packages, &markers);
    }
    keep_requirements_that_apply(&mut packages, &of_extras, &markers);

    if contents.has_conda && subject.is_list() {
        leave_out_condas_builds(&mut packages);
    }

    // A lock lacks a dependency only if its author has excluded it. A list may simply be partial.
    let names: BTreeSet<PackageName> = packages
        .iter()
        .map(|package| package.name.clone())
        .collect();
    for package in &mut packages {
        for absent in package
            .requires
            .extract_if(.., |wanted| !names.contains(&wanted.name))
        {
            if subject.is_list() && !SEEDED.contains(&absent.name.as_str()) {
                return Err(Error::input(format!(
                    "{file} does not pin {}, which {} needs",
                    absent.name, package.name
                ))
                .with_hint(
                    "audit the output of `uv pip compile` or `pip freeze`, which pin everything",
                ));
            }
        }
    }
    Ok(Stack {
        accelerator: likeliest_accelerator(
            &packages,
            &Accelerator::options(target),
            target,
            &request.knowledge.projects,
        ),
        packages,
        host: Rc::new(Trusted::new(target)),
        preloads: Preloads::none(),
    })
}

/// A frozen conda environment lists some of conda's builds like an index's. They show by having no wheel, or by doing
/// without what their wheel requires.
fn leave_out_condas_builds(packages: &mut [Package]) {
    let names = BTreeSet::from_iter(packages.iter().map(|it| it.name.clone()));
    let is_there = |name: &PackageName| names.contains(name) || SEEDED.contains(&name.as_str());
    for package in packages {
        if matches!(package.source, Source::Missing)
            || !package.requires.iter().all(|it| is_there(&it.name))
        {
            package.requires.clear();
            package.analysis = None;
            package.source = Source::Unbuilt;
            package.built_from = Some("its source".to_owned());
        }
    }
}

/// It has all of its requirements, whatever their markers.
fn package(
    pinned: &Pinned,
    file: Pick,
    request: &Request,
    releases: &dyn Releases,
) -> Result<Package> {
    let mut package = Package {
        name: pinned.name.clone(),
        version: pinned.version.clone().unwrap_or(unknown_version()),
        extras: pinned.extras.clone(),
        requires: Vec::new(),
        analysis: None,
        source: Source::Missing,
        built_from: None,
    };
    match file {
        Pick::Nothing => {}
        Pick::Built(archive) => {
            package.built_from = Some(
                archive
                    .as_ref()
                    .map_or("its source".to_owned(), |it| it.file.filename.clone()),
            );
            package.source = Source::Unbuilt;
            // A torch that is yet to be built may define anything. Any other such package is taken to have no library.
            if !request.knowledge.projects.is_provider(pinned.name.as_str()) {
                let release = (&package.name, &package.version, &[][..]);
                let empty = Analysis::new(
                    Arc::default(),
                    release,
                    &request.target,
                    &request.knowledge,
                    &[],
                );
                package.analysis = Some(Arc::new(empty));
                package.source = archive.map_or(Source::Unbuilt, Source::Index);
            }
        }
        Pick::Wheel(wheel) => {
            let metadata = releases.metadata(&wheel)?;
            let metadata =
                metadata.map_err(|cause| Error::malformed(cause).context(&wheel.file.filename))?;
            package.version = wheel.version.clone();
            // Not every index's page tells this.
            if let Some(range) = &metadata.requires_python
                && !python_is_new_enough(range, &request.target.python.version())
            {
                return Ok(package);
            }
            package.requires.clone_from(&metadata.requires);
            package.analysis = Some(releases.analysis(&wheel)?);
            package.source = Source::Index(wheel);
        }
    }
    Ok(package)
}

fn keep_requirements_that_apply(
    packages: &mut [Package],
    of_extras: &BTreeSet<PackageName>,
    markers: &MarkerEnvironment,
) {
    turn_on_extras(packages, &[], markers);
    for Package {
        name,
        extras,
        requires,
        ..
    } in packages
    {
        requires.retain(|wanted| {
            let is_guessed = wanted.is_for_an_extra() && of_extras.contains(&wanted.name);
            wanted.name != *name && (is_guessed || wanted.applies_under(markers, extras))
        });
    }
}
