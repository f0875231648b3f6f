//! What each release of one package imports from each release of another.

use std::collections::HashMap;
use std::sync::Arc;

use super::witness::{ReleaseHistory, is_proof, package_of};
use crate::base::error::Result;
use crate::base::sync::parallel_map;
use crate::check::python::{self, Need, Package, Presence, Probe, Site};
use crate::model::finding::{Finding, Party, Problem, Severity};
use crate::model::imports::{Starts, Want};
use crate::model::release::Candidate;

pub enum Pairing {
    Unrelated,
    Imports,
    Fails(Box<Finding>),
}

impl ReleaseHistory<'_> {
    /// Each user is walked once, without its dependencies, and each provider is asked once for all that is wanted.
    pub fn pairings(
        &self,
        users: &[Arc<Candidate>],
        providers: &[Arc<Candidate>],
    ) -> Result<Vec<Vec<Pairing>>> {
        let providers = parallel_map(providers, 16, |provider| package_of(self.catalog, provider))?;
        let sites: Vec<Site<'_>> = providers
            .iter()
            .map(|provider| Site::alone(provider, self.target, self.knowledge))
            .collect();
        let is_on_provider = |need: &Need| match &need.want {
            Want::Module { module } | Want::Name { module, .. } => {
                let outer = || {
                    module
                        .match_indices('.')
                        .map(|(end, _)| &module[..end])
                        .chain([module.as_str()])
                };
                sites
                    .iter()
                    .any(|site| outer().any(|outer| site.has_module(outer)))
            }
            Want::NumPy1 => providers[0].name.as_str() == "numpy",
            _ => false,
        };
        let walks = parallel_map(users, 8, |user| {
            let package = Package {
                facts: self.catalog.analysis(user)?.facts().clone(),
                ..package_of(self.catalog, user)?
            };
            let starts = Starts {
                packages: vec![package.name.clone()],
                ..Starts::default()
            };
            let mut needs =
                python::walk(&Site::alone(&package, self.target, self.knowledge), &starts)?.needs;
            needs.retain(|need| !need.is_optional && is_on_provider(need));
            Ok((package, needs))
        })?;
        let wants = Vec::from_iter(
            walks
                .iter()
                .flat_map(|(_, needs)| needs)
                .map(|need| &need.want)
                .collect::<indexmap::IndexSet<_>>(),
        );
        let answers = parallel_map(&sites, 8, |site| {
            let mut probe = Probe::new(site);
            wants
                .iter()
                .map(|want| Ok((*want, probe.ask(want)?)))
                .collect::<Result<HashMap<_, _>>>()
        })?;
        parallel_map(&walks, 8, |(user, needs)| {
            let mut witnessed = HashMap::new();
            let mut pairing = |(provider, own): (&Package, &HashMap<&Want, Presence>)| {
                for need in needs {
                    let (want, seen) = (&need.want, own[&need.want]);
                    let is_shown = *want == Want::NumPy1 && seen == Presence::Absent
                        || answers.iter().any(|other| is_proof(other[want], seen));
                    if !is_shown && seen == Presence::Absent && !witnessed.contains_key(want) {
                        witnessed.insert(
                            want,
                            self.witness(Some(user), provider, want, seen)?.is_some(),
                        );
                    }
                    if is_shown || seen == Presence::Absent && witnessed[want] {
                        return Ok(Pairing::Fails(Box::new(failure(user, provider, need))));
                    }
                }
                Ok(if needs.is_empty() {
                    Pairing::Unrelated
                } else {
                    Pairing::Imports
                })
            };
            providers.iter().zip(&answers).map(&mut pairing).collect()
        })
    }
}

fn failure(user: &Package, provider: &Package, need: &Need) -> Finding {
    let party = |package: &Package| Party {
        name: package.name.clone(),
        version: package.version.clone(),
    };
    Finding::new(
        Severity::Failure,
        party(user),
        &need.file,
        Problem::Import(need.missing_from(Some(party(provider)))),
    )
}
