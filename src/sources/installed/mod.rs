//! An installed environment, from its files alone. Nothing is imported or run.

pub mod damage;
mod distribution;
mod environment;
mod libraries;
mod machine;
mod record;

pub use distribution::Distribution;
pub use environment::Environment;
pub use libraries::read_facts;
pub use machine::Machine;
