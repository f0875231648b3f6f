//! Whether a lock holds: by itself, against its indexes, and against the bytes of its files.

mod command;
mod deep;
mod online;

pub use command::{CheckOptions, check_lock};
