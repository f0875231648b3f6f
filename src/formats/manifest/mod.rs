//! `stack.toml`.

mod package;
mod parse;
mod parts;
pub mod template;
mod types;
mod validate;
mod values;

pub use package::{PackageEntry, PackageTable};
pub use parse::{parse, parse_tool_table};
pub use parts::{Choice, MEMBERS_GROUP, Parts, Variant};
pub use types::{
    DEFAULT, DeclaredMetadata, FILE_NAME, IndexEntry, Manifest, PYPROJECT, Part, TargetEntry,
};
pub use validate::check_target;
pub use values::{Cutoff, CutoffOrNone, Name, Names, is_default};
