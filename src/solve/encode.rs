//! One PubGrub run over packages, extras, and virtual packages for the accelerator, families and lessons.
//!
//! PubGrub cannot say "conflicts with". A lesson is therefore a package with one version for each member,
//! and a matching candidate of member i depends on every version but i. When all members match, only
//! the lesson's escapes are left, each a further version that depends on what it takes.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use pubgrub::{Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, VersionSet};

use super::catalog::Catalog;
use super::choices::Choices;
use super::declared::{Declarations, Declared};
use super::explain::explain;
use super::learned::Learned;
use super::lesson::{Escape, Member};
use super::lookahead::Lookahead;
use super::node::Node;
use super::refusal::{Refusal, Unusable};
use super::request::Request;
use super::solution::{Chosen, Proposal};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::link::Answer;
use crate::model::accelerator::{Accelerator, Claim};
use crate::model::release::Candidate;

pub enum Attempt {
    Solved(Proposal),
    /// With the lessons that the proof uses.
    Refused(Refusal, BTreeSet<usize>),
    /// The run found more candidates to admit.
    Retry,
}

pub fn solve(
    catalog: &dyn Catalog,
    request: &Request,
    learned: &mut Learned,
    declarations: &mut Declarations<'_>,
) -> Result<Attempt> {
    let admitted = declarations.sources_admitted();
    let state = RefCell::new(State { learned, declarations, notes: Notes::default() });
    let run = Run { catalog, request, accelerators: Accelerator::options(&request.target), state };
    let outcome = pubgrub::resolve(&run, Node::Root, 0usize);
    let State { learned, declarations, notes } = run.state.into_inner();
    match outcome {
        Ok(selected) => {
            let selected: BTreeMap<Node, usize> = selected.into_iter().collect();
            let accelerator = run.accelerators[selected[&Node::Accelerator]];
            Ok(Attempt::Solved(Proposal { packages: picks(&selected, learned, declarations)?, accelerator }))
        }
        Err(PubGrubError::NoSolution(_)) if declarations.sources_admitted() > admitted => {
            declarations.forget();
            Ok(Attempt::Retry)
        }
        Err(PubGrubError::NoSolution(proof)) => {
            let (refusal, lessons) = explain(&proof, catalog, request, learned, declarations, &notes.unusable)?;
            Ok(Attempt::Refused(refusal, lessons))
        }
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => Err(source),
    }
}

fn picks(
    selected: &BTreeMap<Node, usize>,
    learned: &Learned,
    declarations: &mut Declarations<'_>,
) -> Result<Vec<Chosen>> {
    let mut picks: BTreeMap<&PackageName, Chosen> = BTreeMap::new();
    // Packages sort before their extras.
    for (node, &ordinal) in selected {
        let (Some(name), Ok(declared)) = (node.name(), declarations.of(node, ordinal)?) else { continue };
        let Some((candidate, metadata)) = declared.release.clone() else { continue };
        let analysis = learned.wheel(name, ordinal).cloned();
        let chosen = picks.entry(name).or_insert(Chosen {
            candidate,
            metadata,
            extras: Vec::new(),
            requires: Vec::new(),
            analysis,
            ordinal,
        });
        chosen.requires.extend(declared.requires.iter().filter(|requirement| requirement.name != *name).cloned());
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
    notes: Notes,
}

/// PubGrub does not show its partial solution, so this follows it.
#[derive(Default)]
struct Notes {
    /// PubGrub's reasons are positions in this list.
    unusable: Vec<Unusable>,
    discovered: HashMap<PackageName, usize>,
    /// What each package may still be, as far as PubGrub has told.
    open: HashMap<PackageName, Choices>,
    tried: HashMap<PackageName, BTreeSet<Version>>,
    family_versions: Vec<Version>,
    last_choice: HashMap<Node, usize>,
    /// For each candidate, the nodes through which it brings packages in, and its claim.
    leads_to: HashMap<(Node, usize), (Vec<Node>, Option<Claim>)>,
}

impl Notes {
    /// The claims of the packages that are in the partial solution now.
    fn claims(&self) -> Vec<Claim> {
        let (mut open, mut seen, mut claims) = (vec![&Node::Root], HashSet::new(), Vec::new());
        while let Some(node) = open.pop() {
            let known = self.last_choice.get(node).and_then(|ordinal| self.leads_to.get(&(node.clone(), *ordinal)));
            if let Some((next, claim)) = known.filter(|_| seen.insert(node)) {
                open.extend(next);
                claims.extend(claim);
            }
        }
        claims
    }
}

/// The order in which nodes are decided.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// A lesson with one way left. If that adds a project, the project gets its usual turn.
    Forced(usize),
    /// Upgrades, then pins, then requested and linked packages by rank, then the rest as they were found.
    Package {
        is_not_upgraded: bool,
        is_not_pinned: bool,
        is_obscure: bool,
        rank: u32,
        is_indirect: bool,
        found: usize,
        is_base: bool,
    },
    Family(usize),
    Accelerator,
    Lesson(usize),
}

