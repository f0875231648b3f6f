//! What a failed stack teaches: its evidence, in a form that the solver can test candidates against.
//!
//! A lesson is a set of packages, each with questions and their answers. No solution may hold a
//! candidate of every one of them that answers alike, unless it takes one of the lesson's escapes.

use std::collections::{BTreeMap, BTreeSet};

use super::node::Node;
use super::request::Request;
use super::solution::Proposal;
use crate::base::pep::{ExtraName, PackageName, Requirement, Version};
use crate::check::{Answer, Assumption, Fault, Question};
use crate::model::accelerator::Accelerator;
use crate::model::finding::Finding;
use crate::model::knowledge::Knowledge;
use crate::stack::Analysis;

#[derive(Clone)]
pub struct Lesson {
    pub members: Vec<Member>,
    pub escapes: Vec<Escape>,
    pub cause: Finding,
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

/// A package whose files have a part in the failure, and are unlikely to mend it. Reading a release costs
/// megabytes, so the unread ones are taken to answer alike until a refusal has them read.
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
    pub fn new(
        fault: &Fault,
        failed: &Proposal,
        request: &Request,
        outlook: impl Fn(&Assumption) -> Outlook,
    ) -> Self {
        let (evidence, mut answers) = (&fault.evidence, fault.evidence.answers.clone());
        let assumptions: Vec<_> = evidence
            .assumptions
            .iter()
            .map(|assumption| (assumption.clone(), outlook(assumption)))
            .collect();
        for (assumption, outlook) in &assumptions {
            hold_leads(
                &mut answers,
                assumption,
                outlook,
                failed,
                &request.knowledge,
            );
        }
        let (mut members, mut bystanders) = (Vec::new(), Vec::new());
        for (name, answers) in answers {
            let is_suspect = evidence.suspects.contains(&name);
            let (taken_on_trust, answers): (Vec<_>, Vec<_>) = answers
                .into_iter()
                .partition(|(question, _)| !is_suspect && question.needs_facts());
            if !taken_on_trust.is_empty() {
                bystanders.push(Escape::Unlike(Bystander {
                    name: name.clone(),
                    answers: taken_on_trust,
                    differs: BTreeMap::new(),
                }));
            }
            if answers.is_empty() {
                continue;
            }
            let depends_on_extras = answers
                .iter()
                .any(|(question, _)| question.is_about_requirements());
            let extras = failed
                .get(&name)
                .filter(|_| depends_on_extras)
                .map(|chosen| chosen.extras.clone())
                .unwrap_or_default();
            let is_on = |extra: &ExtraName| Member {
                node: Node::Extra(name.clone(), extra.clone()),
                extras: Vec::new(),
                answers: Vec::new(),
                is_suspect: false,
            };
            members.extend(extras.iter().map(is_on));
            members.push(Member {
                is_suspect,
                node: Node::Package(name),
                extras,
                answers,
            });
        }
        let possible: BTreeSet<Accelerator> = Accelerator::options(&request.target)
            .into_iter()
            .map(Accelerator::kind)
            .collect();
        let other_accelerators = Some(&evidence.spared & &possible)
            .filter(|kinds| !kinds.is_empty())
            .map(Escape::On);
        let escapes = other_accelerators
            .into_iter()
            .chain(evidence.unless_with.iter().cloned().map(Escape::With))
            .chain(bystanders)
            .collect();
        Self {
            members,
            escapes,
            cause: fault.finding.clone(),
            assumptions,
        }
    }

    pub fn rules_out(&self, proposal: &Proposal, knowledge: &Knowledge) -> bool {
        let is_matched = |member: &Member| {
            member
                .node
                .name()
                .and_then(|name| proposal.get(name))
                .is_some_and(|chosen| match &member.node {
                    Node::Extra(_, extra) => chosen.extras.contains(extra),
                    _ => {
                        (member.extras == chosen.extras
                            || !member.asks(Question::is_about_requirements))
                            && member.matches(
                                chosen.version(),
                                &chosen.requires,
                                chosen.analysis.as_deref(),
                                knowledge,
                            )
                    }
                })
        };
        let is_taken = |escape: &Escape| match escape {
            Escape::On(kinds) => kinds.contains(&proposal.accelerator.kind()),
            Escape::With(project) => proposal.get(project).is_some(),
            Escape::Unlike(bystander) => {
                let wheel = proposal
                    .get(&bystander.name)
                    .and_then(|chosen| chosen.analysis.as_deref());
                wheel.is_some_and(|wheel| bystander.is_unlike(wheel, knowledge))
            }
        };
        !self.escapes.iter().any(is_taken) && self.members.iter().all(is_matched)
    }

    /// Its versions for PubGrub: one for each member, and one for each escape that leads anywhere.
    pub fn versions(&self) -> impl Iterator<Item = usize> {
        let is_open = |escape: &Escape| !matches!(escape, Escape::Unlike(bystander) if bystander.unlike().next().is_none());
        let escapes = self
            .escapes
            .iter()
            .zip(self.members.len()..)
            .filter(move |(escape, _)| is_open(escape));
        (0..self.members.len()).chain(escapes.map(|(_, version)| version))
    }

    pub fn bystanders(&self) -> impl Iterator<Item = &Bystander> {
        self.escapes.iter().filter_map(|escape| {
            if let Escape::Unlike(bystander) = escape {
                Some(bystander)
            } else {
                None
            }
        })
    }

    /// Whether it only asks for a project to be added.
    pub fn is_inference(&self) -> bool {
        self.escapes
            .iter()
            .any(|escape| matches!(escape, Escape::With(_)))
    }

    pub fn suspects(&self) -> impl Iterator<Item = (&PackageName, &Member)> {
        self.members
            .iter()
            .filter(|member| member.is_suspect)
            .filter_map(|member| Some((member.node.name()?, member)))
    }
}

/// PubGrub cannot ask that something be absent. But nothing new comes in while each lead in the stack
/// goes on answering no, and requires no further lead.
fn hold_leads(
    answers: &mut BTreeMap<PackageName, Vec<(Question, Answer)>>,
    Assumption { question, except }: &Assumption,
    Outlook { leads, .. }: &Outlook,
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
            .filter(|wanted| leads.contains(&wanted.name))
            .flat_map(Requirement::parts);
        answers.push((
            Question::RequiresMoreOf(leads.clone(), required.collect()),
            Answer::No,
        ));
        if !except.contains(chosen.name())
            && question.ask(&chosen.for_link(), knowledge) != Some(Answer::Yes)
        {
            answers.push((question.clone(), Answer::No));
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

    /// `requires` are a release's requirements with the member's extras on.
    pub fn matches(
        &self,
        version: &Version,
        requires: &[Requirement],
        wheel: Option<&Analysis>,
        knowledge: &Knowledge,
    ) -> bool {
        self.answers.iter().all(|(question, answer)| match wheel {
            _ if !question.needs_facts() => {
                Answer::from(question.ask_release(version, requires, knowledge)) == *answer
            }
            Some(wheel) => question.ask_if_sure(wheel, knowledge).as_ref() == Some(answer),
            None => false,
        })
    }
}
