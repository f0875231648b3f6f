//! The facts of one wheel, library or PTX file, for people.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::base::text;
use crate::extract::device::ptx::PtxReport;

#[derive(Default, Serialize)]
pub struct Inspection {
    pub file: String,
    pub name: Option<String>,
    pub version: Option<String>,
    pub libraries: Vec<LibraryReport>,
    pub unreadable: BTreeMap<String, String>,
    pub ptx: Vec<PtxFile>,
    /// Absent unless it is a wheel with a module to import.
    pub python: Option<PythonNeeds>,
}

/// What importing a wheel is sure to need of other packages.
#[derive(Serialize)]
pub struct PythonNeeds {
    pub module: String,
    /// The names that it takes from each module.
    pub imports: BTreeMap<String, BTreeSet<String>>,
    /// A compiled module that was built for NumPy 1.
    pub numpy_1: Option<String>,
}

#[derive(Serialize)]
pub struct PtxFile {
    pub path: String,
    #[serde(flatten)]
    pub report: PtxReport,
}

#[derive(Serialize)]
pub struct LibraryReport {
    pub path: String,
    pub machine: &'static str,
    pub soname: Option<String>,
    pub needed: Vec<Needed>,
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
    /// The newest version needed in each series, such as `GLIBC_2.28`.
    pub system_versions: Vec<String>,
    pub cuda: Option<u32>,
    pub executable_stack: bool,
    pub export_count: usize,
    pub defined_versions: Vec<String>,
    /// How many imports come from whom.
    pub import_sources: BTreeMap<String, usize>,
    /// Absent if it was not looked for.
    pub device_code: Option<DeviceCode>,
    pub exports: Vec<Symbol>,
    pub imports: Vec<Symbol>,
}

#[derive(Serialize)]
pub struct Needed {
    pub soname: String,
    /// `this wheel`, `system`, `driver`, `host`, or a project.
    pub from: String,
}

#[derive(Serialize)]
pub struct DeviceCode {
    pub cubin: Vec<String>,
    pub ptx: Vec<String>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub demangled: String,
    pub name: String,
    pub version: Option<String>,
    /// For an export: whether new links bind to this version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weak: Option<bool>,
}

pub fn no_symbol(file: &str, part: &str) -> String {
    format!("No symbol in {file} holds `{part}`")
}

pub fn matching_symbols(inspection: &Inspection, is_verbose: bool) -> String {
    text::join(
        inspection
            .libraries
            .iter()
            .filter_map(|library| symbols(library, is_verbose)),
        "\n",
    )
}

pub fn overview(inspection: &Inspection, is_verbose: bool) -> String {
    let mut sections = Vec::from_iter(inspection.name.as_ref().map(|_| {
        format!(
            "{}: {}",
            inspection.file,
            text::count(inspection.libraries.len(), "library")
        )
    }));
    sections.extend(inspection.libraries.iter().map(library));
    sections.extend(inspection.python.iter().filter_map(python));
    sections.extend(
        inspection
            .unreadable
            .iter()
            .map(|(path, reason)| format!("{path}\n  unreadable: {reason}")),
    );
    let (sound, faulty): (Vec<&PtxFile>, Vec<_>) = inspection
        .ptx
        .iter()
        .partition(|file| file.report.is_sound());
    sections.extend(faulty.into_iter().map(ptx));
    if sound.len() > 10 && !is_verbose {
        sections.push(format!(
            "{} have no fault; -v lists them",
            text::count(sound.len(), "PTX module")
        ));
    } else {
        sections.extend(sound.into_iter().map(ptx));
    }
    sections.join("\n\n")
}

fn python(
    PythonNeeds {
        module,
        imports,
        numpy_1,
    }: &PythonNeeds,
) -> Option<String> {
    let line = |(module, names): (&String, &BTreeSet<String>)| {
        format!(
            "\n  {module}{}{}",
            if names.is_empty() { "" } else { ": " },
            text::join(names, ", ")
        )
    };
    let numpy = numpy_1
        .iter()
        .map(|file| format!("\n  NumPy 1, which {file} was built for"));
    let lines: String = imports.iter().map(line).chain(numpy).collect();
    (!lines.is_empty()).then(|| format!("`import {module}` needs{lines}"))
}

