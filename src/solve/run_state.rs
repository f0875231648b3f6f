//! What one run of PubGrub has done so far.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use pubgrub::VersionSet;

use super::choices::Choices;
use super::conflicts::Urgency;
use super::node::Node;
use super::refusal::Unusable;
use crate::base::pep::{PackageName, Version};
use crate::model::accelerator::Claim;

/// What the choices of one run have to remember of the earlier ones.
#[derive(Default)]
pub struct RunState {
    /// PubGrub's reasons are positions in this list.
    pub unusable: Vec<Unusable>,
    /// Packages in the order in which something first depended on them, with how soon each is to be decided.
    pub discovered: IndexMap<PackageName, Urgency>,
    /// The same order for nodes, which settles it among those of one package.
    pub discovered_nodes: IndexSet<Node>,
    /// What each package may still be, as far as PubGrub has told.
    pub open: HashMap<PackageName, Choices>,
    pub tried: HashMap<PackageName, BTreeSet<Version>>,
    /// The versions of every `Node::Family`.
    pub family_versions: IndexSet<Version>,
    /// For each node and release, the first file that was tried.
    pub first_files: HashMap<(Node, Version), usize>,
    /// For each package, the releases that need a newer Python, and that no requirement has ruled out yet.
    pub for_newer_pythons: HashMap<PackageName, Vec<Version>>,
    /// Those among them that each node has come by.
    pub too_new: HashSet<(Node, Version)>,
    /// Since all packages were last decided again.
    pub has_order_changed: bool,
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
