//! Who brings a module that nothing brings now: one of the consumer's dependencies, on its day or since.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::witness::ReleaseHistory;
use crate::base::error::Result;
use crate::base::limits;
use crate::base::pep::{PackageName, Requirement};
use crate::base::sync::parallel_map;
use crate::check::python::{Package, Presence};
use crate::model::imports::Want;
use crate::model::release::Candidate;

/// How many wheels are opened whose names do not resemble the module's.
const MOST_STRANGERS: usize = 24;

/// What an installer took for a requirement on some day.
struct Installed {
    release: Arc<Candidate>,
    requires: Vec<Requirement>,
}

impl ReleaseHistory<'_> {
    /// Goes breadth first through what `consumer` brought along on its day. Projects that are named like the module
    /// are asked at once, and a few others at the end.
    pub fn former_provider(
        &self,
        consumer: &Package,
        module: &str,
        stack: &[Package],
    ) -> Result<Option<Arc<Candidate>>> {
        let day = self.day_of(consumer)?;
        let mut level = consumer.requires.clone();
        let mut seen = BTreeSet::from([consumer.name.clone()]);
        let mut gone_since = Vec::new();
        let mut still_direct = Vec::new();
        while !level.is_empty() && seen.len() < limits::FORMER_DEPENDENCIES {
            level.retain(|wanted| !wanted.is_url && seen.insert(wanted.name.clone()));
            let installed = parallel_map(&level, 16, |wanted| self.as_of(wanted, day))?;
            level.clear();
            for Installed { release, requires } in installed.into_iter().flatten() {
                if is_named_like(&release.name, module) && self.has_module(&release, module)? {
                    return Ok(Some(release));
                }
                level.extend(requires);
                if stack.iter().all(|package| package.name != release.name) {
                    gone_since.push(release);
                } else if consumer
                    .requires
                    .iter()
                    .any(|wanted| wanted.name == release.name)
                {
                    still_direct.push(release);
                }
            }
        }
        let mut strangers = [gone_since, still_direct].concat();
        strangers.truncate(MOST_STRANGERS);
        let answers = parallel_map(&strangers, 8, |release| self.has_module(release, module))?;
        Ok(answers
            .iter()
            .position(|has_it| *has_it)
            .map(|at| strangers[at].clone()))
    }

    /// A dependency that this release forgot, and that its newest one declares.
    pub fn later_provider(
        &self,
        consumer: &Package,
        module: &str,
    ) -> Result<Option<Arc<Candidate>>> {
        let history = self.releases.history(&consumer.name)?;
        let Some(newest) = history
            .last()
            .filter(|newest| newest.version > consumer.version)
        else {
            return Ok(None);
        };
        let Ok(metadata) = self.releases.metadata(newest)? else {
            return Ok(None);
        };
        let day = self.day_of(consumer)?;
        let markers = self.target.markers()?;
        for wanted in &metadata.requires {
            if !wanted.is_url
                && wanted.applies(&markers, None)
                && is_named_like(&wanted.name, module)
                && let Some(Installed { release, .. }) = self.as_of(wanted, day)?
                && self.has_module(&release, module)?
            {
                return Ok(Some(release));
            }
        }
        Ok(None)
    }

    fn has_module(&self, release: &Candidate, module: &str) -> Result<bool> {
        let want = Want::Module {
            module: module.to_owned(),
        };
        let alone = Self {
            stack: &[],
            ..*self
        };
        Ok(alone.ask_release(release, &want)? == Presence::Submodule)
    }

    /// Without a day, the oldest release that fits is taken.
    fn as_of(&self, wanted: &Requirement, day: Option<i64>) -> Result<Option<Installed>> {
        let history = self.releases.history(&wanted.name)?;
        let fitting: Vec<_> = history
            .iter()
            .filter(|release| wanted.specifier.contains(&release.version))
            .collect();
        let of_that_day = fitting.iter().rfind(|release| {
            release
                .file
                .uploaded
                .zip(day)
                .is_some_and(|(at, day)| at < day)
        });
        let Some(&release) = of_that_day.or(fitting.first()) else {
            return Ok(None);
        };
        let mut requires = match self.releases.metadata(release)? {
            Ok(metadata) => metadata.requires.clone(),
            Err(_) => Vec::new(),
        };
        let markers = self.target.markers()?;
        requires.retain(|other| other.applies_under(&markers, &wanted.extras));
        Ok(Some(Installed {
            release: release.clone(),
            requires,
        }))
    }
}

pub fn is_named_like(project: &PackageName, module: &str) -> bool {
    letters(project.as_str()).contains(&letters(module))
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(['_', '.', '-'], "")
}
