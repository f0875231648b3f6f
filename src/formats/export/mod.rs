//! Files that install a lock without stacklock.

pub mod address;
pub mod builds;
pub mod cyclonedx;
pub mod dockerfile;
pub mod plan;
pub mod pylock;
pub mod requirements;
pub mod script;
mod signature;

pub use signature::is_export;
