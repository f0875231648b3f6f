//! What each release of one package imports from each release of another.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

use super::witness::{ReleaseHistory, is_proof};
use crate::base::error::Result;
use crate::base::sync::parallel_map;
use crate::check::python::{self, Need, Package, Presence, Probe, Site};
use crate::model::finding::{Finding, Problem, Severity};
use crate::model::imports::{Starts, Want};
use crate::model::release::Candidate;

pub enum Pairing {
    Unrelated,
    Imports,
    Fails(Box<Finding>),
}

/// A release, and what its import needs of the other package.
struct User {
    package: Package,
    needs: Vec<Need>,
}

/// What one release of the provider shows of all that is wanted.
type Shown<'a> = HashMap<&'a Want, Presence>;

impl ReleaseHistory<'_> {
    /// A row for each user. Each user is walked once, without its dependencies, and each provider is asked once for all
    /// that is wanted.
    pub fn pairings(
        &self,
        users: &[Arc<Candidate>],
        providers: &[Arc<Candidate>],
    ) -> Result<Vec<Vec<Pairing>>> {
        let providers = parallel_map(providers, 16, |provider| self.open(provider))?;
        let sites: Vec<Site<'_>> = providers
            .iter()
            .map(|provider| Site::alone(provider, self.target, self.knowledge))
            .collect();
        let users = parallel_map(users, 8, |user| self.walk_alone(user, &sites))?;
        let wants: IndexSet<&Want> = users
            .iter()
            .flat_map(|user| &user.needs)
            .map(|need| &need.want)
            .collect();
        let shown = parallel_map(&sites, 8, |site| {
            let mut probe = Probe::new(site);
            wants
                .iter()
                .map(|want| Ok((*want, probe.ask(want)?)))
                .collect::<Result<Shown<'_>>>()
        })?;
        parallel_map(&users, 8, |user| self.row(user, &providers, &shown))
    }

    fn walk_alone(&self, user: &Candidate, providers: &[Site<'_>]) -> Result<User> {
        let package = Package {
            facts: self.releases.analysis(user)?.facts().clone(),
            ..self.open(user)?
        };
        let starts = Starts {
            packages: vec![package.name.clone()],
            ..Starts::default()
        };
        let mut needs =
            python::walk(&Site::alone(&package, self.target, self.knowledge), &starts)?.needs;
        needs.retain(|need| {
            !need.is_optional()
                && providers
                    .iter()
                    .any(|provider| is_asked_of(&need.want, provider))
        });
        Ok(User { package, needs })
    }

    fn row(&self, user: &User, providers: &[Package], shown: &[Shown<'_>]) -> Result<Vec<Pairing>> {
        // Whether a release outside the table has what is wanted.
        let mut has_witness: HashMap<&Want, bool> = HashMap::new();
        let mut row = Vec::new();
        for (provider, own) in providers.iter().zip(shown) {
            let mut pairing = if user.needs.is_empty() {
                Pairing::Unrelated
            } else {
                Pairing::Imports
            };
            for need in &user.needs {
                let want = &need.want;
                let seen = own[want];
                let mut fails = shown.iter().any(|other| is_proof(other[want], seen));
                if !fails && seen == Presence::Absent {
                    if !has_witness.contains_key(want) {
                        let is_proven = *want == Want::NumPy1
                            || self
                                .witness(Some(&user.package), provider, need, seen)?
                                .is_some();
                        has_witness.insert(want, is_proven);
                    }
                    fails = has_witness[want];
                }
                if fails {
                    let problem = Problem::Import(need.missing_from(Some(provider.party())));
                    let finding =
                        Finding::new(Severity::Failure, user.package.party(), &need.file, problem);
                    pairing = Pairing::Fails(Box::new(finding));
                    break;
                }
            }
            row.push(pairing);
        }
        Ok(row)
    }
}

fn is_asked_of(want: &Want, provider: &Site<'_>) -> bool {
    match want {
        Want::Module { module } | Want::Name { module, .. } => {
            let mut parents = module.match_indices('.').map(|(end, _)| &module[..end]);
            provider.has_module(module) || parents.any(|parent| provider.has_module(parent))
        }
        Want::NumPy1 => provider.named("numpy").is_some(),
        _ => false,
    }
}
