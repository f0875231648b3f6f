//! The install script: `install.sh` with an install plan in place of its marked block.

use serde_json::json;

use super::address;
use super::builds::SourceBuild;
use super::plan::{IMPORT_TEST, InstallPlan, LAY_OUT_TOOLKIT};
use crate::base::text;
use crate::formats::lock::{LockedPackage, Selected};
use crate::model::knowledge::system;
use crate::model::source::PackageSource;
use std::path::Path;

const TEMPLATE: &str = include_str!("install.sh");
const SETTINGS_FILTER: &str = include_str!("settings.py");
const RETIRE: &str = include_str!("retire.py");
const BLOCK_START: &str = "# stacklock: values begin\n";
const BLOCK_END: &str = "# stacklock: values end\n";

/// One shell word.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/+".contains(c));
    if is_plain {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// What the script needs besides the plan: where the files are.
pub struct Script<'a> {
    /// A line for each file, in the form of a requirements file.
    pub requirements: &'a str,
    /// The same for each source archive that is no release, by its package's name.
    pub archives: &'a [(&'a LockedPackage, String)],
    /// The lines of a requirements file that lead to the default index, if the project names one.
    pub build_index: &'a str,
    pub indexes: &'a [ScriptIndex],
    /// The packages that go by name, and are not on the default index.
    pub from_other_indexes: &'a [&'a LockedPackage],
    /// The variables that stand for addresses in those lines, each with the file that it must lead to.
    pub variables: &'a [(String, String)],
    /// Leads from the script's folder to the project's.
    pub project: &'a Path,
}

/// An index of the manifest. The script knows it so that its variables can supply a login.
#[derive(serde::Serialize)]
pub struct ScriptIndex {
    pub name: String,
    pub address: String,
    pub is_flat: bool,
    /// Whether a package is to be found there by name.
    pub is_searched: bool,
}

pub fn render(plan: &InstallPlan<'_>, script: &Script<'_>) -> String {
    let Selected { lock, target } = plan.selected;
    let names =
        |packages: &[&LockedPackage]| text::join(packages.iter().map(|package| &package.name), " ");
    let base = plan
        .base_packages
        .iter()
        .map(|package| format!(" {}=={}", package.name, package.version));
    let variables = [
        ("LOCK_ID", plan.selected.digest()),
        ("CPU", target.platform.arch.name().to_owned()),
        ("PYTHON_SERIES", target.python.series()),
        ("GLIBC", target.glibc.clone()),
        ("LIBSTDCXX", target.libstdcxx.join(" ")),
        ("LIBGCC", text::join(&target.libgcc, "")),
        ("ROCM", text::join(target.rocm, "")),
        ("DRIVER", text::join(target.driver, "")),
        (
            "PACKAGES",
            text::join(lock.packages.iter().map(|package| &package.name), " "),
        ),
        ("MODULES", plan.modules.join(" ")),
        ("SOURCES", plan.tested_builds.join(" ")),
        ("OTHERS", names(script.from_other_indexes)),
        (
            "BASE",
            if plan.selected.has_base() {
                format!("image{}", text::join(base, ""))
            } else {
                String::new()
            },
        ),
        ("LENIENCE", text::join(lock.pip_flags(), " ")),
        ("PROJECT", script.project.to_string_lossy().into_owned()),
        ("FRAMEWORKS", plan.frameworks.join(" ")),
        ("TOOLKIT", plan.toolkit_folder.clone().unwrap_or_default()),
        ("LAY_OUT", LAY_OUT_TOOLKIT.to_owned()),
    ];
    let mut block: String = variables
        .iter()
        .map(|(name, value)| format!("{name}={}\n", quote(value)))
        .collect();

    let libraries = target
        .host_libraries
        .iter()
        .map(|soname| call("need_library", &[soname, &system().how_to_install(soname)]));
    block += &function("check_host_libraries", libraries);
    let tools = plan.host_tools.iter().map(|need| {
        let weight = if need.is_required { "error" } else { "warning" };
        call("need_tool", &[need.tool.key(), weight, &need.lack()])
    });
    block += &function("check_host_tools", tools);
    let addresses = script
        .variables
        .iter()
        .map(|(variable, file)| call("need_address", &[variable, file]));
    block += &function("check_addresses", addresses);
    block += &function(
        "build_sources",
        plan.builds.iter().map(|build| build_line(build, script)),
    );
    let limits = plan.version_limits.iter().map(|(who, wanted)| {
        call(
            "need_version",
            &[who, &format!("{}{}", wanted.name, wanted.specifier)],
        )
    });
    block += &function("check_versions", limits);
    block += &printer("requirements", script.requirements);
    block += &printer("build_index", script.build_index);
    let files = plan
        .selected
        .files()
        .into_iter()
        .map(|it| format!("{} {} {}\n", it.name, it.sha256, it.filename));
    block += &printer("locked_files", &files.collect::<String>());
    block += &printer("lock_facts", &format!("{}\n", facts(plan, script)));
    block += &printer("settings_filter", SETTINGS_FILTER);
    block += &printer(
        "preload_hook",
        plan.preload_hook.as_deref().unwrap_or_default(),
    );
    block += &printer("toolkit_hook", plan.toolkit_hook.unwrap_or_default());
    block += &printer("import_test", IMPORT_TEST);
    block += &printer("retire_program", RETIRE);

    let (head, rest) = TEMPLATE.split_once(BLOCK_START).unwrap_or_default();
    let (_, tail) = rest.split_once(BLOCK_END).unwrap_or_default();
    format!("{head}{block}{tail}")
}

