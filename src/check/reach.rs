//! Which packages a stack works without.

use std::collections::{BTreeMap, BTreeSet};

use super::reader::Reader;
use super::report::{Fault, Report};
use crate::base::error::Result;
use crate::model::facts::top_level_module;
use crate::model::finding::{Party, Problem};
use crate::model::python::ImportUse;
use crate::stack::PackageId;

/// The packages that were found to be optional: nobody asked for them, and those that bring them in have a fallback.
///
/// `sglang[all]` requires st-attn, and its only import of it is inside a `try`. If st-attn does not load, sglang runs
/// without that back end. So the fault is a warning, and no version moves for it.
///
/// Telling this takes reading all Python files of a package's users, so only packages that are at fault are examined.
#[derive(Default)]
pub struct Reach {
    /// Each optional package, with one that guards its import.
    optional: BTreeMap<PackageId, Party>,
    examined: BTreeSet<PackageId>,
}

impl Reach {
    pub fn guarded_by(&self, package: PackageId) -> Option<&Party> {
        self.optional.get(&package)
    }

    /// Examines the packages at fault in `report`. Says whether one is optional, so that the report is out of date.
    pub fn excuse_more(&mut self, report: &Report, reader: &Reader<'_>) -> Result<bool> {
        let mut has_changed = false;
        for fault in report.faults.iter().filter(|it| stops_an_import(it)) {
            let mut packages = reader.packages.iter();
            let at = packages.position(|package| package.name == fault.finding.package.name);
            if let Some(id) = at.map(PackageId)
                && self.examined.insert(id)
                && let Some(user) = guarding_user(id, reader)?
            {
                self.optional.insert(id, user);
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Takes back the packages that something turns out to link to, or is sure to import. Says whether there were any.
    pub fn require_reached(
        &mut self,
        report: &Report,
        named_by_user: &BTreeSet<PackageId>,
    ) -> bool {
        let mut reached = named_by_user.clone();
        reached.extend(report.imports.iter().map(|(_, used)| *used));
        reached.extend(report.packages.iter().flat_map(|about| &about.links));
        let before = self.optional.len();
        self.optional.retain(|id, _| !reached.contains(id));
        self.optional.len() < before
    }
}

/// A `try` around an import catches what the loader refuses. It does not catch what goes wrong later, on the GPU.
fn stops_an_import(fault: &Fault) -> bool {
    !matches!(
        fault.finding.problem,
        Problem::Clash { .. } | Problem::NoDeviceCode { .. } | Problem::CpuOnly
    )
}

/// A package that imports this one, if all that require it do so only behind a guard and the user has not asked for it.
fn guarding_user(id: PackageId, reader: &Reader<'_>) -> Result<Option<Party>> {
    let package = &reader.packages[id];
    let name = &package.name;
    let policy = reader.policy;
    if policy.imports.is_asked_for(name) || policy.knowledge.projects.is_provider(name.as_str()) {
        return Ok(None);
    }
    let facts = reader.python(id)?.facts;
    let paths = facts.files.iter().map(|file| file.path.as_str());
    let modules: BTreeSet<&str> = paths.filter_map(top_level_module).collect();
    let mut guarding = None;
    for (at, user) in reader.packages.iter().enumerate() {
        if !user.declares(name) || user.name == *name {
            continue;
        }
        let seen = reader.python(PackageId(at))?;
        let Some(code) = seen.code.as_ref().filter(|_| !user.is_pending()) else {
            return Ok(None);
        };
        let mut firmest = ImportUse::Never;
        for module in &modules {
            firmest = firmest.max(code.import_use(&seen.facts.files, module)?);
        }
        let goes_on = match firmest {
            ImportUse::Guarded => true,
            ImportUse::GuardedAgainstImportError => !opens_libraries_by_hand(id, reader)?,
            // One that requires it and never imports it may load it in any way at all.
            ImportUse::Never | ImportUse::Unguarded => false,
        };
        if !goes_on {
            return Ok(None);
        }
        guarding = Some(user.party());
    }
    Ok(guarding)
}

fn opens_libraries_by_hand(id: PackageId, reader: &Reader<'_>) -> Result<bool> {
    Ok(reader.mentions(id, "ctypes")? || reader.mentions(id, "load_library")?)
}
