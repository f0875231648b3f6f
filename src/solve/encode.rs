//! One run of PubGrub. It asks which node to decide next, which version to try, and what that depends on.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use pubgrub::{Dependencies, DependencyProvider, PackageResolutionStatistics, State, VersionSet};
use tracing::{debug, debug_span, trace};

use super::catalog::Catalog;
use super::choices::Choices;
use super::conflicts::{Conflicts, Urgency};
use super::declared::{Declarations, Declared, Edges, Rejection};
use super::edges::{Mode, Run};
use super::explain::{Proof, explain};
use super::learned::Learned;
use super::lookahead::Lookahead;
use super::node::Node;
use super::priority::DecisionPriority;
use super::refusal::{Refusal, Unusable};
use super::request::Request;
use super::run_state::{Consequences, RunState};
use super::solution::{Chosen, Proposal};
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::model::accelerator::Accelerator;

pub enum Attempt {
    Solved(Proposal),
    Refused {
        refusal: Refusal,
        /// Those that the proof uses.
        lessons: BTreeSet<usize>,
    },
}

pub fn solve(
    catalog: &dyn Catalog,
    request: &Request,
    learned: &mut Learned,
    declarations: &mut Declarations<'_>,
    mode: Mode,
) -> Result<Attempt> {
    let _span = debug_span!("pubgrub").entered();
    let mut state = RunState::default();
    for name in &request.preferences.order {
        state.discovered.insert(name.clone(), Urgency::Ordinary);
    }
    let provider = Provider(RefCell::new(Run {
        catalog,
        request,
        accelerators: Accelerator::options(&request.target),
        learned,
        declarations,
        mode,
        state,
    }));
    let outcome = decide_all(&provider)?;
    let run = provider.0.into_inner();
    match outcome {
        Outcome::Selected(selected) => Ok(Attempt::Solved(run.proposal(&selected))),
        Outcome::Impossible(proof) => {
            let (refusal, lessons) = explain(&proof, &run)?;
            Ok(Attempt::Refused { refusal, lessons })
        }
    }
}

enum Outcome {
    Selected(BTreeMap<Node, usize>),
    Impossible(Proof),
}

/// PubGrub's main loop. It is spelled out here so that conflicts can change the order, and undo a decision.
fn decide_all(provider: &Provider<'_, '_>) -> Result<Outcome> {
    let mut state = State::<Provider>::init(Node::Root, 0);
    let mut conflicts = Conflicts::default();
    let mut has_edges = HashSet::new();
    let mut next = state.root_package;
    // uv takes a release's files for one candidate, so only the first to fail counts as a conflict.
    let mut counts = true;
    loop {
        provider.should_cancel()?;
        let found = match state.unit_propagation(next) {
            Ok(found) => found,
            Err(proof) => return Ok(Outcome::Impossible(proof)),
        };
        let nodes = &state.package_store;
        for (failed, conflict) in found.into_iter().filter(|_| counts) {
            let parties = state.conflict_packages(&conflict).map(|id| &nodes[id]);
            conflicts.record(&nodes[next], &nodes[failed], parties);
        }
        for node in conflicts.affected.drain(..) {
            provider.0.borrow_mut().reorder(&node, Urgency::Affected);
        }
        for node in conflicts.culprits.drain(..) {
            if provider.0.borrow_mut().reorder(&node, Urgency::Culprit) {
                let id = state.package_store.alloc(node);
                state.backtrack_package(id);
            }
        }

        let nodes = &state.package_store;
        let picked = state
            .partial_solution
            .pick_highest_priority_pkg(|id, open| {
                provider.prioritize(&nodes[id], open, &PackageResolutionStatistics::default())
            });
        let Some((id, open)) = picked else {
            let decisions = state.partial_solution.extract_solution();
            let selected = decisions.map(|(id, ordinal)| (nodes[id].clone(), ordinal));
            return Ok(Outcome::Selected(selected.collect()));
        };
        next = id;
        let node = nodes[id].clone();
        let Some(ordinal) = provider.choose_version(&node, open)? else {
            let open = open.clone();
            state.add_no_versions(id, open);
            continue;
        };
        counts = provider
            .0
            .borrow_mut()
            .is_first_file_of_release(&node, ordinal)?;
        let (too_new, starts_over) = provider
            .0
            .borrow_mut()
            .pass_releases_for_newer_pythons(&node, ordinal)?;
        conflicts.record_setbacks(&node, too_new);
        let after_root = state.partial_solution.extract_solution().nth(1);
        if starts_over && let Some((first, _)) = after_root {
            state.backtrack_package(first);
            next = state.root_package;
            continue;
        }
        if !has_edges.insert((id, ordinal)) {
            state.partial_solution.add_decision(id, ordinal);
            continue;
        }
        trace!("trying candidate {ordinal} of {node}");
        let only = Choices::singleton(ordinal);
        match provider.get_dependencies(&node, &ordinal)? {
            Dependencies::Unavailable(why) => state.add_unavailable(id, only, why),
            Dependencies::Available(edges) => {
                // What is required through a proxy holds for the package at once, even before the proxy is decided.
                for (dependency, choices) in edges.iter() {
                    if let Node::Proxy(name, ..) = dependency {
                        let proxy = state.package_store.alloc(dependency.clone());
                        let package = state.package_store.alloc(Node::Package(name.clone()));
                        state.add_dependency(proxy, choices.clone(), (package, choices.clone()));
                    }
                }
                if let Some(conflict) =
                    state.add_package_version_dependencies(id, ordinal, only, edges)
                    && counts
                {
                    let parties = state.conflict_packages(&conflict);
                    conflicts.record(&node, &node, parties.map(|id| &state.package_store[id]));
                }
            }
        }
    }
}

