//! Findings and refusals in the user's terms. Nothing here does I/O.

mod changes;
mod differences;
mod finding;
mod layout;
pub mod matrix;
mod refusal;
mod symbol;
pub mod tree;

pub use changes::{cautions, changes, shortfall};
pub use differences::differences;
pub use finding::{FindingJson, describe, summaries, summary};
pub use layout::indent;
pub use refusal::{explain, gist, held_back, no_wheel, refused};
pub use symbol::demangle;
