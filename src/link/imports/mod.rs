//! Python's `import`, on paper: what would one package's code need of another's, and not find?
//!
//! The walk runs each module's top level with values that are mostly unknown, and follows only what is
//! sure to run. What it finds are suspicions, since names can be made at run time. `docs/imports.md` has the rules.

mod builds;
mod builtins;
mod evaluate;
mod execute;
mod hooks;
mod importing;
mod machine;
mod names;
mod need;
mod rules;
mod site;
mod value;
mod walk;

pub use need::{Need, Presence};
pub use site::{Code, Package, Site};
pub use walk::{Probe, extensions_at_import, walk};
