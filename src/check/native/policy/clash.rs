//! Two wheels that install different bytes at one path.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::accelerator;
use super::excuses::pinners;
use super::package::Judge;
use crate::base::text;
use crate::check::native::inquiry::Inquiry;
use crate::check::native::plan::{LibraryId, StackIndex};
use crate::check::question::Question;
use crate::check::report::Fault;
use crate::model::facts::{is_library_name, is_module_name};
use crate::model::finding::{Excuse, Finding, Problem, Severity};
use crate::stack::PackageId;

const MOST_NAMED: usize = 3;

/// The paths at which each pair of packages differs.
type Clashes<'a> = BTreeMap<[PackageId; 2], Vec<&'a str>>;

/// One finding for each pair of packages. It is a failure if a wheel loads such a file from another.
pub fn judge(judge: &Judge<'_>) -> Vec<Fault> {
    let stack = judge.plan.stack;
    let clashes = clashes(stack);
    let mut faults = crowded_out(stack, &clashes);
    // Every `nvidia-*` wheel has `nvidia/__init__.py`, and one that differs is worth one warning.
    let mut told = HashSet::new();
    for (pair, paths) in clashes {
        let fault = judge_pair(judge, pair, paths);
        let finding = &fault.finding;
        if finding.severity == Severity::Failure || told.insert(finding.library.clone()) {
            faults.push(fault);
        }
    }
    faults
}

/// The failures of the wheels that run on a second CUDA major, if the two majors do not fit into one environment.
///
/// NVIDIA's wheels for CUDA 11 and 12 use the same folders, and overwrite each other's files. Those for 13 have their own.
fn crowded_out(stack: &StackIndex<'_>, clashes: &Clashes<'_>) -> Vec<Fault> {
    let between_majors = clashes.iter().find_map(|(pair, paths)| {
        let [first, second] = pair.map(|id| stack.as_owner(id));
        let path = paths.iter().find(|path| !path.ends_with("__init__.py"))?;
        let is_one_library = first == second && first.is_some_and(|owner| !owner.is_framework());
        is_one_library.then_some((*pair, *path))
    });
    let Some((pair, path)) = between_majors else {
        return Vec::new();
    };
    let mut inquiry = Inquiry::new(stack);
    let crc32 = crc32_of(stack, pair[1], path);
    for side in pair {
        inquiry.ask(side, Question::Installs(path.to_owned(), crc32));
        inquiry.suspect(side);
    }
    let mut failures = Vec::new();
    for (id, wheel) in stack.wheels() {
        if stack.context.reach.guarded_by(id).is_some() {
            continue;
        }
        for mut fault in accelerator::judge(stack, id, wheel) {
            if fault.drawback.take().is_some() {
                fault.evidence.add(inquiry.evidence.clone());
                failures.push(fault);
            }
        }
    }
    failures
}

fn judge_pair(judge: &Judge<'_>, pair: [PackageId; 2], mut paths: Vec<&str>) -> Fault {
    let stack = judge.plan.stack;
    // The file to name is one that runs.
    paths.sort_by_key(|path| {
        (
            !is_module_name(path),
            !is_library_name(path),
            !path.ends_with(".py"),
        )
    });
    let linked_path = paths.iter().find(|path| judge.linked.contains_key(*path));
    let path = *linked_path.unwrap_or(&paths[0]);
    let mut inquiry = Inquiry::new(stack);
    let mut severity = Severity::Warning;
    let mut linked_by = None;
    if let Some(&[user, root]) = judge.linked.get(path) {
        severity = Severity::Failure;
        linked_by = Some(stack.name(user.package).clone());
        why_it_matters(judge, &mut inquiry, pair, path, [user, root]);
    }
    let libraries = paths
        .iter()
        .filter(|other| **other != path && is_library_name(other) && !is_module_name(other));
    let problem = Problem::Clash {
        other: stack.packages[pair[1]].party(),
        more_paths: paths.len() - 1,
        more_libraries: libraries
            .take(MOST_NAMED)
            .map(|path| text::file_name(path).to_owned())
            .collect(),
        linked_by,
    };
    let mut finding = Finding::new(severity, stack.packages[pair[0]].party(), path, problem);
    if let Some(waiver) = pair.iter().find_map(|id| stack.analysis(*id)?.waiver(path)) {
        finding.excuse_with(Excuse::Waived {
            reason: waiver.reason.clone(),
        });
    }
    if finding.severity == Severity::Failure {
        // nvidia-cutlass-dsl pins a base wheel and one for CUDA 13 that is meant to lie over it.
        if let Some(by) = pinners(stack, &pair, &mut inquiry).first() {
            let by = stack.packages[*by].party();
            finding.excuse_with(Excuse::Vouched { by });
        }
    }
    Fault::new(finding, inquiry.evidence)
}

fn crc32_of(stack: &StackIndex<'_>, package: PackageId, path: &str) -> u32 {
    let wheel = stack.analysis(package);
    let file = wheel.and_then(|wheel| wheel.facts().file(path));
    file.map_or(0, |file| file.crc32)
}

fn why_it_matters(
    judge: &Judge<'_>,
    inquiry: &mut Inquiry<'_>,
    pair: [PackageId; 2],
    path: &str,
    [user, root]: [LibraryId; 2],
) {
    let stack = judge.plan.stack;
    if let Some(loading) = judge.plan.open(root) {
        let object = loading
            .libraries
            .iter()
            .find(|(_, id)| *id == user)
            .map_or(loading.opened.scope[0], |(object, _)| *object);
        inquiry.why_loaded(&loading, object, None);
    }
    // The side that the user asks for tends to be pinned. Its bytes clash with any others.
    let fixed = pair[usize::from(stack.packages[user.package].declares(stack.name(pair[1])))];
    let crc32 = crc32_of(stack, fixed, path);
    for side in pair {
        inquiry.ask(side, Question::Installs(path.to_owned(), crc32));
        inquiry.suspect(side);
        if stack.as_owner(side).is_none() {
            inquiry.why_related(user.package, side);
        }
    }
}

fn clashes<'a>(stack: &StackIndex<'a>) -> Clashes<'a> {
    // Most top-level folders belong to one wheel, and need no closer look.
    let top = |path: &'_ str| path.split('/').next().unwrap_or_default().to_owned();
    let mut sharers: HashMap<String, usize> = HashMap::new();
    let runs: Vec<_> = stack
        .wheels()
        .flat_map(|(at, wheel)| {
            wheel
                .facts()
                .files
                .chunk_by(|a, b| a.path.split('/').next() == b.path.split('/').next())
                .map(move |run| (at, run))
        })
        .collect();
    runs.iter()
        .for_each(|(_, run)| *sharers.entry(top(&run[0].path)).or_default() += 1);

    let mut installers: HashMap<&str, Vec<(PackageId, u32)>> = HashMap::new();
    let mut clashes = Clashes::new();
    for (at, run) in runs
        .iter()
        .filter(|(_, run)| sharers[&top(&run[0].path)] > 1)
    {
        for file in run.iter().filter(|file| !file.path.ends_with(".pyc")) {
            let earlier = installers.entry(&file.path).or_default();
            for (other, _) in earlier
                .iter()
                .filter(|(other, crc32)| other != at && *crc32 != file.crc32)
            {
                clashes.entry([*other, *at]).or_default().push(&file.path);
            }
            earlier.push((*at, file.crc32));
        }
    }
    clashes
}
