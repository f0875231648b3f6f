//! The link check: would every library load? `docs/link-rules.md` states the rules.
//!
//! The `plan` guesses what Python opens, the `loader` does what glibc would, and the `policy` weighs
//! its errors. Each failure comes with its `grounds`: the questions that it rests on.
//!
//! It is a function of facts, a target and knowledge. It does no I/O and words nothing.

mod grounds;
mod host;
pub mod imports;
mod loader;
mod outcome;
mod plan;
mod policy;
mod question;
mod verify;

pub use grounds::{Assumption, Grounds};
pub use host::{Host, Settings, Trusted};
pub use loader::Bindings;
pub use outcome::{Doubt, Fault, Outcome};
pub use plan::{Analysis, Context, Package, PackageId, Witnessed};
pub use policy::gpu::is_served;
pub use policy::reader::Reader;
pub use question::{Answer, Question};
pub use verify::{choose_accelerator, verify};
