//! Reads what is needed from a wheel without downloading or unpacking it.

mod archive;
mod capture;
mod compressed;
mod directory;
mod finder;
mod history;
mod inflate;
mod member;
mod sources;
mod tail;

pub use archive::{KnownLibraries, Wheel};
pub use directory::Entry;
pub use member::Strategy;
pub use sources::Sources;
#[cfg(any(test, fuzzing))]
pub use tail::read_from_tail;

#[cfg(test)]
mod tests;
