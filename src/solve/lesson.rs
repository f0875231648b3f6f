//! What a failed stack teaches: its evidence, in a form that the solver can test candidates against.

use std::collections::{BTreeMap, BTreeSet};

use super::node::Node;
use super::request::Request;
use super::solution::Proposal;
use crate::base::pep::{ExtraName, PackageName, Requirement, Version};
use crate::check::{Answer, Assumption, Drawback, Fault, Question};
use crate::model::accelerator::Accelerator;
use crate::model::finding::Finding;
use crate::model::knowledge::Knowledge;
use crate::stack::Analysis;

/// A set of packages, each with questions and their answers. No solution may hold a candidate of every one of them that
/// answers alike, unless it takes one of the lesson's escapes.
///
/// A kernel that needs `libnccl.so.2` gives a lesson with one member, the kernel, and one escape: adding NCCL's wheel. A
/// kernel that misses a symbol of torch's gives two members and no escape, so one of the two has to move.
#[derive(Clone)]
pub struct Lesson {
    pub members: Vec<Member>,
    pub escapes: Vec<Escape>,
    pub cause: Finding,
    /// Set if the lesson may be given up, should no solution keep to it.
    pub drawback: Option<Drawback>,
    /// The lesson lasts for as long as each of these keeps its outlook.
    pub assumptions: Vec<(Assumption, Outlook)>,
}

#[derive(Clone)]
pub struct Member {
    /// A package, or an extra that has to be on.
    pub node: Node,
    /// The extras under which its requirements were asked about.
    pub extras: Vec<ExtraName>,
    answers: Vec<(Question, Answer)>,
    pub is_suspect: bool,
}

#[derive(Clone)]
pub enum Escape {
    /// An accelerator of one of these kinds.
    On(BTreeSet<Accelerator>),
    With(PackageName),
    Unlike(Bystander),
}

/// A package whose files have a part in the failure, and are unlikely to mend it. Reading a release costs megabytes, so
/// the unread ones are taken to answer alike until a refusal has them read.
#[derive(Clone)]
pub struct Bystander {
    pub name: PackageName,
    answers: Vec<(Question, Answer)>,
    /// For each candidate that has been read, whether it answers otherwise.
    pub differs: BTreeMap<usize, bool>,
}

/// How an assumption could come to be false, as far as the solver has seen.
#[derive(Clone, PartialEq)]
pub struct Outlook {
    /// The packages with a release that answers yes, or that requires one of these.
    pub leads: BTreeSet<PackageName>,
    pub requested_leads: BTreeSet<(PackageName, Option<ExtraName>)>,
    pub request_answers_yes: bool,
}

impl Lesson {
    /// `assumptions` are the fault's, each with its outlook.
    pub fn new(
        fault: &Fault,
        assumptions: Vec<(Assumption, Outlook)>,
        failed: &Proposal,
        request: &Request,
    ) -> Self {
        let evidence = &fault.evidence;
        let mut answers = evidence.answers.clone();
        for (assumption, outlook) in &assumptions {
            hold_leads(
                &mut answers,
                assumption,
                &outlook.leads,
                failed,
                &request.knowledge,
            );
        }
        let mut lesson = Self {
            members: Vec::new(),
            escapes: Vec::new(),
            cause: fault.finding.clone(),
            drawback: fault.drawback.clone(),
            assumptions,
        };
        let possible: BTreeSet<_> = Accelerator::options(&request.target)
            .into_iter()
            .map(Accelerator::kind)
            .collect();
        let spared = &evidence.spared & &possible;
        if !spared.is_empty() {
            lesson.escapes.push(Escape::On(spared));
        }
        lesson
            .escapes
            .extend(evidence.unless_with.iter().cloned().map(Escape::With));
        for (name, answers) in answers {
            let is_suspect = evidence.suspects.contains(&name);
            let (taken_on_trust, answers): (Vec<_>, Vec<_>) = answers
                .into_iter()
                .partition(|(question, _)| !is_suspect && question.needs_facts());
            if !taken_on_trust.is_empty() {
                let bystander = Bystander {
                    name: name.clone(),
                    answers: taken_on_trust,
                    differs: BTreeMap::new(),
                };
                lesson.escapes.push(Escape::Unlike(bystander));
            }
            if !answers.is_empty() {
                lesson.add_member(name, answers, is_suspect, failed);
            }
        }
        lesson
    }

    /// An answer about a package's requirements holds only with the same extras on, so those become members too.
    fn add_member(
        &mut self,
        name: PackageName,
        answers: Vec<(Question, Answer)>,
        is_suspect: bool,
        failed: &Proposal,
    ) {
        let depends_on_extras = answers
            .iter()
            .any(|(question, _)| question.is_about_requirements());
        let extras = match failed.get(&name) {
            Some(chosen) if depends_on_extras => chosen.extras.clone(),
            _ => Vec::new(),
        };
        for extra in &extras {
            let node = Node::Extra(name.clone(), extra.clone());
            self.members.push(Member {
                node,
                extras: Vec::new(),
                answers: Vec::new(),
                is_suspect: false,
            });
        }
        self.members.push(Member {
            node: Node::Package(name),
            extras,
            answers,
            is_suspect,
        });
    }

    pub fn rules_out(&self, proposal: &Proposal, knowledge: &Knowledge) -> bool {
        !self
            .escapes
            .iter()
            .any(|escape| escape.is_taken_by(proposal, knowledge))
            && self
                .members
                .iter()
                .all(|member| member.is_in(proposal, knowledge))
    }

