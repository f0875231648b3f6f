//! Which node is decided first. Of two packages that cannot both be newest, the earlier one is, and the later gives way.

use pubgrub::VersionSet;
use tracing::debug;

use super::choices::Choices;
use super::edges::Run;
use super::node::Node;
use crate::base::pep::PackageName;
use crate::model::release::Listing;

/// After this many of one package's releases fail on another's choice, the two swap places, as in uv.
const CONFLICTS_BEFORE_SWAP: usize = 5;

/// The least is decided first.
///
/// For sgl-kernel and torch, the kernel goes first because it links to torch. So it stays newest, and torch follows it.
/// The accelerator comes after all packages, and so follows them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum DecisionPriority {
    /// A lesson with one way left. If that adds a project, the project gets its usual place.
    ForcedLesson(usize),
    /// Earlier fields weigh more.
    Package {
        standing: Standing,
        /// It is not requested, and no link of its has been at fault.
        is_obscure: bool,
        depth_as_provider: u32,
        place_after_swaps: usize,
        is_indirect: bool,
        discovered: usize,
        /// A package's extras go just before it.
        is_no_extra: bool,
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

impl Run<'_, '_> {
    pub fn priority(&mut self, node: &Node, open: &Choices) -> DecisionPriority {
        let name = match node {
            Node::Lesson(at) if open.count() == Some(1) => {
                return DecisionPriority::ForcedLesson(*at);
            }
            Node::Lesson(at) => return DecisionPriority::Lesson(*at),
            Node::Family(at) => return DecisionPriority::Family(*at),
            Node::Root | Node::Accelerator => return DecisionPriority::Accelerator,
            Node::Extra(name, _) => name,
            Node::Package(name) => {
                self.state.open.insert(name.clone(), open.clone());
                name
            }
        };
        let is_prominent = self.is_prominent(name);
        let projects = &self.request.knowledge.projects;
        DecisionPriority::Package {
            standing: self.standing(name, open),
            is_obscure: !is_prominent,
            depth_as_provider: if is_prominent {
                self.learned.ranks.rank(name, projects)
            } else {
                0
            },
            place_after_swaps: self.learned.swaps.place(name),
            is_indirect: self.request.requirement(name).is_none(),
            discovered: self
                .state
                .discovered
                .get_index_of(name)
                .unwrap_or(usize::MAX),
            is_no_extra: matches!(node, Node::Package(_)),
        }
    }

    fn standing(&self, name: &PackageName, open: &Choices) -> Standing {
        let preferences = &self.request.preferences;
        let listing = self.catalog.listing(name).unwrap_or_default();
        let mut candidates = open
            .below(listing.candidates.len())
            .map(|at| &listing.candidates[at]);
        if is_one_release(&listing, open) {
            Standing::OneChoice
        } else if preferences.upgrade.contains(name) {
            Standing::Upgraded
        } else if !preferences.pins.is_empty() && self.request.requirement(name).is_some() {
            Standing::Requested
        } else if preferences.pins.contains_key(name)
            && candidates.any(|open| preferences.is_pinned_release(open))
        {
            Standing::Pinned
        } else {
            Standing::Ordinary
        }
    }

    /// A link alone changes no order, so that without a fault the answer is uv's.
    fn is_prominent(&self, name: &PackageName) -> bool {
        self.request.requirement(name).is_some()
            || self.learned.ranks.is_linked(name) && self.learned.blames(name)
            || self.learned.swaps.promoted.contains(name)
    }

    /// Notes whether a release of `affected` is about to fail on what was chosen for another package, and changes the
    /// order once that has happened too often.
    pub fn count_conflicts(&mut self, affected: &PackageName, edges: &[(Node, Choices)]) {
        if self.state.contradicts(edges) {
            self.count_setback(affected);
        }
        for (node, choices) in edges {
            if let Node::Package(culprit) = node
                && let Some(&chosen) = self.state.last_choice.get(node)
                && !choices.contains(&chosen)
                && self.state.open[culprit] == Choices::singleton(chosen)
                && culprit != affected
                && !self.state.had_no_choice.contains(culprit)
                && !self.learned.swaps.culprits.contains(culprit)
            {
                self.count_conflict(affected, culprit);
            }
        }
    }

    fn count_setback(&mut self, affected: &PackageName) {
        let count = self.state.setbacks.entry(affected.clone()).or_default();
        *count += 1;
        let requirements = &self.request.requirements;
        if *count == CONFLICTS_BEFORE_SWAP
            && let Some(place) = requirements
                .iter()
                .position(|wanted| wanted.name == *affected)
        {
            let is_listed_later =
                |other: &PackageName| requirements[place + 1..].iter().any(|it| it.name == *other);
            self.state.must_restart |= self.learned.swaps.take_back(affected, is_listed_later);
        }
    }

    fn count_conflict(&mut self, affected: &PackageName, culprit: &PackageName) {
        let count = self.state.conflicts.entry(culprit.clone()).or_default();
        *count += 1;
        if *count != CONFLICTS_BEFORE_SWAP {
            return;
        }
        debug!("deciding {affected} before {culprit}, whose choice keeps ruling it out");
        if self.is_prominent(culprit) {
            self.learned.swaps.promoted.insert(affected.clone());
        }
        self.learned
            .swaps
            .swap(&self.state.decided, affected, culprit);
        self.state.must_restart = true;
    }
}

pub fn is_one_release(listing: &Listing, open: &Choices) -> bool {
    let mut versions = open
        .below(listing.candidates.len())
        .map(|at| &listing.candidates[at].version);
    versions
        .next()
        .is_some_and(|first| versions.next_back().is_none_or(|last| last == first))
}
