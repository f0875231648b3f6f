//! An installed environment, from its files alone. Nothing is imported or run.

mod code;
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
pub use record::RecordEntry;

/// `python -m venv` puts these in, and `pip freeze` leaves them out.
pub const SEEDED: [&str; 3] = ["pip", "setuptools", "wheel"];
