//! Finds the newest versions with which the user's command works, by running it.

mod command;
mod lab;
mod options;
mod past;
mod project;
mod write;

pub use command::bisect;
pub use options::BisectOptions;
