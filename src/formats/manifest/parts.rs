//! Extras and groups: which are solved together, and the plain manifest that some of them add up to.

use std::collections::BTreeSet;

use super::package::Packages;
use super::types::{Manifest, Part};
use super::values::Names;
use crate::base::error::{Error, Result};
use crate::base::pep::ExtraName;
use crate::base::{limits, text};
use crate::model::target::Target;

/// The group that holds the members of a uv workspace. Those that hold their parts have names that start so.
pub const MEMBERS_GROUP: &str = "workspace";

pub type Parts = BTreeSet<Part>;

/// One solve: a machine, with all the parts that can be installed together.
pub struct Variant {
    /// Named after the machine, and after those of its parts that conflict with others.
    pub target: Target,
    pub machine: String,
    pub parts: Parts,
    /// With those parts among its `packages`.
    pub manifest: Manifest,
}

/// What a command line asks to install.
#[derive(Clone, Default)]
pub struct Choice {
    pub parts: Parts,
    pub all_extras: bool,
    pub all_groups: bool,
    pub no_default_groups: bool,
    pub no_dev: bool,
    pub without: Parts,
    /// The project's own dependencies are left out, and so are its default groups.
    pub only_groups: bool,
}

impl Choice {
    /// `is_default` tells whether it is a group that is installed unasked.
    pub fn takes(&self, part: &Part, is_default: bool) -> bool {
        if self.without.contains(part) {
            return false;
        }
        match part {
            Part::Extra(_) => !self.only_groups && (self.all_extras || self.parts.contains(part)),
            Part::Group(name) if self.no_dev && name.as_str() == "dev" => false,
            Part::Group(_) => {
                let takes_defaults = !self.no_default_groups && !self.only_groups;
                self.all_groups || self.parts.contains(part) || is_default && takes_defaults
            }
        }
    }

    /// Those of `known` that it takes. It is an error to name any other.
    pub fn among(
        &self,
        known: &Parts,
        file: &str,
        is_default: impl Fn(&ExtraName) -> bool,
    ) -> Result<Parts> {
        let mut named = self.parts.iter().chain(&self.without);
        if let Some(part) = named.find(|part| !known.contains(part)) {
            return Err(unknown_part(file, part, known));
        }
        let taken = known
            .iter()
            .filter(|part| self.takes(part, is_default(part.name())));
        Ok(taken.cloned().collect())
    }
}

impl Manifest {
    fn of_machine(&self, machine: &str) -> &Self {
        self.derived.per_target.get(machine).unwrap_or(self)
    }

    pub fn parts(&self) -> Parts {
        let own = self.derived.per_target.values().next().unwrap_or(self);
        own.extras
            .keys()
            .cloned()
            .map(Part::Extra)
            .chain(own.groups.keys().cloned().map(Part::Group))
            .collect()
    }

    /// The table of a part, or `packages`. A part that is not there yet is added.
    pub fn packages_mut(&mut self, part: Option<&Part>) -> &mut Packages {
        match part {
            None => &mut self.packages,
            Some(Part::Extra(name)) => self.extras.entry(name.clone()).or_default(),
            Some(Part::Group(name)) => self.groups.entry(name.clone()).or_default(),
        }
    }

    pub fn is_default_group(&self, name: &ExtraName) -> bool {
        self.resolve
            .default_groups
            .as_ref()
            .map_or(name.as_str() == "dev", |groups| groups.0.contains(name))
    }

    pub fn stands_for_members(&self, group: &ExtraName) -> bool {
        let has_members = self
            .parts()
            .iter()
            .any(|it| it.name().as_str() == MEMBERS_GROUP);
        has_members && group.as_str().split('-').next() == Some(MEMBERS_GROUP)
    }

    pub fn chosen_parts(&self, choice: &Choice) -> Result<Parts> {
        let mut chosen = choice.among(&self.parts(), self.file_name(), |name| {
            self.is_default_group(name)
        })?;
        // As in uv, `--all-groups` means the root's own.
        if self.derived.from_pyproject {
            chosen.retain(|part| match part {
                Part::Group(name) if self.stands_for_members(name) => {
                    choice.parts.contains(part) || self.is_default_group(name)
                }
                _ => true,
            });
        }
        match self.conflict_among(&chosen) {
            Some([a, b]) => {
                Err(Error::input(format!("{a} conflicts with {b}")).with_hint("choose one of them"))
            }
            None => Ok(chosen),
        }
    }

