//! Finds versions that satisfy both their metadata and the link check.
//!
//! Solve, verify, learn a lesson from the evidence of a failure, and solve again. The solver is
//! synchronous, and what the catalog prefetches or has cached never changes a decision.

mod advice;
mod assumptions;
mod catalog;
mod choices;
mod declared;
mod encode;
mod explain;
mod held_back;
mod learned;
mod lesson;
mod lookahead;
pub mod matrix;
mod node;
mod order;
mod precedence;
mod preference;
mod prereleases;
mod priority;
mod refusal;
mod request;
mod run_state;
mod search;
mod solution;
mod verify;

pub use advice::Fix;
pub use catalog::Catalog;
pub use held_back::{Floors, HeldBack};
pub use order::Preferences;
pub use preference::Shortfall;
pub use refusal::{Refusal, Step, Unusable, VersionRuns};
pub use request::Request;
pub use search::Solver;
pub use solution::{Chosen, Solution};

#[cfg(test)]
mod tests;
