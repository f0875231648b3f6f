//! What the command line asks of `bisect`.

use std::ffi::OsString;
use std::time::Duration;

use crate::formats::lock::InstallSelection;

pub struct BisectOptions {
    pub command: Vec<OsString>,
    /// A day, a lock or a git revision with which the command works.
    pub good: Option<String>,
    /// For one run.
    pub timeout: Option<Duration>,
    pub max_trials: usize,
    pub selection: InstallSelection,
    pub is_dry_run: bool,
    pub as_json: bool,
}
