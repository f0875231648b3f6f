//! What is wrong with an installed environment, and what would mend it. Nothing is imported or run.

mod command;
mod stack;
mod toolchain;

pub use command::doctor;
