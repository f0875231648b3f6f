//! What `uv sync` installs from a lock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::lock::{Edge, Package, UvLock, Wanted};
use super::settings::{ConflictItem, DefaultGroups};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName};
use crate::base::text;
use crate::formats::foreign::pinned::Pinned;
use crate::formats::foreign::selection::{Members, Selection, parts};
use crate::formats::manifest::{Part, Parts};

pub struct Installed {
    /// Without the selected projects themselves.
    pub pins: Vec<Pinned>,
    /// The packages that the workspace's own projects ask for.
    pub direct: BTreeSet<PackageName>,
    /// The members that are selected, or that one of those needs.
    pub members: BTreeSet<PackageName>,
    /// The parts that are on, those of dependencies too, and that conflict with another.
    pub(super) contested: BTreeSet<ConflictItem>,
}

/// Where a walk begins: the projects and parts that the flags select.
#[derive(Default)]
struct Roots<'a> {
    projects: Vec<&'a Package>,
    active: BTreeSet<ConflictItem>,
    edges: Vec<&'a Edge>,
    /// Of a script, or of a workspace that is no project.
    loose: Vec<&'a Wanted>,
}

/// Each package that is reached, with the extras that are asked of it.
type Reached<'a> = BTreeMap<&'a PackageName, (&'a Package, Vec<ExtraName>)>;

/// One pass over the graph, for which some parts are taken to be on.
struct Walk<'a, 's> {
    by_name: &'s BTreeMap<&'a PackageName, Vec<&'a Package>>,
    selection: &'s Selection,
    /// Under the names by which markers ask for them.
    active: Parts,
    open: Vec<(&'a Edge, bool)>,
    reached: Reached<'a>,
    direct: BTreeSet<PackageName>,
    /// The first package that was reached in two versions.
    twice: Option<&'a PackageName>,
}

impl UvLock {
    /// `defaults` are those of the project that `uv sync` would be run for.
    pub fn installed(
        &self,
        path: &Path,
        selection: &Selection,
        defaults: &DefaultGroups,
    ) -> Result<Installed> {
        if self.version != 1 {
            return Err(
                Error::input(format!("{} has format {}", path.display(), self.version))
                    .with_hint("upgrade stacklock"),
            );
        }
        selection.check_python(path, self.requires_python.as_ref())?;
        selection.check_environments(path, &self.supported_markers)?;
        let roots = self.roots(path, selection, defaults)?;
        let in_file = |error: Error| error.context(path.display());
        let mut installed = self.follow(&roots, selection).map_err(in_file)?;
        // uv also refuses flags that name rival parts of a member which is only a dependency.
        for item in self.conflicts.iter().flatten() {
            let is_there = item
                .package
                .as_ref()
                .is_some_and(|it| installed.members.contains(it));
            if is_there
                && item
                    .part()
                    .is_some_and(|it| selection.choice.takes(&it, defaults.has(it.name())))
            {
                installed.contested.insert(item.clone());
            }
        }
        self.check_conflicts(&installed.contested)
            .map_err(in_file)?;
        Ok(installed)
    }

    pub(super) fn selected(&self, path: &Path, members: &Members) -> Result<Vec<&Package>> {
        let names = match (members, self.root()) {
            (Members::Root, Some(root)) => return Ok(vec![root]),
            (Members::Root | Members::All, _) => return Ok(self.members().collect()),
            (Members::Named(names), _) => names,
        };
        let mut selected = Vec::new();
        for name in names {
            let Some(member) = self.members().find(|member| member.name == *name) else {
                let known = text::join(self.members().map(|member| &member.name), ", ");
                return Err(
                    Error::input(format!("{} has no member {name}", path.display()))
                        .with_hint(format!("it has {known}")),
                );
            };
            selected.push(member);
        }
        Ok(selected)
    }

    fn roots(
        &self,
        path: &Path,
        selection: &Selection,
        defaults: &DefaultGroups,
    ) -> Result<Roots<'_>> {
        let choice = &selection.choice;
        let selected = self.selected(path, &selection.members)?;
        let own: Parts = selected.iter().flat_map(|member| member.parts()).collect();
        // One member may also be given the groups of the workspace's root, but only by name.
        let is_one_member = matches!(&selection.members, Members::Named(names) if names.len() == 1);
        let lender = self
            .root()
            .filter(|root| is_one_member && root.name != selected[0].name);
        let mut shared = parts([], self.manifest.dependency_groups.keys());
        shared.extend(
            lender
                .iter()
                .flat_map(|root| root.parts())
                .filter(|part| matches!(part, Part::Group(_))),
        );
        let taken = choice.among(&(&own | &shared), &path.display().to_string(), |group| {
            defaults.has(group)
        })?;
        shared.retain(|part| {
            taken.contains(part)
                && (!is_one_member || !own.contains(part) && choice.takes(part, false))
        });

        let mut roots = Roots::default();
        for member in selected {
            if !choice.only_groups {
                roots.projects.push(member);
                roots.active.insert(ConflictItem::of(&member.name, None));
                roots.edges.extend(&member.dependencies);
            }
            roots.add_parts(member, &taken);
        }
        if let Some(root) = lender {
            roots.add_parts(root, &shared);
        }
        roots.loose.extend(&self.manifest.requirements);
        for (group, list) in &self.manifest.dependency_groups {
            if shared.contains(&Part::Group(group.clone())) {
                roots.loose.extend(list);
            }
        }
        Ok(roots)
    }

    /// A marker may ask whether an extra of a dependency is on, which only the walk can tell. So it is walked again
    /// until no more turn up.
    fn follow(&self, roots: &Roots<'_>, selection: &Selection) -> Result<Installed> {
        let mut by_name: BTreeMap<&PackageName, Vec<&Package>> = BTreeMap::new();
        for package in &self.package {
            by_name.entry(&package.name).or_default().push(package);
        }
        let is_contested =
            |item: &ConflictItem| self.conflicts.iter().flatten().any(|it| it == item);
        let mut contested: BTreeSet<ConflictItem> = roots
            .active
            .iter()
            .filter(|it| is_contested(it))
            .cloned()
            .collect();
        loop {
            self.check_conflicts(&contested)?;
            let mut walk = Walk {
                by_name: &by_name,
                selection,
                active: contested.iter().filter_map(as_marker_extra).collect(),
                open: roots.edges.iter().map(|edge| (*edge, true)).collect(),
                reached: Reached::new(),
                direct: BTreeSet::new(),
                twice: None,
            };
            for wanted in &roots.loose {
                walk.add_loose(wanted)?;
            }
            walk.finish()?;
            let known = contested.len();
            for (package, extras) in walk.reached.values() {
                contested.extend(items_of(&package.name, extras).filter(is_contested));
            }
            if contested.len() == known {
                return self.describe(walk, roots, contested);
            }
        }
    }

    fn check_conflicts(&self, active: &BTreeSet<ConflictItem>) -> Result<()> {
        for rivals in &self.conflicts {
            let mut present = rivals.iter().filter(|item| active.contains(item));
            if let (Some(first), Some(second)) = (present.next(), present.next()) {
                return Err(Error::input(format!("{first} conflicts with {second}"))
                    .with_hint("choose one of them; `audit --all` checks each in turn"));
            }
        }
        Ok(())
    }

    fn describe(
        &self,
        walk: Walk<'_, '_>,
        roots: &Roots<'_>,
        contested: BTreeSet<ConflictItem>,
    ) -> Result<Installed> {
        if let Some(name) = walk.twice {
            return Err(
                Error::input(format!("it gives two builds of {name} for this selection"))
                    .with_hint("choose extras and groups that do not conflict"),
            );
        }
        let mut installed = Installed {
            pins: Vec::new(),
            direct: walk.direct,
            members: roots.projects.iter().map(|it| it.name.clone()).collect(),
            contested,
        };
        for (package, extras) in walk.reached.into_values() {
            let is_selected = roots.projects.iter().any(|it| it.name == package.name);
            if !is_selected && !package.source.contains_key("virtual") {
                installed.pins.push(package.pinned(extras));
            }
            if self.members().any(|member| member.name == package.name) {
                installed.members.insert(package.name.clone());
            }
        }
        Ok(installed)
    }
}

impl<'a> Roots<'a> {
    fn add_parts(&mut self, member: &'a Package, taken: &Parts) {
        for part in member.parts().intersection(taken) {
            let edges = match part {
                Part::Extra(name) => member.optional_dependencies.get(name),
                Part::Group(name) => member.dev_dependencies.get(name),
            };
            self.edges.extend(edges.into_iter().flatten());
            self.active
                .insert(ConflictItem::of(&member.name, Some(part)));
        }
    }
}

impl<'a> Walk<'a, '_> {
    /// An edge may ask for the very extras that it turns on.
    fn holds(
        &self,
        marker: Option<&String>,
        name: &PackageName,
        extras: &[ExtraName],
    ) -> Result<bool> {
        let Some(marker) = marker else {
            return Ok(true);
        };
        let mut active = self.active.clone();
        active.extend(items_of(name, extras).filter_map(|item| as_marker_extra(&item)));
        self.selection.holds_with(marker, &active)
    }

    fn builds_of(&self, name: &PackageName) -> Vec<&'a Package> {
        self.by_name.get(name).cloned().unwrap_or_default()
    }

    fn add_loose(&mut self, wanted: &Wanted) -> Result<()> {
        if !self.holds(wanted.marker.as_ref(), &wanted.name, &[])? {
            return Ok(());
        }
        let mut fitting = Vec::new();
        for package in self.builds_of(&wanted.name) {
            let mut fits = package.resolution_markers.is_empty();
            for marker in &package.resolution_markers {
                fits |= self.holds(Some(marker), &wanted.name, &wanted.extras)?;
            }
            if fits {
                fitting.push(package);
            }
        }
        if fitting.is_empty() {
            return Err(no_entry(&wanted.name));
        }
        // With several, uv cannot tell either which is meant.
        for package in fitting {
            self.reach(package, &wanted.extras, true);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        while let Some((edge, is_direct)) = self.open.pop() {
            if !self.holds(edge.marker.as_ref(), &edge.name, &edge.extra)? {
                continue;
            }
            let is_meant = |package: &&Package| {
                (edge.version.is_none() || edge.version == package.version)
                    && edge
                        .source
                        .as_ref()
                        .is_none_or(|source| *source == package.source)
            };
            let package = self.builds_of(&edge.name).into_iter().find(is_meant);
            self.reach(
                package.ok_or_else(|| no_entry(&edge.name))?,
                &edge.extra,
                is_direct,
            );
        }
        Ok(())
    }

    fn reach(&mut self, package: &'a Package, wanted_extras: &[ExtraName], is_direct: bool) {
        if is_direct {
            self.direct.insert(package.name.clone());
        }
        let mut edges = Vec::new();
        let (known, extras) = self.reached.entry(&package.name).or_insert_with(|| {
            edges.extend(&package.dependencies);
            (package, Vec::new())
        });
        if !std::ptr::eq(*known, package) {
            self.twice.get_or_insert(&package.name);
        }
        for extra in wanted_extras {
            if !extras.contains(extra) {
                edges.extend(
                    package
                        .optional_dependencies
                        .get(extra)
                        .into_iter()
                        .flatten(),
                );
                extras.push(extra.clone());
            }
        }
        let is_own = package.folder().is_some();
        self.open
            .extend(edges.into_iter().map(|edge| (edge, is_own)));
    }
}

fn items_of(name: &PackageName, extras: &[ExtraName]) -> impl Iterator<Item = ConflictItem> {
    extras
        .iter()
        .map(|extra| ConflictItem::of(name, Some(&Part::Extra(extra.clone()))))
}

/// A marker asks for the extra `cpu` of `app` as `extra == 'extra-3-app-cpu'`.
fn as_marker_extra(item: &ConflictItem) -> Option<Part> {
    let package = item.package.as_ref()?;
    let length = package.as_str().len();
    let spelled = match item.part() {
        Some(part) => format!("{}-{length}-{package}-{}", part.kind(), part.name()),
        None => format!("project-{length}-{package}"),
    };
    spelled.parse().ok().map(Part::Extra)
}

fn no_entry(name: &PackageName) -> Error {
    Error::input(format!("{name} is needed, and has no entry")).with_hint("run `uv lock`")
}
