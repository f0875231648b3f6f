//! Findings and refusals in the user's terms. Nothing here does I/O.

mod changes;
mod finding;
mod refusal;
mod symbol;
pub mod tree;

pub use changes::{cautions, changes};
pub use finding::{FindingJson, describe, summaries, summary};
pub use refusal::{explain, gist, held_back, no_wheel, refused};
pub use symbol::demangle;

/// `text` with each line moved right.
pub fn indent(text: &str, columns: usize) -> String {
    crate::base::text::join(text.lines().map(|line| format!("{:columns$}{line}", "").trim_end().to_owned()), "\n")
}
