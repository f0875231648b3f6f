//! Would every library load? `docs/link-rules.md` states the rules.
//!
//! The `plan` guesses what Python opens, the `loader` does what glibc would, and the `policy` weighs its errors. The
//! `inquiry` gathers the evidence for each failure.

mod inquiry;
mod loader;
mod plan;
mod policy;
mod stages;

pub use loader::Bindings;
pub use plan::{Context, Witnessed};
pub use stages::check;
