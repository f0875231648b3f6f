//! What is said of compilers at run time.

use std::path::PathBuf;

use crate::base::pep::PackageName;
use crate::base::text;
use crate::formats::lock::{Lock, LockedTarget};
use crate::model::knowledge::projects;
use crate::model::target::{CudaVersion, Gpu, Target};
use crate::model::toolchain::{self, HostTool, NVCC_WHEEL, Tool};

/// What `lock` tells of one target.
pub fn notes(lock: &Lock, target: &LockedTarget) -> Vec<String> {
    let mut notes = Vec::new();
    for entry in target.compiles.iter().filter(|it| it.needs.is_empty()) {
        notes.push(format!(
            "{} needs no compiler, since {} has its kernels",
            entry.package,
            text::join(&entry.prebuilt_in, " with ")
        ));
    }
    notes.extend(added_wheels(lock, target));
    let mut tools = lock.host_tools(target);
    if let Some(nvcc) = tools.extract_if(.., |it| it.tool == Tool::Nvcc).next() {
        notes.push(format!(
            "{}, so the host must supply the CUDA {} toolkit{}",
            who_compiles(&nvcc.users),
            target.cuda,
            alternative(&nvcc.users)
        ));
    }
    // Every torch brings Triton, and most programs never call it.
    tools.retain(|it| it.is_required);
    if !tools.is_empty() {
        let names = tools.iter().map(|it| it.tool.name());
        notes.push(format!(
            "to compile kernels, the host must supply {}",
            text::join(names, ", ")
        ));
    }
    notes
}

fn added_wheels(lock: &Lock, target: &LockedTarget) -> Option<String> {
    let users = target
        .compiles
        .iter()
        .filter(|it| it.needs.contains(&Tool::Nvcc));
    let users = Vec::from_iter(users.map(|it| &it.package));
    let packages = lock.packages_for(target);
    let is_of_others = |name: &str| {
        let others = packages
            .iter()
            .filter(|it| !projects().is_of_toolkit(it.name.as_str()));
        let mut dependencies = others.flat_map(|it| it.dependencies_for(target));
        dependencies.any(|it| it.name.as_str() == name && !it.inferred)
            || lock
                .requested(target)
                .iter()
                .any(|it| it.name.as_str() == name)
    };
    let nvcc = packages.iter().find(|it| it.name.as_str() == NVCC_WHEEL)?;
    if users.is_empty() || is_of_others(NVCC_WHEEL) {
        return None;
    }
    let parts = packages
        .iter()
        .filter(|it| projects().is_of_toolkit(it.name.as_str()) && !is_of_others(it.name.as_str()));
    Some(format!(
        "{}, so nvcc {} was added ({}); if the machine has the CUDA toolkit, set `cuda-toolkit = true` in the target",
        who_compiles(&users),
        nvcc.version,
        text::size(parts.map(|it| it.size).sum())
    ))
}

fn who_compiles(users: &[&PackageName]) -> String {
    let verb = if users.len() == 1 {
        "compiles"
    } else {
        "compile"
    };
    format!("{} {verb} kernels on first use", text::join(users, ", "))
}

fn alternative(users: &[&PackageName]) -> String {
    let mut rules = users
        .iter()
        .filter_map(|it| projects().kernel_compiler(it.as_str()));
    match rules.find_map(|rule| rule.alternative()) {
        Some(project) => {
            format!("; or add {project}, which has them prebuilt on its maker's index")
        }
        None => String::new(),
    }
}

/// For another tool's lock.
pub fn lacks_nvcc(
    compiles: &[toolchain::Compiles],
    has_wheel: bool,
    target: &Target,
) -> Option<String> {
    let tools = toolchain::host_tools(compiles, |_| has_wheel || target.has_toolkit);
    let nvcc = tools.iter().find(|it| it.tool == Tool::Nvcc)?;
    Some(format!(
        "{}, and the lock has no nvcc; install the CUDA toolkit{}",
        who_compiles(&nvcc.users),
        alternative(&nvcc.users)
    ))
}

/// Why kernels will not compile on this machine.
pub enum ToolProblem<'a> {
    Missing(HostTool<'a>),
    /// NVIDIA's wheels are installed, and nothing leads to them.
    NotLaidOut(HostTool<'a>),
    NoNvccIn(PathBuf),
    OtherCuda {
        nvcc: CudaVersion,
        runtime: u32,
    },
    OtherGpu {
        nvcc: CudaVersion,
        gpu: Gpu,
    },
    TooOldFor {
        user: &'a PackageName,
        nvcc: CudaVersion,
        gpu: Gpu,
    },
    NewerGcc {
        newest: u32,
        found: u32,
    },
}

impl ToolProblem<'_> {
    pub fn describe(&self) -> String {
        match self {
            Self::Missing(tool) => tool.lack(),
            Self::NotLaidOut(tool) => format!(
                "{}, and will not find the nvcc of {NVCC_WHEEL}; install with `stacklock sync`, which sets up CUDA_HOME",
                who_compiles(&tool.users)
            ),
            Self::NoNvccIn(home) => format!(
                "kernels are compiled with {}, which is not there; correct or unset CUDA_HOME",
                text::printable(&home.join("bin/nvcc").to_string_lossy())
            ),
            Self::OtherCuda { nvcc, runtime } => format!(
                "kernels are compiled with nvcc {nvcc}, and the environment uses CUDA {runtime}; set CUDA_HOME to a CUDA {runtime} toolkit"
            ),
            Self::OtherGpu { nvcc, gpu } => {
                format!("kernels are compiled with nvcc {nvcc}, which cannot compile for {gpu}")
            }
            Self::TooOldFor { user, nvcc, gpu } => format!(
                "recent releases of {user} need a newer nvcc than {nvcc} for {gpu}; set CUDA_HOME to a later toolkit"
            ),
            Self::NewerGcc { newest, found } => format!(
                "nvcc takes gcc up to {newest}, and this machine has {found}; install gcc-{newest}, and set NVCC_CCBIN, CC and CXX to it"
            ),
        }
    }
}
