//! Whether a library that was left to the host is really one that a dependency has dropped.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::witness::ReleaseHistory;
use crate::base::error::Result;
use crate::base::limits;
use crate::base::pep::{PackageName, Specifier};
use crate::check::native::Witnessed;
use crate::check::question::{Answer, Question};
use crate::check::report::Doubt;
use crate::model::release::Candidate;
use crate::stack::{Package, Stack};

impl ReleaseHistory<'_> {
    /// The doubted sonames that another release of their dependency ships.
    pub fn former_shippers(&self, stack: &Stack, doubts: &BTreeSet<Doubt>) -> Result<Witnessed> {
        let mut witnessed = Witnessed::new();
        for doubt in doubts {
            let dependency = &stack.packages[doubt.dependency].name;
            let ships_it = Question::Offers(doubt.soname.clone());
            for release in self.likely_built_against(&stack.packages[doubt.user], dependency)? {
                let wheel = self.releases.analysis(&release)?;
                if ships_it.ask_wheel(&wheel, self.knowledge) == Answer::Yes {
                    witnessed.insert((doubt.soname.clone(), dependency.clone()));
                    break;
                }
            }
        }
        Ok(witnessed)
    }

    /// The dependency's newest release on the day that `user` was uploaded. Without that day, its newest few.
    fn likely_built_against(
        &self,
        user: &Package,
        dependency: &PackageName,
    ) -> Result<Vec<Arc<Candidate>>> {
        let declared = user
            .requires
            .iter()
            .filter(|wanted| wanted.name == *dependency);
        let allowed = Specifier::all(declared.map(|wanted| &wanted.specifier));
        let mut wheels = self.releases.listing(dependency)?.candidates.clone();
        wheels.retain(|release| release.file.is_wheel() && allowed.contains(&release.version));
        wheels.dedup_by(|a, b| a.version == b.version);
        wheels.reverse();
        let day = match user.uploaded() {
            Some(uploaded) => Some(uploaded),
            None => self.upload_time(&user.name, &user.version)?,
        };
        let of_its_day = wheels
            .iter()
            .find(|release| match (release.file.uploaded, day) {
                (Some(uploaded), Some(day)) => uploaded < day && !release.version.any_prerelease(),
                _ => false,
            });
        if let Some(release) = of_its_day {
            return Ok(vec![release.clone()]);
        }
        wheels.truncate(limits::WITNESSES);
        Ok(wheels)
    }
}
