//! Which package is decided first. The earlier one stays newest, and the later one gives way.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::pep::PackageName;
use crate::model::knowledge::Projects;

/// After this many of one package's releases fail on another's choice, the two swap turns, as in uv.
pub const CONFLICTS_BEFORE_SWAP: usize = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum DecisionPriority {
    /// A lesson with one way left. If that adds a project, the project gets its usual turn.
    Forced(usize),
    Package {
        standing: Standing,
        /// Neither requested nor linked.
        is_obscure: bool,
        rank: u32,
        after_swaps: usize,
        is_indirect: bool,
        found: usize,
        is_base: bool,
    },
    Family(usize),
    Accelerator,
    Lesson(usize),
}

/// Where there is a lock, what it has and what the manifest names go first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    OneChoice,
    Upgraded,
    Requested,
    Pinned,
    Ordinary,
}

/// Keeps the newest release of one package from sending another back through its whole history.
#[derive(Default, Clone)]
pub struct Swaps {
    order: Vec<PackageName>,
    /// Those that went ahead of a requested or linked package.
    pub promoted: BTreeSet<PackageName>,
    pub culprits: BTreeSet<PackageName>,
    went_ahead: BTreeSet<PackageName>,
}

impl Swaps {
    pub fn place(&self, name: &PackageName) -> usize {
        self.order
            .iter()
            .position(|known| known == name)
            .unwrap_or(usize::MAX)
    }

    /// What was decided before the culprit keeps its turn.
    pub fn swap(&mut self, decided: &[PackageName], affected: &PackageName, culprit: &PackageName) {
        let before = decided
            .iter()
            .take_while(|name| *name != culprit)
            .filter(|name| *name != affected);
        let earlier = std::mem::take(&mut self.order);
        for name in before.chain([affected, culprit]).chain(&earlier) {
            self.order
                .extend((!self.order.contains(name)).then(|| name.clone()));
        }
        self.culprits.insert(culprit.clone());
        self.went_ahead.insert(affected.clone());
    }

    /// For a package that now goes far back itself. Of two that do, the one that is listed first stays newest.
    pub fn take_back(
        &mut self,
        affected: &PackageName,
        is_listed_later: impl Fn(&PackageName) -> bool,
    ) -> bool {
        let mut ahead = self.order.iter().take_while(|name| *name != affected);
        let Some(place) =
            ahead.position(|name| self.went_ahead.contains(name) && is_listed_later(name))
        else {
            return false;
        };
        let is_first_time = self.went_ahead.insert(affected.clone());
        if is_first_time {
            self.order.retain(|name| name != affected);
            self.order.insert(place, affected.clone());
            self.culprits.insert(affected.clone());
        }
        is_first_time
    }
}

/// Who links to whom. A provider is decided after its users, so the extension stays newest and the provider follows.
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

    pub fn rank(&self, name: &PackageName, projects: &Projects) -> u32 {
        let start = || {
            if projects.is_cuda_library(name.as_str()) {
                2
            } else {
                projects.is_provider(name.as_str()).into()
            }
        };
        self.ranks.get(name).copied().unwrap_or_else(start)
    }

    /// Ignores a link that would close a cycle.
    pub fn record(&mut self, user: &PackageName, provider: &PackageName, projects: &Projects) {
        if self
            .users
            .get(provider)
            .is_some_and(|users| users.contains(user))
            || self.leads_to(provider, user)
        {
            return;
        }
        self.users
            .entry(provider.clone())
            .or_default()
            .insert(user.clone());
        self.ranks.insert(user.clone(), self.rank(user, projects));
        let mut raised = vec![(
            provider.clone(),
            self.rank(provider, projects)
                .max(self.rank(user, projects) + 1),
        )];
        while let Some((name, rank)) = raised.pop() {
            if self.ranks.get(&name).is_none_or(|known| *known < rank) {
                raised.extend(
                    self.users
                        .iter()
                        .filter(|(_, users)| users.contains(&name))
                        .map(|(provider, _)| (provider.clone(), rank + 1)),
                );
                self.ranks.insert(name, rank);
            }
        }
    }

    /// Whether `from` is `to`, or uses it directly or through others.
    fn leads_to(&self, from: &PackageName, to: &PackageName) -> bool {
        let (mut open, mut seen) = (vec![to], BTreeSet::new());
        while let Some(name) = open.pop() {
            if seen.insert(name) {
                open.extend(self.users.get(name).into_iter().flatten());
            }
        }
        seen.contains(from)
    }
}
