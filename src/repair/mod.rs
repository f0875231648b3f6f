//! The smallest change that makes a stack pass: behind `audit --fix`, `doctor`'s proposal and a refusal's hint.
//!
//! `search` is the one search. `mend` runs it for a stack that has failed the check, on the part that `scope` picks.
//! `hint` runs it for a manifest that was refused, with one requirement loosened.

pub mod culprits;
mod hint;
mod mend;
mod scope;
mod search;

pub use hint::{Fix, loosen};
pub use mend::{Repair, repair, repair_moving};
