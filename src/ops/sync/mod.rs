//! Makes an environment match a lock, by changing only what differs.
//!
//! All of it happens under a lock on the environment. `changes` works out what differs, and `install` carries that out
//! in steps, each of which leaves what the next run needs to mend it if it is cut off.

mod changes;
mod command;
mod compare;
mod host;
mod install;
mod packages;

pub use changes::Removal;
pub use command::{InstallOptions, Session, SyncOptions, command_in, run, sync};
pub use compare::Comparison;
