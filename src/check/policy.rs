//! What a stack is judged against.

use std::collections::BTreeSet;

use crate::base::pep::PackageName;
use crate::model::imports::Starts;
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::model::waiver::Waiver;

/// What the user wants of a stack: the machine that it must run on, the imports that must work, and what is excused.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub target: &'a Target,
    pub knowledge: &'a Knowledge,
    pub imports: &'a Starts,
    pub waivers: &'a [Waiver],
    /// Packages that the user has left out on purpose, so that no import asks for them.
    pub excluded: &'a BTreeSet<PackageName>,
    /// A package whose failures no other package's pins excuse.
    pub distrusted: Option<&'a PackageName>,
}
