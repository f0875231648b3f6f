//! Turns a lock into something that installs it without stacklock.
//!
//! No text from an index or a wheel can become a command or an extra line: file names and hashes are
//! checked when the lock is read, URLs are percent-encoded, and all else is quoted.

mod command;
mod render;
mod supply;
pub mod wheelhouse;

pub use command::{DownloadOptions, ExportOptions, download, export};
pub use render::{Format, is_current};
pub use supply::variable_for;
