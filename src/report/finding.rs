//! One finding: as a line, in full, and as JSON.

use std::collections::BTreeSet;
use std::fmt;
use std::mem::discriminant;

use serde::Serialize;

use super::import;
use super::symbol::{Break, Diagnosis, diagnose, short_name};
use crate::base::text;
use crate::model::accelerator::RuntimeNeed;
use crate::model::device::Unusable;
use crate::model::family::Family;
use crate::model::finding::{Excuse, Finding, MissingSymbol, Party, Problem, Severity};
use crate::model::knowledge::system;
use crate::model::source::unknown_version;
use crate::model::target::{Driver, Gpu};

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.version.to_string() == unknown_version().to_string() {
            self.name.fmt(f)
        } else {
            write!(f, "{} {}", self.name, self.version)
        }
    }
}

/// Beyond so many packages whose side features lack a library, they share one warning.
const MOST_PACKAGES_WITH_A_LINE: usize = 2;

/// One line, as kept in the lock.
pub fn summary(finding: &Finding) -> String {
    format!("{}: {}", finding.package, sentence(finding))
}

/// The findings of one severity, a line each.
pub fn summaries(findings: &[Finding], severity: Severity) -> Vec<String> {
    let mut lines: Vec<String> = findings
        .iter()
        .filter(|finding| finding.severity == severity)
        .map(summary)
        .collect();
    lines.sort();
    lines.dedup();
    lines
}

/// The warnings, with one line for all those of one kind in one package unless `is_verbose`.
pub fn warnings(findings: &[Finding], is_verbose: bool) -> Vec<String> {
    if is_verbose {
        return summaries(findings, Severity::Warning);
    }
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    for finding in findings
        .iter()
        .filter(|it| it.severity == Severity::Warning)
    {
        let mut known = groups.iter_mut();
        match known
            .find(|group| are_alike(&group[0], finding) && excuse(&group[0]) == excuse(finding))
        {
            Some(group) => group.push(finding.clone()),
            None => groups.push(vec![finding.clone()]),
        }
    }
    let mut lines = Vec::new();
    let lacks_a_minor_library = |group: &Vec<Finding>| {
        matches!(group[0].problem, Problem::NotOnMachine { .. })
            && matches!(group[0].excuse, None | Some(Excuse::Optional))
    };
    let minor = groups.iter().filter(|group| lacks_a_minor_library(group));
    let packages = BTreeSet::from_iter(minor.map(|group| &group[0].package.name));
    if packages.len() > MOST_PACKAGES_WITH_A_LINE {
        lines.push(format!(
            "some features of {} need libraries that the loader may not find; -v shows which",
            text::join(packages, ", ")
        ));
        groups.retain(|group| !lacks_a_minor_library(group));
    }
    for group in groups {
        let all = summaries(&group, Severity::Warning);
        lines.push(match all.len() - 1 {
            0 => all[0].clone(),
            more => format!("{} (-v shows {more} more like it)", all[0]),
        });
    }
    lines.sort();
    lines
}

/// Whether both are about one package, and of one kind.
pub fn are_alike(a: &Finding, b: &Finding) -> bool {
    let is_same_kind = match (&a.problem, &b.problem) {
        (Problem::Import(a), Problem::Import(b)) => discriminant(&a.want) == discriminant(&b.want),
        (Problem::Recorded { .. } | Problem::NoDeviceCode { .. }, _) => false,
        (a, b) => discriminant(a) == discriminant(b),
    };
    a.package.name == b.package.name && is_same_kind
}

