//! `stack.lock`.

mod file;
mod freshness;
mod types;

pub use file::{FILE_NAME, Stored, parse, render};
pub use freshness::{Difference, differences};
pub use types::{Dependency, FORMAT_VERSION, Lock, LockedPackage, LockedTarget, pick_target};
