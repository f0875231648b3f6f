//! What a stack is judged against.

use std::collections::BTreeSet;

use crate::base::pep::PackageName;
use crate::model::imports::Starts;
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::model::waiver::Waiver;

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub target: &'a Target,
    pub knowledge: &'a Knowledge,
    pub imports: &'a Starts,
    pub waivers: &'a [Waiver],
    pub excluded: &'a BTreeSet<PackageName>,
    pub tolerated: &'a [crate::model::imports::Want],
}
