//! One run of PubGrub. It asks which node to decide next, which version to try, and what that depends on.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pubgrub::{
    Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, VersionSet,
};
use tracing::{debug, debug_span};

use super::catalog::Catalog;
use super::choices::Choices;
use super::declared::{Declarations, Declared, Edges, Rejection};
use super::edges::Run;
use super::explain::explain;
use super::learned::Learned;
use super::lookahead::Lookahead;
use super::node::Node;
use super::priority::{DecisionPriority, is_one_release};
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
    /// The run changed the order, or found more candidates to admit.
    Retry,
}

pub fn solve(
    catalog: &dyn Catalog,
    request: &Request,
    learned: &mut Learned,
    declarations: &mut Declarations<'_>,
) -> Result<Attempt> {
    let _span = debug_span!("pubgrub").entered();
    let accelerators = Accelerator::options(&request.target);
    let run = Run {
        catalog,
        request,
        accelerators,
        learned,
        declarations,
        state: RunState::default(),
    };
    let provider = Provider(RefCell::new(run));
    let outcome = pubgrub::resolve(&provider, Node::Root, 0usize);
    let run = provider.0.into_inner();
    let attempt = match outcome {
        _ if run.state.must_restart => Attempt::Retry,
        Ok(selected) => Attempt::Solved(run.proposal(&selected.into_iter().collect())),
        Err(PubGrubError::NoSolution(proof)) => {
            let (refusal, lessons) = explain(&proof, &run)?;
            for name in refusal.names() {
                run.declarations.prereleases.admit_all(name);
            }
            Attempt::Refused { refusal, lessons }
        }
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => return Err(source),
    };
    if run.declarations.prereleases.take_change() {
        run.declarations.forget();
        return Ok(Attempt::Retry);
    }
    Ok(attempt)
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
        if run.state.must_restart {
            return Err(Error::input("the run is to be restarted"));
        }
        if run.learned.allowance == Some(0) {
            return Err(Error::input("the search has read all that it may"));
        }
        Ok(())
    }

    fn choose_version(&self, node: &Node, open: &Choices) -> Result<Option<usize>> {
        let run = &mut *self.0.borrow_mut();
        let chosen = match node {
            Node::Package(name) | Node::Extra(name, _) => run.choose_candidate(node, name, open)?,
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
    fn choose_candidate(
        &mut self,
        node: &Node,
        name: &PackageName,
        open: &Choices,
    ) -> Result<Option<usize>> {
        let listing = self.catalog.listing(name)?;
        let mut among = open.clone();
        // An extra follows its package.
        if let (Node::Extra(..), Some(of_package)) = (node, self.state.open.get(name))
            && !of_package.is_disjoint(open)
        {
            among = of_package.intersection(open);
        }
        let ordinals = among.below(listing.candidates.len());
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
        self.state.decided.insert(name.clone());
        if let Node::Package(_) = node {
            if is_one_release(&listing, open) {
                self.state.had_no_choice.insert(name.clone());
            } else {
                self.state.had_no_choice.remove(name);
            }
        }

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
        if let Some(name) = node.name() {
            self.count_conflicts(name, edges);
        }
        let mut next = Vec::new();
        for (dependency, _) in edges {
            if let Some(name) = dependency.name() {
                self.state.discovered.insert(name.clone());
                next.push(dependency.clone());
            } else if matches!(dependency, Node::Lesson(at) if self.learned.lessons[*at].is_inference())
            {
                next.push(dependency.clone());
            }
        }
        let release = self
            .declarations
            .known(node, ordinal)
            .and_then(|declared| declared.release.as_ref());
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
            if let Unusable::NothingFits {
                requirement,
                is_unknown: true,
                ..
            } = &why
            {
                let newest = self
                    .learned
                    .unlisted
                    .entry((requirement.name.clone(), name.clone()))
                    .or_default();
                *newest = ordinal.max(*newest);
            }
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
            }) = self.declarations.known(node, ordinal)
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
