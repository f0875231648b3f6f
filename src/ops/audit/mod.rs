//! The check on another tool's lock, and the smallest change that mends it.

mod baseline;
mod command;
mod contents;
mod files;
mod fix;
mod list;
mod options;
mod run;
mod sets;
mod stack;
mod subject;
mod uv;

pub use command::audit;
pub use fix::write_constraints;
pub use options::{AuditOptions, Format};
pub use subject::{NAMES, Subject};
