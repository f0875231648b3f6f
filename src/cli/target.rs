//! The target of commands that also work without a manifest: flags, else the manifest, else this machine.

use std::path::{Path, PathBuf};

use super::context::Context;
use crate::base::error::{Error, Result};
use crate::base::pep::ExtraName;
use crate::formats::foreign::Selection;
use crate::formats::lock::pick_target;
use crate::formats::manifest::{self, DEFAULT, Manifest, Names, TargetEntry};
use crate::model::target::Rocm;
use crate::model::target::{CudaConstraint, Driver, Gpu, Os, Platform, Python, Target};
use crate::ops::project;
use crate::ops::workspace::Workspace;
use crate::sources::host;

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The Python version, such as 3.12
    #[arg(long)]
    pub python: Option<Python>,
    /// CPU and glibc, such as x86_64-manylinux_2_35
    #[arg(long)]
    pub platform: Option<Platform>,
    /// A distribution, such as ubuntu-22.04
    #[arg(long)]
    pub os: Option<Os>,
    /// CUDA versions, such as 12, ">=12.8, <14" or none
    #[arg(long)]
    pub cuda: Option<CudaConstraint>,
    /// The ROCm version, such as 6.4
    #[arg(long)]
    pub rocm: Option<Rocm>,
    /// A GPU, such as H100, sm_120 or gfx942; may be repeated
    #[arg(long = "gpu", value_name = "GPU")]
    pub gpus: Vec<Gpu>,
    /// The NVIDIA driver, such as 580
    #[arg(long)]
    pub driver: Option<Driver>,
}

/// The optional parts of a project.
#[derive(clap::Args)]
pub struct PartArgs {
    /// Also take in this extra of the project; may be repeated
    #[arg(long = "extra", value_name = "NAME")]
    extras: Vec<ExtraName>,
    /// Also take in this dependency group; may be repeated
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<ExtraName>,
}

impl PartArgs {
    pub fn select(&self, target: &Target) -> Result<Selection> {
        Ok(Selection {
            markers: target.markers()?,
            extras: self.extras.clone(),
            groups: self.groups.clone(),
        })
    }
}

impl TargetArgs {
    /// `base` with the flags applied. Without a base, Python and platform are this machine's.
    pub fn over(&self, base: Option<&TargetEntry>) -> TargetEntry {
        let platform = self
            .platform
            .or_else(|| base.map_or_else(|| Some(host::platform()), |base| base.platform));
        // `--os` brings its own glibc.
        let is_replaced = self.os.is_some() && self.platform.is_none();
        let only_cpu = |platform| Platform {
            glibc_minor: Platform::DEFAULT_GLIBC_MINOR,
            ..platform
        };
        let platform = if is_replaced {
            platform.map(only_cpu)
        } else {
            platform
        };
        TargetEntry {
            python: self
                .python
                .or(base.map(|base| base.python))
                .unwrap_or_else(host::python),
            platform,
            os: self.os.or(base
                .filter(|_| self.platform.is_none())
                .and_then(|base| base.os)),
            cuda: self
                .cuda
                .clone()
                .or(base.map(|base| base.cuda.clone()))
                .unwrap_or_default(),
            rocm: self.rocm.or(base.and_then(|base| base.rocm)),
            gpus: base.filter(|_| self.gpus.is_empty()).map_or_else(
                || Names(self.gpus.iter().copied().collect()),
                |base| base.gpus.clone(),
            ),
            driver: self.driver.or(base.and_then(|base| base.driver)),
            base: None,
        }
    }

    /// The nearest manifest, if there is one, supplies indexes and the target called `name`.
    pub fn open(&self, name: Option<&str>, context: &Context) -> Result<(Workspace, Target)> {
        let Some(root) = project::find_adopted(Path::new(".")) else {
            return Ok((
                Workspace::new(Manifest::default(), PathBuf::from("."), &context.settings)?,
                checked(&self.over(None), DEFAULT)?,
            ));
        };
        // These commands judge binaries, whatever the project lets pass.
        let manifest = Manifest {
            waiver: Vec::new(),
            ..project::read(&root, &Default::default())?.manifest
        };
        let entries: Vec<(&str, &TargetEntry)> = manifest.target_entries().collect();
        let (name, entry) = entries[pick_target(
            &entries.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
            name,
        )?];
        let (target, manifest) = (
            checked(&self.over(Some(entry)), name)?,
            manifest.flat(name, &Default::default())?,
        );
        Ok((Workspace::new(manifest, root, &context.settings)?, target))
    }
}

/// The target, unless its settings contradict each other.
pub fn checked(entry: &TargetEntry, name: &str) -> Result<Target> {
    manifest::check_target(entry)
        .map(|()| entry.named(name))
        .map_err(|(_, message)| Error::input(message))
}
