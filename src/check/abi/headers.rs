//! A library holds the file, line and text of the assertions that it was compiled with. If its provider's header has
//! other lines by now, the two may disagree on the layout of an object.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::check::python::need::{Need, Presence};
use crate::check::python::site::{Package, Site};
use crate::model::facts::{Assertion, LibraryFile};
use crate::model::imports::Want;
use crate::model::python::Declaration;
use crate::stack::PackageId;

/// Each header costs a request.
const ASSERTIONS_OF_ONE_LIBRARY: usize = 3;

/// A wheel may hold a build for each of several releases, under names that differ in their numbers. One that fits is
/// enough. `uses` tells who imports from whom.
pub fn need(
    site: &Site<'_>,
    id: PackageId,
    uses: &BTreeSet<(PackageId, PackageId)>,
) -> Result<Option<Need>> {
    let package = site.package(id);
    let mut misfits = Vec::new();
    let mut fitting = BTreeSet::new();
    for LibraryFile { path, library } in &package.facts.libraries {
        let mut fits = true;
        for assertion in library
            .hints
            .assertions
            .iter()
            .take(ASSERTIONS_OF_ONE_LIBRARY)
        {
            let Some(provider) = site.with_file(&assertion.header) else {
                continue;
            };
            let is_pinned = package
                .requires
                .iter()
                .any(|wanted| wanted.pins(&site.package(provider).name));
            if uses.contains(&(id, provider))
                && !is_pinned
                && has_assertion(site.package(provider), assertion)? == Presence::Absent
            {
                misfits.push(Need::of_build(
                    Want::Header(assertion.clone()),
                    id,
                    provider,
                    path,
                ));
                fits = false;
            }
        }
        if fits {
            fitting.insert(without_numbers(path));
        }
    }
    Ok(misfits
        .into_iter()
        .find(|need| !fitting.contains(&without_numbers(&need.file))))
}

fn without_numbers(path: &str) -> String {
    path.replace(|c: char| c.is_ascii_digit(), "")
}

pub fn has_assertion(package: &Package, assertion: &Assertion) -> Result<Presence> {
    has_declaration(package, &assertion.header, |found| {
        found.lines.contains(&assertion.line) && found.text.contains(&assertion.condition)
    })
}

pub fn has_declaration(
    package: &Package,
    header: &str,
    is_it: impl Fn(&Declaration) -> bool,
) -> Result<Presence> {
    let (Some(code), Some(_)) = (&package.code, package.facts.file(header)) else {
        return Ok(Presence::Perhaps);
    };
    Ok(if code.declarations(header)?.iter().any(is_it) {
        Presence::Named
    } else {
        Presence::Absent
    })
}
