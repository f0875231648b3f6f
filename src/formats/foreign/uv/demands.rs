//! What a fix to a `uv.lock` must keep to, since uv solves for all machines and parts at once.

use std::collections::BTreeSet;

use super::lock::{UvLock, Wanted};
use crate::base::pep::{ExtraName, PackageName, Requirement};
use crate::formats::foreign::Selection;
use crate::formats::manifest::{Part, Parts};

impl UvLock {
    /// What uv must satisfy at once on this machine: every member's requirements on an index, with all extras and
    /// groups. If some of those conflict, only the selected ones.
    pub fn demands(&self, selection: &Selection) -> Vec<Requirement> {
        let mut demands = Vec::new();
        for member in self.members() {
            let mut parts = member.parts();
            parts.retain(|part| self.conflicts.is_empty() || selection.choice.takes(part, false));
            let mut lists = vec![&member.metadata.requires_dist];
            for (group, list) in &member.metadata.requires_dev {
                if parts.contains(&Part::Group(group.clone())) {
                    lists.push(list);
                }
            }
            for wanted in lists.into_iter().flatten() {
                if applies(wanted, selection, &parts) && self.is_from_an_index(&wanted.name) {
                    demands.push(wanted.requirement());
                }
            }
        }
        demands
    }

    fn is_from_an_index(&self, name: &PackageName) -> bool {
        let mut packages = self.package.iter();
        packages.any(|it| it.name == *name && it.source.contains_key("registry"))
    }

    /// The packages that a selected extra lists while it conflicts with another, each with that extra. A constraint can
    /// be limited to it.
    pub fn listed_by_rivals(&self, selection: &Selection) -> Vec<(PackageName, ExtraName)> {
        let mut found = Vec::new();
        for item in self.conflicts.iter().flatten() {
            let member = self
                .members()
                .find(|it| Some(&it.name) == item.package.as_ref());
            if let (Some(member), Some(extra)) = (member, &item.extra)
                && selection.choice.takes(&Part::Extra(extra.clone()), false)
            {
                let edges = member
                    .optional_dependencies
                    .get(extra)
                    .into_iter()
                    .flatten();
                found.extend(edges.map(|edge| (edge.name.clone(), extra.clone())));
            }
        }
        found
    }

    /// The packages that other machines have in another version, or can: a member asks for them twice, under two markers.
    pub fn forked(&self) -> BTreeSet<PackageName> {
        let mut forked = BTreeSet::new();
        for [package, next] in self.package.array_windows() {
            if package.name == next.name {
                forked.insert(package.name.clone());
            }
        }
        for package in &self.package {
            let without_extras = package
                .metadata
                .requires_dist
                .iter()
                .filter(|it| !it.is_of_an_extra());
            let mut seen = BTreeSet::new();
            for wanted in without_extras {
                if !seen.insert(&wanted.name) {
                    forked.insert(wanted.name.clone());
                }
            }
        }
        forked
    }

    /// The members' limits on packages that have one version for all machines. One for Windows alone holds here too.
    pub fn limits_for_all_machines(&self) -> Vec<Requirement> {
        let forked = self.forked();
        let all = self
            .package
            .iter()
            .flat_map(|it| &it.metadata.requires_dist);
        all.filter(|wanted| !wanted.is_of_an_extra() && !forked.contains(&wanted.name))
            .map(Wanted::requirement)
            .collect()
    }
}

pub(super) fn applies(wanted: &Wanted, selection: &Selection, parts: &Parts) -> bool {
    let marker = wanted.marker.as_ref();
    marker.is_none_or(|marker| selection.holds_with(marker, parts).unwrap_or(false))
}
