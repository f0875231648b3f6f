//! Two wheels that install different bytes at one path.

use std::collections::{BTreeMap, HashMap, HashSet};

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

/// One finding for each pair of packages. It is a failure if a wheel loads such a file from another.
pub fn judge(judge: &Judge<'_>) -> Vec<Fault> {
    let stack = judge.plan.stack;
    let describe = |(pair, mut paths): ([PackageId; 2], Vec<&str>)| {
        // The file to name is one that runs.
        paths.sort_by_key(|path| {
            (
                !is_module_name(path),
                !is_library_name(path),
                !path.ends_with(".py"),
            )
        });
        let linked = paths
            .iter()
            .find_map(|path| Some((*path, *judge.linked.get(path)?)));
        let (path, severity) = linked.map_or((paths[0], Severity::Warning), |(path, _)| {
            (path, Severity::Failure)
        });
        let linked_by = linked.map(|(_, [user, _])| stack.name(user.package).clone());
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
        if let Some(waiver) = pair
            .into_iter()
            .find_map(|id| stack.analysis(id)?.waiver(path))
        {
            finding.excuse_with(Excuse::Waived {
                reason: waiver.reason.clone(),
            });
        }
        let mut inquiry = Inquiry::new(stack);
        linked.inspect(|(_, users)| why_it_matters(judge, &mut inquiry, pair, path, *users));
        Fault::new(finding, inquiry.evidence)
    };
    // Every `nvidia-*` wheel has `nvidia/__init__.py`, and one that differs is worth one warning.
    let mut told = HashSet::new();
    let is_news = |Fault { finding, .. }: &Fault| {
        finding.severity == Severity::Failure || told.insert(finding.library.clone())
    };
    clashes(stack)
        .into_iter()
        .map(describe)
        .filter(is_news)
        .collect()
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
    let crc32 = stack
        .analysis(fixed)
        .and_then(|wheel| wheel.facts().file(path))
        .map_or(0, |file| file.crc32);
    for side in pair {
        inquiry.ask(side, Question::Installs(path.to_owned(), crc32));
        inquiry.suspect(side);
        if stack.as_owner(side).is_none() {
            inquiry.why_related(user.package, side);
        }
    }
}

/// The paths at which each pair of packages differs.
fn clashes<'a>(stack: &StackIndex<'a>) -> BTreeMap<[PackageId; 2], Vec<&'a str>> {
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
    let mut clashes: BTreeMap<[PackageId; 2], Vec<&str>> = BTreeMap::new();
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
