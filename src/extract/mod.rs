//! From bytes to facts. All reading goes through a reader that the caller gives.

pub mod device;
pub mod elf;
pub mod python;
pub mod sdist;
pub mod wheel;
