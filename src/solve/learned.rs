//! What lasts from one run of PubGrub to the next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use tracing::{debug, info};

use super::lesson::{Escape, Lesson, Member, Outlook};
use super::node::Node;
use super::precedence::Ranks;
use super::refusal::Unusable;
use super::request::Request;
use super::solution::Proposal;
use crate::base::pep::{Metadata, PackageName, Requirement};
use crate::base::text;
use crate::check::{Answer, Assumption, Drawback, Fault, Memory, Question, Report};
use crate::model::facts::Depth;
use crate::model::finding::{Finding, Problem};
use crate::stack::Analysis;

/// Something for some candidates, by package and ordinal.
type ByCandidate<T> = BTreeMap<PackageName, BTreeMap<usize, Arc<T>>>;

/// All that the solver knows beyond metadata: its lessons, who links to whom, and the files that it has read.
///
/// PubGrub starts from nothing in each run. This is what makes the next run end elsewhere than the last.
#[derive(Default, Clone)]
pub struct Learned {
    pub lessons: Vec<Lesson>,
    pub tolerance: Tolerance,
    pub memory: Memory,
    pub ranks: Ranks,
    /// For a project that no index lists and a package that needs it, the newest release that was passed over for that.
    pub unlisted: BTreeMap<(PackageName, PackageName), usize>,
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
    /// For candidates that have been read, so that their answers no longer change.
    matched: HashMap<(Node, usize), Matches>,
}

/// Which drawbacks the solver puts up with. At first that is only a mismatch of builds, which a pass then looks into.
#[derive(Default, Clone)]
pub struct Tolerance {
    accepted: Vec<Drawback>,
    minds_other_builds: bool,
}

/// A candidate answers as this member of this lesson does.
#[derive(Clone, Copy)]
pub struct Match {
    pub lesson: usize,
    pub member: usize,
}

#[derive(Default, Clone)]
struct Matches {
    lessons_tested: usize,
    found: Vec<Match>,
}

impl Tolerance {
    pub fn minds(&self, fault: &Fault) -> bool {
        match &fault.drawback {
            None => true,
            Some(Drawback::OtherBuild) => self.minds_other_builds,
            Some(drawback) => !self.accepted.contains(drawback),
        }
    }
}

