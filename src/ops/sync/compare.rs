//! How an installed environment differs from a lock.

use std::path::Path;

use crate::base::text;
use crate::formats::lock::{Difference, LockedPackage, Selected};
use crate::sources::installed::{Distribution, Environment, SEEDED};
use crate::sources::venv::Venv;

pub struct Comparison<'a> {
    pub environment: &'a Environment,
    pub selected: &'a Selected,
    pub root: &'a Path,
    /// Whether an editable install of the project may be there without being locked.
    pub accepts_project: bool,
}

impl<'a> Comparison<'a> {
    pub fn has_other_python(&self) -> bool {
        self.environment.python.series() != self.selected.target.python.series()
    }

    pub fn copies(
        &self,
        package: &'a LockedPackage,
    ) -> impl Iterator<Item = &'a Distribution> + use<'a> {
        self.environment
            .distributions
            .iter()
            .filter(|installed| installed.metadata.name == package.name)
    }

    /// Each with a stable word for its kind.
    pub fn faults(&self, package: &'a LockedPackage) -> Vec<(&'static str, String)> {
        if self.copies(package).next().is_none() {
            return vec![(
                "not-installed",
                format!("{} {} is not installed", package.name, package.version),
            )];
        }
        self.copies(package)
            .filter_map(|installed| self.fault(package, installed))
            .collect()
    }

    fn fault(
        &self,
        package: &LockedPackage,
        installed: &Distribution,
    ) -> Option<(&'static str, String)> {
        let (name, version) = (&package.name, &installed.metadata.version);
        let is_told = package
            .source
            .as_ref()
            .is_none_or(|source| !source.hides(&package.version));
        if is_told
            && *version != package.version
            && Some(version) != package.installed_version.as_ref()
        {
            return Some((
                "other-version",
                format!(
                    "{name} {version} is installed, and the lock has {}",
                    package.version
                ),
            ));
        }
        if !is_told {
            let limits = self.selected.limits_on_unknown_versions();
            if let Some((who, wanted)) = limits
                .iter()
                .find(|(_, it)| it.name == *name && !it.specifier.contains(version))
            {
                let message = format!(
                    "{who} needs {}, and its build gave {version}",
                    wanted.specifier.after(name)
                );
                return Some(("other-version", message));
            }
        }
        if let Some(source) = &package.source {
            return (!installed.is_from(source, self.root)).then(|| {
                (
                    "other-source",
                    format!("{name} was not installed from {source}"),
                )
            });
        }
        // Builds for different CUDA versions often share the version in their METADATA.
        let is_other_file = |(filename, sha256): &(String, Option<String>)| {
            sha256
                .as_ref()
                .map_or(*filename != package.filename, |sha256| {
                    *sha256 != package.sha256
                })
        };
        let (filename, _) = installed.origin().filter(is_other_file)?;
        let other = if filename == package.filename {
            "one with another sha256"
        } else {
            &package.filename
        };
        Some((
            "other-file",
            format!(
                "{name} was installed from {}, and the lock has {other}",
                text::printable(&filename)
            ),
        ))
    }

    /// What is installed, and is neither locked, the project itself nor the base image's.
    pub fn strangers(&self) -> impl Iterator<Item = &'a Distribution> {
        self.environment.distributions.iter().filter(|installed| {
            let name = &installed.metadata.name;
            let is_expected = SEEDED.contains(&name.as_str())
                || self
                    .selected
                    .lock
                    .packages
                    .iter()
                    .any(|package| package.name == *name)
                || self.accepts_project
                    && installed.is_editable()
                    && installed.is_from_folder(self.root)
                || !installed.is_own() && self.selected.has_base();
            !is_expected
        })
    }

    pub fn differences(&self, fix: &str) -> Vec<Difference> {
        let mut found = Vec::new();
        if Venv::is_unfinished(&self.environment.prefix) {
            let message =
                "an installation into the environment was cut off, or is still running".to_owned();
            found.push(Difference::new("unfinished", None, message, fix));
        }
        if self.has_other_python() {
            let (has, wanted) = (
                self.environment.python.series(),
                self.selected.target.python,
            );
            found.push(Difference::new(
                "other-python",
                None,
                format!("the environment has Python {has}, and the lock is for {wanted}"),
                fix,
            ));
        }
        for package in &self.selected.lock.packages {
            found.extend(
                self.faults(package).into_iter().map(|(kind, message)| {
                    Difference::new(kind, Some(&package.name), message, fix)
                }),
            );
        }
        for extra in self.strangers().map(|installed| &installed.metadata) {
            let message = format!(
                "{} {} is installed, and is not in the lock",
                extra.name, extra.version
            );
            found.push(Difference::new(
                "not-locked",
                Some(&extra.name),
                message,
                fix,
            ));
        }
        found
    }
}
