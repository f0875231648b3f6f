//! `stacklock check`

use std::path::PathBuf;

use super::context::Context;
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::ops::check::{CheckOptions, check_lock};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock check\n  stacklock check --online\n  stacklock check --env .venv"
)]
pub struct Args {
    /// Also check that every file is still served unchanged, and has not been withdrawn
    #[arg(long)]
    online: bool,
    /// Also download and hash every file, and check the imports again on those bytes
    #[arg(long)]
    deep: bool,
    /// Also check that this environment has exactly the locked packages
    #[arg(long, value_name = "PATH")]
    env: Option<PathBuf>,
    /// Also check that this file is what `export` would write, with the same selection; may be repeated
    #[arg(long = "export", value_name = "FILE")]
    exports: Vec<PathBuf>,
    /// Also fail if the lock has warnings
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let options = CheckOptions {
        is_online: args.online,
        is_deep: args.deep,
        environment: args.env.clone(),
        exports: args.exports.clone(),
        is_strict: args.strict,
        as_json: args.json,
        selection: args.selection.selection(),
        selection_flags: args.selection.flags(),
    };
    check_lock(context.ui, &context.settings, &options)
}
