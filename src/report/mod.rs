//! Findings and refusals in the user's terms. Nothing here does I/O.

mod changes;
mod differences;
pub mod export;
mod finding;
mod held_back;
mod import;
mod layout;
pub mod lock;
pub mod matrix;
mod message;
mod refusal;
mod symbol;
pub mod sync;
pub mod tree;

pub use changes::{
    adopted_pins, asked_another_python, cautions, idle_upgrade, idle_waiver, implied_target,
    in_words, passed_over, shortfall,
};
pub use differences::{differences, differences_as_json};
pub use finding::{FindingJson, describe, summaries, summary};
pub use layout::indent;
pub use message::Message;
pub use refusal::{excluded, explain, gist, no_wheel, refused};
pub use symbol::demangle;
