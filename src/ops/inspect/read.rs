//! Reads the facts of one wheel, library or PTX file.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::pep::Metadata;
use crate::base::read_at::ReadAt;
use crate::base::sync::parallel_map;
use crate::base::{limits, text};
use crate::check::python::{self, Site};
use crate::extract::device;
use crate::extract::device::ptx;
use crate::extract::elf::{self, Detail, Image, Plain};
use crate::extract::wheel::{KnownLibraries, Strategy, Wheel};
use crate::model::device::Form;
use crate::model::facts::{Library, VersionNeed, WheelFacts};
use crate::model::imports::{Starts, Want};
use crate::model::knowledge::{Knowledge, projects, system};
use crate::model::target::{Arch, Target};
use crate::report;
use crate::report::inspect::{
    DeviceCode, Inspection, LibraryReport, Needed, PtxFile, PythonNeeds, Symbol,
};
use crate::sources::code::WheelCode;
use crate::sources::net::RemoteFile;

pub struct Options {
    /// Decides which of its imports run.
    pub target: Target,
    /// List the symbols whose mangled or demangled name holds this.
    pub symbols: Option<String>,
    pub member: Option<crate::model::waiver::FilePattern>,
    /// List architectures even where that takes fetching the whole library.
    pub gpu: bool,
    pub embedded_ptx: bool,
}

/// The kind of file is told by its first bytes.
pub fn read(name: &str, file: Arc<RemoteFile>, options: &Options) -> Result<Inspection> {
    let mut inspection = Inspection {
        file: name.to_owned(),
        ..Inspection::default()
    };
    let scans_gpu = options.gpu || file.is_on_disk();
    if name.ends_with(".whl") || file.read_at(0..file.size().min(2))?.as_ref() == b"PK" {
        return inspect_wheel(
            &Arc::new(Wheel::open(file.clone(), file.fetched_from())?),
            inspection,
            options,
            scans_gpu,
        );
    }
    let mut image = Plain(&*file);
    if let Some(library) = elf::read_library(&mut image, name, Detail::Exact)? {
        let mut report = describe(name, &library, &WheelFacts::default(), options);
        inspection.ptx = look_at_device_code(&mut image, &mut report, options, scans_gpu)?;
        inspection.libraries.push(report);
        return Ok(inspection);
    }
    limits::check(file.size(), limits::PTX_BYTES, "bytes of PTX")?;
    let report = ptx::check(&String::from_utf8_lossy(&file.read_at(0..file.size())?));
    if report.version.is_none() {
        return Err(
            Error::input("it is not a wheel, a shared library or PTX text")
                .with_hint("name a .whl, .so or .ptx file, or a requirement"),
        );
    }
    inspection.ptx.push(PtxFile {
        path: name.to_owned(),
        report,
    });
    Ok(inspection)
}

fn inspect_wheel(
    wheel: &Arc<Wheel>,
    mut inspection: Inspection,
    options: &Options,
    scans_gpu: bool,
) -> Result<Inspection> {
    let metadata = wheel
        .metadata("")?
        .and_then(|contents| Metadata::parse(&contents).ok());
    (inspection.name, inspection.version) = metadata
        .as_ref()
        .map(|metadata| (metadata.name.to_string(), metadata.version.to_string()))
        .unzip();
    let is_wanted = |path: &str| {
        options
            .member
            .as_ref()
            .is_none_or(|pattern| pattern.matches(path))
    };
    let facts = wheel.facts(
        Strategy::HeadAndTail,
        Detail::Exact,
        &KnownLibraries::default(),
    )?;
    let wanted: Vec<_> = facts
        .libraries
        .iter()
        .filter(|file| is_wanted(&file.path))
        .collect();
    let reports = parallel_map(&wanted, 4, |file| {
        let mut report = describe(&file.path, &file.library, &facts, options);
        let has_work = scans_gpu || options.embedded_ptx;
        let ptx = if has_work {
            wheel.with_library(&file.path, |image| {
                look_at_device_code(image, &mut report, options, scans_gpu)
            })?
        } else {
            Vec::new()
        };
        Ok((report, ptx))
    })?;
    for (report, ptx) in reports {
        inspection.libraries.push(report);
        inspection.ptx.extend(ptx);
    }
    inspection.unreadable = facts
        .unreadable
        .iter()
        .filter(|(path, _)| is_wanted(path))
        .cloned()
        .collect();
    let loose: Vec<_> = wheel
        .entries()
        .iter()
        .filter(|entry| entry.name.ends_with(".ptx") && is_wanted(&entry.name))
        .collect();
    let check = |entry: &&crate::extract::wheel::Entry| {
        Ok(PtxFile {
            path: entry.name.clone(),
            report: ptx::check(&String::from_utf8_lossy(
                &wheel.contents(entry, limits::PTX_BYTES)?,
            )),
        })
    };
    inspection.ptx.extend(parallel_map(&loose, 4, check)?);
    if let Some(metadata) =
        metadata.filter(|_| options.member.is_none() && options.symbols.is_none())
    {
        inspection.python = python_needs(wheel, metadata, facts, &options.target)?;
    }
    Ok(inspection)
}

