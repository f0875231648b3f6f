//! One PubGrub run over packages, extras, and virtual packages for the accelerator, families and lessons.
//!
//! PubGrub cannot say "conflicts with". A lesson is therefore a package with one version for each member,
//! and a matching candidate of member i depends on every version but i. When all members match, only
//! the lesson's escapes are left, each a further version that depends on what it takes.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pubgrub::{
    Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, VersionSet,
};

use super::catalog::Catalog;
use super::choices::Choices;
use super::declared::{Declarations, Declared};
use super::explain::explain;
use super::learned::Learned;
use super::lesson::{Escape, Member};
use super::lookahead::Lookahead;
use super::node::Node;
use super::precedence::DecisionPriority;
use super::priority::{Priority, is_one_release};
use super::refusal::{Refusal, Unusable};
use super::request::Request;
use super::run_state::RunState;
use super::solution::{Chosen, Proposal};
use crate::base::error::{Error, Result};
use crate::base::pep::{Metadata, PackageName, Requirement, Specifier};
use crate::model::accelerator::{Accelerator, Claim};
use crate::model::release::Candidate;
use crate::model::target::Rocm;

pub enum Attempt {
    Solved(Proposal),
    /// With the lessons that the proof uses.
    Refused(Refusal, BTreeSet<usize>),
    /// The run changed the order, or found more candidates to admit.
    Retry,
}

pub fn solve(
    catalog: &dyn Catalog,
    request: &Request,
    learned: &mut Learned,
    declarations: &mut Declarations<'_>,
) -> Result<Attempt> {
    let state = RefCell::new(State {
        learned,
        declarations,
        notes: RunState::default(),
    });
    let run = Run {
        catalog,
        request,
        accelerators: Accelerator::options(&request.target),
        state,
    };
    let outcome = pubgrub::resolve(&run, Node::Root, 0usize);
    let State {
        learned,
        declarations,
        notes,
    } = run.state.into_inner();
    let attempt = match outcome {
        _ if notes.must_restart => Attempt::Retry,
        Ok(selected) => {
            let selected: BTreeMap<Node, usize> = selected.into_iter().collect();
            let accelerator = run.accelerators[selected[&Node::Accelerator]];
            Attempt::Solved(Proposal {
                packages: picks(&selected, learned, declarations)?,
                accelerator,
            })
        }
        Err(PubGrubError::NoSolution(proof)) => {
            let (refusal, lessons) = explain(
                &proof,
                catalog,
                request,
                learned,
                declarations,
                &notes.unusable,
            )?;
            refusal
                .names()
                .for_each(|name| declarations.prereleases.admit_all(name));
            Attempt::Refused(refusal, lessons)
        }
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => return Err(source),
    };
    if declarations.prereleases.take_change() {
        declarations.forget();
        return Ok(Attempt::Retry);
    }
    Ok(attempt)
}

fn picks(
    selected: &BTreeMap<Node, usize>,
    learned: &Learned,
    declarations: &mut Declarations<'_>,
) -> Result<Vec<Chosen>> {
    let mut picks: BTreeMap<&PackageName, Chosen> = BTreeMap::new();
    // Packages sort before their extras.
    for (node, &ordinal) in selected {
        let (Some(name), Ok(declared)) = (node.name(), declarations.of(node, ordinal)?) else {
            continue;
        };
        let Some((candidate, metadata)) = declared.release.clone() else {
            continue;
        };
        let analysis = learned.wheel(name, ordinal).cloned();
        let chosen = picks.entry(name).or_insert(Chosen {
            candidate,
            metadata,
            extras: Vec::new(),
            requires: Vec::new(),
            analysis,
            ordinal,
        });
        chosen.requires.extend(
            declared
                .requires
                .iter()
                .filter(|requirement| requirement.name != *name)
                .cloned(),
        );
        if let Node::Extra(_, extra) = node {
            chosen.extras.push(extra.clone());
        }
    }
    Ok(picks.into_values().collect())
}

struct Run<'a, 'd> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    accelerators: Vec<Accelerator>,
    state: RefCell<State<'a, 'd>>,
}

struct State<'a, 'd> {
    learned: &'a mut Learned,
    declarations: &'a mut Declarations<'d>,
    notes: RunState,
}

type Edges = Vec<(Node, Choices)>;

