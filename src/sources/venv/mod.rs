//! A virtual environment that stacklock is about to change. uv or pip installs the packages; this is all around that.

mod journal;
mod layout;
mod records;
mod relocate;
mod retire;
mod script;
mod skeleton;
mod stamp;

pub use journal::{Change, Journal};
pub use layout::{BASE_HOOK, Venv};
pub use relocate::{former_place, relocate};
pub use retire::{has_other_pythons, retire_other_pythons};
pub use script::undo_killed_script;
pub use skeleton::{Interpreter, make_skeleton};
pub use stamp::Stamp;
