//! What one run of PubGrub has done so far.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;
use pubgrub::VersionSet;

use super::choices::Choices;
use super::node::Node;
use super::refusal::Unusable;
use crate::base::pep::{PackageName, Version};
use crate::model::accelerator::Claim;

/// PubGrub does not show its partial solution, so this follows it by the questions that it asks.
#[derive(Default)]
pub struct RunState {
    /// PubGrub's reasons are positions in this list.
    pub unusable: Vec<Unusable>,
    /// Packages in the order in which something first depended on them.
    pub discovered: IndexSet<PackageName>,
    /// What each package may still be, as far as PubGrub has told.
    pub open: HashMap<PackageName, Choices>,
    pub tried: HashMap<PackageName, BTreeSet<Version>>,
    /// The versions of every `Node::Family`.
    pub family_versions: IndexSet<Version>,
    /// Packages in the order in which they were first decided.
    pub decided: IndexSet<PackageName>,
    /// Those among them that had only one release left.
    pub had_no_choice: HashSet<PackageName>,
    /// How many releases of others have failed on each package's choice.
    pub conflicts: HashMap<PackageName, usize>,
    /// How many of each package's own releases have failed on what was decided before.
    pub setbacks: HashMap<PackageName, usize>,
    /// Set to end the run, since the order has changed.
    pub must_restart: bool,
    pub last_choice: HashMap<Node, usize>,
    pub consequences: HashMap<(Node, usize), Consequences>,
}

/// What choosing one version of a node brings in.
pub struct Consequences {
    /// The nodes through which it adds packages.
    pub next: Vec<Node>,
    pub claim: Option<Claim>,
}

impl RunState {
    /// Whether any of these dependencies is on candidates that are ruled out already.
    pub fn contradicts(&self, edges: &[(Node, Choices)]) -> bool {
        edges.iter().any(|(node, choices)| {
            let open = node.name().and_then(|name| self.open.get(name));
            open.is_some_and(|open| open.is_disjoint(choices))
        })
    }

    /// The claims of the packages that are in the partial solution now.
    pub fn claims(&self) -> Vec<Claim> {
        let mut open = vec![&Node::Root];
        let mut seen = HashSet::new();
        let mut claims = Vec::new();
        while let Some(node) = open.pop() {
            if let Some(ordinal) = self.last_choice.get(node)
                && let Some(consequences) = self.consequences.get(&(node.clone(), *ordinal))
                && seen.insert(node)
            {
                open.extend(&consequences.next);
                claims.extend(consequences.claim);
            }
        }
        claims
    }
}
