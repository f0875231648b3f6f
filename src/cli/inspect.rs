//! `stacklock inspect`

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::context::{Answer, Context};
use super::target::{TargetArgs, checked};
use crate::base::error::{Error, Result};
use crate::base::pep::Requirement;
use crate::base::text;
use crate::check::Releases;
use crate::formats::manifest::{DEFAULT, Manifest};
use crate::model::address::Address;
use crate::model::facts;
use crate::model::location::Location;
use crate::model::target::Target;
use crate::model::waiver::FilePattern;
use crate::ops::inspect::{self, Inspection, LibraryReport, Options, PtxFile, PythonNeeds, Symbol};
use crate::ops::workspace::Workspace;
use crate::report;
use crate::solve::Request;
use crate::sources::net::{Listed, RemoteFile};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock inspect sgl-kernel==0.3.21\n  stacklock inspect torch==2.10.0 --symbol c10_cuda_check\n  stacklock inspect kernel.ptx"
)]
pub struct Args {
    /// A wheel, library or PTX file, by path or URL; or a requirement
    subject: String,
    /// List the symbols whose mangled or demangled name holds TEXT; "" lists all. Exit 1 if there are none
    #[arg(short, long, value_name = "TEXT")]
    symbol: Option<String>,
    /// Show only the wheel's files that match
    #[arg(long, value_name = "GLOB")]
    member: Option<FilePattern>,
    /// List GPU architectures of a remote file too, which fetches its libraries whole
    #[arg(long)]
    archs: bool,
    /// Also check the PTX embedded in libraries
    #[arg(long)]
    ptx: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The manifest's target, if it has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let (workspace, target, url) = locate(args, context)?;
    let options = Options {
        target,
        symbols: args.symbol.clone(),
        member: args.member.clone(),
        gpu: args.archs,
        embedded_ptx: args.ptx,
    };
    let name = text::printable(
        &percent_encoding::percent_decode_str(text::file_name(url.expose().path()))
            .decode_utf8_lossy(),
    )
    .into_owned();
    let file = Arc::new(RemoteFile::open(
        &workspace.store.client,
        &url,
        Listed::default(),
        workspace.store.cache.root(),
    )?);
    let inspection = context
        .ui
        .with_progress("Reading", &workspace.store, None, || {
            inspect::inspect(&name, file, &options)
        })
        .map_err(|error| error.context(&url))?;
    let has_match = inspection
        .libraries
        .iter()
        .any(|library| !library.exports.is_empty() || !library.imports.is_empty());
    match &args.symbol {
        _ if args.json => context.ui.json(&inspection)?,
        Some(part) if !has_match => context
            .ui
            .status(&format!("No symbol in {name} holds `{part}`")),
        Some(_) => context.ui.result(&text::join(
            inspection
                .libraries
                .iter()
                .filter_map(|library| symbols(library, context.ui.is_verbose)),
            "\n",
        ))?,
        None => context
            .ui
            .result(&overview(&inspection, context.ui.is_verbose))?,
    }
    let is_sound = inspection.ptx.iter().all(|file| file.report.is_sound());
    let has_member =
        args.member.is_none() || !inspection.libraries.is_empty() || !inspection.ptx.is_empty();
    Ok(if args.symbol.is_some() {
        has_match
    } else {
        is_sound && has_member
    }
    .into())
}

fn locate(args: &Args, context: &Context) -> Result<(Workspace, Target, Address)> {
    let subject = &args.subject;
    if Path::new(subject).is_file()
        || subject.contains('/')
        || subject.ends_with(".whl")
        || subject.ends_with(".ptx")
        || facts::is_library_name(subject)
    {
        let location: Location = subject.parse().map_err(Error::input)?;
        let (workspace, url) = (
            Workspace::new(Manifest::default(), ".".into(), &context.settings)?,
            location.address(Path::new("."))?,
        );
        location
            .credentials
            .into_iter()
            .for_each(|credentials| workspace.store.client.add_credentials(&url, credentials));
        return Ok((workspace, checked(&args.machine.over(None), DEFAULT)?, url));
    }
    let (workspace, target) = args.machine.open(args.target.as_deref(), context)?;
    let mut request = Request {
        requirements: vec![subject.parse::<Requirement>().map_err(Error::input)?],
        ..workspace.manifest.request(&target)
    };
    let catalog = workspace.catalog(&mut request)?;
    let requirement = &request.requirements[0];
    let listing = catalog.listing(&requirement.name)?;
    let fitting = (0..listing.candidates.len()).filter(|at| {
        listing.candidates[*at].file.is_wheel()
            && requirement
                .specifier
                .contains(&listing.candidates[*at].version)
    });
    let best = request
        .preferences
        .best(&listing, fitting, &target)
        .ok_or_else(|| report::no_wheel(requirement, &listing, &target))?;
    Ok((workspace, target, listing.candidates[best].file.address()?))
}

fn overview(inspection: &Inspection, is_verbose: bool) -> String {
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