fn python_needs(
    wheel: &Arc<Wheel>,
    metadata: Metadata,
    facts: WheelFacts,
    target: &Target,
) -> Result<Option<PythonNeeds>> {
    let Metadata {
        name,
        version,
        requires,
        ..
    } = metadata;
    let Some(module) = facts.main_module(name.as_str()) else {
        return Ok(None);
    };
    let starts = Starts {
        packages: vec![name.clone()],
        ..Starts::default()
    };
    let package = python::Package {
        name,
        version,
        requires,
        uploaded: None,
        facts: Arc::new(facts),
        code: Some(WheelCode::of(wheel.clone())),
    };
    let mut found = PythonNeeds {
        module,
        imports: BTreeMap::new(),
        numpy_1: None,
    };
    for need in python::walk(
        &Site::alone(&package, target, &Knowledge::built_in()),
        &starts,
    )?
    .needs
    {
        match need.want {
            _ if need.is_optional() => {}
            Want::Module { module } => drop(found.imports.entry(module).or_default()),
            Want::Name { module, name } => {
                found.imports.entry(module).or_default().insert(name);
            }
            Want::NumPy1 => found.numpy_1 = Some(need.file),
            _ => {}
        }
    }
    Ok(Some(found))
}

fn look_at_device_code(
    image: &mut dyn Image,
    report: &mut LibraryReport,
    options: &Options,
    scans_gpu: bool,
) -> Result<Vec<PtxFile>> {
    if scans_gpu {
        let coverage = device::scan_whole(image)?;
        report.device_code = Some(DeviceCode {
            cubin: coverage.architectures(Form::is_compiled),
            ptx: coverage.architectures(|form| matches!(form, Form::Ptx { .. })),
        });
    }
    let mut found = Vec::new();
    if options.embedded_ptx {
        device::embedded_ptx(image, |source| {
            found.push(PtxFile {
                path: format!("{}#{}", report.path, found.len() + 1),
                report: ptx::check(&String::from_utf8_lossy(source)),
            })
        })?;
    }
    Ok(found)
}

fn describe(path: &str, library: &Library, wheel: &WheelFacts, options: &Options) -> LibraryReport {
    let cuda = library
        .needed
        .iter()
        .filter_map(|soname| projects().cuda_major_of(soname))
        .max();
    let source_of = |soname: &str| match projects().owner_of_soname(soname) {
        _ if wheel
            .libraries
            .iter()
            .any(|file| text::file_name(&file.path) == soname) =>
        {
            "this wheel".to_owned()
        }
        Some(owner) => projects()
            .project_of(owner, cuda)
            .unwrap_or("CUDA".to_owned()),
        None if system().is_system_library(soname) => "system".to_owned(),
        None => if system().is_driver_library(soname) {
            "driver"
        } else {
            "host"
        }
        .to_owned(),
    };
    let mut import_sources = BTreeMap::new();
    for import in &library.imports {
        let source = match (
            library.version_of(import),
            projects().owner_of_symbol(&import.name),
        ) {
            (Some(need), _) => source_of(&need.file),
            (None, Some(owner)) => projects()
                .project_of(owner, cuda)
                .unwrap_or("CUDA".to_owned()),
            (None, None) if import.name.trim_start_matches('_').starts_with("Py") => {
                "Python".to_owned()
            }
            (None, None) => if system().is_system_symbol(&import.name) {
                "system"
            } else {
                "other"
            }
            .to_owned(),
        };
        *import_sources.entry(source).or_default() += 1;
    }
    let listed = |symbols: &mut dyn Iterator<Item = Symbol>, part: &str| {
        let mut found: Vec<Symbol> = symbols
            .filter(|symbol| symbol.name.contains(part) || symbol.demangled.contains(part))
            .collect();
        found.sort();
        found
    };
    let symbol = |name: String, version, default, weak| Symbol {
        demangled: report::demangle(&name),
        name,
        version,
        default,
        weak,
    };
    let (exports, imports) = options
        .symbols
        .as_deref()
        .map_or_else(Default::default, |part| {
            let mut exports = library
                .exports
                .containing("")
                .into_iter()
                .map(|export| symbol(export.name, export.version, Some(export.default), None));
            let mut imports = library.imports.iter().map(|import| {
                symbol(
                    import.name.clone(),
                    library.version_of(import).map(|need| need.name.clone()),
                    None,
                    Some(import.is_weak),
                )
            });
            (listed(&mut exports, part), listed(&mut imports, part))
        });
    let mut newest = BTreeMap::new();
    VersionNeed::keep_newest_of_system(&library.version_needs, &mut newest);
    LibraryReport {
        path: path.to_owned(),
        machine: Arch::from_elf_machine(library.machine).map_or("other", Arch::name),
        soname: library.soname.clone(),
        needed: library
            .needed
            .iter()
            .map(|soname| Needed {
                soname: soname.clone(),
                from: source_of(soname),
            })
            .collect(),
        rpath: library.rpath.clone(),
        runpath: library.runpath.clone(),
        system_versions: newest.into_values().collect(),
        cuda,
        executable_stack: library.wants_executable_stack,
        export_count: library.exports.count(),
        defined_versions: library.exports.version_names().to_vec(),
        import_sources,
        device_code: None,
        exports,
        imports,
    }
}
