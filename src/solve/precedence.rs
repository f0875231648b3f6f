//! What the solver has learned about which package should go before which.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::pep::PackageName;
use crate::model::knowledge::Projects;

/// Who links to whom, or imports from whom. A provider is decided after its users, so that the extension stays newest
/// and the provider follows.
///
/// A kernel has rank 0, the torch that it links to has 1, and the NCCL that torch links to has 2.
#[derive(Default, Clone)]
pub struct Ranks {
    users: BTreeMap<PackageName, BTreeSet<PackageName>>,
    /// Every package with a link, in either direction.
    ranks: BTreeMap<PackageName, u32>,
}

impl Ranks {
    pub fn edge_count(&self) -> usize {
        self.users.values().map(BTreeSet::len).sum()
    }

    pub fn is_linked(&self, name: &PackageName) -> bool {
        self.ranks.contains_key(name)
    }

    /// Before any link is seen, the known providers have their usual ranks.
    pub fn rank(&self, name: &PackageName, projects: &Projects) -> u32 {
        match self.ranks.get(name) {
            Some(rank) => *rank,
            None if projects.is_cuda_library(name.as_str()) => 2,
            None if projects.is_provider(name.as_str()) => 1,
            None => 0,
        }
    }

    /// Ignores a link that would close a cycle.
    pub fn record(&mut self, user: &PackageName, provider: &PackageName, projects: &Projects) {
        let is_known = self
            .users
            .get(provider)
            .is_some_and(|users| users.contains(user));
        if is_known || self.leads_to(provider, user) {
            return;
        }
        self.users
            .entry(provider.clone())
            .or_default()
            .insert(user.clone());
        let of_user = self.rank(user, projects);
        self.ranks.insert(user.clone(), of_user);
        let mut to_raise = vec![(
            provider.clone(),
            self.rank(provider, projects).max(of_user + 1),
        )];
        while let Some((name, rank)) = to_raise.pop() {
            if self.ranks.get(&name).is_some_and(|known| *known >= rank) {
                continue;
            }
            for (provider, users) in &self.users {
                if users.contains(&name) {
                    to_raise.push((provider.clone(), rank + 1));
                }
            }
            self.ranks.insert(name, rank);
        }
    }

    /// Whether `from` is `to`, or uses it directly or through others.
    fn leads_to(&self, from: &PackageName, to: &PackageName) -> bool {
        let mut open = vec![to];
        let mut seen = BTreeSet::new();
        while let Some(name) = open.pop() {
            if seen.insert(name) {
                open.extend(self.users.get(name).into_iter().flatten());
            }
        }
        seen.contains(from)
    }
}
