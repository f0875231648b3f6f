//! Reads those parts of a package that are needed only when a verdict turns on them.

use std::collections::BTreeSet;

use super::gpu_code::is_served;
use super::policy::Policy;
use super::python::{self, Site};
use super::releases::Releases;
use crate::base::error::Result;
use crate::model::device::{Certainty, Coverage};
use crate::model::family::Family;
use crate::stack::{Package, PackageId, Source};

/// The way from a stack's packages to their Python files and GPU code, wherever those are.
pub struct Reader<'a> {
    pub packages: &'a Vec<Package>,
    pub policy: Policy<'a>,
    pub releases: &'a dyn Releases,
    pub wants_warnings: bool,
}

impl Reader<'_> {
    /// Enough of the GPU code in one library to judge it.
    pub fn device_code(&self, id: PackageId, path: &str, certainty: Certainty) -> Result<Coverage> {
        let Policy {
            target, knowledge, ..
        } = self.policy;
        let package = &self.packages[id];
        if !self.wants_warnings && knowledge.projects.is_cuda_library(package.name.as_str()) {
            return Ok(Coverage::default());
        }
        match &package.source {
            Source::Index(candidate) => self.releases.coverage(candidate, path, certainty),
            Source::AtHand(files) => (files.scan_device_code)(path, &|seen| {
                is_served(&package.name, seen, target, knowledge)
            }),
            Source::Unbuilt | Source::Missing => Ok(Coverage::default()),
        }
    }

    /// A package as the walk over imports sees it.
    pub fn python(&self, id: PackageId) -> Result<python::Package> {
        let package = &self.packages[id];
        let mut seen = python::Package {
            name: package.name.clone(),
            version: package.version.clone(),
            requires: package.requires.clone(),
            uploaded: package.uploaded(),
            facts: package
                .analysis
                .as_ref()
                .map(|wheel| wheel.facts().clone())
                .unwrap_or_default(),
            code: None,
        };
        match &package.source {
            Source::Index(candidate) => {
                seen.code = self.releases.code(candidate)?;
                if seen.code.is_some() && !candidate.file.is_wheel() {
                    seen.facts = self.releases.outline(candidate)?;
                }
            }
            Source::AtHand(files) => {
                let markers = self.policy.target.markers()?;
                seen.requires = package.firm_requirements(&markers).cloned().collect();
                seen.facts = files.outline.clone();
                seen.code = files.code.clone();
            }
            Source::Unbuilt | Source::Missing => {}
        }
        Ok(seen)
    }

    /// The compiled modules that a package loads when it is imported, or when its module for this kind of GPU is.
    pub fn extensions_at_import(
        &self,
        id: PackageId,
        family: Option<Family>,
    ) -> Result<BTreeSet<String>> {
        let package = self.python(id)?;
        let site = Site::alone(&package, self.policy.target, self.policy.knowledge);
        python::extensions_at_import(&site, family)
    }

    /// Whether any of a package's Python files has this text.
    pub fn mentions(&self, id: PackageId, text: &str) -> Result<bool> {
        let package = self.python(id)?;
        match &package.code {
            Some(code) => code.mentions(&package.facts.files, text),
            None => Ok(false),
        }
    }
}
