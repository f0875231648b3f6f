//! uv's lock and its settings.

mod demands;
mod lock;
mod origin;
mod project_file;
mod select;
mod sets;
mod settings;
mod stale;

pub use lock::UvLock;
pub use project_file::ProjectFile;
pub use settings::{DefaultGroups, IndexStrategy, ResolverSettings, UvSettings, UvSource};
pub use stale::{Comparison, Outdated, Placed};
