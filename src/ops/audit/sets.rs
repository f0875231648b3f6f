//! Which sets of packages an audit checks.

use std::collections::BTreeSet;

use tracing::debug;

use super::contents::Contents;
use super::options::AuditOptions;
use super::subject::{Kind, Subject};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::formats::foreign::{Members, Selection};
use crate::formats::lock::pick_target;
use crate::formats::manifest::{Choice, DEFAULT, Parts};
use crate::model::knowledge::python::known_series;
use crate::model::target::{Python, Target};
use crate::ops::python::PythonChoice;
use crate::ops::target::checked;
use crate::sources::host;

/// What one run of the lock's own tool would install.
pub struct Set {
    pub target: Target,
    pub selection: Selection,
    /// The parts that tell it from the other sets.
    pub telling: Parts,
    pub contents: Contents,
}

/// The one that the flags select comes first.
pub fn choose(subject: &Subject, options: &AuditOptions) -> Result<Vec<Set>> {
    let mut sets = Vec::new();
    for target in targets(subject, options)? {
        if options.covers_all {
            sets.extend(all_for(subject, &target)?);
        } else {
            sets.extend(selected_for(subject, &target, options)?);
        }
    }
    if options.covers_all && !names_a_python(subject, options) {
        let forks = of_other_pythons(subject, &sets)?;
        sets.extend(forks);
    }
    if sets.iter().all(|set| set.contents.pins.is_empty()) {
        return Err(Error::input(format!(
            "{} has no package to check for this selection",
            subject.path.display()
        ))
        .with_hint("choose extras, groups or members, or pass --all"));
    }
    Ok(sets)
}

fn names_a_python(subject: &Subject, options: &AuditOptions) -> bool {
    options.overrides.python.is_some() || subject.settings.target_entries().next().is_some()
}

/// Flags, else `[tool.stacklock]`, else this machine with the project's Python.
fn targets(subject: &Subject, options: &AuditOptions) -> Result<Vec<Target>> {
    let overrides = &options.overrides;
    let named = Vec::from_iter(subject.settings.target_entries().map(|(name, _)| name));
    if !named.is_empty() {
        let names = match options.target.as_deref() {
            None if options.covers_all => named.into_iter().map(Some).collect(),
            name => vec![name],
        };
        let targets = names
            .into_iter()
            .map(|name| overrides.over_manifest(&subject.settings, name));
        return targets.collect();
    }
    pick_target(&[DEFAULT], options.target.as_deref())?;
    let mut entry = overrides.over_this_machine(host::python);
    let mut selection = Selection::usual(entry.named(DEFAULT).markers()?);
    selection.choice = options.choice.clone();
    let stated = subject.python(&selection)?;
    let is_project = subject.uv().is_some();
    entry.python = match overrides.python.or(stated) {
        Some(python) if !is_project => python,
        named => {
            let members = named_members(subject, options).unwrap_or_default();
            let of_groups = subject
                .uv()
                .filter(|_| !options.covers_all)
                .map(|project| project.requires_python_for(&members, &options.choice))
                .unwrap_or_default();
            let choice = PythonChoice {
                named,
                project: subject.folder(),
                requires_python: subject.requires_python(),
                of_groups,
                locked: None,
            };
            choice.choose()?
        }
    };
    Ok(vec![checked(&entry, DEFAULT)?])
}

fn read(subject: &Subject, target: &Target, selection: Selection, telling: Parts) -> Result<Set> {
    let contents = subject.read(&selection)?;
    if let Some(change) = &contents.outdated {
        debug!("the lock is out of date: {change:?}");
    }
    for pin in &contents.pins {
        debug!(
            "the lock installs {} {}",
            pin.name,
            text::join(&pin.version, "")
        );
    }
    Ok(Set {
        target: target.clone(),
        contents,
        selection,
        telling,
    })
}

/// By a flag, or by the folder that is audited.
fn named_members(subject: &Subject, options: &AuditOptions) -> Option<Members> {
    let of_folder = subject.member.clone();
    let of_folder = of_folder.map(|name| Members::Named(vec![name]));
    options.members.clone().or(of_folder)
}

