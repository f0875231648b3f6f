//! Which share of another tool's lock is installed.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::pep::{self, ExtraName, MarkerEnvironment, PackageName, Specifier};
use crate::formats::manifest::{Choice, Part, Parts};

/// A machine, and the parts of a project that are installed on it.
#[derive(Clone)]
pub struct Selection {
    pub markers: MarkerEnvironment,
    pub choice: Choice,
    pub members: Members,
}

/// The projects of a uv workspace that are installed.
#[derive(Clone, Default, PartialEq)]
pub enum Members {
    /// The one in the workspace's folder. If that is no project, all.
    #[default]
    Root,
    All,
    Named(Vec<PackageName>),
}

impl Selection {
    /// What is installed unasked.
    pub fn usual(markers: MarkerEnvironment) -> Self {
        Self {
            markers,
            choice: Choice::default(),
            members: Members::Root,
        }
    }

    pub fn holds(&self, marker: &str) -> Result<bool> {
        self.holds_with(marker, &Parts::new())
    }

    pub fn holds_with(&self, marker: &str, parts: &Parts) -> Result<bool> {
        let mut extras = Vec::new();
        let mut groups = Vec::new();
        for part in parts {
            match part {
                Part::Extra(name) => extras.push(name.clone()),
                Part::Group(name) => groups.push(name.clone()),
            }
        }
        pep::marker_holds(marker, &self.markers, &extras, &groups)
            .ok_or_else(|| Error::input(format!("cannot read the marker `{marker}`")))
    }

    /// The parts that it takes, of a file that has no workspace.
    pub fn parts_among(
        &self,
        path: &Path,
        known: &Parts,
        is_default: impl Fn(&ExtraName) -> bool,
    ) -> Result<Parts> {
        if matches!(self.members, Members::Named(_)) {
            return Err(
                Error::input(format!("{} has no members to choose from", path.display()))
                    .with_hint("leave --package out"),
            );
        }
        self.choice
            .among(known, &path.display().to_string(), is_default)
    }

    /// Fails unless some patch release of the machine's Python is one that the lock is for.
    pub(super) fn check_python(&self, path: &Path, allowed: Option<&Specifier>) -> Result<()> {
        let series = &self.markers.python_version().version;
        match allowed.filter(|allowed| !allowed.allows_series(&series.release())) {
            Some(allowed) => Err(Error::input(format!(
                "{} has requires-python {allowed}, and the target has {series}",
                path.display()
            ))
            .with_hint("name one that fits with --python")),
            None => Ok(()),
        }
    }

    /// Fails unless one of these markers holds, or there is none.
    pub fn check_environments(&self, path: &Path, environments: &[String]) -> Result<()> {
        let mut fits = environments.is_empty();
        for marker in environments {
            fits |= self.holds(marker)?;
        }
        if fits {
            return Ok(());
        }
        let allowed = environments.join(", or ");
        Err(Error::input(format!(
            "{} is only for these environments: {allowed}",
            path.display()
        ))
        .with_hint(
            "name such a machine with --python and --platform, or add this one to `environments`",
        ))
    }
}

pub(super) fn parts<'a>(
    extras: impl IntoIterator<Item = &'a ExtraName>,
    groups: impl IntoIterator<Item = &'a ExtraName>,
) -> Parts {
    let extras = extras.into_iter().cloned().map(Part::Extra);
    extras
        .chain(groups.into_iter().cloned().map(Part::Group))
        .collect()
}

/// For a lock in which the project's own dependencies are a group, called `main`.
pub(super) fn parts_with_main(
    selection: &Selection,
    path: &Path,
    known: &Parts,
    main: &str,
) -> Result<Parts> {
    let mut taken = selection.parts_among(path, known, |_| false)?;
    if !selection.choice.only_groups {
        taken.extend(main.parse().map(Part::Group));
    }
    Ok(taken)
}
