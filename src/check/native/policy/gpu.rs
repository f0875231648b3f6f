//! Whether a package has code for the target's GPUs.

use std::collections::BTreeSet;

use super::excuses::failure;
use super::package::Judge;
use crate::base::error::Result;
use crate::base::pep::{Specifier, Version};
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::check::gpu_code::serves;
use crate::check::native::inquiry::Inquiry;
use crate::check::native::plan::{LibraryId, StackIndex};
use crate::check::question::Question;
use crate::check::reader::Reader;
use crate::check::report::Fault;
use crate::model::device::{ArchSuffix, Certainty, Coverage, Form, JETSON_JOINS_SERVERS};
use crate::model::finding::{Problem, Severity};
use crate::model::knowledge::Owner;

/// Proving absence reads a whole library, so main libraries go first, and warnings wait until all is read.
pub fn judge(
    judge: &Judge<'_>,
    reader: &Reader<'_>,
    stops_at: &dyn Fn(&Fault) -> bool,
) -> Result<Vec<Fault>> {
    let stack = judge.plan.stack;
    let projects = &stack.context.knowledge.projects;
    let mut main = Vec::new();
    let mut all = Vec::new();
    for &id in judge.checked.keys() {
        if stack.wheel(id).contents.library(id.at).lacks_device_code {
            continue;
        }
        if projects.is_main_library(stack.path(id)) {
            main.push((id, Certainty::Proven));
            all.push((id, Certainty::Proven));
        } else if projects.is_cuda_library(stack.name(id.package).as_str()) {
            // NVIDIA's libraries are sorted by GPU, so samples of them agree and still miss some.
            all.push((id, Certainty::Proven));
        } else {
            all.push((id, Certainty::Likely));
        }
    }
    let faults = judge_libraries(judge, &main, reader)?;
    if stack.has_pending()
        || faults
            .iter()
            .any(|fault| is_failure(fault) && stops_at(fault))
    {
        return Ok(faults);
    }
    judge_libraries(judge, &all, reader)
}

fn is_failure(fault: &Fault) -> bool {
    fault.finding.severity == Severity::Failure
}

/// What is likely is enough for a warning. A failure is proven.
fn judge_libraries(
    judge: &Judge<'_>,
    libraries: &[(LibraryId, Certainty)],
    reader: &Reader<'_>,
) -> Result<Vec<Fault>> {
    let stack = judge.plan.stack;
    let named: Vec<_> = libraries
        .iter()
        .map(|&(id, certainty)| (id, stack.path(id), certainty))
        .collect();
    let scanned = parallel_map(&named, 12, |&(id, path, certainty)| {
        Ok((id, reader.device_code(id.package, path, certainty)?))
    })?;
    let mut faults = Vec::new();
    for of_package in scanned.chunk_by(|a, b| a.0.package == b.0.package) {
        let found = judge_package(judge, of_package, reader)?;
        if found.iter().any(is_failure)
            && libraries
                .iter()
                .any(|(_, certainty)| *certainty == Certainty::Likely)
        {
            let again = of_package.iter().map(|(id, _)| (*id, Certainty::Proven));
            faults.extend(judge_libraries(judge, &Vec::from_iter(again), reader)?);
        } else {
            faults.extend(found);
        }
    }
    Ok(faults)
}