/// Unless members are named, those that the first set leaves out each get one of their own.
fn selected_for(subject: &Subject, target: &Target, options: &AuditOptions) -> Result<Vec<Set>> {
    let named = named_members(subject, options);
    let selection = Selection {
        markers: target.markers()?,
        choice: options.choice.clone(),
        members: named.clone().unwrap_or_default(),
    };
    let mut sets = vec![read(
        subject,
        target,
        selection.clone(),
        options.choice.parts.clone(),
    )?];
    let Some(project) = subject
        .uv()
        .filter(|_| named.is_none() && !options.choice.only_groups)
    else {
        return Ok(sets);
    };
    for name in project.lock.member_folders().into_keys() {
        if !sets[0].contents.members.contains(&name) {
            let selection = Selection {
                choice: Choice {
                    no_dev: options.choice.no_dev,
                    no_default_groups: options.choice.no_default_groups,
                    ..Choice::default()
                },
                members: Members::Named(vec![name]),
                ..selection.clone()
            };
            sets.push(read(subject, target, selection, Parts::new())?);
        }
    }
    Ok(sets)
}

fn all_for(subject: &Subject, target: &Target) -> Result<Vec<Set>> {
    let mut everything = Selection::usual(target.markers()?);
    let Some(project) = subject.uv() else {
        return match &subject.kind {
            Kind::Pixi(lock) => {
                let environments = lock.environments_for(&everything).into_iter();
                environments
                    .map(|parts| {
                        everything.choice.parts.clone_from(&parts);
                        read(subject, target, everything.clone(), parts)
                    })
                    .collect()
            }
            _ => {
                everything.choice.all_extras = true;
                everything.choice.all_groups = true;
                Ok(vec![read(subject, target, everything, Parts::new())?])
            }
        };
    };
    let mut sets = Vec::new();
    for combination in project
        .lock
        .combinations(&subject.path, &everything.markers)?
    {
        let is_wanted = subject
            .member
            .as_ref()
            .is_none_or(|name| combination.selection.members == Members::Named(vec![name.clone()]));
        if is_wanted {
            sets.push(read(
                subject,
                target,
                combination.selection,
                combination.contested,
            )?);
        }
    }
    Ok(sets)
}

/// Each set again, for the oldest Python of each run of series that get other versions.
fn of_other_pythons(subject: &Subject, sets: &[Set]) -> Result<Vec<Set>> {
    let versions = |set: &Set| {
        BTreeSet::from_iter(
            set.contents
                .pins
                .iter()
                .map(|it| (it.name.clone(), it.version.clone())),
        )
    };
    let allowed = subject.requires_python();
    let mut forks = Vec::new();
    for set in sets.iter().filter(|_| {
        !allowed.is_any()
            && !subject.is_list()
            && !matches!(subject.kind, Kind::Pixi(_) | Kind::Pipenv(_))
    }) {
        let mut seen = BTreeSet::from([versions(set)]);
        for series in known_series()
            .filter_map(|it| it.parse::<Python>().ok())
            .filter(|it| !it.free_threaded && it.minor != set.target.python.minor)
        {
            let mut patches = (0..40).map(|patch| Python {
                patch: Some(patch),
                ..series
            });
            let Some(python) = patches.find(|python| python.is_among(&allowed)) else {
                continue;
            };
            let python = if python.patch == Some(0) {
                series
            } else {
                python
            };
            let target = Target {
                python,
                ..set.target.clone()
            };
            let selection = Selection {
                markers: target.markers()?,
                ..set.selection.clone()
            };
            if subject
                .uv()
                .is_some_and(|project| !project.lock.is_for(&selection))
            {
                continue;
            }
            let fork = read(subject, &target, selection, set.telling.clone())?;
            if seen.insert(versions(&fork)) {
                forks.push(fork);
            }
        }
    }
    Ok(forks)
}
