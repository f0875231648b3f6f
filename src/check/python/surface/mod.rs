//! What a module provides: its names, its classes' members, and the arguments that its functions take.
//!
//! Each answer is *present*, *absent* or *open*. Whatever may be made at run time is open, and only what is absent can
//! become a finding.

mod classes;
mod lazy;
mod names;
mod signatures;

pub use classes::{Ancestor, Member};
pub use names::Lookup;
pub use signatures::Fit;
