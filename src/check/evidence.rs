//! Why a failure holds, as questions and their answers. Any stack that answers them alike fails too.

use std::collections::{BTreeMap, BTreeSet};

use super::question::{Answer, Question};
use crate::base::pep::PackageName;
use crate::model::accelerator::Accelerator;

#[derive(Clone, Default, PartialEq)]
pub struct Evidence {
    /// Each of these packages is present, and answers so.
    pub answers: BTreeMap<PackageName, Vec<(Question, Answer)>>,
    /// Those among them that are likely to answer otherwise in another release.
    pub suspects: BTreeSet<PackageName>,
    /// The kinds of accelerator on which it does not hold.
    pub spared: BTreeSet<Accelerator>,
    /// Projects that mend it by being there.
    pub unless_with: BTreeSet<PackageName>,
    pub assumptions: Vec<Assumption>,
    /// Whether a question went to a package that is unread, so that the failure is not proven.
    pub is_open: bool,
}

/// No further package answers yes to this, and none that does is reached in a further way.
#[derive(Clone, PartialEq)]
pub struct Assumption {
    pub question: Question,
    /// Those that the evidence deal with themselves.
    pub except: BTreeSet<PackageName>,
}

impl Evidence {
    /// For a failure that takes both, as that of a group takes those of all its members.
    pub fn add(&mut self, other: Self) {
        for (name, answers) in other.answers {
            answers
                .into_iter()
                .for_each(|answer| add_once(self.answers.entry(name.clone()).or_default(), answer));
        }
        other
            .assumptions
            .into_iter()
            .for_each(|assumption| add_once(&mut self.assumptions, assumption));
        self.suspects.extend(other.suspects);
        self.spared.extend(other.spared);
        self.unless_with.extend(other.unless_with);
        self.is_open |= other.is_open;
    }
}

pub fn add_once<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}
