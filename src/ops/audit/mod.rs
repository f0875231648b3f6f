//! The check on another tool's lock, and the smallest change that mends it.

mod command;
mod files;
mod fix;
mod stack;
mod subject;

pub use command::{AuditOptions, audit};
pub use subject::{NAMES, Subject};