/// PubGrub holds its provider by a shared reference.
struct Provider<'a, 'd>(RefCell<Run<'a, 'd>>);

impl DependencyProvider for Provider<'_, '_> {
    type P = Node;
    type V = usize;
    type VS = Choices;
    /// A position in `RunState::unusable`.
    type M = usize;
    type Err = Error;
    type Priority = Reverse<DecisionPriority>;

    fn prioritize(
        &self,
        node: &Node,
        open: &Choices,
        _: &PackageResolutionStatistics,
    ) -> Self::Priority {
        Reverse(self.0.borrow_mut().priority(node, open))
    }

    fn should_cancel(&self) -> Result<()> {
        let run = self.0.borrow();
        if run.learned.allowance == Some(0) {
            return Err(Error::input("the search has read all that it may"));
        }
        Ok(())
    }

    fn choose_version(&self, node: &Node, open: &Choices) -> Result<Option<usize>> {
        let run = &mut *self.0.borrow_mut();
        let chosen = match node {
            Node::Package(name) | Node::Extra(name, _) | Node::Proxy(name, ..) => {
                run.choose_candidate(name, open)?
            }
            Node::Root => open.below(1).next(),
            Node::Family(_) => open.below(run.state.family_versions.len()).next(),
            Node::Lesson(at) => run.learned.lessons[*at]
                .versions()
                .find(|version| open.contains(version)),
            Node::Accelerator => run.choose_accelerator(open),
        };
        if let Some(chosen) = chosen {
            run.state.last_choice.insert(node.clone(), chosen);
        }
        Ok(chosen)
    }

    fn get_dependencies(
        &self,
        node: &Node,
        ordinal: &usize,
    ) -> Result<Dependencies<Node, Choices, usize>> {
        let run = &mut *self.0.borrow_mut();
        match run.edges(node, *ordinal) {
            Ok(edges) => {
                run.note_edges(node, *ordinal, &edges);
                Ok(Dependencies::Available(edges.into_iter().collect()))
            }
            Err(Rejection::Unusable(why)) => Ok(Dependencies::Unavailable(
                run.note_unusable(node, *ordinal, why)?,
            )),
            Err(Rejection::Error(error)) => Err(error),
        }
    }
}

