//! uv's lock and its settings.

mod demands;
mod lock;
mod select;
mod sets;
mod settings;
mod stale;

pub use lock::UvLock;
pub use settings::{DefaultGroups, IndexStrategy, ResolverSettings, UvSettings, UvSource};
pub use stale::ProjectFile;
