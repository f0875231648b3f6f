//! From a manifest and the existing lock to a new lock, or to a refusal.

mod assemble;
mod command;
mod other_python;
mod parts;
mod resolve;
mod start;

pub use command::{
    LockOptions, LockPolicy, MOST_ATTEMPTS, fresh_lock, lock, never_settles, resolve_aloud,
    usable_lock,
};
pub use resolve::{LockResult, resolve, solve_adjusted};
pub use start::{Upgrade, first_request, request};
