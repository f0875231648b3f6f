//! Whether the GPU code that was seen in a library is enough for a target.

use crate::base::pep::PackageName;
use crate::model::device::{Coverage, Form};
use crate::model::knowledge::Knowledge;
use crate::model::target::{Gpu, Target};

/// Whether scanning further could change nothing.
pub fn is_served(
    package: &PackageName,
    coverage: &Coverage,
    target: &Target,
    knowledge: &Knowledge,
) -> bool {
    target
        .gpus
        .iter()
        .all(|gpu| serves(package, coverage, *gpu, target, knowledge))
}

/// NVIDIA's libraries can only warn, which is not worth reading through 200 MB of NCCL's unlinked code.
pub fn serves(
    package: &PackageName,
    coverage: &Coverage,
    gpu: Gpu,
    target: &Target,
    knowledge: &Knowledge,
) -> bool {
    let was_compiled_for = || {
        coverage
            .unlinked
            .iter()
            .any(|code| code.form == Form::Cubin && code.runs_on(gpu, target.driver))
    };
    coverage.serves(gpu, target.driver)
        || knowledge.projects.is_cuda_library(package.as_str()) && was_compiled_for()
}
