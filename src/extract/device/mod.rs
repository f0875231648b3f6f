//! Finds the GPU code in a library.

mod bundle;
mod fatbin;
mod flags;
pub mod ptx;
mod scan;

#[cfg(any(test, fuzzing))]
pub use fatbin::code_in_pieces;
pub use flags::coverage_by_flags;
pub use scan::{embedded_ptx, scan, scan_whole};