/// The sentence about the library and, for a symbol, the signatures below it.
pub fn describe(finding: &Finding) -> String {
    if let Problem::Import(missing) = &finding.problem {
        return format!(
            "{}{}",
            sentence(finding),
            import::details(missing, finding.is_in_own_code())
        );
    }
    let Problem::Symbol(missing) = &finding.problem else {
        return sentence(finding);
    };
    let diagnosis = diagnose(missing);
    let mut lines = vec![
        format!(
            "{} needs a symbol that {}{}",
            finding.library,
            lacker(missing),
            excuse(finding)
        ),
        format!("  needs  {}", diagnosis.needed),
    ];
    lines.extend(
        diagnosis
            .nearest
            .iter()
            .map(|nearest| format!("  has    {nearest}")),
    );
    let cause = cause(&diagnosis, missing);
    lines.push(match &diagnosis.parameter {
        Some((_, place)) if place.end < 140 => {
            format!(
                "         {:start$}{} {cause}",
                "",
                "^".repeat(place.len()),
                start = place.start
            )
        }
        _ => format!("  cause  {cause}"),
    });
    if missing.name.starts_with("_Z") || missing.name.starts_with("_R") {
        lines.push(format!("  symbol {}", text::printable(&missing.name)));
    }
    if !missing.others.is_empty() {
        lines.push(format!("  also   {}", some_names(&missing.others)));
    }
    lines.join("\n")
}

/// When a missing symbol came or went, if that is why it is missing.
pub fn history(finding: &Finding) -> Option<String> {
    let Problem::Symbol(missing) = &finding.problem else {
        return None;
    };
    let diagnosis = diagnose(missing);
    matches!(diagnosis.kind, Break::Removed | Break::TooNew).then(|| {
        format!(
            "about {}: {}",
            short_name(&missing.name),
            cause(&diagnosis, missing)
        )
    })
}

/// As many names as fit a line or two.
fn some_names(symbols: &[String]) -> String {
    let (mut shown, mut length) = (Vec::new(), 0);
    for name in symbols.iter().map(|symbol| short_name(symbol)) {
        length += name.len();
        if length > if name.contains("::") { 90 } else { 300 } && !shown.is_empty() {
            break;
        }
        shown.push(name);
    }
    let rest = symbols.len() - shown.len();
    shown.dedup();
    format!(
        "{}{}",
        shown.join(", "),
        if rest > 0 {
            format!(" and {rest} more")
        } else {
            String::new()
        }
    )
}

fn lacker(missing: &MissingSymbol) -> String {
    match (&missing.provider, &missing.host_file) {
        (Some(provider), _) => format!("{provider} lacks"),
        (None, Some(file)) => format!("{file} lacks"),
        (None, None) => "nothing it loads defines".to_owned(),
    }
}

fn cause(diagnosis: &Diagnosis, missing: &MissingSymbol) -> String {
    let seen_in = missing
        .provider
        .as_ref()
        .zip(missing.defined_in.as_ref())
        .map(|(provider, version)| format!("{} {version}", provider.name))
        .unwrap_or_default();
    match (diagnosis.kind, &diagnosis.parameter) {
        (Break::ParameterType, Some((number, _))) => format!("parameter {number} changed type"),
        (Break::Signature, _) if !diagnosis.needed.contains('(') => {
            "it is from another build of that crate".to_owned()
        }
        (Break::ParameterType | Break::Signature, _) => "its signature changed".to_owned(),
        (Break::StringAbi, _) => "the two were built with different C++11 string ABIs".to_owned(),
        (Break::SymbolVersion, _) => "that version of the symbol is not there".to_owned(),
        (Break::Removed, _) => format!("it was removed after {seen_in}"),
        (Break::TooNew, _) => format!("it is too new: {seen_in} has it"),
        (Break::Absent, _) if missing.searched.is_none() => {
            "it may come from a library that is not declared".to_owned()
        }
        (Break::Absent, _) => "it was removed, or is newer than this release".to_owned(),
    }
}

