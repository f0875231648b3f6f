//! Bounds on what an index or a wheel can make stacklock do. `docs/limits.md` lists them for users.

use crate::base::error::{Error, Result};

pub const DOCUMENT_BYTES: u64 = 64 << 20;
pub const FILE_BYTES: u64 = 32 << 30;
pub const DIRECTORY_BYTES: u64 = 64 << 20;
pub const MEMBERS: u64 = 250_000;
pub const MEMBER_BYTES: u64 = 16 << 30;
pub const INFLATED_BYTES: u64 = 64 << 30;
pub const METADATA_BYTES: u64 = 16 << 20;
pub const TABLE_BYTES: u64 = 128 << 20;
pub const SYMBOLS: u64 = 2_000_000;
pub const DYNAMIC_ENTRIES: u64 = 4096;
pub const PATH_BYTES: u64 = 16 << 10;
/// Bazel writes long ones: TensorFlow has 23 kB.
pub const SEARCH_PATH_BYTES: u64 = 1 << 20;
pub const PTX_BYTES: u64 = 256 << 20;
pub const MARKER_BRACKETS: usize = 128;
pub const MARKER_ALTERNATIONS: usize = 16;
pub const MARKER_CLAUSES: usize = 256;
pub const MANGLED_BYTES: usize = 4096;
pub const DEMANGLED_BYTES: usize = 16 << 10;

pub fn check(found: u64, limit: u64, what: &str) -> Result<()> {
    if found <= limit {
        return Ok(());
    }
    Err(
        Error::input(format!("it has more than the limit of {limit} {what}"))
            .with_hint("no real release is this large; exclude this one with a version constraint"),
    )
}

/// How far the solver looks beyond its own search before it refuses.
pub const SCOUTED_RELEASES: usize = 128;
pub const SCOUTED_BYTES: u64 = 64 << 20;
/// The size of the wheels that the search for a refusal's fix may look into. It reads a few percent of that.
pub const ADVICE_WHEEL_BYTES: u64 = 24 << 30;
/// How many releases are asked whether they shipped a library, if upload times do not point to one.
pub const WITNESSES: usize = 8;

/// How many combinations of conflicting extras and groups are solved for one target.
pub const VARIANTS: usize = 64;

/// How many of them `audit --all` checks for one project.
pub const AUDITED_COMBINATIONS: usize = 256;

/// Past these, a Python file is not checked.
pub const PYTHON_BYTES: u64 = 4 << 20;
pub const PYTHON_BLOCK_DEPTH: usize = 40;
pub const PYTHON_EXPRESSION_DEPTH: usize = 400;
/// The Python files of a larger source archive are not read.
pub const WALKED_ARCHIVE_BYTES: u64 = 32 << 20;
/// Past this, the rest of a stack's imports are not checked.
pub const PYTHON_STEPS: usize = 5_000_000;
/// How many calls of libraries' functions are followed: those that the program is sure to make, and those that it may.
pub const SURE_CALLS: usize = 50_000;
pub const POSSIBLE_CALLS: usize = 2000;
/// For how many suspicions in one stack other releases are asked.
pub const PROBED_NEEDS: usize = 500;
/// A project with more Python files and notebooks, or with more files of any kind, is refused.
pub const OWN_SOURCES: usize = 50_000;
pub const OWN_ENTRIES: usize = 5_000_000;
/// Most of a notebook is its outputs.
pub const NOTEBOOK_BYTES: u64 = 256 << 20;
/// How many projects are searched for a module that nothing declares any more.
pub const FORMER_DEPENDENCIES: usize = 200;
