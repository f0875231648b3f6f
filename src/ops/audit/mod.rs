//! The check on another tool's lock, and the smallest change that mends it.

mod command;
mod contents;
mod files;
mod fix;
mod list;
mod options;
mod sets;
mod stack;
mod subject;
mod uv;

pub use command::audit;
pub use fix::write_constraints;
pub use options::AuditOptions;
pub use subject::{NAMES, Subject};
