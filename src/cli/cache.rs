//! `stacklock cache`

use std::time::Duration;

use serde_json::json;

use super::context::{Answer, Context};
use crate::base::error::Result;
use crate::base::text;
use crate::sources::cache::Cache;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock cache size\n  stacklock cache prune --days 7")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cache folder
    Dir,
    /// Print how much the cache holds
    Size,
    /// Remove entries that are unused, or are for other stacklock versions
    Prune {
        /// Keep entries used within this many days
        #[arg(long, default_value_t = 30)]
        days: u32,
    },
    /// Remove every entry
    Clean,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let cache = Cache::new(context.settings.cache_dir.clone());
    let folder = cache.root().to_string_lossy();
    let (verb, usage) = match args.action {
        Action::Dir if args.json => {
            return context
                .ui
                .json(&json!({ "dir": folder }))
                .map(|()| Answer::Yes);
        }
        Action::Dir => return context.ui.result(&folder).map(|()| Answer::Yes),
        Action::Size => ("", cache.usage()),
        Action::Prune { days } => (
            "Removed ",
            cache.remove_unused(Duration::from_secs(u64::from(days) * 24 * 3600))?,
        ),
        Action::Clean => ("Removed ", cache.remove_unused(Duration::ZERO)?),
    };
    if args.json {
        context.ui.json(&usage)?;
    } else {
        context.ui.result(&format!(
            "{verb}{} in {}",
            text::size(usage.bytes),
            text::count(usage.files as usize, "file")
        ))?;
    }
    Ok(Answer::Yes)
}
