//! Records what a base image has: its packages, and the libraries outside them that a stack could use.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::console::Ui;
use crate::formats::base::{Record, RecordedLibrary, RecordedPackage};
use crate::model::facts::{self, Library, LibraryFile};
use crate::model::knowledge::{projects, system};
use crate::report;
use crate::sources::installed::{Distribution, Environment, Machine, read_facts};
use crate::sources::output::Output;
use crate::sources::toolchain::Toolkit;
use crate::sources::{files, host};
use crate::stack::Host;

/// `stacklock record`
pub fn write_record(
    ui: Ui,
    python: &Path,
    without: &[PackageName],
    path: &Path,
    force: bool,
) -> Result<()> {
    let is_record = |old: &Path| files::read_text(old).is_ok_and(|old| Record::is_one(&old));
    let output = Output {
        inputs: &[files::real_path(python)],
        is_ours: &is_record,
        force,
    };
    output.check(path)?;
    let record = record(python, without)?;
    output.write(path, record.render()?.as_bytes())?;
    ui.status(&report::export::recorded(path, &record));
    Ok(())
}

/// What the interpreter sees, apart from the packages in `without`.
fn record(python: &Path, without: &[PackageName]) -> Result<Record> {
    let (environment, platform) = (environment_of(python)?, host::platform());
    if let Some(name) = without.iter().find(|name| {
        environment
            .distributions
            .iter()
            .all(|it| it.metadata.name != **name)
    }) {
        return Err(Error::input(format!("{name} is not installed here"))
            .with_hint("leave it out of --without"));
    }
    let installed: Vec<&Distribution> = environment
        .distributions
        .iter()
        .filter(|it| !without.contains(&it.metadata.name))
        .collect();
    let read = parallel_map(&installed, 4, |package| {
        let (record, site) = (package.record()?, &environment.site_packages);
        let libraries = read_facts(
            site,
            &package.libraries(site, &record, &environment.python.series()),
        )?
        .libraries;
        let paths = record
            .iter()
            .map(|entry| package.without_route(&entry.path));
        Ok((
            paths
                .filter(|path| facts::top_level_module(path).is_some())
                .map(str::to_owned)
                .collect::<Vec<_>>(),
            libraries,
        ))
    })?;
    let all = || read.iter().flat_map(|(_, libraries)| libraries);
    let shipped: BTreeSet<&str> = all()
        .flat_map(|file| {
            file.library
                .soname
                .as_deref()
                .into_iter()
                .chain([text::file_name(&file.path)])
        })
        .collect();
    let outside = host_libraries(&Machine::new(&environment, platform.arch), all(), &shipped);
    // A need that nothing here meets would make the solver add a package for it.
    let is_met = |soname: &String| {
        shipped.contains(soname.as_str())
            || outside.contains_key(soname)
            || system().is_driver_library(soname)
    };
    let recorded = |path: &str, library: &Library, is_for_others: bool| {
        let mut recorded = RecordedLibrary::new(path, library);
        recorded.needed.retain(is_met);
        recorded
            .exports
            .retain(|(name, _)| is_for_others || name.starts_with("PyInit_"));
        recorded
    };
    let host_libraries: Vec<_> = outside
        .iter()
        .map(|(soname, library)| recorded(soname, library, true))
        .collect();
    let mut record = Record::new(environment.python, platform, &host_libraries)?;
    record.cuda_toolkit = Toolkit::of_machine().and_then(|it| Some(it.release?.to_string()));
    record.packages = BTreeMap::from_iter(parallel_map(
        &Vec::from_iter(installed.iter().zip(&read)),
        4,
        |(package, (modules, libraries))| {
            let (metadata, is_framework) = (
                &package.metadata,
                projects().is_framework(package.metadata.name.as_str()),
            );
            let is_private =
                |path: &str| facts::is_module_name(path) || text::folder(path).ends_with(".libs");
            let libraries = libraries.iter().map(|file| {
                recorded(
                    package.without_route(&file.path),
                    &file.library,
                    is_framework || !is_private(&file.path),
                )
            });
            Ok((
                metadata.name.clone(),
                RecordedPackage::new(metadata, modules.clone(), libraries.collect())?,
            ))
        },
    )?);
    Ok(record)
}

/// Only the interpreter knows all the folders that it takes packages from.
fn environment_of(python: &Path) -> Result<Environment> {
    let program = if python.is_dir() {
        python.join("bin/python3")
    } else {
        python.to_owned()
    };
    let listed = host::output_of(Command::new(&program).args([
        "-I",
        "-c",
        "import sys; print(*sys.path, sep='\\n')",
    ]));
    let folders = listed
        .iter()
        .flat_map(|listed| listed.lines())
        .filter(|folder| folder.ends_with("-packages"));
    let sites: Vec<PathBuf> = folders
        .filter_map(|folder| Path::new(folder).canonicalize().ok())
        .collect();
    sites
        .iter()
        .find_map(|site| Environment::open(site, sites.clone()).ok())
        .ok_or_else(|| {
            Error::input(format!(
                "{} is not a Python with packages",
                program.display()
            ))
            .with_hint("name the image's interpreter, or its environment")
        })
}

/// What the packages load from outside them, and the rest of the machine's CUDA toolkit.
fn host_libraries<'a>(
    machine: &Machine,
    libraries: impl Iterator<Item = &'a LibraryFile>,
    shipped: &BTreeSet<&str>,
) -> BTreeMap<String, std::sync::Arc<Library>> {
    let needs = |library: &Library| {
        let folders: Vec<String> = library
            .rpath
            .iter()
            .chain(&library.runpath)
            .filter(|folder| folder.starts_with('/'))
            .cloned()
            .collect();
        Vec::from_iter(
            library
                .needed
                .iter()
                .map(|soname| (soname.clone(), folders.clone())),
        )
    };
    let toolkit = machine
        .sonames()
        .filter(|soname| projects().owner_of_soname(soname).is_some());
    let mut open: Vec<_> = toolkit
        .map(|soname| (soname, Vec::new()))
        .chain(libraries.flat_map(|file| needs(&file.library)))
        .collect();
    let mut found = BTreeMap::new();
    while let Some((soname, folders)) = open.pop() {
        let is_the_hosts =
            system().is_system_library(&soname) || system().is_driver_library(&soname);
        if is_the_hosts || shipped.contains(soname.as_str()) || found.contains_key(&soname) {
            continue;
        }
        let searched = folders
            .iter()
            .chain(&machine.settings().library_path)
            .map(|folder| format!("{folder}/{soname}"));
        if let Some(library) = searched
            .chain(machine.system_path(&soname))
            .find_map(|path| machine.library_at(&path))
        {
            open.extend(needs(&library));
            found.insert(soname, library);
        }
    }
    found
}