type Edges = Vec<(Node, Choices)>;

impl DependencyProvider for Run<'_, '_> {
    type P = Node;
    type V = usize;
    type VS = Choices;
    type M = usize;
    type Err = Error;
    type Priority = Reverse<Turn>;

    fn prioritize(&self, node: &Node, open: &Choices, _: &PackageResolutionStatistics) -> Self::Priority {
        Reverse(match node {
            Node::Package(name) | Node::Extra(name, _) => self.turn_of(name, matches!(node, Node::Package(_)), open),
            Node::Lesson(at) if open.count() == Some(1) => Turn::Forced(*at),
            Node::Lesson(at) => Turn::Lesson(*at),
            Node::Family(at) => Turn::Family(*at),
            Node::Root | Node::Accelerator => Turn::Accelerator,
        })
    }

    fn choose_version(&self, node: &Node, open: &Choices) -> Result<Option<usize>> {
        let state = &mut *self.state.borrow_mut();
        let chosen = match node {
            Node::Package(name) | Node::Extra(name, _) => self.choose_candidate(state, node, name, open)?,
            Node::Root => open.below(1).next(),
            Node::Family(_) => open.below(state.notes.family_versions.len()).next(),
            Node::Lesson(at) => state.learned.lessons[*at].versions().find(|version| open.contains(version)),
            Node::Accelerator => {
                let options = open.below(self.accelerators.len()).map(|at| self.accelerators[at]);
                let preferred = Accelerator::preferred(options, &state.notes.claims());
                self.accelerators.iter().position(|option| Some(*option) == preferred)
            }
        };
        state.notes.last_choice.extend(chosen.map(|chosen| (node.clone(), chosen)));
        Ok(chosen)
    }

    fn get_dependencies(&self, node: &Node, ordinal: &usize) -> Result<Dependencies<Node, Choices, usize>> {
        let state = &mut *self.state.borrow_mut();
        let edges = match self.edges(state, node, *ordinal)? {
            Ok(edges) => edges,
            Err(reason) => {
                state.notes.unusable.push(reason);
                return Ok(Dependencies::Unavailable(state.notes.unusable.len() - 1));
            }
        };
        for name in edges.iter().filter_map(|(node, _)| node.name()) {
            let next = state.notes.discovered.len();
            state.notes.discovered.entry(name.clone()).or_insert(next);
        }
        let brings_packages = |node: &&Node| {
            node.name().is_some() || matches!(node, Node::Lesson(at) if state.learned.lessons[*at].is_inference())
        };
        let next = edges.iter().map(|(node, _)| node).filter(brings_packages).cloned().collect();
        let release = state.declarations.known(node, *ordinal).and_then(|declared| declared.release.as_ref());
        state
            .notes
            .leads_to
            .insert((node.clone(), *ordinal), (next, release.and_then(|(candidate, _)| self.claim(candidate))));
        Ok(Dependencies::Available(edges.into_iter().collect()))
    }
}

