//! `stack.toml`.

mod parse;
mod types;
mod validate;
mod values;

pub use parse::{FILE_NAME, parse};
pub use types::{DEFAULT, IndexEntry, Manifest, Prerelease, TargetEntry, is_default};
pub use validate::check_target;
pub use values::{Cutoff, Name, Names};
