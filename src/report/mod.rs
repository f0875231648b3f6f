//! Findings and refusals in the user's terms. Nothing here does I/O.

mod changes;
mod differences;
mod finding;
mod held_back;
mod import;
mod layout;
pub mod matrix;
mod refusal;
mod symbol;
pub mod tree;

pub use changes::{cautions, changes, in_words, shortfall};
pub use differences::differences;
pub use finding::{FindingJson, describe, history, summaries, summary};
pub use held_back::{avoided_sources, held_back, ways_out};
pub use layout::indent;
pub use refusal::{advice, explain, gist, no_wheel, refused};
pub use symbol::demangle;
