//! Turns the loader's errors into failures, warnings and what was not checked.

pub mod clash;
mod excuses;
pub mod gpu;
pub mod package;
pub mod reader;
mod symbols;
mod trial;
