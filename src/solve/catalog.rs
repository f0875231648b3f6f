//! The solver's view of the world.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement};
use crate::link::Analysis;
use crate::link::imports::Code;
use crate::model::device::{Certainty, Coverage};
use crate::model::facts::{Depth, WheelFacts};
use crate::model::release::{Candidate, Listing, MetadataOutcome};

pub trait Catalog: Sync {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>>;
    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome>;
    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>>;
    /// A catalog may give more than was asked for.
    fn analysis_at(&self, candidate: &Candidate, _depth: Depth) -> Result<Arc<Analysis>> {
        self.analysis(candidate)
    }

    /// Enough of a library's GPU code to judge it for the target.
    fn coverage(&self, candidate: &Candidate, path: &str, certainty: Certainty) -> Result<Coverage>;

    /// What reads a candidate's Python files, if they are at hand.
    fn code(&self, _candidate: &Candidate) -> Result<Option<Arc<dyn Code>>> {
        Ok(None)
    }

    /// One wheel of each release, oldest first, whether or not the target could install it.
    fn history(&self, _name: &PackageName) -> Result<Arc<Vec<Arc<Candidate>>>> {
        Ok(Arc::default())
    }

    /// A wheel's files, without its libraries.
    fn outline(&self, candidate: &Candidate) -> Result<Arc<WheelFacts>> {
        Ok(self.analysis(candidate)?.facts().clone())
    }

    /// Hints. They may be ignored, and their faults surface only if the result is asked for.
    fn prefetch_requirements(&self, _requirements: &[Requirement]) {}
    fn prefetch_metadata(&self, _candidate: &Arc<Candidate>) {}
    fn prefetch_analysis(&self, _candidate: &Arc<Candidate>, _depth: Depth) {}
    /// The Python files that a walk over this stack will ask for.
    fn prefetch_imports(&self, _stack: Vec<Arc<Candidate>>) {}
    /// From here on, that walk asks for them itself.
    fn walk_begins(&self) {}
}
