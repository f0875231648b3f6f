//! What lasts from one run of PubGrub to the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::lesson::{Escape, Lesson, Member, Outlook};
use super::node::Node;
use super::precedence::{Ranks, Swaps};
use super::request::Request;
use super::solution::{Fingerprint, Proposal};
use crate::base::pep::{Metadata, PackageName, Requirement};
use crate::check::imports::Judgement;
use crate::check::native::{Bindings, Witnessed};
use crate::check::{Answer, Assumption, Fault, Question};
use crate::model::facts::Depth;
use crate::model::finding::Finding;
use crate::stack::Analysis;

/// Something for some candidates, by package and ordinal.
type ByCandidate<T> = BTreeMap<PackageName, BTreeMap<usize, Arc<T>>>;

/// A lesson, and a place among its members.
pub type Match = (usize, usize);

#[derive(Default, Clone)]
pub struct Learned {
    pub lessons: Vec<Lesson>,
    pub witnessed: Witnessed,
    pub ranks: Ranks,
    pub swaps: Swaps,
    pub bindings: Bindings,
    /// For each project that no index lists, the newest release of each package that was passed over for needing it.
    pub unlisted: BTreeMap<(PackageName, PackageName), usize>,
    /// Whether a preference between two builds counts as a failure.
    pub minds_builds: bool,
    /// By stack, by the packages that the walk began with, and by how many imports were tolerated.
    pub walks: HashMap<(Fingerprint, Vec<PackageName>, usize), Rc<Judgement>>,
    /// The size of the wheels that may still be read, if there is a bound.
    pub allowance: Option<u64>,
    /// For a framework, the candidate that its users were likely built against. It only bounds prefetching.
    pub likeliest: BTreeMap<PackageName, usize>,
    seen: ByCandidate<Metadata>,
    read: ByCandidate<Analysis>,
    /// Packages whose candidates are read as soon as the search reaches them.
    watched: BTreeSet<PackageName>,
    /// Packages with a fault that a sketch does not show.
    fails_unsketched: BTreeSet<PackageName>,
    /// For a read candidate: how many lessons it has been tested against, and those that it matches.
    matched: HashMap<(Node, usize), (usize, Vec<Match>)>,
}

impl Learned {
    /// Whether it is news.
    pub fn see(&mut self, name: &PackageName, ordinal: usize, metadata: &Arc<Metadata>) -> bool {
        self.seen
            .entry(name.clone())
            .or_default()
            .insert(ordinal, metadata.clone())
            .is_none()
    }

    pub fn has_seen(&self, name: &PackageName, ordinal: usize) -> bool {
        self.seen
            .get(name)
            .is_some_and(|seen| seen.contains_key(&ordinal))
    }

    /// Returns the most that is known of the candidate by now.
    pub fn keep(
        &mut self,
        name: &PackageName,
        ordinal: usize,
        wheel: Arc<Analysis>,
    ) -> Arc<Analysis> {
        let known = self
            .read
            .entry(name.clone())
            .or_default()
            .entry(ordinal)
            .or_insert_with(|| {
                self.allowance = self
                    .allowance
                    .map(|left| left.saturating_sub(wheel.facts().size));
                wheel.clone()
            });
        if known.is_sketch() && !wheel.is_sketch() {
            *known = wheel;
            self.matched.remove(&(Node::Package(name.clone()), ordinal));
        }
        known.clone()
    }

    /// How much of a candidate to read when the search first comes to it.
    pub fn first_look(&self, name: &PackageName, request: &Request) -> Depth {
        if self.fails_unsketched.contains(name) {
            Depth::Whole
        } else {
            request.first_look(name)
        }
    }

    pub fn wheel(&self, name: &PackageName, ordinal: usize) -> Option<&Arc<Analysis>> {
        self.read.get(name)?.get(&ordinal)
    }

    /// The candidates of a package that have been read, oldest first.
    pub fn wheels(&self, name: &PackageName) -> impl Iterator<Item = (usize, &Analysis)> {
        self.read
            .get(name)
            .into_iter()
            .flatten()
            .map(|(ordinal, wheel)| (*ordinal, &**wheel))
    }

    pub fn is_watched(&self, name: &PackageName) -> bool {
        self.watched.contains(name)
    }

    /// Whether any release of the package has been found at fault.
    pub fn blames(&self, name: &PackageName) -> bool {
        let mut conflicts = self.lessons.iter().filter(|lesson| !lesson.is_inference());
        conflicts.any(|lesson| lesson.suspects().any(|(suspect, _)| suspect == name))
    }

    pub fn add(&mut self, fault: &Fault, failed: &Proposal, request: &Request) {
        let lesson = Lesson::new(fault, failed, request, |assumption| {
            self.outlook(assumption, request)
        });
        for (name, member) in lesson.suspects() {
            let wheel = failed
                .get(name)
                .and_then(|chosen| chosen.analysis.as_deref());
            self.fails_unsketched.extend(
                wheel
                    .filter(|wheel| !member.shows_in_sketch(wheel))
                    .map(|_| name.clone()),
            );
        }
        self.lessons.push(lesson);
    }

