//! `stacklock sync` and `stacklock run`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::FalseyValueParser;

use super::context::Context;
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::base::pep::{self, PackageName};
use crate::model::release::ResolutionMode;
use crate::ops::lock::LockPolicy;
use crate::ops::sync::{self, InstallOptions, Removal, SyncOptions};
use crate::ops::workspace::Settings;

/// What every command that installs takes.
#[derive(clap::Args)]
pub struct InstallArgs {
    /// The virtual environment. Without it: UV_PROJECT_ENVIRONMENT, or .venv beside the manifest
    #[arg(long, value_name = "PATH", env = "STACKLOCK_ENVIRONMENT")]
    env: Option<PathBuf>,
    /// Skip the checks of this machine, and the import test
    #[arg(long)]
    skip_host_checks: bool,
    /// Install from the folder of `stacklock download`
    #[arg(long, value_name = "DIR")]
    wheelhouse: Option<PathBuf>,
    /// Fail if the lock would have to change
    #[arg(long, env = "UV_LOCKED", value_parser = FalseyValueParser::new())]
    locked: bool,
    /// Leave the lock as it is, even if the manifest has changed
    #[arg(long, env = "UV_FROZEN", value_parser = FalseyValueParser::new())]
    frozen: bool,
    /// As for `stacklock lock`
    #[arg(long, value_name = "MODE")]
    resolution: Option<ResolutionMode>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock sync\n  stacklock sync --extra cuda --no-default-groups --locked"
)]
pub struct SyncArgs {
    /// Keep packages that the lock does not have
    #[arg(long)]
    inexact: bool,
    /// Install this package again, as after a change to its compiled code; may be repeated
    #[arg(long, value_name = "NAME", value_parser = pep::package_name)]
    reinstall_package: Vec<PackageName>,
    /// Show the changes without making them. The lock must be fresh
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    install: InstallArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock run python train.py\n  stacklock run --group test pytest -x"
)]
pub struct RunArgs {
    /// The program and its arguments. A .py file is given to Python
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Use the environment as it is
    #[arg(long, env = "UV_NO_SYNC", value_parser = FalseyValueParser::new())]
    no_sync: bool,
    #[command(flatten)]
    install: InstallArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl InstallArgs {
    pub fn options(&self) -> InstallOptions {
        InstallOptions {
            environment: self.env.clone(),
            skips_host_checks: self.skip_host_checks,
            wheelhouse: self.wheelhouse.clone(),
        }
    }

    pub fn settings(&self, context: &Context) -> Settings {
        let mut settings = context.settings.clone();
        settings.flags.resolution = self.resolution;
        settings
    }

    /// With both, the stricter one counts.
    pub fn lock_policy(&self) -> LockPolicy {
        match (self.locked, self.frozen) {
            (true, _) => LockPolicy::Locked,
            (false, true) => LockPolicy::Frozen,
            (false, false) => LockPolicy::Update,
        }
    }
}

pub fn sync(args: &SyncArgs, context: &Context) -> Result<bool> {
    let options = SyncOptions {
        install: args.install.options(),
        selection: args.selection.selection(),
        lock_policy: args.install.lock_policy(),
        removal: if args.inexact {
            Removal::nothing()
        } else {
            Removal::All
        },
        reinstalls: args.reinstall_package.clone(),
        is_dry_run: args.dry_run,
        is_for_run: false,
    };
    sync::sync(context.ui, &args.install.settings(context), &options)
}

pub fn run(args: &RunArgs, context: &Context) -> Result<bool> {
    let options = SyncOptions {
        install: args.install.options(),
        selection: args.selection.selection(),
        lock_policy: args.install.lock_policy(),
        removal: Removal::nothing(),
        reinstalls: Vec::new(),
        is_dry_run: false,
        is_for_run: true,
    };
    if !args.no_sync
        && !sync::sync(
            context.ui.with_stdout_kept_free(),
            &args.install.settings(context),
            &options,
        )?
    {
        return Ok(false);
    }
    match sync::run(&options.install, &args.command)? {}
}
