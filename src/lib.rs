//! Locks Python GPU stacks by what their binaries need.
//!
//! stacklock reads `stack.toml`, reads the ELF symbol tables of candidate wheels straight from their
//! indexes, and solves for versions with no unresolved symbol.
//!
//! ```
//! use stacklock::{Project, Resolution};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! std::fs::create_dir(folder.path().join("wheels"))?;
//! std::fs::write(
//!     folder.path().join("stack.toml"),
//!     r#"
//!     target = { python = "3.12" }
//!     packages = { torch = ">=2.9" }
//!     index = [{ name = "local", url = "wheels", flat = true, default = true }]
//!     "#,
//! )?;
//!
//! let project = Project::find(folder.path())?.cache_dir(folder.path().join("cache"));
//! match project.solve()? {
//!     Resolution::Locked(lock) => project.write(&lock)?,
//!     // The folder of wheels is empty.
//!     Resolution::Refused(why) => assert!(why.contains("no index lists torch")),
//!     _ => {}
//! }
//! assert_eq!(project.check()?, ["there is no stack.lock"]);
//! # Ok(())
//! # }
//! ```
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod api;
mod base;
mod check;
mod cli;
mod console;
mod extract;
mod formats;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod model;
mod ops;
mod repair;
mod report;
mod solve;
mod sources;
mod stack;
#[cfg(test)]
mod test_support;

pub use api::{Lock, Package, Project, Resolution};
pub use base::error::Error;

/// Runs the `stacklock` command with this process's arguments.
pub fn run_cli() -> std::process::ExitCode {
    cli::main()
}
