//! The install script: `install.sh` with the lock's values in place of its marked block.

use super::address;
use super::sources::{self, SourceBuild};
use crate::base::pep::PackageName;
use crate::base::text;
use crate::formats::lock::{LockedPackage, LockedTarget, Selected};
use crate::model::knowledge::{projects, system};
use crate::model::source::PackageSource;
use std::path::Path;

const TEMPLATE: &str = include_str!("install.sh");
const PRELOAD_HOOK: &str = include_str!("preload.py");
const SETTINGS_FILTER: &str = include_str!("settings.py");
const UPDATE: &str = include_str!("update.sh");
const REPLACING: &str = "# From here on, the environment is replaced as a whole.\n";
const BLOCK_START: &str = "# stacklock: values begin\n";
const BLOCK_END: &str = "# stacklock: values end\n";

/// One shell word.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/+".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub struct Script<'a> {
    pub requirements: &'a str,
    /// The lines of a requirements file that lead to the default index, if the project names one.
    pub build_index: &'a str,
    /// The manifest's indexes as `name=address`, so that their variables can supply a login.
    pub indexes: &'a str,
    /// Leads from the script's folder to the project's.
    pub project: &'a Path,
    /// Absent: the script makes the whole environment anew.
    pub update: Option<Update<'a>>,
}

/// Changes to an environment that stays in place.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub install: &'a [&'a LockedPackage],
    pub remove: &'a [PackageName],
}

pub fn render(
    selected: &Selected,
    &Script { requirements, build_index, indexes, project, update }: &Script<'_>,
) -> String {
    let Selected { lock, target } = selected;
    let packages = lock.packages_for(target);
    // A kernel package may count on its framework being imported first.
    let (requested, mut builds) = (lock.requested(target), sources::builds(lock, target));
    builds.retain(|build| update.is_none_or(|update| update.install.contains(&build.package)));
    let in_base = packages.iter().filter(|package| package.is_in_base());
    // The user's own code may be half written.
    let is_tested = |package: &LockedPackage| !matches!(package.source, Some(PackageSource::Folder { .. }));
    let built_against: Vec<_> =
        builds.iter().flat_map(|build| sources::needed_by(lock, target, build.package)).collect();
    let frameworks = packages.iter().filter(|package| projects().is_framework(package.name.as_str()));
    let is_framework_in_use = |package: &&LockedPackage| {
        projects().is_framework(package.name.as_str())
            && (built_against.contains(package)
                || requested.iter().any(|user| user.name == package.name || user.links.contains(&package.name)))
    };
    let mut imported: Vec<_> = packages.iter().copied().filter(is_framework_in_use).collect();
    imported.extend(requested.iter().copied().filter(|package| !is_framework_in_use(package)));
    let variables = [
        ("LOCK_ID", format!("{}-{}", lock.checksum, target.name)),
        ("CPU", target.platform.arch.name().to_owned()),
        ("PYTHON_SERIES", target.python.series()),
        ("GLIBC", target.glibc.clone()),
        ("LIBSTDCXX", target.libstdcxx.join(" ")),
        ("LIBGCC", text::join(&target.libgcc, "")),
        ("ROCM", text::join(target.rocm, "")),
        ("DRIVER", target.driver.map(|driver| driver.to_string()).unwrap_or_default()),
        (
            "MODULES",
            text::join(
                imported
                    .iter()
                    .filter_map(|package| package.module.clone())
                    .chain(lock.inputs.imports.modules.iter().map(ToString::to_string)),
                " ",
            ),
        ),
        (
            "SOURCES",
            text::join(
                builds
                    .iter()
                    .map(|build| build.package)
                    .filter(|package| is_tested(package))
                    .map(|package| &package.name),
                " ",
            ),
        ),
        (
            "BASE",
            text::join(
                selected
                    .has_base()
                    .then(|| "image".to_owned())
                    .into_iter()
                    .chain(in_base.map(|it| format!("{}=={}", it.name, it.version))),
                " ",
            ),
        ),
        ("INDEXES", indexes.to_owned()),
        ("LENIENCE", text::join(lock.pip_flags(), " ")),
        ("PROJECT", project.to_string_lossy().into_owned()),
        (
            "FRAMEWORKS",
            text::join(
                frameworks.filter_map(|package| package.module.as_ref()).filter(|module| !module.contains(['.', '/'])),
                " ",
            ),
        ),
    ];
    let mut block: String = variables.iter().map(|(name, value)| format!("{name}={}\n", quote(value))).collect();

    let host_checks = target.host_libraries.iter().map(|soname| {
        format!(
            "    need_library {} {}\n",
            quote(&text::printable(soname)),
            quote(&text::printable(&system().how_to_install(soname)))
        )
    });
    block += &format!("\ncheck_host_libraries() {{\n{}    :\n}}\n", host_checks.collect::<String>());
    block += &format!("\nbuild_sources() {{\n{}    :\n}}\n", builds.iter().map(build_line).collect::<String>());
    block += &printer("requirements", requirements);
    block += &printer("build_index", build_index);
    block += &printer(
        "locked_files",
        &selected
            .files()
            .iter()
            .map(|package| format!("{} {} {}\n", package.name, package.sha256, package.filename))
            .collect::<String>(),
    );
    block += &printer("settings_filter", SETTINGS_FILTER);
    block += &printer("preload_hook", &preload_hook(target));

    let (head, rest) = TEMPLATE.split_once(BLOCK_START).unwrap_or_default();
    let rest = rest.split_once(BLOCK_END).unwrap_or_default().1;
    match update {
        None => format!("{head}{block}{rest}"),
        Some(Update { remove, .. }) => {
            let shared = rest.split_once(REPLACING).unwrap_or_default().0;
            format!("{head}{block}{shared}{UPDATE}update_environment {}\n", text::join(remove, " "))
        }
    }
}

/// In a subshell, so that one build's variables do not reach the next.
fn build_line(SourceBuild { package, how, tools, variables }: &SourceBuild<'_>) -> String {
    let exports: String = variables.iter().map(|(name, value)| format!("export {name}={}; ", quote(value))).collect();
    let tools: String =
        tools.iter().map(|tool| format!(" {}", quote(&text::printable(&tool.without_marker().to_string())))).collect();
    let tree = match &package.source {
        Some(PackageSource::Folder { path, editable }) => {
            let start = if *editable { "--editable".to_owned() } else { format!("{} @", package.name) };
            format!("tree=\"{start} $(in_project {})\"; ", quote(&path.to_string()))
        }
        source => text::join(
            source
                .iter()
                .filter_map(|source| address::requirement(&package.name, source))
                .map(|line| format!("tree={}; ", quote(&line))),
            "",
        ),
    };
    format!("    ({exports}{tree}build {} {how}{tools})\n", package.name)
}

/// A function that prints `lines`. The delimiter is quoted, so nothing in them is expanded, and no line
/// can equal it: it is neither a requirement, a list entry nor Python.
fn printer(name: &str, lines: &str) -> String {
    format!("\n{name}() {{\n    cat <<'!END'\n{lines}!END\n}}\n")
}

fn preload_hook(target: &LockedTarget) -> String {
    if target.preload.is_empty() {
        return String::new();
    }
    // JSON strings and lists are Python literals too.
    format!("{PRELOAD_HOOK}\n\ninstall({})\n", serde_json::to_string_pretty(&target.preload).unwrap_or_default())
}
