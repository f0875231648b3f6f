//! `stacklock audit`

use std::path::PathBuf;

use super::context::Context;
use super::target::{PartArgs, TargetArgs};
use crate::base::error::Result;
use crate::ops::audit::{self, AuditOptions};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock audit\n  stacklock audit --extra cuda --fix\n  stacklock audit requirements.txt --python 3.12 --gpu H100"
)]
pub struct Args {
    /// A uv.lock, pylock.toml, poetry.lock or pinned requirements file, or the folder that has one
    #[arg(default_value = ".")]
    file: PathBuf,
    /// Find the smallest change that passes, and write it as constraints
    #[arg(long)]
    fix: bool,
    /// Also fail on warnings
    #[arg(long)]
    strict: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The target to audit for, if [tool.stacklock] has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    parts: PartArgs,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let options = AuditOptions {
        file: args.file.clone(),
        fixes: args.fix,
        is_strict: args.strict,
        as_json: args.json,
        target: args.target.clone(),
        overrides: args.machine.overrides(),
        parts: args.parts.parts(),
    };
    audit::audit(context.ui, &context.settings, &options)
}
