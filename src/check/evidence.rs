//! Why a fault holds, in a form that other stacks can be tested against.

use std::collections::{BTreeMap, BTreeSet};

use super::question::{Answer, Question};
use crate::base::pep::PackageName;
use crate::model::accelerator::Accelerator;

/// The questions that were put to packages to establish a fault, with their answers. Any stack that answers them alike
/// has the fault too.
///
/// For a kernel that misses a symbol of torch's, the kernel was asked "do you always open a library that uses it?" and
/// said yes. torch was asked "does what you load on import define it?" and said no. That rules out every pair of
/// releases that answer so, and not only the pair that was tried.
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
    /// For an import: the packages that lead to it, outermost first, and then the one that falls short.
    pub import_chain: Vec<PackageName>,
    /// Whether a question went to a package that is unread, so that the fault is not proven.
    pub is_open: bool,
}

/// No further package answers yes to this, and none that does is reached in a further way.
#[derive(Clone, PartialEq)]
pub struct Assumption {
    pub question: Question,
    /// Those that the evidence deals with itself.
    pub except: BTreeSet<PackageName>,
}

impl Evidence {
    pub fn note(&mut self, package: &PackageName, question: Question, answer: Answer) {
        add_once(
            self.answers.entry(package.clone()).or_default(),
            (question, answer),
        );
    }

    /// For a failure that takes both, as that of a group takes those of all its members.
    pub fn add(&mut self, other: Self) {
        for (package, answers) in other.answers {
            for (question, answer) in answers {
                self.note(&package, question, answer);
            }
        }
        for assumption in other.assumptions {
            add_once(&mut self.assumptions, assumption);
        }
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