/// What `settings.py` holds the settings of the installing machine against.
fn facts(plan: &InstallPlan<'_>, script: &Script<'_>) -> serde_json::Value {
    let lock = &plan.selected.lock;
    let installed = lock.packages.iter().filter(|package| !package.is_in_base());
    let packages = installed.map(|package| {
        json!({
            "name": package.name,
            "index": package.index,
            "is_wheel": package.is_wheel(),
            "is_own_code": package.source.as_ref().is_some_and(PackageSource::is_own_code),
            "uploaded": package.uploaded,
        })
    });
    let resolve = &lock.inputs.resolve;
    json!({
        "indexes": script.indexes,
        "packages": packages.collect::<Vec<_>>(),
        "has_upload_times": plan.has_upload_times(),
        "manifest": {
            "exclude-newer": resolve.exclude_newer,
            "exclude-newer-package": resolve.exclude_newer_package,
            "no-build": resolve.no_build,
            "no-build-package": resolve.no_build_package,
            "no-binary": resolve.no_binary,
            "no-binary-package": resolve.no_binary_package,
        },
    })
}

/// In a subshell, so that one build's variables do not reach the next.
fn build_line(
    SourceBuild {
        package,
        isolation,
        tools,
        variables,
    }: &SourceBuild<'_>,
    script: &Script<'_>,
) -> String {
    let exports: String = variables
        .iter()
        .map(|(name, value)| format!("export {name}={}; ", quote(value)))
        .collect();
    let tree = match &package.source {
        Some(PackageSource::Folder { path, editable }) => {
            let start = if *editable {
                "--editable".to_owned()
            } else {
                format!("{} @", package.name)
            };
            format!(
                "tree=\"{start} $(in_project {})\"; ",
                quote(&path.to_string())
            )
        }
        Some(PackageSource::Archive {
            archive,
            sha256,
            subdirectory,
        }) if archive.is_path() => {
            let ending = address::archive_ending(sha256, subdirectory.as_ref());
            format!(
                "tree=\"{} @ $(in_project {})\"{}; ",
                package.name,
                quote(&archive.to_string()),
                quote(&ending)
            )
        }
        Some(source) => {
            let of_archive = script
                .archives
                .iter()
                .find(|(archive, _)| archive == package)
                .map(|(_, line)| line.clone());
            format!(
                "tree={}; ",
                quote(
                    &of_archive
                        .or(address::requirement(&package.name, source))
                        .unwrap_or_default()
                )
            )
        }
        None => String::new(),
    };
    let tools: Vec<String> = tools
        .iter()
        .map(|tool| tool.without_marker().to_string())
        .collect();
    let mut arguments = vec![package.name.as_str(), isolation.name()];
    arguments.extend(tools.iter().map(String::as_str));
    let other_stage = if package.is_in_project_folder() {
        "dependencies"
    } else {
        "project"
    };
    format!(
        "[ \"$stage\" = {other_stage} ] || ({exports}{tree}{})",
        call("build", &arguments)
    )
}

fn call(function: &str, arguments: &[&str]) -> String {
    format!(
        "{function} {}",
        text::join(
            arguments
                .iter()
                .map(|argument| quote(&text::printable(argument))),
            " "
        )
    )
}

fn function(name: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| format!("    {line}\n")).collect();
    format!("\n{name}() {{\n{body}    :\n}}\n")
}

/// A function that prints `lines`. The delimiter is quoted, so nothing in them is expanded, and no line
/// can equal it: it is neither a requirement, a list entry, JSON nor Python.
fn printer(name: &str, lines: &str) -> String {
    format!("\n{name}() {{\n    cat <<'!END'\n{lines}!END\n}}\n")
}
