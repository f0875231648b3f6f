//! Gives each package its turn during a run, and changes the turns when one costs another too much.

use pubgrub::VersionSet;

use super::choices::Choices;
use super::learned::Learned;
use super::node::Node;
use super::precedence::{CONFLICTS_BEFORE_SWAP, DecisionPriority, Standing};
use super::request::Request;
use super::run_state::RunState;
use crate::base::pep::PackageName;
use crate::model::release::Listing;

pub struct Priority<'a> {
    pub request: &'a Request,
    pub learned: &'a mut Learned,
    pub notes: &'a mut RunState,
}

impl Priority<'_> {
    pub fn turn_of(
        &mut self,
        name: &PackageName,
        is_base: bool,
        listing: &Listing,
        open: &Choices,
    ) -> DecisionPriority {
        let Self {
            request,
            learned,
            notes,
        } = self;
        let preferences = &request.preferences;
        if is_base {
            notes.open.insert(name.clone(), open.clone());
        }
        let is_pinned = preferences.pins.contains_key(name)
            && open
                .below(listing.candidates.len())
                .any(|at| preferences.is_pinned_release(&listing.candidates[at]));
        let is_requested = request.requirement(name).is_some();
        let is_prominent = is_prominent(request, learned, name);
        DecisionPriority::Package {
            standing: match () {
                () if is_one_release(listing, open) => Standing::OneChoice,
                () if preferences.upgrade.contains(name) => Standing::Upgraded,
                () if is_requested && !preferences.pins.is_empty() => Standing::Requested,
                () if is_pinned => Standing::Pinned,
                () => Standing::Ordinary,
            },
            is_obscure: !is_prominent,
            after_swaps: learned.swaps.place(name),
            rank: if is_prominent {
                learned.ranks.rank(name, &request.knowledge.projects)
            } else {
                0
            },
            is_indirect: !is_requested,
            found: notes.discovered.get(name).copied().unwrap_or(usize::MAX),
            is_base,
        }
    }

    /// Notes that a release of `affected` is about to fail on what was chosen for another package.
    pub fn count_conflicts(&mut self, affected: &PackageName, edges: &[(Node, Choices)]) {
        let Self {
            request,
            learned,
            notes,
        } = self;
        let is_ruled_out = |(node, choices): &(Node, Choices)| {
            node.name()
                .and_then(|name| notes.open.get(name))
                .is_some_and(|open| open.is_disjoint(choices))
        };
        if edges.iter().any(is_ruled_out) {
            let count = notes.setbacks.entry(affected.clone()).or_default();
            *count += 1;
            let listed = |name: &PackageName| {
                request
                    .requirements
                    .iter()
                    .position(|wanted| wanted.name == *name)
            };
            if let Some(own) = listed(affected).filter(|_| *count == CONFLICTS_BEFORE_SWAP) {
                notes.must_restart |= learned
                    .swaps
                    .take_back(affected, |other| listed(other) > Some(own));
            }
        }
        for (node, choices) in edges {
            let Node::Package(culprit) = node else {
                continue;
            };
            let fails = notes.last_choice.get(node).is_some_and(|chosen| {
                !choices.contains(chosen) && notes.open[culprit] == Choices::singleton(*chosen)
            });
            if !fails
                || culprit == affected
                || notes.had_no_choice.contains(culprit)
                || learned.swaps.culprits.contains(culprit)
            {
                continue;
            }
            let count = notes.conflicts.entry(culprit.clone()).or_default();
            *count += 1;
            if *count == CONFLICTS_BEFORE_SWAP {
                learned
                    .swaps
                    .promoted
                    .extend(is_prominent(request, learned, culprit).then(|| affected.clone()));
                learned.swaps.swap(&notes.decided, affected, culprit);
                notes.must_restart = true;
            }
        }
    }
}

fn is_prominent(request: &Request, learned: &Learned, name: &PackageName) -> bool {
    request.requirement(name).is_some()
        || learned.ranks.is_linked(name)
        || learned.swaps.promoted.contains(name)
}

pub fn is_one_release(listing: &Listing, open: &Choices) -> bool {
    let mut versions = open
        .below(listing.candidates.len())
        .map(|at| &listing.candidates[at].version);
    versions
        .next()
        .is_some_and(|first| versions.next_back().is_none_or(|last| last == first))
}
