//! What one wheel, library or PTX file provides and needs.

mod command;
mod read;

pub use command::{InspectOptions, inspect};