    /// A suspect whose second release fails too will likely go on so. Reading on the way then spares a run for each.
    pub fn watch_suspects(&mut self) {
        for (name, member) in self.lessons.iter().flat_map(Lesson::suspects) {
            let is_general = member.asks(Question::needs_facts)
                && !member.asks(|question| *question == Question::File);
            if is_general && self.read.get(name).is_some_and(|read| read.len() > 1) {
                self.watched.insert(name.clone());
            }
        }
    }

    pub fn matches(
        &mut self,
        node: &Node,
        ordinal: usize,
        is_match: impl Fn(&Member) -> bool,
    ) -> Vec<Match> {
        let is_read = node
            .name()
            .is_some_and(|name| self.wheel(name, ordinal).is_some());
        let (tested, mut matched) = self
            .matched
            .remove(&(node.clone(), ordinal))
            .unwrap_or_default();
        for (at, lesson) in self.lessons.iter().enumerate().skip(tested) {
            let place = lesson
                .members
                .iter()
                .position(|member| member.node == *node && is_match(member));
            matched.extend(place.map(|place| (at, place)));
        }
        if is_read {
            self.matched.insert(
                (node.clone(), ordinal),
                (self.lessons.len(), matched.clone()),
            );
        }
        matched
    }

    pub fn forget(&mut self, is_void: impl Fn(&Finding) -> bool) {
        self.lessons.retain(|lesson| !is_void(&lesson.cause));
        self.matched.clear();
    }

    /// Brings what the lessons take on trust up to date with what has been seen, and says whether any changed.
    pub fn revise(&mut self, request: &Request) -> bool {
        self.forget_outdated(request) | self.test_bystanders(request)
    }

    fn test_bystanders(&mut self, request: &Request) -> bool {
        let mut has_changed = false;
        for escape in self
            .lessons
            .iter_mut()
            .flat_map(|lesson| &mut lesson.escapes)
        {
            let Escape::Unlike(bystander) = escape else {
                continue;
            };
            for (ordinal, wheel) in self.read.get(&bystander.name).into_iter().flatten() {
                if !bystander.differs.contains_key(ordinal) && !wheel.is_sketch() {
                    let differs = bystander.is_unlike(wheel, &request.knowledge);
                    bystander.differs.insert(*ordinal, differs);
                    has_changed |= differs;
                }
            }
        }
        has_changed
    }

    /// Drops the lessons whose assumptions may no longer hold. If they do hold, they are learned again.
    fn forget_outdated(&mut self, request: &Request) -> bool {
        let (mut lessons, mut current) = (
            std::mem::take(&mut self.lessons),
            Vec::<(Assumption, Outlook)>::new(),
        );
        let count = lessons.len();
        lessons.retain(|lesson| {
            lesson.assumptions.iter().all(|known| {
                if current.iter().all(|(assumption, _)| *assumption != known.0) {
                    current.push((known.0.clone(), self.outlook(&known.0, request)));
                }
                current.contains(known)
            })
        });
        self.lessons = lessons;
        if self.lessons.len() < count {
            self.matched.clear();
        }
        self.lessons.len() < count
    }

    /// Markers and extras are ignored here, which can only add leads.
    fn outlook(&self, Assumption { question, except }: &Assumption, request: &Request) -> Outlook {
        let knowledge = &request.knowledge;
        let with_release = |test: &dyn Fn(&[Requirement]) -> bool| -> BTreeSet<PackageName> {
            let having = self
                .seen
                .iter()
                .filter(|(_, seen)| seen.values().any(|metadata| test(&metadata.requires)));
            having.map(|(name, _)| name.clone()).collect()
        };
        let mut leads = if question.needs_facts() {
            let says_yes = |name: &&PackageName| {
                self.wheels(name)
                    .any(|(_, wheel)| question.ask_wheel(wheel, knowledge) == Answer::Yes)
            };
            self.read.keys().filter(says_yes).cloned().collect()
        } else {
            with_release(&|requires| question.ask_requirements(requires, knowledge))
        };
        leads.retain(|name| !except.contains(name));
        let mut count = 0;
        while leads.len() > std::mem::replace(&mut count, leads.len()) {
            leads.extend(with_release(&|requires| {
                requires.iter().any(|wanted| leads.contains(&wanted.name))
            }));
        }
        let requested = request
            .requirements
            .iter()
            .filter(|wanted| leads.contains(&wanted.name));
        Outlook {
            requested_leads: requested.flat_map(Requirement::parts).collect(),
            // The user's pins vouch for nothing.
            request_answers_yes: !matches!(question, Question::PinsAll(_))
                && question.ask_requirements(&request.requirements, knowledge),
            leads,
        }
    }
}
