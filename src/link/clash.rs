//! Two wheels that install different bytes at one path.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Excuse, Finding, Package, Problem, Severity};

/// One finding for each pair of packages. `linked` holds the paths that some wheel loads from another.
pub fn find(packages: &[Package<'_>], linked: &BTreeMap<&str, usize>) -> Vec<Finding> {
    let wheels = || packages.iter().enumerate().filter_map(|(at, package)| Some((at, package.analysis?)));
    // Most top-level folders belong to one wheel, and need no closer look.
    let top = |path: &'_ str| path.split('/').next().unwrap_or_default().to_owned();
    let mut sharers: HashMap<String, usize> = HashMap::new();
    let runs: Vec<_> = wheels()
        .flat_map(|(at, wheel)| {
            wheel
                .facts
                .files
                .chunk_by(|a, b| a.path.split('/').next() == b.path.split('/').next())
                .map(move |run| (at, run))
        })
        .collect();
    runs.iter().for_each(|(_, run)| *sharers.entry(top(&run[0].path)).or_default() += 1);

    let mut installers: HashMap<&str, Vec<(usize, u32)>> = HashMap::new();
    let mut clashes: BTreeMap<(usize, usize), Vec<&str>> = BTreeMap::new();
    for (at, run) in runs.iter().filter(|(_, run)| sharers[&top(&run[0].path)] > 1) {
        for file in run.iter().filter(|file| !file.path.ends_with(".pyc")) {
            let earlier = installers.entry(&file.path).or_default();
            for (other, _) in earlier.iter().filter(|(other, crc32)| other != at && *crc32 != file.crc32) {
                clashes.entry((*other, *at)).or_default().push(&file.path);
            }
            earlier.push((*at, file.crc32));
        }
    }
    let describe = |((first, second), paths): ((usize, usize), Vec<&str>)| {
        let linked = paths.iter().find_map(|path| Some((*path, *linked.get(path)?)));
        let (path, severity) = linked.map_or((paths[0], Severity::Warning), |(path, _)| (path, Severity::Failure));
        let linked_by = linked.map(|(_, user)| packages[user].name.clone());
        let problem = Problem::Clash {
            other: packages[second].party(),
            more_paths: paths.len() - 1,
            linked_by: linked_by.clone(),
        };
        let mut finding = Finding::new(severity, packages[first].party(), path, problem);
        finding.suspects = linked_by
            .into_iter()
            .chain([packages[second].name.clone()])
            .filter(|name| name != packages[first].name)
            .collect();
        if let Some(waiver) = [first, second].into_iter().find_map(|at| packages[at].analysis?.waiver(path)) {
            finding.excuse_with(Excuse::Waived { reason: waiver.reason.clone() });
        }
        finding
    };
    // Every `nvidia-*` wheel has `nvidia/__init__.py`, and one that differs is worth one warning.
    let mut told = HashSet::new();
    let is_news = |finding: &Finding| finding.severity == Severity::Failure || told.insert(finding.library.clone());
    clashes.into_iter().map(describe).filter(is_news).collect()
}
