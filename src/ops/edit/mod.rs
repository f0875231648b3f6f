//! Adds packages to a manifest, and removes them.

mod command;
mod editor;

pub use command::{Edit, EditOptions, edit};
