//! What a package needs in order to compile kernels while the program runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{CudaVersion, Gpu};
pub use super::tool::{NINJA_WHEEL, NVCC_WHEEL, Tool};
use crate::base::pep::PackageName;
use crate::base::text;
use crate::model::knowledge::{self, CompilerRange};

/// A package that compiles kernels when they are first used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Compiles {
    #[schemars(with = "String")]
    pub package: PackageName,
    /// Empty if its kernels are prebuilt, whichever extras and groups are installed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Tool>,
    /// Whether the user has asked for the package. Otherwise the program may never come to compile.
    pub is_required: bool,
    /// The packages of the stack that have its kernels for all of the target's GPUs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub prebuilt_in: Vec<PackageName>,
}

/// One tool that the machine must have, with all who need it.
pub struct HostTool<'a> {
    pub tool: Tool,
    pub users: Vec<&'a PackageName>,
    pub is_required: bool,
}

impl HostTool<'_> {
    /// What `sync`, `doctor` and the install script all say where it is missing.
    pub fn lack(&self) -> String {
        let advice = match self.tool {
            Tool::Nvcc => "install the CUDA toolkit, or set CUDA_HOME to it".to_owned(),
            other => knowledge::system().how_to_install(other.key()),
        };
        format!(
            "this machine lacks {}, without which {} cannot compile kernels: {advice}",
            self.tool.name(),
            text::join(&self.users, ", ")
        )
    }
}

/// The tools that are left to the machine. `has_package` tells what the stack has.
pub fn host_tools(compiles: &[Compiles], has_package: impl Fn(&str) -> bool) -> Vec<HostTool<'_>> {
    let mut found = Vec::new();
    for tool in Tool::ALL {
        let users = Vec::from_iter(compiles.iter().filter(|it| it.needs.contains(&tool)));
        if !users.is_empty() && !tool.wheel().is_some_and(&has_package) {
            found.push(HostTool {
                tool,
                is_required: users.iter().any(|user| user.is_required),
                users: users.iter().map(|user| &user.package).collect(),
            });
        }
    }
    found
}

/// Whether the nvcc of a CUDA release can compile for a GPU. One that is not known is taken to suit.
pub fn compiles_for(nvcc: CudaVersion, gpu: Gpu) -> bool {
    is_within(&knowledge::gpus().compilers, nvcc, gpu)
}

/// The same by a package's own demands.
pub fn suits(user: &PackageName, nvcc: CudaVersion, gpu: Gpu) -> bool {
    let rule = knowledge::projects().kernel_compiler(user.as_str());
    rule.is_none_or(|rule| is_within(&rule.newer_nvcc, nvcc, gpu))
}

fn is_within(ranges: &[CompilerRange], nvcc: CudaVersion, gpu: Gpu) -> bool {
    let release = [nvcc.major, nvcc.minor];
    ranges
        .iter()
        .filter(|range| range.sm.iter().any(|sm| gpu == Gpu::Nvidia(*sm)))
        .all(|range| range.from <= release && range.below.is_none_or(|end| release < end))
}