    fn conflict_among(&self, parts: &Parts) -> Option<[&Part; 2]> {
        self.resolve.conflicts.iter().find_map(|rivals| {
            let mut present = rivals.iter().filter(|part| parts.contains(part));
            let first = present.next()?;
            Some([first, present.find(|other| *other != first)?])
        })
    }

    /// For each machine, the one with the fewest conflicting parts comes first.
    pub fn variants(&self) -> Result<Vec<Variant>> {
        let (contested, free): (Parts, Parts) = self
            .parts()
            .into_iter()
            .partition(|part| self.resolve.conflicts.iter().flatten().any(|it| it == part));
        let mut sides = vec![Parts::new()];
        for part in contested {
            let larger = sides.iter().map(|side| side | &Parts::from([part.clone()]));
            sides.extend(
                larger
                    .filter(|side| self.conflict_among(side).is_none())
                    .collect::<Vec<_>>(),
            );
            if sides.len() > limits::VARIANTS {
                return Err(Error::input(format!(
                    "`conflicts` allows over {} combinations",
                    limits::VARIANTS
                ))
                .with_hint("each is solved on its own; split the project, or join some lists"));
            }
        }
        sides.sort_by_key(Parts::len);
        let mut variants = Vec::new();
        for (machine, entry) in self.target_entries() {
            for side in &sides {
                let suffix = text::join(
                    side.iter()
                        .map(|part| format!(".{}-{}", part.kind(), part.name())),
                    "",
                );
                let (target, parts) = (entry.named(&format!("{machine}{suffix}")), side | &free);
                variants.push(Variant {
                    target,
                    machine: machine.to_owned(),
                    manifest: self.flat(machine, &parts)?,
                    parts,
                });
            }
        }
        Ok(variants)
    }

    /// What one machine asks for with these parts, as a manifest that has no parts.
    pub fn flat(&self, machine: &str, parts: &Parts) -> Result<Self> {
        let mut own = self.of_machine(machine).clone();
        let mut packages = Packages::new();
        for part in [None].into_iter().chain(parts.iter().map(Some)) {
            for (name, entry) in own.packages_mut(part).iter() {
                if entry.targets.is_empty()
                    || entry
                        .targets
                        .iter()
                        .any(|target| target.as_str() == machine)
                {
                    let known = packages.entry(name.clone()).or_default();
                    if known
                        .source()
                        .zip(entry.source())
                        .is_some_and(|(a, b)| a != b)
                    {
                        return Err(Error::input(format!(
                            "{} takes {name} from another place than the rest",
                            text::join(part, "")
                        ))
                        .with_hint("give it one source, or list the parts that exclude each other under `conflicts`"));
                    }
                    known.combine(entry);
                    known.targets = Names::default();
                }
            }
        }
        for (name, entry) in &mut packages {
            own.sources
                .remove(name)
                .inspect(|source| entry.combine(source));
        }
        let mut flat = Self {
            packages,
            sources: own.sources,
            constraints: own.constraints,
            overrides: own.overrides,
            ..self.clone()
        };
        flat.extras.clear();
        flat.groups.clear();
        flat.derived.per_target.clear();
        flat.resolve.exclude_dependencies = own.resolve.exclude_dependencies;
        flat.resolve.override_extras = own.resolve.override_extras;
        (flat.resolve.default_groups, flat.resolve.conflicts) = (None, Vec::new());
        Ok(flat)
    }
}

fn unknown_part<'a>(file: &str, part: &Part, known: impl IntoIterator<Item = &'a Part>) -> Error {
    let alike = text::join(
        known
            .into_iter()
            .filter(|other| other.kind() == part.kind())
            .map(Part::name),
        ", ",
    );
    let hint = if alike.is_empty() {
        format!("leave --{} out", part.kind())
    } else {
        format!("it has {alike}")
    };
    Error::input(format!("{file} has no {part}")).with_hint(hint)
}
