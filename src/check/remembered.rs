//! The walk over imports is most of a warm run, so what it finds is kept from one run to the next.
//!
//! A walk reads the stack's files and the user's, and nothing else. What other releases say of its suspicions may change
//! with the index, and is asked each time.

use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3;

use super::python::{self, Site, Walk};
use super::reader::Reader;
use crate::base::error::Result;
use crate::stack::Source;

pub fn walk(reader: &Reader<'_>, site: &Site<'_>) -> Result<Walk> {
    let fresh = || {
        reader.releases.walk_begins();
        python::walk(site, reader.policy.imports)
    };
    let Some(key) = key(reader, site)? else {
        return fresh();
    };
    match reader.releases.recall_walk(key) {
        Some(known) => Ok(known),
        None => fresh().inspect(|walk| reader.releases.keep_walk(key, walk)),
    }
}

/// A digest of all that a walk reads. There is none if a package's files have no name that changes with them.
fn key(reader: &Reader<'_>, site: &Site<'_>) -> Result<Option<u128>> {
    let mut digest = Xxh3::new();
    (site.target.python.version(), site.target.arch.name()).hash(&mut digest);
    site.more_roots.hash(&mut digest);
    reader.policy.imports.hash(&mut digest);
    for (package, seen) in reader.packages.iter().zip(site.packages) {
        let contents = match &package.source {
            Source::Index(candidate) if candidate.given.is_none() => {
                Some(reader.releases.contents_key(candidate)?)
            }
            Source::Index(_) | Source::Unbuilt | Source::Missing if seen.facts.files.is_empty() => {
                None
            }
            _ => return Ok(None),
        };
        (&seen.name, &seen.version, seen.uploaded, contents).hash(&mut digest);
        Vec::from_iter(
            seen.requires
                .iter()
                .map(|it| (it.to_string(), it.is_overridden)),
        )
        .hash(&mut digest);
    }
    Ok(Some(digest.digest128()))
}
