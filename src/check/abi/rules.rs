//! Where each rule meets the walk over imports.

use std::collections::BTreeSet;

use super::{compiler, cuda_minor, cython, headers, numpy, protobuf};
use crate::base::error::Result;
use crate::base::pep::Specifier;
use crate::base::sync::parallel_map;
use crate::check::python::Mode;
use crate::check::python::need::Need;
use crate::check::python::site::Found;
use crate::check::python::value::{ModuleId, Value};
use crate::check::python::walker::Walker;
use crate::model::imports::Want;
use crate::stack::PackageId;

/// What the packages that a walk has imported need of each other's builds.
pub fn needs_of_builds(
    walker: &mut Walker<'_>,
    imported: &BTreeSet<PackageId>,
) -> Result<Vec<Need>> {
    let site = walker.site;
    let uses = &walker.walk.uses;
    let compiled: Vec<PackageId> = imported
        .iter()
        .copied()
        .filter(|id| !site.package(*id).facts.libraries.is_empty())
        .collect();
    let of_libraries = parallel_map(&compiled, 8, |&id| {
        let mut needs = Vec::from_iter(headers::need(site, id, uses)?);
        needs.extend(cython::needs(site, id)?);
        Ok(needs)
    })?;
    let mut needs = compiler::needs(site);
    needs.extend(of_libraries.into_iter().flatten());
    for &id in imported {
        needs.extend(cuda_minor::need(walker, id));
    }
    Ok(needs)
}

impl Walker<'_> {
    /// For a module that is about to run.
    pub fn apply_rules(&mut self, id: ModuleId) {
        if !self.is_checking() || self.mode() != Mode::Runs {
            return;
        }
        let site = self.site;
        let module = &self.modules[id.0];
        match module.found {
            Found::Extension(owner, file) => numpy::check(self, owner, &file.path),
            // Some packages compare their version with a companion's, in ways that the walk cannot follow.
            Found::Source(owner, _) if !module.name.contains('.') => {
                let package = site.package(owner);
                if let Some(companion) = site
                    .knowledge
                    .projects
                    .never_newer_than(package.name.as_str())
                {
                    self.refuse(companion, Specifier::newer_than(&package.version));
                }
            }
            _ => {}
        }
    }

    pub fn apply_rules_to_call(&mut self, object: &Value, function: &str, arguments: &[Value]) {
        let module = match object {
            Value::Module(id) => self.modules[id.0].name.as_str(),
            Value::Outside(name) => name,
            _ => return,
        };
        if let Some(refused) = protobuf::refused_by(module, function, arguments) {
            self.refuse("protobuf", refused);
        }
    }

    fn refuse(&mut self, project: &str, refused: Specifier) {
        if let Some(provider) = self.site.named(project)
            && self.mode() == Mode::Runs
            && !self.caught.is_any()
            && refused.contains(&self.site.package(provider).version)
        {
            self.need(Want::OtherVersion { refused }, vec![provider]);
        }
    }
}
