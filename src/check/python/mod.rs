//! Python's `import`, on paper: what would one package's code need of another's, and not find?
//!
//! The walk runs each module's top level with values that are mostly unknown, and follows only what is
//! sure to run. What it finds are suspicions, since names can be made at run time. `docs/imports.md` has the rules.

mod builtins;
mod evaluate;
mod execute;
mod hooks;
mod importing;
pub(super) mod machine;
mod names;
pub(super) mod need;
pub(super) mod site;
pub(super) mod value;
mod walk;

pub use need::{Need, Presence};
pub use site::{Package, Site};
pub use walk::{Probe, extensions_at_import, walk};