pub(super) fn sentence(finding: &Finding) -> String {
    let library = &finding.library;
    let statement = match &finding.problem {
        Problem::Symbol(missing) => format!("{library} needs {}, which {}", short_name(&missing.name), lacker(missing)),
        Problem::Import(missing) => import::sentence(library, missing),
        Problem::NeedsProject { soname: module, project } if !module.contains(".so") => {
            format!("{library} imports {module}, which it does not declare; it comes with {project}")
        }
        Problem::NeedsProject { soname, project } => format!("{library} needs {soname}, which {project} provides"),
        Problem::NotShipped { soname, provider } => format!("{library} needs {soname}, which {provider} does not have"),
        Problem::NotOnMachine { soname, installed_at: None } => {
            format!("{library} needs {soname}, which this machine lacks ({})", system().how_to_install(soname))
        }
        Problem::NotOnMachine { soname, installed_at: Some(path) } => {
            format!(
                "{library} needs {soname}, which is on no search path; unless the package loads it itself, add {} under site-packages to LD_LIBRARY_PATH",
                text::folder(path)
            )
        }
        Problem::Shadowed { by, provider } => format!("{library} loads {by} in place of the copy in {provider}"),
        Problem::Clash { other, more_paths, more_libraries, linked_by } => {
            let more = match (text::count(*more_paths, "more file"), more_libraries.join(", ")) {
                _ if *more_paths == 0 => String::new(),
                (files, libraries) if libraries.is_empty() => format!(" (and {files})"),
                (files, libraries) => format!(" (and {files}, with {libraries})"),
            };
            let stake = linked_by
                .as_ref()
                .map_or("whichever is installed last wins".to_owned(), |user| format!("{user} links to it"));
            format!("{library}{more} is also installed by {other}, with other contents; {stake}")
        }
        Problem::OtherAccelerator { need } => {
            format!("{library} needs {}, of {}, which the stack does not have", need.soname, runtime(need))
        }
        Problem::SystemTooOld { needed, available } => {
            format!("{library} needs {needed}, and the system has only {available}")
        }
        Problem::DriverTooOld { symbol, needed, available } => {
            format!("{library} needs {symbol}, which driver {available} lacks; it takes {needed} or later")
        }
        Problem::NotInPython { symbol, python, having } => {
            format!("{library} needs {symbol}, which Python {} lacks; it is in {}", python.series(), having.join(", "))
        }
        Problem::ExecutableStack { glibc_minor } => {
            format!("{library} wants an executable stack, which glibc 2.{glibc_minor} refuses to load")
        }
        Problem::NoDeviceCode { gpu, driver, has } => {
            format!("{library} {}", lacking_code(*gpu, *driver, has))
        }
        Problem::CpuOnly => {
            "it is built for the CPU alone, so it will use no GPU; for other builds, set vendor-indexes = [\"pytorch\"]"
                .to_owned()
        }
        Problem::Unreadable { reason } => format!("{library} could not be read ({reason})"),
        Problem::LeftToHost { symbols, sonames } => {
            format!("{} can only come from the host's {}", text::count(*symbols, "symbol"), text::join(sonames, ", "))
        }
        Problem::LeftToSibling { symbols } => {
            format!(
                "{} can only come from another of its libraries, if it opens that globally",
                text::count(*symbols, "symbol")
            )
        }
        Problem::Dormant { project } => {
            format!("{library} is for {project}, which is not in the stack, so it was not checked")
        }
        Problem::ProviderUnread => {
            format!("{library} uses a package whose libraries were not found, so it was not checked")
        }
        Problem::SourceOnly => format!("{library} is built at install time, so its binaries were not checked"),
        Problem::Recorded { sentence } => sentence.clone(),
    };
    statement + &excuse(finding)
}

/// "CUDA 12 or 13", "ROCm".
pub(super) fn runtime(need: &RuntimeNeed) -> String {
    let majors = need
        .majors
        .as_ref()
        .map(|majors| format!(" {}", text::join(majors, " or ")));
    format!("{}{}", need.family, majors.unwrap_or_default())
}

fn lacking_code(gpu: Gpu, driver: Option<Driver>, has: &Unusable) -> String {
    let driver = text::join(driver, "");
    match has {
        Unusable::NewerPtx { isa } => {
            format!("serves {gpu} only through PTX {isa}, which driver {driver} cannot compile")
        }
        Unusable::NewerCompression => {
            format!(
                "has code for {gpu} only in a compression that driver {driver} cannot read; it takes 550 or later"
            )
        }
        Unusable::OtherGpus { cubins, .. } if gpu.family() == Family::Rocm => {
            format!("has no code for {gpu} (it has {})", cubins.join(", "))
        }
        Unusable::OtherGpus { cubins, ptx } => {
            let ptx = if ptx.is_empty() {
                "no PTX".to_owned()
            } else {
                format!("PTX for {}", ptx.join(", "))
            };
            let cubins = if cubins.is_empty() {
                "no cubin".to_owned()
            } else {
                cubins.join(", ")
            };
            format!("has no code for {gpu} (it has {cubins}; {ptx})")
        }
    }
}