impl DependencyProvider for Run<'_, '_> {
    type P = Node;
    type V = usize;
    type VS = Choices;
    type M = usize;
    type Err = Error;
    type Priority = Reverse<DecisionPriority>;

    fn prioritize(
        &self,
        node: &Node,
        open: &Choices,
        _: &PackageResolutionStatistics,
    ) -> Self::Priority {
        Reverse(match node {
            Node::Package(name) | Node::Extra(name, _) => {
                let listing = self.catalog.listing(name).unwrap_or_default();
                self.priority(&mut self.state.borrow_mut()).turn_of(
                    name,
                    matches!(node, Node::Package(_)),
                    &listing,
                    open,
                )
            }
            Node::Lesson(at) if open.count() == Some(1) => DecisionPriority::Forced(*at),
            Node::Lesson(at) => DecisionPriority::Lesson(*at),
            Node::Family(at) => DecisionPriority::Family(*at),
            Node::Root | Node::Accelerator => DecisionPriority::Accelerator,
        })
    }

    fn should_cancel(&self) -> Result<()> {
        match &*self.state.borrow() {
            state if state.notes.must_restart => Err(Error::input("the run is to be restarted")),
            state if state.learned.allowance == Some(0) => {
                Err(Error::input("the search has read all that it may"))
            }
            _ => Ok(()),
        }
    }

    fn choose_version(&self, node: &Node, open: &Choices) -> Result<Option<usize>> {
        let state = &mut *self.state.borrow_mut();
        let chosen = match node {
            Node::Package(name) | Node::Extra(name, _) => {
                self.choose_candidate(state, node, name, open)?
            }
            Node::Root => open.below(1).next(),
            Node::Family(_) => open.below(state.notes.family_versions.len()).next(),
            Node::Lesson(at) => state.learned.lessons[*at]
                .versions()
                .find(|version| open.contains(version)),
            Node::Accelerator => {
                let options = open
                    .below(self.accelerators.len())
                    .map(|at| self.accelerators[at]);
                let preferred = Accelerator::preferred(options, &state.notes.claims());
                self.accelerators
                    .iter()
                    .position(|option| Some(*option) == preferred)
            }
        };
        state
            .notes
            .last_choice
            .extend(chosen.map(|chosen| (node.clone(), chosen)));
        Ok(chosen)
    }

    fn get_dependencies(
        &self,
        node: &Node,
        ordinal: &usize,
    ) -> Result<Dependencies<Node, Choices, usize>> {
        let state = &mut *self.state.borrow_mut();
        let edges = match self.edges(state, node, *ordinal)? {
            Ok(edges) => edges,
            Err(reason) => {
                if let (
                    Some(user),
                    Unusable::NothingFits {
                        requirement,
                        is_unknown: true,
                        ..
                    },
                ) = (node.name(), &reason)
                {
                    let newest = state
                        .learned
                        .unlisted
                        .entry((requirement.name.clone(), user.clone()))
                        .or_default();
                    *newest = (*newest).max(*ordinal);
                }
                state.notes.unusable.push(reason);
                return Ok(Dependencies::Unavailable(state.notes.unusable.len() - 1));
            }
        };
        node.name()
            .inspect(|name| self.priority(state).count_conflicts(name, &edges));
        for name in edges.iter().filter_map(|(node, _)| node.name()) {
            let next = state.notes.discovered.len();
            state.notes.discovered.entry(name.clone()).or_insert(next);
        }
        let brings_packages = |node: &&Node| {
            node.name().is_some()
                || matches!(node, Node::Lesson(at) if state.learned.lessons[*at].is_inference())
        };
        let next = edges
            .iter()
            .map(|(node, _)| node)
            .filter(brings_packages)
            .cloned()
            .collect();
        let release = state
            .declarations
            .known(node, *ordinal)
            .and_then(|declared| declared.release.as_ref());
        state.notes.leads_to.insert(
            (node.clone(), *ordinal),
            (
                next,
                release.and_then(|(candidate, _)| self.claim(candidate)),
            ),
        );
        Ok(Dependencies::Available(edges.into_iter().collect()))
    }
}

impl Run<'_, '_> {
    fn priority<'s>(&'s self, State { learned, notes, .. }: &'s mut State<'_, '_>) -> Priority<'s> {
        Priority {
            request: self.request,
            learned,
            notes,
        }
    }

