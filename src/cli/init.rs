//! `stacklock init`

use std::path::PathBuf;

use super::context::Context;
use super::selection::PartArgs;
use super::target::TargetArgs;
use crate::base::error::Result;
use crate::ops::init::{InitOptions, init};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock init 'torch>=2.9' sgl-kernel\n  stacklock init --from requirements.txt --python 3.12 --cuda 12"
)]
pub struct Args {
    /// Packages to lock, such as 'torch>=2.9'
    #[arg(value_name = "REQUIREMENT")]
    requirements: Vec<String>,
    /// Take packages and indexes from a requirements.txt, pyproject.toml, setup.py, environment.yml or another tool's lock
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    #[command(flatten)]
    parts: PartArgs,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let options = InitOptions {
        requirements: args.requirements.clone(),
        files: args.from.clone(),
        choice: args.parts.choice(),
        overrides: args.machine.overrides(),
    };
    init(context.ui, &context.settings, &options)?;
    Ok(true)
}
