//! Whether a package has code for the target's GPUs.

use super::excuses::failure;
use super::package::Judge;
use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::link::grounds::Inquiry;
use crate::link::outcome::Fault;
use crate::link::plan::{LibraryId, PackageId};
use crate::link::question::Question;
use crate::model::device::{Coverage, Form};
use crate::model::finding::{Problem, Severity};
use crate::model::knowledge::Knowledge;
use crate::model::target::{Gpu, Target};

/// Finds enough of the GPU code in a package's library to judge it.
pub type Scanner<'a> = dyn Fn(PackageId, &str) -> Result<Coverage> + Sync + 'a;

/// Proving absence reads a whole library, so main libraries go first, and warnings wait until all is read.
pub fn judge(judge: &Judge<'_>, scan: &Scanner<'_>) -> Result<Vec<Fault>> {
    let stack = judge.plan.stack;
    let may_have_code = |id: &&LibraryId| !stack.wheel(**id).contents.library(id.at).lacks_device_code;
    let all: Vec<(LibraryId, &str)> =
        judge.checked.keys().filter(may_have_code).map(|id| (*id, stack.path(*id))).collect();
    let judge_these = |libraries: &[(LibraryId, &str)]| -> Result<Vec<Fault>> {
        let scanned = parallel_map(libraries, 6, |&(id, path)| Ok((id, scan(id.package, path)?)))?;
        Ok(scanned
            .chunk_by(|a, b| a.0.package == b.0.package)
            .flat_map(|scanned| judge_package(judge, scanned))
            .collect())
    };
    let main: Vec<_> =
        all.iter().copied().filter(|(_, path)| stack.context.knowledge.projects.is_main_library(path)).collect();
    let faults = judge_these(&main)?;
    let is_settled = !stack.context.host.is_real()
        && (faults.iter().any(|fault| fault.finding.severity == Severity::Failure)
            || stack.ids().any(|id| !stack.is_read(id)));
    if is_settled { Ok(faults) } else { judge_these(&all) }
}

/// Whether scanning further could change nothing.
pub fn is_served(package: &PackageName, coverage: &Coverage, target: &Target, knowledge: &Knowledge) -> bool {
    target.gpus.iter().all(|gpu| serves(package, coverage, *gpu, target, knowledge))
}

/// NVIDIA's libraries can only warn, which is not worth reading through 200 MB of NCCL's unlinked code.
fn serves(package: &PackageName, coverage: &Coverage, gpu: Gpu, target: &Target, knowledge: &Knowledge) -> bool {
    let was_compiled_for =
        || coverage.unlinked.iter().any(|code| code.form == Form::Cubin && code.runs_on(gpu, target.driver));
    coverage.serves(gpu, target.driver) || knowledge.projects.is_cuda_library(package.as_str()) && was_compiled_for()
}

/// A package fails if a main library lacks a GPU or, where it has no known main library, if all of
/// its libraries do. Others are loaded lazily and only warn, as do NVIDIA's, which choose kernels at run time.
fn judge_package(judge: &Judge<'_>, scanned: &[(LibraryId, Coverage)]) -> Vec<Fault> {
    let stack = judge.plan.stack;
    let (target, knowledge, name) = (stack.context.target, stack.context.knowledge, stack.name(scanned[0].0.package));
    let is_main = |id: LibraryId| knowledge.projects.is_main_library(stack.path(id));
    let with_code: Vec<_> = scanned.iter().filter(|(_, coverage)| !coverage.code.is_empty()).collect();
    let has_main = with_code.iter().any(|(id, _)| is_main(*id));
    let mut faults = Vec::new();
    for &gpu in &target.gpus {
        let (serving, lacking): (Vec<_>, Vec<_>) =
            with_code.iter().partition(|(_, coverage)| serves(name, coverage, gpu, target, knowledge));
        for &&(id, ref coverage) in lacking {
            // Copies in folders such as `sm90/` and `sm100/` are chosen by GPU.
            let is_copy = |other: LibraryId| text::file_name(stack.path(other)) == text::file_name(stack.path(id));
            let is_fatal = if has_main {
                is_main(id) && !serving.iter().any(|&&&(other, _)| is_copy(other))
            } else {
                serving.is_empty()
            };
            let problem =
                Problem::NoDeviceCode { gpu, driver: target.driver, has: coverage.unusable_on(gpu, target.driver) };
            let mut fault = failure(stack, [id, id], problem, why_checked(judge, id));
            if !is_fatal || knowledge.projects.is_cuda_library(name.as_str()) {
                (fault.finding.severity, fault.finding.excuse) = (Severity::Warning, None);
            }
            faults.push(fault);
        }
    }
    faults
}

fn why_checked<'a>(judge: &Judge<'a>, id: LibraryId) -> Inquiry<'a> {
    let mut inquiry = Inquiry::new(judge.plan.stack);
    if let Some(loading) = judge.plan.open(judge.checked[&id]) {
        loading
            .libraries
            .iter()
            .filter(|(_, other)| *other == id)
            .for_each(|(object, _)| inquiry.why_loaded(&loading, *object, None));
        // Other wheels decide which alternative is in use.
        for other in
            loading.other_packages().filter(|_| judge.plan.stack.wheel(loading.root).is_alternative(loading.root.at))
        {
            inquiry.ask(other, Question::File);
        }
    }
    inquiry.ask(id.package, Question::File);
    inquiry.suspect(id.package);
    inquiry
}
