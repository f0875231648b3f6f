//! Which node is decided first. Of two packages that cannot both be newest, the earlier one is, and the later gives way.

use tracing::debug;

use super::choices::Choices;
use super::conflicts::Urgency;
use super::edges::Run;
use super::node::Node;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement};

/// The least is decided first.
///
/// Until a fault is found, packages go in uv's order. After that, those at fault go before what they link to. So
/// sgl-kernel stays newest, and torch follows it. The accelerator comes after all packages, and so follows them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum DecisionPriority {
    /// A lesson with one way left. If that adds a project, the project gets its usual place.
    ForcedLesson(usize),
    /// Earlier fields weigh more.
    Package {
        standing: Standing,
        by_links: ByLinks,
        urgency: Urgency,
        discovered: usize,
        node_discovered: usize,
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

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ByLinks {
    DepthAsProvider(u32),
    /// Nothing is at fault, or this package has no part in it.
    Irrelevant,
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
            Node::Extra(name, _) | Node::Proxy(name, ..) => name,
            Node::Package(name) => {
                self.state.open.insert(name.clone(), open.clone());
                name
            }
        };
        let (discovered, _, &urgency) = self
            .state
            .discovered
            .get_full(name)
            .expect("a package is discovered before it is required");
        let node_discovered = self.state.discovered_nodes.get_index_of(node);
        DecisionPriority::Package {
            standing: self.standing(name, open, urgency),
            by_links: self.by_links(name, urgency),
            urgency,
            discovered,
            node_discovered: node_discovered.unwrap_or(usize::MAX),
        }
    }

    fn standing(&self, name: &PackageName, open: &Choices, urgency: Urgency) -> Standing {
        let preferences = &self.request.preferences;
        let has_lock = !preferences.pins.is_empty() || !preferences.upgrade.is_empty();
        if !has_lock && !self.learned.blames_any() {
            return Standing::Ordinary;
        }
        let listing = self.catalog.listing(name).unwrap_or_default();
        let candidates = || {
            let ordinals = open.below(listing.candidates.len());
            ordinals.map(|at| &listing.candidates[at])
        };
        let oldest = candidates().next().map(|it| &it.version);
        let newest = candidates().next_back().map(|it| &it.version);
        let is_in_conflict = matches!(urgency, Urgency::Affected | Urgency::Culprit);
        if oldest == newest {
            Standing::OneChoice
        } else if preferences.upgrade.contains(name) {
            Standing::Upgraded
        } else if has_lock && (is_in_conflict || self.request.requirement(name).is_some()) {
            Standing::Requested
        } else if preferences.pins.contains_key(name)
            && candidates().any(|open| preferences.is_pinned_release(open))
        {
            Standing::Pinned
        } else {
            Standing::Ordinary
        }
    }

    fn by_links(&self, name: &PackageName, urgency: Urgency) -> ByLinks {
        let learned = &self.learned;
        let has_a_part = self.request.requirement(name).is_some()
            || matches!(urgency, Urgency::Affected | Urgency::Culprit)
            || learned.ranks.is_linked(name) && learned.blames(name);
        if learned.blames_any() && has_a_part {
            ByLinks::DepthAsProvider(learned.ranks.rank(name, &self.request.knowledge.projects))
        } else {
            ByLinks::Irrelevant
        }
    }

    pub fn discover(&mut self, node: &Node) {
        if let Some(name) = node.name() {
            let known = self.state.discovered.entry(name.clone());
            known.or_insert(Urgency::Ordinary);
            self.state.discovered_nodes.insert(node.clone());
            self.state
                .discovered_nodes
                .insert(Node::Package(name.clone()));
        }
    }

    pub fn is_first_file_of_release(&mut self, node: &Node, ordinal: usize) -> Result<bool> {
        let Some(name) = node.name() else {
            return Ok(true);
        };
        let version = self.catalog.listing(name)?.candidates[ordinal]
            .version
            .clone();
        let first = self.state.first_files.entry((node.clone(), version));
        Ok(*first.or_insert(ordinal) == ordinal)
    }

    /// On its way to a candidate, uv tries each later release that needs a newer Python. After each, it decides all
    /// packages again, which matters if their order has changed. Returns how many were tried, and whether it has.
    pub fn pass_releases_for_newer_pythons(
        &mut self,
        node: &Node,
        ordinal: usize,
    ) -> Result<(usize, bool)> {
        let Some(name) = node.name() else {
            return Ok((0, false));
        };
        let listing = self.catalog.listing(name)?;
        let chosen = &listing.candidates[ordinal];
        let preferences = &self.request.preferences;
        let is_settled = matches!(node, Node::Extra(..)) || preferences.is_pinned_release(chosen);
        if is_settled || preferences.wants_oldest(name) || self.learned.blames_any() {
            return Ok((0, false));
        }
        let state = &mut self.state;
        let mut tried = 0;
        for release in state.for_newer_pythons.get(name).into_iter().flatten() {
            if *release > chosen.version && state.too_new.insert((node.clone(), release.clone())) {
                tried += 1;
                if std::mem::take(&mut state.has_order_changed) {
                    return Ok((tried, true));
                }
            }
        }
        Ok((tried, false))
    }

    pub fn note_requirement(&mut self, wanted: &Requirement) {
        let allowed = self.declarations.constrained(wanted);
        let listing = self.catalog.listing(&wanted.name).unwrap_or_default();
        let releases = self.state.for_newer_pythons.entry(wanted.name.clone());
        let releases = releases.or_insert_with(|| listing.stable_releases_for_other_pythons());
        releases.retain(|version| allowed.contains(version));
        if wanted.is_url || self.request.sourced.contains(&wanted.name) {
            self.raise(&wanted.name, Urgency::Sourced);
        } else if allowed.is_pin() {
            self.raise(&wanted.name, Urgency::Pinned);
        }
    }

    /// As in uv, a package stays urgent even if the release that pinned it is given up.
    pub fn raise(&mut self, name: &PackageName, urgency: Urgency) {
        if let Some(known) = self.state.discovered.get_mut(name)
            && urgency < *known
        {
            *known = urgency;
            self.state.has_order_changed = true;
        }
    }

    /// Puts a package into one of the two classes of conflicts, and says whether that is a change.
    pub fn reorder(&mut self, node: &Node, urgency: Urgency) -> bool {
        let Some(name) = node.name() else {
            return false;
        };
        let known = &mut self.state.discovered[name];
        // One that has gone ahead does not fall back, or two would take turns for ever.
        if *known == urgency || *known == Urgency::Affected {
            return false;
        }
        debug!(
            ?urgency,
            "{name} has had many conflicts, so its place in the order changes"
        );
        *known = urgency;
        self.state.has_order_changed = true;
        true
    }
}
