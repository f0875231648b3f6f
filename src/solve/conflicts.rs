//! Keeps the newest release of one package from sending another back through its whole history.

use std::collections::HashMap;

use tracing::trace;

use super::node::Node;

/// uv's number.
const CONFLICTS_BEFORE_REORDERING: usize = 5;

/// How soon a package is decided, the soonest first. These are uv's classes, so that equal metadata gives equal answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// It comes from an address, and has one candidate.
    Sourced,
    /// Something has required it with `==`, or a proxy has chosen its version.
    Pinned,
    /// Its releases keep failing on what was chosen for others.
    Affected,
    /// Its choice keeps ruling out the releases of others.
    Culprit,
    Ordinary,
}

/// Counts who is in whose way.
///
/// If the newest urllib3 is decided first and no recent botocore allows it, botocore would go back by years. After five
/// such conflicts, the choice of urllib3 is undone. botocore is then decided first, and urllib3 gives way.
#[derive(Default)]
pub struct Conflicts {
    as_affected: HashMap<Node, usize>,
    as_culprit: HashMap<Node, usize>,
    /// Those that have just had one conflict too many.
    pub affected: Vec<Node>,
    pub culprits: Vec<Node>,
}

impl Conflicts {
    /// Notes that, while `deciding` had its turn, a release of `failed` did not go with the others among `parties`.
    pub fn record<'n>(
        &mut self,
        deciding: &Node,
        failed: &Node,
        parties: impl Iterator<Item = &'n Node>,
    ) {
        if failed.name().is_none() {
            return;
        }
        let mut has_culprit = false;
        for party in parties.filter(|party| party.name() != failed.name()) {
            trace!("{failed} is in conflict with {party}");
            has_culprit |= party.name().is_some() || *party == Node::Root;
            if party.name().is_some() && is_one_too_many(&mut self.as_culprit, party) {
                self.culprits.push(party.clone());
            }
        }
        if has_culprit && is_one_too_many(&mut self.as_affected, deciding) {
            self.affected.push(deciding.clone());
        }
    }

    /// Notes releases that have failed through no other package's fault.
    pub fn record_setbacks(&mut self, failed: &Node, releases: usize) {
        for _ in 0..releases {
            if is_one_too_many(&mut self.as_affected, failed) {
                self.affected.push(failed.clone());
            }
        }
    }
}

fn is_one_too_many(counts: &mut HashMap<Node, usize>, node: &Node) -> bool {
    let count = counts.entry(node.clone()).or_default();
    *count += 1;
    *count == CONFLICTS_BEFORE_REORDERING
}
