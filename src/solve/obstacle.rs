//! What stands between a lock and another version of one package. `why` and the held-back notes both ask this.

use std::collections::BTreeMap;

use super::refusal::{Refusal, Step};
use super::request::Request;
use super::search::{Resolution, Solver};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::model::finding::{Finding, MissingSymbol, Problem};

/// The versions below which other packages are not to go, to make room for one.
///
/// Without them, "why not torch 2.10?" would be answered with "you can, with last year's kernels".
#[derive(Clone, Default)]
pub struct Floors(pub BTreeMap<PackageName, Version>);

impl Floors {
    /// Keeps a package if it is requested or an extension, since those stay newest and their providers follow.
    pub fn consider(
        &mut self,
        request: &Request,
        name: &PackageName,
        version: &Version,
        has_links: bool,
    ) {
        let is_extension = has_links && !request.knowledge.projects.is_provider(name.as_str());
        if is_extension || request.requirement(name).is_some() {
            self.0.insert(name.clone(), version.clone());
        }
    }
}

impl Solver<'_> {
    /// Solves with `name` limited to `specifier`. Others may move up, so a refusal leads past them to its root cause.
    pub fn solve_instead(
        &mut self,
        request: &Request,
        floors: &Floors,
        name: &PackageName,
        specifier: &Specifier,
    ) -> Result<Resolution> {
        let mut changed = Request {
            wants_warnings: false,
            ..request.without_verifying_assumptions()
        };
        for (other, floor) in floors.0.iter().filter(|(other, _)| *other != name) {
            changed.require(other, &Specifier::at_least(floor));
        }
        changed.require(name, specifier);
        let mut resolution = self.solve_strictly(&changed)?;
        if let Resolution::Refused(refusal) = &mut resolution {
            restate_in_users_terms(refusal, request, floors, name);
            self.add_symbol_history(refusal);
        }
        Ok(resolution)
    }

    /// Notes, for each missing symbol, the nearest release of its provider that was seen to have it. Returns the
    /// findings that had no such release before.
    pub fn add_symbol_history(&self, refusal: &mut Refusal) -> Vec<Finding> {
        let mut newly_explained = Vec::new();
        for step in &mut refusal.steps {
            let Step::Link { finding, .. } = step else {
                continue;
            };
            let Problem::Symbol(missing) = &mut finding.problem else {
                continue;
            };
            let was_unseen = missing.defined_in.is_none();
            missing.defined_in = self.nearest_definer(missing);
            if was_unseen && missing.defined_in.is_some() {
                newly_explained.push(Finding::clone(finding));
            }
        }
        newly_explained
    }

    fn nearest_definer(&self, missing: &MissingSymbol) -> Option<Version> {
        let provider = missing.provider.as_ref()?;
        let listing = self.catalog.listing(&provider.name).ok()?;
        let mut having = Vec::new();
        for (ordinal, wheel) in self.learned.wheels(&provider.name) {
            if wheel
                .facts()
                .defines(&missing.name, missing.version.as_deref())
            {
                having.push(&listing.candidates[ordinal].version);
            }
        }
        let older = having.iter().rfind(|version| ***version < provider.version);
        older.or(having.first()).copied().cloned()
    }
}

/// The limits that were added to ask the question are not the manifest's.
fn restate_in_users_terms(
    refusal: &mut Refusal,
    request: &Request,
    floors: &Floors,
    asked: &PackageName,
) {
    let is_trade_off = !refusal.is_about_binaries() && refusal.unknown_sources().next().is_none();
    for step in std::mem::take(&mut refusal.steps) {
        let Step::Requested {
            requirement: Requirement { name, .. },
            constraint,
        } = step
        else {
            refusal.steps.push(step);
            continue;
        };
        if name == *asked {
            continue;
        }
        if let Some(own) = request.requirement(&name) {
            refusal.steps.push(Step::Requested {
                requirement: own.clone(),
                constraint,
            });
        }
        let own = request.requirement(&name);
        let is_pinned = own.is_some_and(|own| own.specifier.is_pin());
        if is_trade_off
            && !is_pinned
            && let Some(version) = floors.0.get(&name)
        {
            refusal.steps.push(Step::Kept {
                name,
                version: version.clone(),
            });
        }
    }
}
