//! Runs uv or pip on an environment.

mod program;
mod variables;

pub use program::{Installer, Invocation, Shown};
pub use variables::{Variables, with_login};
