//! One PubGrub run over packages, extras, and virtual packages for CUDA, families and lessons.
//!
//! PubGrub cannot say "conflicts with". A lesson of n members is therefore a package with n versions,
//! and a matching candidate of member i depends on every version but i. Only when all members match
//! is none left, so nothing is ever forced to be installed.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::rc::Rc;

use pubgrub::{Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, VersionSet};

use super::choices::Choices;
use super::declared::{Declarations, Declared};
use super::lesson::Learned;
use super::lookahead::Lookahead;
use super::refusal::{self, Refusal, Unusable};
use super::{Catalog, Chosen, Request};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier, Version};
use crate::link::cuda;
use crate::model::knowledge::projects;
use crate::model::target::CudaVersion;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Node {
    Root,
    Package(PackageName),
    Extra(PackageName, ExtraName),
    /// Its versions are positions in `cuda::options`.
    Cuda,
    Family(usize),
    Lesson(usize),
}

impl Node {
    pub fn name(&self) -> Option<&PackageName> {
        match self {
            Self::Package(name) | Self::Extra(name, _) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

pub enum Attempt {
    Solved(Vec<Chosen>),
    Refused(Refusal),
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
    let run = Run {
        catalog,
        request,
        cuda_options: cuda::options(&request.target).collect(),
        state: RefCell::new(State::new(learned, declarations)),
    };
    let outcome = pubgrub::resolve(&run, Node::Root, 0usize);
    let State { learned, declarations, unusable, .. } = run.state.into_inner();
    match outcome {
        Ok(selected) => {
            let selected: BTreeMap<Node, usize> = selected.into_iter().collect();
            picks(&selected, learned, declarations).map(Attempt::Solved)
        }
        Err(PubGrubError::NoSolution(_)) if declarations.sources_admitted() > admitted => {
            declarations.forget();
            Ok(Attempt::Retry)
        }
        Err(PubGrubError::NoSolution(proof)) => {
            refusal::explain(&proof, catalog, request, learned, declarations, &unusable).map(Attempt::Refused)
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
        let analysis = learned.read.get(&(name.clone(), ordinal)).cloned();
        let chosen =
            picks.entry(name).or_insert(Chosen { candidate, metadata, requires: Vec::new(), analysis, ordinal });
        chosen.requires.extend(declared.requires.iter().filter(|requirement| requirement.name != *name).cloned());
    }
    Ok(picks.into_values().collect())
}

struct Run<'a, 'd> {
    catalog: &'a dyn Catalog,
    request: &'a Request,
    cuda_options: Vec<Option<CudaVersion>>,
    state: RefCell<State<'a, 'd>>,
}

struct State<'a, 'd> {
    learned: &'a mut Learned,
    declarations: &'a mut Declarations<'d>,
    /// PubGrub's reasons are positions in this list.
    unusable: Vec<Unusable>,
    discovered: HashMap<PackageName, usize>,
    /// What each package may still be, as far as PubGrub has told. It steers extras to their package.
    open: HashMap<PackageName, Choices>,
    tried: HashMap<PackageName, BTreeSet<Version>>,
    family_versions: Vec<Version>,
}

impl<'a, 'd> State<'a, 'd> {
    fn new(learned: &'a mut Learned, declarations: &'a mut Declarations<'d>) -> Self {
        Self {
            learned,
            declarations,
            unusable: Vec::new(),
            discovered: HashMap::new(),
            open: HashMap::new(),
            tried: HashMap::new(),
            family_versions: Vec::new(),
        }
    }
}

type Edges = Vec<(Node, Choices)>;

impl DependencyProvider for Run<'_, '_> {
    type P = Node;
    type V = usize;
    type VS = Choices;
    type M = usize;
    type Err = Error;
    type Priority = Reverse<(u8, bool, u32, bool, usize, bool)>;

    /// Upgrades, then pins, then requested and linked packages by rank, then the rest as they were found.
    fn prioritize(&self, node: &Node, open: &Choices, _: &PackageResolutionStatistics) -> Self::Priority {
        let name = match node {
            Node::Package(name) | Node::Extra(name, _) => name,
            Node::Lesson(at) => return Reverse((4, false, 0, false, *at, false)),
            _ => return Reverse((5, false, 0, false, 0, false)),
        };
        let (state, preferences) = (&mut *self.state.borrow_mut(), &self.request.preferences);
        let is_base = matches!(node, Node::Package(_));
        if is_base {
            state.open.insert(name.clone(), open.clone());
        }
        let keeps_pin = || {
            self.catalog.listing(name).is_ok_and(|listing| {
                open.below(listing.candidates.len()).any(|at| preferences.is_pinned_release(&listing.candidates[at]))
            })
        };
        let class = match () {
            () if preferences.upgrade.contains(name) => 0,
            () if preferences.pins.contains_key(name) && keeps_pin() => 1,
            () => 2,
        };
        let is_requested = self.request.requirement(name).is_some();
        let is_prominent = is_requested || state.learned.ranks.is_linked(name);
        let rank = if is_prominent { state.learned.ranks.rank(name) } else { 0 };
        Reverse((
            class,
            !is_prominent,
            rank,
            !is_requested,
            state.discovered.get(name).copied().unwrap_or(usize::MAX),
            is_base,
        ))
    }

    fn choose_version(&self, node: &Node, open: &Choices) -> Result<Option<usize>> {
        let state = &mut *self.state.borrow_mut();
        let name = match node {
            Node::Package(name) | Node::Extra(name, _) => name,
            Node::Root => return Ok(open.below(1).next()),
            Node::Cuda => return Ok(open.below(self.cuda_options.len()).next()),
            Node::Family(_) => return Ok(open.below(state.family_versions.len()).next()),
            Node::Lesson(at) => return Ok(open.below(state.learned.lessons[*at].members.len() + 1).next()),
        };
        let listing = self.catalog.listing(name)?;
        let best = |among: &Choices| {
            self.request.preferences.best(&listing, among.below(listing.candidates.len()), &self.request.target)
        };
        let with_base = state
            .open
            .get(name)
            .filter(|_| matches!(node, Node::Extra(..)))
            .and_then(|base| best(&base.intersection(open)));
        let Some(chosen) = with_base.or_else(|| best(open)) else { return Ok(None) };
        state.open.insert(name.clone(), Choices::singleton(chosen));

        let others = open.intersection(&Choices::singleton(chosen).complement());
        let ahead = Lookahead {
            catalog: self.catalog,
            request: self.request,
            learned: state.learned,
            listing: &listing,
            others,
        };
        ahead.other_builds_of(&listing.candidates[chosen]);
        let tried = state.tried.entry(name.clone()).or_default();
        if tried.insert(listing.candidates[chosen].version.clone()) {
            ahead.next_choices(name, tried.len());
        }
        Ok(Some(chosen))
    }

    fn get_dependencies(&self, node: &Node, ordinal: &usize) -> Result<Dependencies<Node, Choices, usize>> {
        let state = &mut *self.state.borrow_mut();
        match self.edges(state, node, *ordinal)? {
            Ok(edges) => {
                for name in edges.iter().filter_map(|(node, _)| node.name()) {
                    let next = state.discovered.len();
                    state.discovered.entry(name.clone()).or_insert(next);
                }
                Ok(Dependencies::Available(edges.into_iter().collect()))
            }
            Err(reason) => {
                state.unusable.push(reason);
                Ok(Dependencies::Unavailable(state.unusable.len() - 1))
            }
        }
    }
}

impl Run<'_, '_> {
    fn edges(&self, state: &mut State<'_, '_>, node: &Node, ordinal: usize) -> Result<Result<Edges, Unusable>> {
        let declared = match node {
            Node::Lesson(at) if ordinal == state.learned.lessons[*at].members.len() => return inferred(state, *at),
            Node::Cuda | Node::Family(_) | Node::Lesson(_) => return Ok(Ok(Vec::new())),
            _ => match state.declarations.of(node, ordinal)? {
                Ok(declared) => declared,
                Err(reason) => return Ok(Err(reason)),
            },
        };
        let more = match node {
            Node::Package(name) => self.edges_from_facts(state, name, ordinal, &declared)?,
            Node::Extra(name, _) => Ok(vec![(Node::Package(name.clone()), Choices::singleton(ordinal))]),
            _ => Ok(Vec::new()),
        };
        Ok(more.map(|more| declared.edges.iter().cloned().chain(more).collect()))
    }

    /// A candidate's family, its CUDA versions and the lessons that it matches.
    fn edges_from_facts(
        &self,
        state: &mut State<'_, '_>,
        name: &PackageName,
        ordinal: usize,
        declared: &Rc<Declared>,
    ) -> Result<Result<Edges, Unusable>> {
        let Some((candidate, _)) = &declared.release else { return Ok(Ok(Vec::new())) };
        let key = (name.clone(), ordinal);
        let must_have_code = self.request.must_have_code.contains(name);
        if (must_have_code || state.learned.watched.contains(name)) && !state.learned.read.contains_key(&key) {
            state.learned.read.insert(key.clone(), self.catalog.analysis(candidate)?);
        }
        let wheel = state.learned.read.get(&key).cloned();
        if must_have_code && wheel.as_ref().is_some_and(|wheel| !wheel.has_code()) {
            return Ok(Err(Unusable::Metadata("it has no native code".to_owned())));
        }
        let mut edges = Vec::new();

        if let Some(family) = projects().family(name.as_str()) {
            let public = candidate.version.clone().without_local();
            let known = state.family_versions.iter().position(|version| *version == public);
            state.family_versions.extend(known.is_none().then_some(public));
            edges.push((Node::Family(family), Choices::singleton(known.unwrap_or(state.family_versions.len() - 1))));
        }
        let (stated, need) =
            (cuda::stated_version(name, &candidate.version), wheel.as_ref().and_then(|wheel| wheel.cuda.as_ref()));
        let need =
            need.filter(|_| !projects().may_have_twin(name.as_str()) || state.learned.without_twin.contains(name));
        if stated.is_some() || need.is_some() {
            let allowed: Choices =
                (0..self.cuda_options.len()).filter(|at| cuda::allows(stated, need, self.cuda_options[*at])).collect();
            if allowed == Choices::empty() {
                return Ok(Err(Unusable::Cuda));
            }
            edges.push((Node::Cuda, allowed));
        }
        for at in 0..state.learned.lessons.len() {
            let lesson = &state.learned.lessons[at];
            let Some(member) = lesson.members.iter().position(|(member, test)| {
                member == name && test.passes(ordinal, &declared.requires, wheel.as_deref())
            }) else {
                continue;
            };
            let versions = lesson.members.len() + usize::from(lesson.unless_with.is_some());
            match (lesson.members.len(), lesson.unless_with.is_some()) {
                (1, false) => return Ok(Err(Unusable::Lesson(at))),
                // A plain dependency lets the project take its usual turn.
                (1, true) => match inferred(state, at)? {
                    Ok(inferred) => edges.extend(inferred),
                    unusable => return Ok(unusable),
                },
                _ => edges.push((Node::Lesson(at), (0..versions).filter(|version| *version != member).collect())),
            }
        }
        Ok(Ok(edges))
    }
}

/// The dependency on the project that a lesson asks for.
fn inferred(state: &mut State<'_, '_>, lesson: usize) -> Result<Result<Edges, Unusable>> {
    let project = state.learned.lessons[lesson].unless_with.clone();
    let requirements = Vec::from_iter(
        project.map(|project| state.declarations.overridden(&Requirement::new(project, Specifier::default()))),
    );
    Ok(state
        .declarations
        .edges(&requirements)?
        .map_err(|reason| Unusable::Inferred { lesson, reason: Box::new(reason) }))
}
