//! From bytes to facts. All reading goes through a reader that the caller gives.

pub mod device;
pub mod elf;
mod integrity;
pub mod python;
pub mod sdist;
pub mod wheel;

pub use integrity::check_archive;