impl Run<'_, '_> {
    fn choose_candidate(&mut self, name: &PackageName, open: &Choices) -> Result<Option<usize>> {
        let listing = self.catalog.listing(name)?;
        let ordinals = open.below(listing.candidates.len());
        let Some(chosen) = self
            .request
            .preferences
            .best(&listing, ordinals, &self.request.target)
        else {
            return Ok(None);
        };

        self.state
            .open
            .insert(name.clone(), Choices::singleton(chosen));
        let lookahead = Lookahead {
            catalog: self.catalog,
            request: self.request,
            learned: self.learned,
            listing: &listing,
            others: open.without(chosen),
        };
        lookahead.other_builds_of(&listing.candidates[chosen]);
        let tried = self.state.tried.entry(name.clone()).or_default();
        if tried.insert(listing.candidates[chosen].version.clone()) {
            lookahead.next_choices(name, chosen, tried.len());
        }
        Ok(Some(chosen))
    }

    fn choose_accelerator(&self, open: &Choices) -> Option<usize> {
        let options = open
            .below(self.accelerators.len())
            .map(|at| self.accelerators[at]);
        let preferred = Accelerator::preferred(options, &self.state.claims())?;
        self.accelerators
            .iter()
            .position(|option| *option == preferred)
    }

    fn note_edges(&mut self, node: &Node, ordinal: usize, edges: &Edges) {
        let mut next = Vec::new();
        for (dependency, _) in edges {
            if dependency.name().is_some() {
                self.discover(dependency);
                next.push(dependency.clone());
            } else if matches!(dependency, Node::Lesson(at) if self.learned.lessons[*at].is_inference())
            {
                next.push(dependency.clone());
            }
        }
        if let Node::Proxy(name, ..) = node {
            self.raise(name, Urgency::Pinned);
        }
        let declared = self.declarations.known(node, ordinal).cloned();
        for wanted in declared.iter().flat_map(|declared| &declared.requires) {
            self.note_requirement(wanted);
        }
        let release = declared.as_ref().and_then(|it| it.release.as_ref());
        let claim = release.and_then(|(candidate, _)| self.claim(candidate));
        self.state
            .consequences
            .insert((node.clone(), ordinal), Consequences { next, claim });
    }

    /// Returns what PubGrub is to call the reason.
    fn note_unusable(&mut self, node: &Node, ordinal: usize, why: Unusable) -> Result<usize> {
        if let Some(name) = node.name() {
            debug!(
                ?why,
                "passing over {name} {}",
                self.catalog.listing(name)?.candidates[ordinal].version
            );
            self.learned.note_unlisted(node, ordinal, &why);
        }
        self.state.unusable.push(why);
        Ok(self.state.unusable.len() - 1)
    }

    fn proposal(&self, selected: &BTreeMap<Node, usize>) -> Proposal {
        let mut packages: BTreeMap<&PackageName, Chosen> = BTreeMap::new();
        // Packages sort before their extras.
        for (node, &ordinal) in selected {
            let Some(Declared {
                release: Some((candidate, metadata)),
                requires,
                ..
            }) = self.declarations.known(node, ordinal).map(|it| &**it)
            else {
                continue;
            };
            let name = &candidate.name;
            let chosen = packages.entry(name).or_insert_with(|| Chosen {
                candidate: candidate.clone(),
                metadata: metadata.clone(),
                extras: Vec::new(),
                requires: Vec::new(),
                analysis: self.learned.wheel(name, ordinal).cloned(),
                ordinal,
            });
            chosen.requires.extend(
                requires
                    .iter()
                    .filter(|wanted| wanted.name != *name)
                    .cloned(),
            );
            if let Node::Extra(_, extra) = node {
                chosen.extras.push(extra.clone());
            }
        }
        Proposal {
            packages: packages.into_values().collect(),
            accelerator: self.accelerators[selected[&Node::Accelerator]],
        }
    }
}
