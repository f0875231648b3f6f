//! What one run of PubGrub has done so far.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::choices::Choices;
use super::node::Node;
use super::refusal::Unusable;
use crate::base::pep::{PackageName, Version};
use crate::model::accelerator::Claim;

/// PubGrub does not show its partial solution, so this follows it.
#[derive(Default)]
pub struct RunState {
    /// PubGrub's reasons are positions in this list.
    pub unusable: Vec<Unusable>,
    pub discovered: HashMap<PackageName, usize>,
    /// What each package may still be, as far as PubGrub has told.
    pub open: HashMap<PackageName, Choices>,
    pub tried: HashMap<PackageName, BTreeSet<Version>>,
    pub family_versions: Vec<Version>,
    /// Packages in the order in which they were first decided, and those among them that had no choice.
    pub decided: Vec<PackageName>,
    pub had_no_choice: HashSet<PackageName>,
    /// How many releases of others have failed on each package's choice.
    pub conflicts: HashMap<PackageName, usize>,
    /// How many of each package's own releases have failed on what was decided before.
    pub setbacks: HashMap<PackageName, usize>,
    /// Set to end the run, since the order has changed.
    pub must_restart: bool,
    pub last_choice: HashMap<Node, usize>,
    /// For each candidate, the nodes through which it brings packages in, and its claim.
    pub leads_to: HashMap<(Node, usize), (Vec<Node>, Option<Claim>)>,
}

impl RunState {
    /// The claims of the packages that are in the partial solution now.
    pub fn claims(&self) -> Vec<Claim> {
        let (mut open, mut seen, mut claims) = (vec![&Node::Root], HashSet::new(), Vec::new());
        while let Some(node) = open.pop() {
            let known = self
                .last_choice
                .get(node)
                .and_then(|ordinal| self.leads_to.get(&(node.clone(), *ordinal)));
            if let Some((next, claim)) = known.filter(|_| seen.insert(node)) {
                open.extend(next);
                claims.extend(claim);
            }
        }
        claims
    }
}
