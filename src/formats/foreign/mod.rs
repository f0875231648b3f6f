//! Other tools' locks, each reduced to what it installs on one machine.

pub mod constraints;
mod pinned;
mod poetry;
mod pylock;
mod uv;

pub use pinned::{Commit, Listed, Pinned, Selection, Supply};
pub use poetry::PoetryLock;
pub use pylock::Pylock;
pub use uv::UvLock;
