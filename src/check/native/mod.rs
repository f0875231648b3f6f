//! The link check: would every library load? `docs/link-rules.md` states the rules.
//!
//! The `plan` guesses what Python opens, the `loader` does what glibc would, and the `policy` weighs
//! its errors. Each failure comes with its `evidence`: the questions that it rests on.
//!
//! It is a function of facts, a target and knowledge. It does no I/O and words nothing.

mod inquiry;
mod loader;
mod plan;
mod policy;
mod verify;

pub use loader::Bindings;
pub use plan::{Context, Package, Witnessed};
pub use policy::gpu::is_served;
pub use policy::reader::Reader;
pub use verify::{choose_accelerator, verify};
