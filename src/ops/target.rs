//! The target of commands that also work without a manifest: flags, else the manifest, else this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::workspace::{Settings, Workspace};
use crate::base::error::{Error, Result};
use crate::formats::lock::pick_target;
use crate::formats::manifest::Names;
use crate::formats::manifest::{self, DEFAULT, Manifest, Parts, TargetEntry};
use crate::model::target::{CudaConstraint, Driver, Gpu, Os, Platform, Python, Rocm, Target};
use crate::ops::project;
use crate::sources::host;

/// What the user has said of the target for this one command.
#[derive(Clone, Default)]
pub struct TargetOverrides {
    pub python: Option<Python>,
    pub platform: Option<Platform>,
    pub os: Option<Os>,
    pub cuda: Option<CudaConstraint>,
    pub rocm: Option<Rocm>,
    pub gpus: Vec<Gpu>,
    pub driver: Option<Driver>,
}

impl TargetOverrides {
    /// This machine's CPU and glibc, with the overrides applied. `python` is asked only if they name none.
    pub fn over_this_machine(&self, python: impl FnOnce() -> Python) -> TargetEntry {
        self.over(&TargetEntry {
            python: self.python.unwrap_or_else(python),
            platform: Some(self.platform.unwrap_or_else(host::platform)),
            os: None,
            cuda: CudaConstraint::Any,
            rocm: None,
            gpus: Names::default(),
            driver: None,
            cuda_toolkit: false,
            base: None,
        })
    }

    pub fn over(&self, base: &TargetEntry) -> TargetEntry {
        let mut entry = TargetEntry {
            python: self.python.unwrap_or(base.python),
            cuda: self.cuda.as_ref().unwrap_or(&base.cuda).clone(),
            rocm: self.rocm.or(base.rocm),
            driver: self.driver.or(base.driver),
            base: None,
            ..base.clone()
        };
        if self.platform.is_some() {
            entry.platform = self.platform;
            entry.os = self.os;
        } else if self.os.is_some() {
            // A distribution brings its own glibc.
            entry.platform = base.platform.map(|platform| Platform {
                glibc_minor: Platform::DEFAULT_GLIBC_MINOR,
                ..platform
            });
            entry.os = self.os;
        }
        if !self.gpus.is_empty() {
            entry.gpus = Names(self.gpus.iter().copied().collect());
        }
        entry
    }

    /// The manifest's target of this name, or its only one, with the overrides applied.
    pub fn over_manifest(&self, manifest: &Manifest, name: Option<&str>) -> Result<Target> {
        let (names, entries): (Vec<&str>, Vec<&TargetEntry>) = manifest.target_entries().unzip();
        let at = pick_target(&names, name)?;
        checked(&self.over(entries[at]), names[at])
    }

    /// The nearest manifest, if there is one, supplies indexes and the target called `name`.
    pub fn open(&self, name: Option<&str>, settings: &Settings) -> Result<(Workspace, Target)> {
        let Some(root) = project::find_adopted(Path::new(".")) else {
            return self.open_without_project(settings);
        };
        let mut manifest = project::read(&root, &Arc::default())?.manifest;
        // These commands judge binaries, whatever the project lets pass.
        manifest.waiver.clear();
        let target = self.over_manifest(&manifest, name)?;
        let flat = manifest.flat(&target.name, &Parts::new())?;
        Ok((Workspace::new(flat, root, settings)?, target))
    }

    pub fn open_without_project(&self, settings: &Settings) -> Result<(Workspace, Target)> {
        let workspace = Workspace::new(Manifest::default(), PathBuf::from("."), settings)?;
        Ok((
            workspace,
            checked(&self.over_this_machine(host::python), DEFAULT)?,
        ))
    }
}

/// The target, unless its settings contradict each other.
pub fn checked(entry: &TargetEntry, name: &str) -> Result<Target> {
    match manifest::check_target(entry) {
        Ok(()) => Ok(entry.named(name)),
        Err((_, message)) => Err(Error::input(message)),
    }
}
