//! What the check may ask of the indexes.

use std::sync::Arc;

use super::python::Walk;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::model::device::{Certainty, Coverage};
use crate::model::facts::WheelFacts;
use crate::model::release::{Candidate, Listing, MetadataOutcome};
use crate::stack::{Analysis, Code};

/// The published releases of every package.
///
/// The check reads two kinds of thing here. One is the files of a stack's own packages, if those are on an index. The
/// other is *witnesses*: that `lib` 2.0 has no `old` proves little, but it does once `lib` 1.0 is seen to have it.
pub trait Releases: Sync {
    /// The files that the target could install.
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>>;

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome>;

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>>;

    /// Enough of a library's GPU code to judge it for the target.
    fn coverage(&self, candidate: &Candidate, path: &str, certainty: Certainty)
    -> Result<Coverage>;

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

    /// A hint that the walk over imports now asks for Python files itself, so that guessing them can stop.
    fn walk_begins(&self) {}

    /// A name that changes with a candidate's bytes.
    fn contents_key(&self, candidate: &Candidate) -> Result<String> {
        Ok(candidate.file.url.clone())
    }

    /// What an earlier run has kept under this key.
    fn recall_walk(&self, _key: u128) -> Option<Walk> {
        None
    }

    fn keep_walk(&self, _key: u128, _walk: &Walk) {}
}

/// For a stack whose files are all at hand, when no index can be asked. There are then no witnesses.
pub struct NoReleases;

impl Releases for NoReleases {
    fn listing(&self, _: &PackageName) -> Result<Arc<Listing>> {
        Ok(Arc::default())
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        Err(unavailable(candidate))
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        Err(unavailable(candidate))
    }

    fn coverage(&self, candidate: &Candidate, _: &str, _: Certainty) -> Result<Coverage> {
        Err(unavailable(candidate))
    }
}

fn unavailable(candidate: &Candidate) -> Error {
    Error::network(format!(
        "no index can be asked for {}",
        candidate.file.filename
    ))
}
