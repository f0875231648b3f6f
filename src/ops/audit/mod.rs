//! The link check on another tool's lock, and the smallest change that mends it.

mod files;
mod fix;
mod subject;
mod verdict;

pub use fix::{Change, propose, write};
pub use subject::{Contents, Kind, NAMES, Subject};
pub use verdict::{Audit, audit};
