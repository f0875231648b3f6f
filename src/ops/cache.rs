//! `stacklock cache`

use std::time::Duration;

use serde_json::json;

use super::workspace::Settings;
use crate::base::error::Result;
use crate::console::Ui;
use crate::report;
use crate::sources::cache::Cache;

#[derive(clap::Subcommand)]
pub enum CacheAction {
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

pub fn cache(ui: Ui, settings: &Settings, action: &CacheAction, as_json: bool) -> Result<()> {
    let cache = Cache::new(settings.cache_dir.clone());
    let folder = cache.root().to_string_lossy();
    let usage = match action {
        CacheAction::Dir if as_json => return ui.json(&json!({ "dir": folder })),
        CacheAction::Dir => return ui.result(&folder),
        CacheAction::Size => cache.usage(),
        CacheAction::Prune { days } => {
            cache.remove_unused(Duration::from_hours(24 * u64::from(*days)))?
        }
        CacheAction::Clean => cache.remove_unused(Duration::ZERO)?,
    };
    match action {
        _ if as_json => ui.json(&usage),
        CacheAction::Size => ui.result(&report::cache::held(&usage)),
        _ => ui.result(&report::cache::removed(&usage)),
    }
}
