//! Whether this machine can compile the kernels that an environment builds on first use.

use crate::check::Report;
use crate::formats::export::plan::CUDA_HOME;
use crate::model::finding::Severity;
use crate::model::target::{CudaVersion, Target};
use crate::model::toolchain::{self, HostTool, NINJA_WHEEL, NVCC_WHEEL, Tool};
use crate::report::toolchain::ToolProblem;
use crate::sources::installed::Environment;
use crate::sources::toolchain::{Toolkit, gcc_for_nvcc, has};
use crate::stack::Stack;

/// Each is a failure if the user has asked for the package that compiles.
pub fn problems(
    environment: &Environment,
    stack: &Stack,
    report: &Report,
    target: &Target,
) -> Vec<(Severity, String)> {
    let interpreter = environment.prefix.join("bin/python3");
    let has_wheel = |name: &str| name == NINJA_WHEEL && stack.has(name);
    let mut found = Vec::new();
    for need in toolchain::host_tools(&report.compiles, has_wheel) {
        let is_required = need.is_required;
        let problems = match need.tool {
            Tool::Nvcc => of_nvcc(need, environment, stack, target),
            tool if has(tool, &interpreter, environment.python) => Vec::new(),
            _ => vec![ToolProblem::Missing(need)],
        };
        for problem in problems {
            let is_certain = !matches!(problem, ToolProblem::TooOldFor { .. });
            let severity = if is_required && is_certain {
                Severity::Failure
            } else {
                Severity::Warning
            };
            found.push((severity, problem.describe()));
        }
    }
    found
}

fn of_nvcc<'a>(
    need: HostTool<'a>,
    environment: &Environment,
    stack: &Stack,
    target: &Target,
) -> Vec<ToolProblem<'a>> {
    let named = Toolkit::named();
    let own = laid_out(environment, stack).filter(|_| named.is_none());
    let Some(toolkit) = own.or_else(Toolkit::of_machine) else {
        return vec![match named {
            Some(home) => ToolProblem::NoNvccIn(home),
            None if stack.has(NVCC_WHEEL) => ToolProblem::NotLaidOut(need),
            None => ToolProblem::Missing(need),
        }];
    };
    let mut problems = Vec::new();
    if let Some(nvcc) = toolkit.release {
        if let Some(runtime) = stack
            .accelerator
            .cuda_major()
            .filter(|it| *it != nvcc.major)
        {
            problems.push(ToolProblem::OtherCuda { nvcc, runtime });
        }
        for &gpu in &target.gpus {
            if !toolchain::compiles_for(nvcc, gpu) {
                problems.push(ToolProblem::OtherGpu { nvcc, gpu });
            } else if let Some(user) = need
                .users
                .iter()
                .find(|it| !toolchain::suits(it, nvcc, gpu))
            {
                problems.push(ToolProblem::TooOldFor { user, nvcc, gpu });
            }
        }
    }
    if let (Some(newest), Some(found)) = (toolkit.newest_gcc(), gcc_for_nvcc())
        && found > newest
    {
        problems.push(ToolProblem::NewerGcc { newest, found });
    }
    problems
}

/// Its nvcc belongs to a package, so it is not run.
fn laid_out(environment: &Environment, stack: &Stack) -> Option<Toolkit> {
    let home = environment.site_packages.join(CUDA_HOME);
    let wheel = stack
        .packages
        .iter()
        .find(|it| it.name.as_str() == NVCC_WHEEL)?;
    let part = |at: usize| u32::try_from(*wheel.version.release().get(at)?).ok();
    let release = part(0).zip(part(1));
    home.join("bin/nvcc").is_file().then(|| Toolkit {
        home,
        release: release.map(|(major, minor)| CudaVersion { major, minor }),
    })
}
