//! What installing a lock takes. `stacklock sync` follows this plan itself, and the install script has it written in.

use super::builds::{self, SourceBuild};
use crate::base::pep::Requirement;
use crate::formats::lock::{LockedPackage, Selected};
use crate::model::knowledge::projects;
use crate::model::source::PackageSource;
use crate::model::toolchain::{HostTool, NVCC_WHEEL, Tool};

const PRELOAD_HOOK: &str = include_str!("preload.py");
const TOOLKIT_HOOK: &str = include_str!("toolkit.py");
/// The folder in `site-packages` that the toolkit hook lays out.
pub const CUDA_HOME: &str = "_stacklock_cuda";
/// Takes `InstallPlan::toolkit_folder`.
pub const LAY_OUT_TOOLKIT: &str =
    "import sys, _stacklock_toolkit; _stacklock_toolkit.lay_out(sys.argv[1])";
/// Takes the modules to import, and then the built packages whose modules it has to find itself.
pub const IMPORT_TEST: &str = include_str!("import_test.py");

/// The steps, in their order: check the machine, install the wheels, add the hooks, build the source packages,
/// hold the built versions to their limits, and import.
pub struct InstallPlan<'a> {
    pub selected: &'a Selected,
    /// What the interpreter must have already.
    pub base_packages: Vec<&'a LockedPackage>,
    pub wheels: Vec<&'a LockedPackage>,
    /// The Python source that loads the libraries which nothing else would.
    pub preload_hook: Option<String>,
    /// The Python source that leads packages to the environment's compilers.
    pub toolkit_hook: Option<&'static str>,
    /// Where in `site-packages` the wheels of nvcc are, if the stack has them and needs them.
    pub toolkit_folder: Option<String>,
    /// What the machine must have for compiling kernels.
    pub host_tools: Vec<HostTool<'a>>,
    pub builds: Vec<SourceBuild<'a>>,
    /// The top-level modules of the locked frameworks, which no build tool's own copy may hide.
    pub frameworks: Vec<&'a str>,
    /// What is asked of the packages whose version only their build tells, each after who asks it.
    pub version_limits: Vec<(String, Requirement)>,
    /// For the import test. Frameworks go first, since a kernel package may count on that.
    pub modules: Vec<String>,
    /// The built packages that the import test covers too. The user's own code may be half written, so it is not among them.
    pub tested_builds: Vec<&'a str>,
}

impl<'a> InstallPlan<'a> {
    pub fn of(selected: &'a Selected) -> Self {
        let Selected { lock, target } = selected;
        let builds = builds::builds(lock, target);
        let is_tested = |package: &&LockedPackage| {
            !matches!(package.source, Some(PackageSource::Folder { .. }))
        };
        let frameworks = lock.packages.iter().filter(|package| is_framework(package));
        Self {
            selected,
            base_packages: lock
                .packages
                .iter()
                .filter(|package| package.is_in_base())
                .collect(),
            wheels: lock
                .packages
                .iter()
                .filter(|package| package.is_wheel())
                .collect(),
            preload_hook: preload_hook(selected),
            toolkit_hook: (target.needs_tool(Tool::Nvcc) || target.needs_tool(Tool::Ninja))
                .then_some(TOOLKIT_HOOK),
            toolkit_folder: toolkit_folder(selected),
            host_tools: lock.host_tools(target),
            frameworks: frameworks
                .filter_map(|it| it.module.as_deref())
                .filter(|module| !module.contains(['.', '/']))
                .collect(),
            version_limits: selected.limits_on_unknown_versions(),
            modules: modules(selected, &builds),
            tested_builds: builds
                .iter()
                .map(|build| build.package)
                .filter(is_tested)
                .map(|it| it.name.as_str())
                .collect(),
            builds,
        }
    }

    /// Whether the default index tells when its files were uploaded, so that a cut-off can be applied to build tools.
    pub fn has_upload_times(&self) -> bool {
        let of_default: Vec<_> = self
            .selected
            .files()
            .into_iter()
            .filter(|it| it.is_from_default_index())
            .collect();
        of_default.is_empty() || of_default.iter().any(|package| package.uploaded.is_some())
    }
}

fn is_framework(package: &LockedPackage) -> bool {
    projects().is_framework(package.name.as_str())
}

fn modules(Selected { lock, target }: &Selected, builds: &[SourceBuild<'_>]) -> Vec<String> {
    let requested = lock.requested(target);
    let built_against: Vec<_> = builds
        .iter()
        .flat_map(|build| builds::needed_by(lock, target, build.package))
        .collect();
    let is_in_use = |package: &&LockedPackage| {
        built_against.contains(package)
            || requested
                .iter()
                .any(|user| user.name == package.name || user.links.contains(&package.name))
    };
    let frameworks = lock
        .packages
        .iter()
        .filter(|package| is_framework(package))
        .filter(is_in_use);
    let others = requested
        .iter()
        .copied()
        .filter(|package| !is_framework(package));
    let of_packages = frameworks
        .chain(others)
        .filter_map(|package| package.module.clone());
    of_packages
        .chain(lock.inputs.imports.modules.iter().map(ToString::to_string))
        .collect()
}

fn toolkit_folder(Selected { lock, target }: &Selected) -> Option<String> {
    let mut wheels = lock.packages.iter().filter(|it| it.is_wheel());
    let nvcc = wheels.find(|it| it.name.as_str() == NVCC_WHEEL)?;
    let major = *nvcc.version.release().first()?;
    target
        .needs_tool(Tool::Nvcc)
        .then(|| format!("nvidia/cu{major}"))
}

fn preload_hook(Selected { target, .. }: &Selected) -> Option<String> {
    if target.preload.is_empty() {
        return None;
    }
    // JSON strings and lists are Python literals too.
    Some(format!(
        "{PRELOAD_HOOK}\n\ninstall({})\n",
        serde_json::to_string_pretty(&target.preload).unwrap_or_default()
    ))
}
