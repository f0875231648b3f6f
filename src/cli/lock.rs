//! `stacklock lock`

use clap::builder::FalseyValueParser;

use super::context::Context;
use crate::base::error::Result;
use crate::base::pep::{self, PackageName};
use crate::model::release::ResolutionMode;
use crate::model::target::Python;
use crate::ops::lock::{self, LockOptions, LockPolicy, Upgrade};
use crate::ops::project::Flags;
use crate::ops::workspace::Settings;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock lock\n  stacklock lock --upgrade-package torch --dry-run"
)]
pub struct Args {
    /// Ignore the existing pins
    #[arg(short = 'U', long)]
    upgrade: bool,
    /// Ignore this package's pin; other pins give way to it
    #[arg(short = 'P', long, value_name = "NAME", value_parser = pep::package_name, conflicts_with = "upgrade")]
    upgrade_package: Vec<PackageName>,
    /// Show the changes without writing them
    #[arg(long)]
    dry_run: bool,
    /// Only check that the lock matches the manifest, as `stacklock check` does
    #[arg(long, conflicts_with_all = ["upgrade", "upgrade_package", "dry_run"])]
    check: bool,
    /// The same as --check
    #[arg(long, hide = true, env = "UV_LOCKED", value_parser = FalseyValueParser::new())]
    locked: bool,
    /// Only check that there is a whole lock
    #[arg(long, hide = true, env = "UV_FROZEN", value_parser = FalseyValueParser::new())]
    frozen: bool,
    /// Run a source package's build code if nothing else tells its dependencies
    #[arg(long, conflicts_with = "check")]
    build_metadata: bool,
    /// The Python to lock for, if the manifest names no target
    #[arg(short, long)]
    python: Option<Python>,
    /// Prefer the highest versions, the lowest, or with lowest-direct the lowest of the listed packages
    #[arg(long, value_name = "MODE")]
    resolution: Option<ResolutionMode>,
    /// Fail on warnings, and write nothing then
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let upgrade = match &args.upgrade_package[..] {
        _ if args.upgrade => Upgrade::Everything,
        [] => Upgrade::Nothing,
        names => Upgrade::Packages(names.iter().cloned().collect()),
    };
    let policy = match (args.locked, args.frozen) {
        (true, _) => LockPolicy::Locked,
        (false, true) => LockPolicy::Frozen,
        (false, false) => LockPolicy::Update,
    };
    let settings = Settings {
        builds_metadata: args.build_metadata,
        flags: Flags {
            python: args.python,
            resolution: args.resolution,
        },
        ..context.settings.clone()
    };
    let options = LockOptions {
        upgrade,
        is_dry_run: args.dry_run,
        is_strict: args.strict,
        as_json: args.json,
    };
    lock::lock(
        context.ui,
        &settings,
        if args.check {
            LockPolicy::Locked
        } else {
            policy
        },
        &options,
    )
}
