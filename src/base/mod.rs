//! Text, limits, errors, threads and packaging types.

pub mod error;
pub mod hash;
pub mod limits;
pub mod paths;
pub mod pep;
pub mod read_at;
pub mod sync;
pub mod text;