/// A package fails if a main library lacks a GPU or, where it has no known main library, if all of
/// its libraries do. Others are loaded lazily and only warn, as do NVIDIA's, which choose kernels at run time.
fn judge_package(
    judge: &Judge<'_>,
    scanned: &[(LibraryId, Coverage)],
    reader: &Reader<'_>,
) -> Result<Vec<Fault>> {
    let (stack, package) = (judge.plan.stack, scanned[0].0.package);
    let (target, knowledge, name) = (
        stack.context.target,
        stack.context.knowledge,
        stack.name(package),
    );
    let (mut faults, cuda_is_late) = (Vec::new(), jetson_takes_server_code(stack));
    for &gpu in &target.gpus {
        let with_code = scanned.iter().filter(|(_, coverage)| {
            coverage
                .code
                .iter()
                .any(|code| code.family() == gpu.family())
        });
        let (serving, lacking): (Vec<_>, Vec<_>) = with_code.clone().partition(|(_, coverage)| {
            serves(name, coverage, gpu, target, knowledge)
                || cuda_is_late
                    && coverage
                        .code
                        .iter()
                        .any(|code| code.fits_with_later_cuda(gpu))
        });
        let is_named_main = |id: LibraryId| knowledge.projects.is_main_library(stack.path(id));
        let is_copy = |id: LibraryId, other: LibraryId| {
            text::file_name(stack.path(other)) == text::file_name(stack.path(id))
        };
        for &(id, ref coverage) in lacking {
            let is_fatal = match () {
                () if knowledge.projects.is_cuda_library(name.as_str()) => false,
                // Copies in folders such as `sm90/` and `sm100/` are chosen by GPU.
                () if serving.iter().any(|(other, _)| is_copy(id, *other)) => false,
                () if is_named_main(id) => true,
                () if serving.is_empty()
                    && !with_code.clone().any(|(other, _)| is_named_main(*other)) =>
                {
                    true
                }
                () => {
                    is_for_many_gpus(coverage)
                        && reader
                            .extensions_at_import(package, Some(gpu.family()))?
                            .contains(stack.path(id))
                }
            };
            let mut inquiry = why_checked(judge, id);
            if let Some(runtime) = runtime(stack).filter(|_| {
                coverage
                    .code
                    .iter()
                    .any(|code| code.fits_with_later_cuda(gpu))
            }) {
                inquiry.ask_owner(
                    runtime,
                    &Question::IsAmong(Specifier::older_than(&first_cuda_for_jetson())),
                );
            }
            let problem = Problem::NoDeviceCode {
                gpu,
                driver: target.driver,
                has: coverage.unusable_on(gpu, target.driver),
            };
            let fault = faults.push_mut(failure(stack, [id, id], problem, inquiry));
            if !is_fatal {
                (fault.finding.severity, fault.finding.excuse) = (Severity::Warning, None);
            }
        }
    }
    Ok(faults)
}

/// A library for one generation is a fast path, which its package imports and then does without.
fn is_for_many_gpus(coverage: &Coverage) -> bool {
    let general = coverage
        .code
        .iter()
        .filter(|code| code.suffix == ArchSuffix::Plain);
    general
        .map(|code| {
            if code.form == Form::Amd {
                code.arch
            } else {
                code.arch / 10
            }
        })
        .collect::<BTreeSet<_>>()
        .len()
        > 1
}

fn runtime(stack: &StackIndex<'_>) -> Option<Owner> {
    stack
        .context
        .knowledge
        .projects
        .owner_of_soname("libcudart.so.13")
}

fn first_cuda_for_jetson() -> Version {
    Version::new([JETSON_JOINS_SERVERS.major, JETSON_JOINS_SERVERS.minor].map(u64::from))
}

/// Without a runtime wheel, the target must settle it.
fn jetson_takes_server_code(stack: &StackIndex<'_>) -> bool {
    let runtimes = runtime(stack)
        .into_iter()
        .flat_map(|owner| stack.providers(owner));
    let newest = runtimes.map(|id| &stack.packages[id].version).max();
    let by_target = || {
        stack
            .context
            .target
            .cuda_versions()
            .next()
            .is_some_and(|oldest| oldest >= JETSON_JOINS_SERVERS)
    };
    newest.map_or_else(by_target, |version| *version >= first_cuda_for_jetson())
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
        for other in loading.other_packages().filter(|_| {
            judge
                .plan
                .stack
                .wheel(loading.root)
                .is_alternative(loading.root.at)
        }) {
            inquiry.ask(other, Question::File);
        }
    }
    inquiry.ask(id.package, Question::File);
    inquiry.suspect(id.package);
    inquiry
}
