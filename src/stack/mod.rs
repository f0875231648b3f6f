//! Packages that are installed side by side, or are about to be.

mod analysis;
mod code;
mod host;
mod package;

pub use analysis::{Analysis, Contents, Group, Lack};
pub use code::Code;
pub use host::{Host, LoaderSettings, Trusted, expand};
pub use package::PackageId;