    /// Its versions for PubGrub: one for each member, and then one for each escape that leads anywhere.
    pub fn versions(&self) -> impl Iterator<Item = usize> {
        let escapes = self.escapes.iter().zip(self.members.len()..);
        let open = escapes.filter(|(escape, _)| escape.leads_anywhere());
        (0..self.members.len()).chain(open.map(|(_, version)| version))
    }

    /// `None` for a version that stands for a member.
    pub fn escape_at(&self, version: usize) -> Option<&Escape> {
        self.escapes.get(version.checked_sub(self.members.len())?)
    }

    pub fn bystanders(&self) -> impl Iterator<Item = &Bystander> {
        self.escapes.iter().filter_map(|escape| match escape {
            Escape::Unlike(bystander) => Some(bystander),
            Escape::On(_) | Escape::With(_) => None,
        })
    }

    /// Whether it only asks for a project to be added.
    pub fn is_inference(&self) -> bool {
        self.escapes
            .iter()
            .any(|escape| matches!(escape, Escape::With(_)))
    }

    pub fn suspects(&self) -> impl Iterator<Item = (&PackageName, &Member)> {
        let suspects = self.members.iter().filter(|member| member.is_suspect);
        suspects.filter_map(|member| Some((member.node.name()?, member)))
    }

    pub fn has_suspect(&self, name: &PackageName) -> bool {
        self.suspects().any(|(suspect, _)| suspect == name)
    }
}

/// PubGrub cannot ask that something be absent. But nothing new comes in while each lead in the stack goes on answering
/// no, and requires no further lead.
fn hold_leads(
    answers: &mut BTreeMap<PackageName, Vec<(Question, Answer)>>,
    assumption: &Assumption,
    leads: &BTreeSet<PackageName>,
    failed: &Proposal,
    knowledge: &Knowledge,
) {
    for chosen in failed
        .packages
        .iter()
        .filter(|chosen| leads.contains(chosen.name()))
    {
        let answers = answers.entry(chosen.name().clone()).or_default();
        let required = chosen
            .requires
            .iter()
            .filter(|wanted| leads.contains(&wanted.name));
        let known = required.flat_map(Requirement::parts).collect();
        answers.push((Question::RequiresMoreOf(leads.clone(), known), Answer::No));
        if !assumption.except.contains(chosen.name())
            && assumption.question.ask(&chosen.package(), knowledge) != Some(Answer::Yes)
        {
            answers.push((assumption.question.clone(), Answer::No));
        }
    }
}

impl Escape {
    fn is_taken_by(&self, proposal: &Proposal, knowledge: &Knowledge) -> bool {
        match self {
            Self::On(kinds) => kinds.contains(&proposal.accelerator.kind()),
            Self::With(project) => proposal.get(project).is_some(),
            Self::Unlike(bystander) => {
                let wheel = proposal
                    .get(&bystander.name)
                    .and_then(|chosen| chosen.analysis.as_deref());
                wheel.is_some_and(|wheel| bystander.is_unlike(wheel, knowledge))
            }
        }
    }

    fn leads_anywhere(&self) -> bool {
        match self {
            Self::On(_) | Self::With(_) => true,
            Self::Unlike(bystander) => bystander.unlike().next().is_some(),
        }
    }
}

impl Bystander {
    pub fn is_unlike(&self, wheel: &Analysis, knowledge: &Knowledge) -> bool {
        !wheel.is_sketch()
            && self
                .answers
                .iter()
                .any(|(question, answer)| question.ask_wheel(wheel, knowledge) != *answer)
    }

    /// The candidates that are known to answer otherwise.
    pub fn unlike(&self) -> impl Iterator<Item = usize> {
        self.differs
            .iter()
            .filter(|(_, differs)| **differs)
            .map(|(ordinal, _)| *ordinal)
    }
}

impl Member {
    pub fn asks(&self, is_wanted: impl Fn(&Question) -> bool) -> bool {
        self.answers.iter().any(|(question, _)| is_wanted(question))
    }

    pub fn shows_in_sketch(&self, wheel: &Analysis) -> bool {
        self.answers
            .iter()
            .all(|(question, answer)| question.shows_in_sketch(answer, wheel))
    }

    fn is_in(&self, proposal: &Proposal, knowledge: &Knowledge) -> bool {
        let Some(chosen) = self.node.name().and_then(|name| proposal.get(name)) else {
            return false;
        };
        if let Node::Extra(_, extra) = &self.node {
            return chosen.extras.contains(extra);
        }
        if self.extras != chosen.extras && self.asks(Question::is_about_requirements) {
            return false;
        }
        self.matches(
            chosen.version(),
            &chosen.requires,
            chosen.analysis.as_deref(),
            knowledge,
        )
    }

    /// Whether a release is known to answer alike. `requires` are its requirements with the member's extras on.
    pub fn matches(
        &self,
        version: &Version,
        requires: &[Requirement],
        wheel: Option<&Analysis>,
        knowledge: &Knowledge,
    ) -> bool {
        self.answers.iter().all(|(question, expected)| {
            let answer = if question.needs_facts() {
                wheel.and_then(|wheel| question.ask_if_sure(wheel, knowledge))
            } else {
                Some(Answer::from(
                    question.ask_release(version, requires, knowledge),
                ))
            };
            answer.as_ref() == Some(expected)
        })
    }
}