    fn choose_candidate(
        &self,
        state: &mut State<'_, '_>,
        node: &Node,
        name: &PackageName,
        open: &Choices,
    ) -> Result<Option<usize>> {
        let (listing, notes) = (self.catalog.listing(name)?, &mut state.notes);
        let best = |among: &Choices| {
            self.request.preferences.best(
                &listing,
                among.below(listing.candidates.len()),
                &self.request.target,
            )
        };
        // An extra follows its package.
        let base = notes
            .open
            .get(name)
            .filter(|_| matches!(node, Node::Extra(..)));
        let Some(chosen) = base
            .and_then(|base| best(&base.intersection(open)))
            .or_else(|| best(open))
        else {
            return Ok(None);
        };
        notes.open.insert(name.clone(), Choices::singleton(chosen));
        notes
            .decided
            .extend((!notes.tried.contains_key(name)).then(|| name.clone()));
        if matches!(node, Node::Package(_)) {
            match is_one_release(&listing, open) {
                true => notes.had_no_choice.insert(name.clone()),
                false => notes.had_no_choice.remove(name),
            };
        }

        let others = open.intersection(&Choices::singleton(chosen).complement());
        let ahead = Lookahead {
            catalog: self.catalog,
            request: self.request,
            learned: state.learned,
            listing: &listing,
            others,
        };
        ahead.other_builds_of(&listing.candidates[chosen]);
        let tried = notes.tried.entry(name.clone()).or_default();
        if tried.insert(listing.candidates[chosen].version.clone()) {
            ahead.next_choices(name, chosen, tried.len());
        }
        Ok(Some(chosen))
    }

    fn claim(&self, candidate: &Candidate) -> Option<Claim> {
        Claim::of(
            &candidate.name,
            &candidate.version,
            &self.request.knowledge.projects,
        )
    }

    fn accelerators_where(&self, is_allowed: impl Fn(Accelerator) -> bool) -> (Node, Choices) {
        (
            Node::Accelerator,
            (0..self.accelerators.len())
                .filter(|at| is_allowed(self.accelerators[*at]))
                .collect(),
        )
    }

    fn edges(
        &self,
        state: &mut State<'_, '_>,
        node: &Node,
        ordinal: usize,
    ) -> Result<Result<Edges, Unusable>> {
        let declared = match node {
            Node::Lesson(at) => return self.edges_of_lesson(state, *at, ordinal),
            Node::Accelerator | Node::Family(_) => return Ok(Ok(Vec::new())),
            Node::Package(name) if self.is_source_under_demand(name, ordinal)? => {
                return Ok(Err(Unusable::LessToCheck));
            }
            _ => match state.declarations.of(node, ordinal)? {
                Ok(declared) => declared,
                Err(reason) => return Ok(Err(reason)),
            },
        };
        let own = match (node, &declared.release) {
            (Node::Extra(name, _), _) => Ok(vec![(
                Node::Package(name.clone()),
                Choices::singleton(ordinal),
            )]),
            (_, Some((candidate, metadata))) => {
                state.learned.see(&candidate.name, ordinal, metadata);
                self.read_if_wanted(state, candidate, metadata, ordinal, &declared)?
                    .and_then(|()| self.edges_by_name(state, candidate))
            }
            _ => Ok(vec![self.accelerators_where(|_| true)]),
        };
        let with_lessons = |own: Edges| {
            Ok([
                declared.edges.clone(),
                own,
                self.edges_to_lessons(state, node, ordinal, &declared)?,
            ]
            .concat())
        };
        Ok(own.and_then(with_lessons))
    }

    /// Such an archive meets no demand, and need not be fetched to tell.
    fn is_source_under_demand(&self, name: &PackageName, ordinal: usize) -> Result<bool> {
        Ok(self.request.demands.iter().any(|(of, _)| of == name)
            && !self.catalog.listing(name)?.candidates[ordinal]
                .file
                .is_wheel())
    }

