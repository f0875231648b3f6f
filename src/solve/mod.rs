//! Finds versions that satisfy their metadata and pass the check.
//!
//! PubGrub proposes a stack from metadata. The check finds a fault, whose evidence becomes a *lesson* that rules out
//! every stack like it, and PubGrub runs again. Once a stack passes, a list of *passes* may each improve it.
//!
//! Read `solver` first, then `search`, `verify` and `lesson`. `encode` is the bridge to PubGrub. The solver is
//! synchronous, and what the catalog prefetches or has cached never changes a decision.

mod assumptions;
mod bounds;
mod catalog;
mod choices;
mod conflicts;
mod declared;
mod departures;
mod edges;
mod encode;
mod explain;
mod held_back;
mod learned;
mod lesson;
mod lookahead;
pub mod matrix;
mod node;
mod obstacle;
mod order;
mod passes;
mod precedence;
mod priority;
mod refusal;
mod request;
mod run_state;
mod search;
mod shortfall;
mod solution;
mod solver;
mod unlisted;
mod verify;

pub use bounds::UntrueBound;
pub use catalog::Catalog;
pub use departures::{ByMetadata, Move};
pub use held_back::HeldBack;
pub use obstacle::Floors;
pub use order::{Pin, Preferences};
pub use refusal::{Refusal, Step, Unusable, VersionRuns};
pub use request::Request;
pub use search::{Resolution, Solver};
pub use shortfall::Shortfall;
pub use solution::{Chosen, Solution};

#[cfg(test)]
mod tests;
