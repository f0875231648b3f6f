//! Files that install a lock without stacklock.

pub mod address;
pub mod cyclonedx;
pub mod pylock;
pub mod script;
pub mod sources;
