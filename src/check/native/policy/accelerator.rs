//! Whether each wheel is built for the stack's accelerator.

use crate::check::native::inquiry::Inquiry;
use crate::check::native::plan::{Context, StackIndex};
use crate::check::question::{Answer, Question};
use crate::check::report::{Drawback, Fault};
use crate::model::accelerator::Accelerator;
use crate::model::family::Family;
use crate::model::finding::{Excuse, Finding, Problem, Severity};
use crate::model::target::Target;
use crate::stack::{Analysis, PackageId};

/// The faults of a wheel that does not run on the stack's accelerator.
///
/// There are none if its twin for this one is there too: whatever requires both `nixl-cu12` and `nixl-cu13` picks one at
/// run time. And CUDA's majors have different sonames, so a wheel may bring another one along if the target allows that.
pub fn judge(stack: &StackIndex<'_>, package: PackageId, wheel: &Analysis) -> Vec<Fault> {
    let current = stack.context.accelerator;
    let Some(need) = wheel.unmet_need(current) else {
        return Vec::new();
    };
    if is_served(stack, package, wheel, current) {
        return Vec::new();
    }
    let problem = Problem::OtherAccelerator { need: need.clone() };
    let finding = Finding::new(
        Severity::Failure,
        stack.packages[package].party(),
        &need.library,
        problem,
    );
    let mut inquiry = why_unserved(stack, package);
    inquiry.ask_accelerator(|kind| !is_served(stack, package, wheel, kind));
    let mut fault = Fault::new(finding, inquiry.evidence);
    if second_cuda(stack.context.target, wheel).is_none() {
        return vec![fault];
    }
    let drawback = Fault {
        drawback: Some(Drawback::SecondCuda(stack.name(package).clone())),
        ..fault.clone()
    };
    if is_cuda(current) {
        return vec![drawback];
    }
    // On a stack without CUDA it fails. Any CUDA mends that, and the drawback steers the solver to the wheel's own.
    fault
        .evidence
        .spared
        .extend(Accelerator::kinds().filter(|kind| is_cuda(*kind)));
    vec![fault, drawback]
}

/// The accelerator that a wheel's libraries are checked for. `None` for a spare twin, which nothing loads.
pub fn in_use(stack: &StackIndex<'_>, package: PackageId, wheel: &Analysis) -> Option<Accelerator> {
    let current = stack.context.accelerator;
    if wheel.runs_on(current) {
        Some(current)
    } else if is_served(stack, package, wheel, current) {
        None
    } else {
        second_cuda(stack.context.target, wheel)
    }
}

fn is_cuda(accelerator: Accelerator) -> bool {
    accelerator.cuda_major().is_some()
}

/// The newest CUDA major that the wheel runs on and the target allows.
fn second_cuda(target: &Target, wheel: &Analysis) -> Option<Accelerator> {
    let allowed = Accelerator::options(target)
        .into_iter()
        .map(Accelerator::kind);
    allowed
        .filter(|kind| is_cuda(*kind) && wheel.runs_on(*kind))
        .max()
}

/// Whether the wheel runs on this accelerator, or a twin of it may.
fn is_served(
    stack: &StackIndex<'_>,
    package: PackageId,
    wheel: &Analysis,
    accelerator: Accelerator,
) -> bool {
    if wheel.runs_on(accelerator) {
        return true;
    }
    is_cuda(accelerator)
        && twins(stack, package).into_iter().any(|id| {
            stack
                .analysis(id)
                .is_none_or(|twin| twin.runs_on(accelerator))
        })
}

fn twins(stack: &StackIndex<'_>, package: PackageId) -> Vec<PackageId> {
    let projects = &stack.context.knowledge.projects;
    let name = stack.name(package).as_str();
    stack
        .ids()
        .filter(|other| projects.are_twins(name, stack.name(*other).as_str()))
        .collect()
}

fn why_unserved<'a>(stack: &'a StackIndex<'a>, package: PackageId) -> Inquiry<'a> {
    let mut inquiry = Inquiry::new(stack);
    for id in twins(stack, package).into_iter().chain([package]) {
        inquiry.ask(id, Question::Accelerators);
        inquiry.suspect(id);
    }
    let name = stack.name(package);
    if stack
        .context
        .knowledge
        .projects
        .may_have_twin(name.as_str())
    {
        inquiry.assume_no_other(Question::RequiresTwinOf(name.clone()), []);
    }
    inquiry
}

/// A framework's build for the CPU fails a target that asks for a GPU. Where only an accelerator's version is named, or a
/// GPU merely happens to be there, it is a warning.
pub fn judge_cpu_build(
    stack: &StackIndex<'_>,
    package: PackageId,
    wheel: &Analysis,
) -> Option<Fault> {
    let Context {
        target, knowledge, ..
    } = stack.context;
    let has_accelerator =
        !target.gpus.is_empty() || !target.cuda.allows_no_cuda() || target.rocm.is_some();
    if !has_accelerator
        || !knowledge
            .projects
            .has_gpu_builds(stack.name(package).as_str())
        || !wheel.has_code()
    {
        return None;
    }
    let mut inquiry = Inquiry::new(stack);
    for family in [Family::Cuda, Family::Rocm, Family::Other] {
        let question = Question::IsBuiltFor(family);
        if question.ask_wheel(wheel, knowledge) == Answer::Yes {
            return None;
        }
        inquiry.ask(package, question);
    }
    inquiry.ask(package, Question::HasCode);
    inquiry.suspect(package);
    let is_fatal = target.gpus_are_required && !target.gpus.is_empty();
    let severity = if is_fatal {
        Severity::Failure
    } else {
        Severity::Warning
    };
    let mut finding = Finding::new(
        severity,
        stack.packages[package].party(),
        "",
        Problem::CpuOnly,
    );
    if let Some(waiver) = wheel.waiver("") {
        finding.excuse_with(Excuse::Waived {
            reason: waiver.reason.clone(),
        });
    }
    Some(Fault::new(finding, inquiry.evidence))
}
