//! Builds libraries with gcc, packs them into wheels, serves them on loopback, and runs stacklock on them.
#![allow(
    dead_code,
    unused_imports,
    reason = "each test binary uses its own part"
)]

pub mod dockerfile;
pub mod fixtures;
pub mod guide;
mod index;
mod library;
mod project;
pub mod readelf;
mod server;
pub mod tools;
mod wheel;

pub use index::Index;
pub use library::Library;
pub use project::{Output, Project};
pub use server::{Reply, Request, Server};
pub use wheel::{Wheel, sdist, sha256};
