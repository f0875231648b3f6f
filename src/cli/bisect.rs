//! `stacklock bisect`

use std::ffi::OsString;
use std::time::Duration;

use super::context::Context;
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::ops::bisect::{BisectOptions, bisect};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock bisect -- python train.py\n  stacklock bisect --good 2024-06-30 --timeout 120 -- pytest -x"
)]
pub struct Args {
    /// The program and its arguments. It passes with exit status 0, and 125 skips a trial
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// When it worked: a date, a lock file or a git revision
    #[arg(long, value_name = "DATE|LOCK|REV")]
    good: Option<String>,
    /// Count a trial as failed after so many seconds
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Stop after so many trials. The same command then goes on from there
    #[arg(long, value_name = "COUNT", default_value_t = 100, value_parser = clap::value_parser!(u32).range(2..))]
    max_trials: u32,
    /// Search, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let options = BisectOptions {
        command: args.command.clone(),
        good: args.good.clone(),
        timeout: args
            .timeout
            .map(|seconds| Duration::from_secs(seconds.into())),
        max_trials: args.max_trials as usize,
        selection: args.selection.selection(),
        is_dry_run: args.dry_run,
        as_json: args.json,
    };
    bisect(context.ui, &context.settings, &options)
}
