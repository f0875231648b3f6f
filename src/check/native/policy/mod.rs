//! Turns the loader's errors into failures, warnings and what was not checked.

pub mod accelerator;
pub mod clash;
mod excuses;
pub mod gpu;
pub mod package;
mod side_features;
mod symbols;
mod trial;