fn excuse(finding: &Finding) -> String {
    match &finding.excuse {
        Some(Excuse::Waived { reason }) => format!(" (waived: {})", text::printable(reason)),
        Some(Excuse::Vouched { by }) if matches!(finding.problem, Problem::Clash { .. }) => {
            format!(" ({by} pins both, so either copy is taken to work)")
        }
        Some(Excuse::Vouched { by }) => {
            format!(" ({by} pins this pair, so it is taken to work without this library)")
        }
        Some(Excuse::Guarded { by }) => format!(
            " ({by} does without {name} if it does not load; to require it, list {name} among your packages)",
            name = finding.package.name
        ),
        Some(Excuse::Plugin) => {
            " (it is an optional plugin, so the rest of the package works without it)".to_owned()
        }
        Some(Excuse::Unwitnessed) => " (it may be made at run time)".to_owned(),
        Some(Excuse::OffThePath) => " (the requested packages import without it)".to_owned(),
        Some(Excuse::MayNotRun) => " (the program may never take that branch)".to_owned(),
        Some(Excuse::OnlyWarns) => String::new(),
        Some(Excuse::Optional) => "; only some features need it".to_owned(),
        Some(Excuse::Undeclared) => finding.counterpart().map_or_else(String::new, |provider| {
            let pair = format!("{} {}", finding.package.name, provider.name);
            format!(
                " (nothing declares this link, so pin a pair that `stacklock matrix {pair}` passes)"
            )
        }),
        None => String::new(),
    }
}

#[derive(Serialize)]
pub struct FindingJson {
    severity: Severity,
    pub(super) kind: &'static str,
    package: String,
    version: String,
    library: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<SymbolJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    import: Option<serde_json::Value>,
}

#[derive(Serialize)]
struct SymbolJson {
    name: String,
    version: Option<String>,
    demangled: String,
    nearest: Option<String>,
    cause: Break,
    parameter: Option<usize>,
    others: Vec<String>,
}

impl From<&Finding> for FindingJson {
    fn from(finding: &Finding) -> Self {
        let mut symbol = None;
        let kind = match &finding.problem {
            Problem::Symbol(missing) => {
                let Diagnosis {
                    kind,
                    needed,
                    nearest,
                    parameter,
                } = diagnose(missing);
                let (name, version, others) = (
                    missing.name.clone(),
                    missing.version.clone(),
                    missing.others.clone(),
                );
                symbol = Some(SymbolJson {
                    name,
                    version,
                    demangled: needed,
                    nearest,
                    cause: kind,
                    parameter: parameter.map(|(number, _)| number),
                    others,
                });
                "missing-symbol"
            }
            Problem::Import(_) => "missing-import",
            Problem::NeedsProject { .. } => "missing-package",
            Problem::NotShipped { .. } | Problem::NotOnMachine { .. } => "missing-library",
            Problem::Shadowed { .. } => "shadowed",
            Problem::Clash { .. } => "clash",
            Problem::OtherAccelerator { .. } => "cuda-major",
            Problem::SystemTooOld { .. } => "system-too-old",
            Problem::DriverTooOld { .. } => "driver-too-old",
            Problem::NotInPython { .. } => "not-in-python",
            Problem::ExecutableStack { .. } => "executable-stack",
            Problem::NoDeviceCode { .. } => "no-device-code",
            Problem::CpuOnly => "cpu-only",
            Problem::Unreadable { .. } => "unreadable",
            Problem::LeftToHost { .. } => "left-to-host",
            Problem::LeftToSibling { .. } => "left-to-sibling",
            Problem::Dormant { .. } => "dormant",
            Problem::ProviderUnread => "provider-unread",
            Problem::SourceOnly => "source-only",
            Problem::Recorded { .. } => "recorded",
        };
        Self {
            severity: finding.severity,
            kind,
            package: finding.package.name.to_string(),
            version: finding.package.version.to_string(),
            library: finding.library.clone(),
            message: summary(finding),
            provider: finding.counterpart().map(|party| party.name.to_string()),
            symbol,
            import: if let Problem::Import(missing) = &finding.problem {
                Some(import::as_json(missing))
            } else {
                None
            },
        }
    }
}
