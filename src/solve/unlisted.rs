//! Keeps a faulty page of an index from passing for a project that does not exist.

use super::refusal::{Refusal, Step, Unusable};
use super::search::Solver;
use super::solution::Solution;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::model::finding::Party;

impl Solver<'_> {
    /// Releases that were passed over only because no index lists something that they need, each with that project.
    /// It is an error if the page that said so might be a fault.
    pub fn lacking_a_project(&self, solution: &Solution) -> Result<Vec<(Party, PackageName)>> {
        let mut found = Vec::new();
        for ((needed, user), ordinal) in &self.learned.unlisted {
            let version = self.catalog.listing(user)?.candidates[*ordinal]
                .version
                .clone();
            if solution
                .get(user)
                .is_some_and(|chosen| *chosen.version() >= version)
            {
                continue;
            }
            if let Some(address) = &self.catalog.listing(needed)?.doubtful_page {
                let message = format!(
                    "{user} {version} needs {needed}, and {address} is no page of an index"
                );
                let hint = format!(
                    "try again; if there really is no {needed}, rule that release out with {user}<{version}"
                );
                return Err(Error::network(message).with_hint(hint));
            }
            found.push((
                Party {
                    name: user.clone(),
                    version,
                },
                needed.clone(),
            ));
        }
        Ok(found)
    }

    /// A refusal is no answer if it rests on a page that might be a fault.
    pub fn check_pages_behind(&self, refusal: &Refusal) -> Result<()> {
        for step in &refusal.steps {
            if let Step::Unusable {
                why:
                    Unusable::NothingFits {
                        requirement,
                        is_unknown: true,
                        ..
                    },
                ..
            } = step
                && let Some(address) = &self.catalog.listing(&requirement.name)?.doubtful_page
            {
                let message =
                    format!("{address} lists no files, and does not look like a page of an index");
                let hint = format!(
                    "try again, and check that the index has {}",
                    requirement.name
                );
                return Err(Error::network(message).with_hint(hint));
            }
        }
        Ok(())
    }
}
