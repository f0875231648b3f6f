//! Text, limits, errors, threads and packaging types.

pub mod error;
pub mod limits;
pub mod pep;
pub mod sync;
pub mod text;
