//! Other tools' locks, each reduced to what it installs on one machine, and their settings.

pub mod conda;
pub mod constraints;
mod pdm;
mod pinned;
mod pipenv;
mod pixi;
mod poetry;
mod pylock;
pub mod script;
mod selection;
pub mod uv;

pub use pdm::PdmLock;
pub use pinned::{Commit, Listed, Pinned, Supply};
pub use pipenv::PipfileLock;
pub use pixi::PixiLock;
pub use poetry::PoetryLock;
pub use pylock::Pylock;
pub use selection::{Members, Selection};
pub use uv::UvLock;
