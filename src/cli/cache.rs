//! `stacklock cache`

use super::context::Context;
use crate::base::error::Result;
use crate::ops::cache::{CacheAction, cache};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock cache size\n  stacklock cache prune --days 7")]
pub struct Args {
    #[command(subcommand)]
    action: CacheAction,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    cache(context.ui, &context.settings, &args.action, args.json)?;
    Ok(true)
}
