//! The solver's view of the indexes.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::check::Releases;
use crate::model::facts::Depth;
use crate::model::release::Candidate;
use crate::stack::Analysis;

/// The releases to choose among, with ways to read less of them and to read them early.
///
/// The `prefetch` methods are hints. They may be ignored, and their faults surface only if the result is asked for.
pub trait Catalog: Releases {
    /// A catalog may give more than was asked for.
    fn analysis_at(&self, candidate: &Candidate, _depth: Depth) -> Result<Arc<Analysis>> {
        self.analysis(candidate)
    }

    fn prefetch_requirements(&self, _requirements: &[Requirement]) {}

    fn prefetch_metadata(&self, _candidate: &Arc<Candidate>) {}

    fn prefetch_analysis(&self, _candidate: &Arc<Candidate>, _depth: Depth) {}

    /// The Python files that a walk over this stack will ask for.
    fn prefetch_imports(&self, _stack: Vec<Arc<Candidate>>) {}

    /// The wheels that this candidate pins will be read.
    fn prefetch_pins_of(&self, _candidate: &Arc<Candidate>) {}
}
