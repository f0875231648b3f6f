//! Findings and refusals in the user's terms. Nothing here does I/O.

pub mod audit;
mod baseline;
pub mod bisect;
pub mod cache;
mod changes;
pub mod check;
mod differences;
pub mod doctor;
pub mod download;
pub mod export;
mod finding;
mod held_back;
mod import;
pub mod init;
pub mod inspect;
mod layout;
pub mod lock;
pub mod markdown;
pub mod matrix;
mod message;
mod refusal;
pub mod results;
pub mod sarif;
mod symbol;
pub mod sync;
pub mod toolchain;
pub mod tree;
pub mod why;

pub use changes::{
    adopted_pins, asked_another_python, cautions, idle_upgrade, idle_waiver, implied_target,
    passed_over, second_cudas, shortfall, untrue_bound,
};
pub use differences::{differences, differences_as_json};
pub use finding::summary;
use layout::indent;
pub use message::Message;
#[cfg(test)]
pub use refusal::explain;
pub use refusal::{excluded, gist, no_wheel, refused};
pub use symbol::demangle;
