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

impl ReleaseHistory<'_> {
    pub fn former_provider(
        &self,
        consumer: &Package,
        module: &str,
        stack: &[Package],
    ) -> Result<Option<Arc<Candidate>>> {
        let (day, want) = (
            self.day_of(consumer)?,
            Want::Module {
                module: module.to_owned(),
            },
        );
        let is_alike = |release: &&Arc<Candidate>| is_named_like(&release.name, module);
        let is_now_absent = |name: &PackageName| stack.iter().all(|package| package.name != *name);
        let (mut level, mut seen, mut strangers) = (
            consumer.requires.clone(),
            BTreeSet::from([consumer.name.clone()]),
            Vec::new(),
        );
        let mut is_direct = true;
        while !level.is_empty() && seen.len() < limits::FORMER_DEPENDENCIES {
            level.retain(|wanted| !wanted.is_url && seen.insert(wanted.name.clone()));
            let (releases, next): (Vec<_>, Vec<_>) =
                parallel_map(&level, 16, |wanted| self.as_of(wanted, day))?
                    .into_iter()
                    .flatten()
                    .unzip();
            for release in releases.iter().filter(is_alike) {
                if self.ask_release(release, &want)? == Presence::Submodule {
                    return Ok(Some(release.clone()));
                }
            }
            strangers.extend(
                releases
                    .into_iter()
                    .filter(|release| is_direct || is_now_absent(&release.name)),
            );
            (level, is_direct) = (next.concat(), false);
        }
        strangers.sort_by_key(|release| !is_now_absent(&release.name));
        strangers.truncate(MOST_STRANGERS);
        let answers = parallel_map(&strangers, 8, |release| self.ask_release(release, &want))?;
        Ok(strangers
            .into_iter()
            .zip(answers)
            .find(|(_, answer)| *answer == Presence::Submodule)
            .map(|(release, _)| release))
    }

    /// A dependency that this release forgot, and that its newest one declares.
    pub fn later_provider(
        &self,
        consumer: &Package,
        module: &str,
    ) -> Result<Option<Arc<Candidate>>> {
        let history = self.catalog.history(&consumer.name)?;
        let Some(newest) = history
            .last()
            .filter(|newest| newest.version > consumer.version)
        else {
            return Ok(None);
        };
        let (day, want) = (
            self.day_of(consumer)?,
            Want::Module {
                module: module.to_owned(),
            },
        );
        let markers = self.target.markers()?;
        let is_it = |wanted: &&Requirement| {
            !wanted.is_url && wanted.applies(&markers, None) && is_named_like(&wanted.name, module)
        };
        for wanted in self
            .catalog
            .metadata(newest)?
            .iter()
            .flat_map(|metadata| &metadata.requires)
            .filter(is_it)
        {
            if let Some((release, _)) = self.as_of(wanted, day)?
                && self.ask_release(&release, &want)? == Presence::Submodule
            {
                return Ok(Some(release));
            }
        }
        Ok(None)
    }

    /// What an installer took for a requirement on that day, and what that required. Without a day, the oldest that fits.
    fn as_of(
        &self,
        wanted: &Requirement,
        day: Option<i64>,
    ) -> Result<Option<(Arc<Candidate>, Vec<Requirement>)>> {
        let (history, markers) = (self.catalog.history(&wanted.name)?, self.target.markers()?);
        let mut fitting = history
            .iter()
            .filter(|release| wanted.specifier.contains(&release.version));
        let is_earlier = |release: &&Arc<Candidate>| {
            release
                .file
                .uploaded
                .zip(day)
                .is_some_and(|(uploaded, day)| uploaded < day)
        };
        let Some(release) = fitting.clone().rfind(is_earlier).or_else(|| fitting.next()) else {
            return Ok(None);
        };
        let requires = self
            .catalog
            .metadata(release)?
            .map(|metadata| metadata.requires.clone())
            .unwrap_or_default();
        let applies = |other: &Requirement| {
            [None]
                .into_iter()
                .chain(wanted.extras.iter().map(Some))
                .any(|extra| other.applies(&markers, extra))
        };
        Ok(Some((
            release.clone(),
            requires.into_iter().filter(applies).collect(),
        )))
    }
}

fn is_named_like(project: &PackageName, module: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', '.', '-'], "");
    plain(project.as_str()).contains(&plain(module))
}