impl Run<'_, '_> {
    fn turn_of(&self, name: &PackageName, is_base: bool, open: &Choices) -> Turn {
        let (State { learned, notes, .. }, preferences) = (&mut *self.state.borrow_mut(), &self.request.preferences);
        if is_base {
            notes.open.insert(name.clone(), open.clone());
        }
        let keeps_pin = || {
            self.catalog.listing(name).is_ok_and(|listing| {
                open.below(listing.candidates.len()).any(|at| preferences.is_pinned_release(&listing.candidates[at]))
            })
        };
        let is_requested = self.request.requirement(name).is_some();
        let is_prominent = is_requested || learned.ranks.is_linked(name);
        Turn::Package {
            is_not_upgraded: !preferences.upgrade.contains(name),
            is_not_pinned: !(preferences.pins.contains_key(name) && keeps_pin()),
            is_obscure: !is_prominent,
            rank: if is_prominent { learned.ranks.rank(name, &self.request.knowledge.projects) } else { 0 },
            is_indirect: !is_requested,
            found: notes.discovered.get(name).copied().unwrap_or(usize::MAX),
            is_base,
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
            self.request.preferences.best(&listing, among.below(listing.candidates.len()), &self.request.target)
        };
        // An extra follows its package.
        let base = notes.open.get(name).filter(|_| matches!(node, Node::Extra(..)));
        let Some(chosen) = base.and_then(|base| best(&base.intersection(open))).or_else(|| best(open)) else {
            return Ok(None);
        };
        notes.open.insert(name.clone(), Choices::singleton(chosen));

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
            ahead.next_choices(name, tried.len());
        }
        Ok(Some(chosen))
    }

    fn claim(&self, candidate: &Candidate) -> Option<Claim> {
        Claim::of(&candidate.name, &candidate.version, &self.request.knowledge.projects)
    }

    fn accelerators_where(&self, is_allowed: impl Fn(Accelerator) -> bool) -> (Node, Choices) {
        (Node::Accelerator, (0..self.accelerators.len()).filter(|at| is_allowed(self.accelerators[*at])).collect())
    }

    fn edges(&self, state: &mut State<'_, '_>, node: &Node, ordinal: usize) -> Result<Result<Edges, Unusable>> {
        let declared = match node {
            Node::Lesson(at) => return self.edges_of_lesson(state, *at, ordinal),
            Node::Accelerator | Node::Family(_) => return Ok(Ok(Vec::new())),
            _ => match state.declarations.of(node, ordinal)? {
                Ok(declared) => declared,
                Err(reason) => return Ok(Err(reason)),
            },
        };
        let own = match (node, &declared.release) {
            (Node::Extra(name, _), _) => Ok(vec![(Node::Package(name.clone()), Choices::singleton(ordinal))]),
            (_, Some((candidate, metadata))) => {
                state.learned.see(&candidate.name, ordinal, metadata);
                self.read_if_wanted(state, candidate, ordinal, &declared)?
                    .and_then(|()| self.edges_by_name(state, candidate))
            }
            _ => Ok(vec![self.accelerators_where(|_| true)]),
        };
        let with_lessons = |own: Edges| {
            Ok([declared.edges.clone(), own, self.edges_to_lessons(state, node, ordinal, &declared)?].concat())
        };
        Ok(own.and_then(with_lessons))
    }

    /// Reads a candidate if the request makes demands of it, or if it is watched and its metadata does not rule it out already.
    fn read_if_wanted(
        &self,
        state: &mut State<'_, '_>,
        candidate: &Candidate,
        ordinal: usize,
        declared: &Declared,
    ) -> Result<Result<(), Unusable>> {
        let name = &candidate.name;
        let mut demands = self.request.demands.iter().filter(|(of, _)| of == name).peekable();
        let may_fit = |(node, choices): &(Node, Choices)| {
            node.name().and_then(|name| state.notes.open.get(name)).is_none_or(|open| !open.is_disjoint(choices))
        };
        if demands.peek().is_some() || state.learned.is_watched(name) && declared.edges.iter().all(may_fit) {
            let wheel = self.catalog.analysis(candidate)?;
            state.learned.keep(name, ordinal, wheel.clone());
            if demands.any(|(_, question)| question.ask_wheel(&wheel, &self.request.knowledge) != Answer::Yes) {
                return Ok(Err(Unusable::Metadata("it lacks the native code that other releases have".to_owned())));
            }
        }
        Ok(Ok(()))
    }

    /// Its family, and the accelerators that its claim leaves.
    fn edges_by_name(&self, state: &mut State<'_, '_>, candidate: &Candidate) -> Result<Edges, Unusable> {
        let mut edges = Vec::new();
        if let Some(family) = self.request.knowledge.projects.family(candidate.name.as_str()) {
            let (public, versions) = (candidate.version.clone().without_local(), &mut state.notes.family_versions);
            let known = versions.iter().position(|version| *version == public);
            versions.extend(known.is_none().then_some(public));
            edges.push((Node::Family(family), Choices::singleton(known.unwrap_or(versions.len() - 1))));
        }
        if let Some(claim) = self.claim(candidate) {
            let edge = edges.push_mut(self.accelerators_where(|option| claim.allows(option, &self.request.target)));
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
        let Some((candidate, metadata)) = &declared.release else { return Ok(Vec::new()) };
        let (wheel, declarations) = (state.learned.wheel(&candidate.name, ordinal).cloned(), &state.declarations);
        let is_match = |member: &Member| {
            member.matches(
                &declarations.with_extras(metadata, &member.extras),
                wheel.as_deref(),
                &self.request.knowledge,
            )
        };
        let matches = state.learned.matches(node, ordinal, is_match);
        let edge = |(at, place): (usize, usize)| {
            let others: Choices = state.learned.lessons[at].versions().filter(|version| *version != place).collect();
            if others == Choices::empty() { Err(Unusable::Lesson(at)) } else { Ok((Node::Lesson(at), others)) }
        };
        matches.into_iter().map(edge).collect()
    }

    fn edges_of_lesson(&self, state: &mut State<'_, '_>, at: usize, version: usize) -> Result<Result<Edges, Unusable>> {
        let lesson = &state.learned.lessons[at];
        match version.checked_sub(lesson.members.len()).map(|escape| &lesson.escapes[escape]) {
            None => Ok(Ok(Vec::new())),
            Some(Escape::On(kinds)) => Ok(Ok(vec![self.accelerators_where(|option| kinds.contains(&option.kind()))])),
            Some(Escape::Unlike(bystander)) => {
                Ok(Ok(vec![(Node::Package(bystander.name.clone()), bystander.unlike().collect())]))
            }
            Some(Escape::With(project)) => {
                let requirement =
                    state.declarations.overridden(&Requirement::new(project.clone(), Specifier::default()));
                state.declarations.edges(&[requirement])
            }
        }
    }
}