    /// Reads a candidate if the request makes demands of it, or if it is watched and its metadata does not rule it out already.
    fn read_if_wanted(
        &self,
        state: &mut State<'_, '_>,
        candidate: &Candidate,
        metadata: &Metadata,
        ordinal: usize,
        declared: &Declared,
    ) -> Result<Result<(), Unusable>> {
        let name = &candidate.name;
        let mut demands = self
            .request
            .demands
            .iter()
            .filter(|(of, _)| of == name)
            .peekable();
        let may_fit = |(node, choices): &(Node, Choices)| {
            node.name()
                .and_then(|name| state.notes.open.get(name))
                .is_none_or(|open| !open.is_disjoint(choices))
        };
        if demands.peek().is_some()
            || state.learned.is_watched(name) && declared.edges.iter().all(may_fit)
        {
            let wheel = self
                .catalog
                .analysis_at(candidate, state.learned.first_look(name, self.request))?;
            let wheel = state.learned.keep(name, ordinal, wheel);
            if !demands.all(|(_, demand)| self.request.is_met(demand, &wheel, metadata)) {
                return Ok(Err(Unusable::LessToCheck));
            }
        }
        Ok(Ok(()))
    }

    /// Its family, and the accelerators that its claim leaves.
    fn edges_by_name(
        &self,
        state: &mut State<'_, '_>,
        candidate: &Candidate,
    ) -> Result<Edges, Unusable> {
        let mut edges = Vec::new();
        if let Some(family) = self
            .request
            .knowledge
            .projects
            .family(candidate.name.as_str())
        {
            let (public, versions) = (
                candidate.version.clone().without_local(),
                &mut state.notes.family_versions,
            );
            let known = versions.iter().position(|version| *version == public);
            versions.extend(known.is_none().then_some(public));
            edges.push((
                Node::Family(family),
                Choices::singleton(known.unwrap_or(versions.len() - 1)),
            ));
        }
        if let Some(label) = Rocm::of(&candidate.version) {
            if edges
                .push_mut(self.accelerators_where(|option| option.suits_rocm_label(label)))
                .1
                == Choices::empty()
            {
                return Err(Unusable::Accelerator);
            }
        } else if let Some(claim) = self.claim(candidate) {
            let edge = edges.push_mut(
                self.accelerators_where(|option| claim.allows(option, &self.request.target)),
            );
            if edge.1 == Choices::empty() {
                return Err(Unusable::Accelerator);
            }
        }
        Ok(edges)
    }

    fn edges_to_lessons(
        &self,
        state: &mut State<'_, '_>,
        node: &Node,
        ordinal: usize,
        declared: &Declared,
    ) -> Result<Edges, Unusable> {
        let Some((candidate, metadata)) = &declared.release else {
            return Ok(Vec::new());
        };
        let (wheel, declarations) = (
            state.learned.wheel(&candidate.name, ordinal).cloned(),
            &state.declarations,
        );
        let is_match = |member: &Member| {
            member.matches(
                &candidate.version,
                &declarations.with_extras(metadata, &member.extras),
                wheel.as_deref(),
                &self.request.knowledge,
            )
        };
        let matches = state.learned.matches(node, ordinal, is_match);
        let edge = |(at, place): (usize, usize)| {
            let others: Choices = state.learned.lessons[at]
                .versions()
                .filter(|version| *version != place)
                .collect();
            if others == Choices::empty() {
                Err(Unusable::Lesson(at))
            } else {
                Ok((Node::Lesson(at), others))
            }
        };
        matches.into_iter().map(edge).collect()
    }

    fn edges_of_lesson(
        &self,
        state: &mut State<'_, '_>,
        at: usize,
        version: usize,
    ) -> Result<Result<Edges, Unusable>> {
        let lesson = &state.learned.lessons[at];
        match version
            .checked_sub(lesson.members.len())
            .map(|escape| &lesson.escapes[escape])
        {
            None => Ok(Ok(Vec::new())),
            Some(Escape::On(kinds)) => {
                Ok(Ok(vec![self.accelerators_where(|option| {
                    kinds.contains(&option.kind())
                })]))
            }
            Some(Escape::Unlike(bystander)) => Ok(Ok(vec![(
                Node::Package(bystander.name.clone()),
                bystander.unlike().collect(),
            )])),
            Some(Escape::With(project)) => {
                let requirement = state
                    .declarations
                    .overridden(&Requirement::new(project.clone(), Specifier::default()));
                state.declarations.edges(&[requirement])
            }
        }
    }
}
