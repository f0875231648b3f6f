//! `stack.lock`.

mod checksum;
mod file;
mod freshness;
mod older;
mod seal;
mod select;
mod types;

pub use file::{FILE_NAME, Stored, parse, render};
pub use freshness::{Difference, differences};
pub use select::{InstallSelection, Selected};
pub use types::{
    Dependency, FORMAT_VERSION, Lock, LockedPackage, LockedPart, LockedTarget, Objection,
    pick_target,
};
