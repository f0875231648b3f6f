//! Tells an audit's new findings from those that an earlier one had.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;

use super::audit::{Audit, Audited, no_file};
use super::results::{Comparison, Entry, Snapshot};
use crate::model::finding::{Finding, Severity};

fn is_a_result(finding: &Finding) -> bool {
    finding.severity != Severity::Unproven
}

impl Audited {
    /// Stays the same from one audit of a project to the next.
    fn label(&self) -> String {
        let python = self.target.python;
        format!("--python 3.{} {}", python.minor, self.selection())
            .trim_end()
            .to_owned()
    }

    /// One for each finding that `is_a_result`, in their order.
    fn entries(&self) -> Vec<Entry> {
        let findings = self.report.findings.iter().filter(|it| is_a_result(it));
        Entry::of_findings(findings)
    }
}

impl Audit {
    pub fn snapshot(&self) -> Snapshot {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for package in self.sets.iter().flat_map(|set| &set.stack.packages) {
            let known = versions.entry(package.name.clone()).or_default();
            known.insert(package.version.clone());
        }
        let of_sets = Vec::from_iter(self.sets.iter().map(Audited::entries));
        let mut all = self.never_excused();
        all.extend(of_sets.iter().flatten().cloned());
        for (set, own) in self.sets.iter().zip(&of_sets) {
            let own: HashSet<_> = own.iter().map(|it| &it.fingerprint).collect();
            for entry in all.iter_mut().filter(|it| !own.contains(&it.fingerprint)) {
                entry.absent_from.push(set.label());
            }
        }
        all.extend(self.lacks_nvcc());
        Snapshot {
            versions,
            results: distinct(all),
        }
    }

    /// With one of these, what would be installed is not known, so nothing says that it has no new failure.
    fn never_excused(&self) -> Vec<Entry> {
        let failure =
            |kind, package, words| Entry::of_lock(kind, package, Severity::Failure, words);
        let stale = self.staleness().map(|it| failure("stale-lock", None, it));
        let packages = self.sets.iter().flat_map(Audited::uninstallable);
        let without_file = packages.map(|it| failure("no-file", Some(&it.name), no_file(it)));
        stale.into_iter().chain(without_file).collect()
    }

    /// Takes out of each set what `before` had in that set too.
    pub fn leave_out(&mut self, before: &Snapshot, baseline: &str) {
        let now = self.snapshot();
        let (mut new, mut known) = (self.never_excused(), Vec::new());
        let (still_there, gone): (Vec<_>, Vec<_>) =
            before.results.iter().partition(|it| now.has(it));
        let mut has_moved = HashSet::new();
        for set in &mut self.sets {
            let label = set.label();
            let was_in_set = |old: &Entry| !old.absent_from.contains(&label);
            let mut unclaimed = Vec::from_iter(gone.iter().filter(|it| was_in_set(it)));
            let mut is_known = Vec::new();
            for entry in set.entries() {
                let is_same =
                    |old: &&Entry| old.fingerprint == entry.fingerprint && was_in_set(old);
                let mut is_old = still_there.iter().any(is_same);
                // What is gone from one file and has turned up in another has only moved.
                if !is_old
                    && let Some(at) = unclaimed
                        .iter()
                        .position(|old| old.fault() == entry.fault())
                {
                    has_moved.insert(&unclaimed.remove(at).fingerprint);
                    is_old = true;
                }
                is_known.push(is_old);
                set.has_known_failures |= is_old && entry.severity == Severity::Failure;
                if is_old {
                    known.push(entry)
                } else {
                    new.push(entry)
                }
            }
            let mut is_known = is_known.into_iter();
            let findings = &mut set.report.findings;
            findings.retain(|it| !is_a_result(it) || is_known.next() == Some(false));
        }
        match self.lacks_nvcc() {
            Some(entry) if before.has(&entry) => known.push(entry),
            entry => new.extend(entry),
        }
        let mended = gone
            .iter()
            .filter(|it| !has_moved.contains(&it.fingerprint));
        self.comparison = Some(Comparison {
            baseline: baseline.to_owned(),
            changes: now.changes_since(before),
            new: distinct(new),
            known: distinct(known),
            mended: mended.map(|it| (*it).clone()).collect(),
        });
    }
}

/// What several sets share is listed once.
fn distinct(entries: Vec<Entry>) -> Vec<Entry> {
    let mut by_fingerprint = IndexMap::new();
    for entry in entries {
        by_fingerprint
            .entry(entry.fingerprint.clone())
            .or_insert(entry);
    }
    by_fingerprint.into_values().collect()
}
