//! What a package was built with and must find again, though no symbol or Python name says so.
//!
//! Each rule has a file. `rules` calls them at the right points of the walk over imports.

mod compiler;
mod cuda_minor;
mod cython;
mod headers;
mod numpy;
mod protobuf;
mod rules;

pub use cython::has_function;
pub use headers::has_assertion;
pub use numpy::has_numpy_2;
pub use rules::needs_of_builds;