fn library(report: &LibraryReport) -> String {
    let mut by_source: Vec<(&str, Vec<&str>)> = Vec::new();
    for needed in &report.needed {
        match by_source
            .iter_mut()
            .find(|(source, _)| *source == needed.from)
        {
            Some((_, sonames)) => sonames.push(&needed.soname),
            None => by_source.push((&needed.from, vec![&needed.soname])),
        }
    }
    let cuda = report.cuda.map(|major| format!("CUDA {major}"));
    let stack = report
        .executable_stack
        .then(|| "an executable stack".to_owned());
    let (cubin, ptx) = report
        .device_code
        .as_ref()
        .map(|code| (code.cubin.join(" "), code.ptx.join(" ")))
        .unwrap_or_default();
    let mut rows = vec![
        ("soname", report.soname.clone().unwrap_or_default()),
        (
            "requires",
            text::join(
                [report.machine.to_owned()]
                    .iter()
                    .chain(&report.system_versions)
                    .chain(&cuda)
                    .chain(&stack),
                ", ",
            ),
        ),
        ("rpath", report.rpath.join(":")),
        ("runpath", report.runpath.join(":")),
    ];
    rows.extend(
        by_source
            .iter()
            .map(|(source, sonames)| ("needs", format!("{} ({source})", sonames.join(", ")))),
    );
    rows.extend([
        (
            "imports",
            text::join(
                report
                    .import_sources
                    .iter()
                    .map(|(source, count)| format!("{count} from {source}")),
                ", ",
            ),
        ),
        ("exports", text::count(report.export_count, "symbol")),
        ("cubins", cubin),
        ("PTX", ptx),
    ]);
    let rows = rows
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| format!("\n  {label:9}{value}"));
    format!("{}{}", report.path, text::join(rows, ""))
}

fn symbols(report: &LibraryReport, is_verbose: bool) -> Option<String> {
    let line = |verb: &str, symbol: &Symbol| {
        let version = symbol
            .version
            .as_ref()
            .map(|version| {
                format!(
                    "{}{version}",
                    if symbol.default == Some(true) {
                        "@@"
                    } else {
                        "@"
                    }
                )
            })
            .unwrap_or_default();
        let mangled = if is_verbose && symbol.name != symbol.demangled {
            format!("\n           {}", text::printable(&symbol.name))
        } else {
            String::new()
        };
        format!(
            "\n  {verb}  {}{version}{}{mangled}",
            symbol.demangled,
            if symbol.weak == Some(true) {
                " (weak)"
            } else {
                ""
            }
        )
    };
    let lines = report
        .exports
        .iter()
        .map(|symbol| line("exports", symbol))
        .chain(report.imports.iter().map(|symbol| line("imports", symbol)));
    Some(text::join(lines, ""))
        .filter(|lines| !lines.is_empty())
        .map(|lines| format!("{}{lines}", report.path))
}

fn ptx(PtxFile { path, report }: &PtxFile) -> String {
    let (version, target) = (
        report.version.as_deref().unwrap_or("of no version"),
        report.target.as_deref().unwrap_or("no target"),
    );
    let mut lines = vec![format!("{path}: PTX {version} for {target}")];
    lines.extend(
        report
            .needs_version
            .iter()
            .map(|needed| format!("error: .target {target} needs .version {needed} or later")),
    );
    for undefined in &report.undefined {
        let section = undefined
            .section
            .as_ref()
            .map(|section| format!(", in {section}"))
            .unwrap_or_default();
        let nearest = undefined
            .nearest
            .as_ref()
            .map(|nearest| format!("; the nearest is `{nearest}`"))
            .unwrap_or_default();
        lines.push(format!(
            "error: line {}{section}: nothing defines or declares `{}`{nearest}",
            undefined.line, undefined.name
        ));
    }
    lines.join("\n")
}
