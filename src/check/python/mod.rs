//! Python on paper: what would the program, or one package's code, need of a package and not find?
//!
//! The job is split as a linker splits it. `surface` tells what a module provides, `uses` goes through code to find what
//! it takes from others, and `reach` decides which code that is. What they find are suspicions, since names can be made
//! at run time. `probe` then asks other releases. `docs/imports.md` has the rules.

mod flow;
pub(super) mod need;
mod own;
mod probe;
mod reach;
pub(super) mod site;
mod surface;
mod uses;
pub(super) mod value;
mod walk;
pub(super) mod walker;
mod work;

pub(super) use flow::Mode;
pub use need::{Need, Presence, Reached, Walk};
pub use probe::Probe;
pub use site::{Package, Site};
pub use walk::{extensions_at_import, walk};