impl Learned {
    /// The faults that keep a stack from being a solution.
    pub fn minded<'r>(&self, report: &'r Report) -> Vec<&'r Fault> {
        report
            .faults
            .iter()
            .filter(|fault| self.tolerance.minds(fault))
            .collect()
    }

    /// Gives up the lessons that only avoid this drawback.
    pub fn accept(&mut self, drawback: Drawback) {
        info!("no solution is without this drawback, so it is accepted: {drawback:?}");
        self.lessons
            .retain(|lesson| lesson.drawback.as_ref() != Some(&drawback));
        self.matched.clear();
        match drawback {
            Drawback::OtherBuild => self.tolerance.minds_other_builds = false,
            other => self.tolerance.accepted.push(other),
        }
    }

    pub fn insist_on_matching_builds(&mut self) {
        self.tolerance.minds_other_builds = true;
    }

    pub fn note_unlisted(&mut self, node: &Node, ordinal: usize, why: &Unusable) {
        if let Unusable::NothingFits {
            requirement,
            is_unknown: true,
            ..
        } = why
            && let Some(name) = node.name()
        {
            let key = (requirement.name.clone(), name.clone());
            let newest = self.unlisted.entry(key).or_default();
            *newest = ordinal.max(*newest);
        }
    }

    /// Notes a candidate's metadata, and says whether it is news.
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

    /// Notes a candidate's libraries, and returns the most that is known of them by now.
    pub fn keep(
        &mut self,
        name: &PackageName,
        ordinal: usize,
        wheel: Arc<Analysis>,
    ) -> Arc<Analysis> {
        match self.wheel(name, ordinal) {
            Some(known) if !known.is_sketch() || wheel.is_sketch() => return known.clone(),
            Some(_) => {
                self.matched.remove(&(Node::Package(name.clone()), ordinal));
            }
            None => {
                self.allowance = self
                    .allowance
                    .map(|left| left.saturating_sub(wheel.facts().size))
            }
        }
        self.read
            .entry(name.clone())
            .or_default()
            .insert(ordinal, wheel.clone());
        wheel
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
        self.lessons
            .iter()
            .any(|lesson| !lesson.is_inference() && lesson.has_suspect(name))
    }

    /// Whether any fault has been found that adding a project does not mend.
    pub fn blames_any(&self) -> bool {
        self.lessons.iter().any(|lesson| !lesson.is_inference())
    }

    pub fn has_just_met_a_clash(&self) -> bool {
        let latest = self.lessons.last();
        latest.is_some_and(|lesson| matches!(lesson.cause.problem, Problem::Clash { .. }))
    }

    /// Whether a lesson asks for this project to be added.
    pub fn has_inferred(&self, name: &PackageName) -> bool {
        let mut escapes = self.lessons.iter().flat_map(|lesson| &lesson.escapes);
        escapes.any(|escape| matches!(escape, Escape::With(project) if project == name))
    }

    pub fn add(&mut self, fault: &Fault, failed: &Proposal, request: &Request) {
        log_lesson(&fault.finding);
        let assumptions = fault.evidence.assumptions.iter();
        let assumptions =
            assumptions.map(|assumption| (assumption.clone(), self.outlook(assumption, request)));
        let lesson = Lesson::new(fault, assumptions.collect(), failed, request);
        for (name, member) in lesson.suspects() {
            if let Some(wheel) = failed
                .get(name)
                .and_then(|chosen| chosen.analysis.as_deref())
                && !member.shows_in_sketch(wheel)
            {
                self.fails_unsketched.insert(name.clone());
            }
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

    /// The members that a candidate answers as, one of each lesson at most.
    pub fn matches(
        &mut self,
        node: &Node,
        ordinal: usize,
        is_match: impl Fn(&Member) -> bool,
    ) -> Vec<Match> {
        let key = (node.clone(), ordinal);
        let Matches {
            lessons_tested,
            mut found,
        } = self.matched.remove(&key).unwrap_or_default();
        for (at, lesson) in self.lessons.iter().enumerate().skip(lessons_tested) {
            if let Some(member) = lesson
                .members
                .iter()
                .position(|member| member.node == *node && is_match(member))
            {
                found.push(Match { lesson: at, member });
            }
        }
        if node
            .name()
            .is_some_and(|name| self.wheel(name, ordinal).is_some())
        {
            self.matched.insert(
                key,
                Matches {
                    lessons_tested: self.lessons.len(),
                    found: found.clone(),
                },
            );
        }
        found
    }

    /// Brings what the lessons take on trust up to date with what has been seen, and says whether any changed.
    pub fn revise(&mut self, request: &Request) -> bool {
        let has_forgotten = self.forget_outdated(request);
        let has_new_escape = self.test_bystanders(request);
        has_forgotten || has_new_escape
    }

    fn test_bystanders(&mut self, request: &Request) -> bool {
        let mut has_new_escape = false;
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
                    has_new_escape |= differs;
                }
            }
        }
        has_new_escape
    }

    /// Drops the lessons whose assumptions may no longer hold. If they do hold, they are learned again.
    fn forget_outdated(&mut self, request: &Request) -> bool {
        let mut current: Vec<(Assumption, Outlook)> = Vec::new();
        for (assumption, _) in self.lessons.iter().flat_map(|lesson| &lesson.assumptions) {
            if current.iter().all(|(known, _)| known != assumption) {
                current.push((assumption.clone(), self.outlook(assumption, request)));
            }
        }
        let before = self.lessons.len();
        self.lessons.retain(|lesson| {
            lesson
                .assumptions
                .iter()
                .all(|known| current.contains(known))
        });
        let has_forgotten = self.lessons.len() < before;
        if has_forgotten {
            self.matched.clear();
        }
        has_forgotten
    }

    /// Markers and extras are ignored here, which can only add leads.
    fn outlook(&self, assumption: &Assumption, request: &Request) -> Outlook {
        let question = &assumption.question;
        let knowledge = &request.knowledge;
        let mut leads = if question.needs_facts() {
            self.with_a_wheel_that(|wheel| question.ask_wheel(wheel, knowledge) == Answer::Yes)
        } else {
            self.with_a_release_that(|requires| question.ask_requirements(requires, knowledge))
        };
        leads.retain(|name| !assumption.except.contains(name));
        while !leads.is_empty() {
            let users = self.with_a_release_that(|requires| {
                requires.iter().any(|wanted| leads.contains(&wanted.name))
            });
            if users.is_subset(&leads) {
                break;
            }
            leads.extend(users);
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

    fn with_a_wheel_that(&self, test: impl Fn(&Analysis) -> bool) -> BTreeSet<PackageName> {
        let having = self
            .read
            .iter()
            .filter(|(_, wheels)| wheels.values().any(|wheel| test(wheel)));
        having.map(|(name, _)| name.clone()).collect()
    }

    fn with_a_release_that(&self, test: impl Fn(&[Requirement]) -> bool) -> BTreeSet<PackageName> {
        let having = self
            .seen
            .iter()
            .filter(|(_, seen)| seen.values().any(|metadata| test(&metadata.requires)));
        having.map(|(name, _)| name.clone()).collect()
    }
}

fn log_lesson(cause: &Finding) {
    let parties = text::join(
        cause
            .parties()
            .map(|party| format!("{} {}", party.name, party.version)),
        " with ",
    );
    let problem = serde_json::to_string(&cause.problem).unwrap_or_default();
    match &cause.problem {
        Problem::NeedsProject { project, .. } => {
            info!(file = cause.library, %problem, "adding {project} for {parties}")
        }
        Problem::OtherAccelerator { .. } => {
            debug!(file = cause.library, %problem, "{parties} limits the accelerator")
        }
        _ => info!(file = cause.library, %problem, "passing over {parties}"),
    }
}
