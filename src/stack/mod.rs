//! Packages that are installed side by side, or are about to be.
//!
//! A solver's proposal, a lock, another tool's lock and an installed environment all become a [`Stack`]. The check sees
//! nothing else, so it cannot treat one command differently from another.

mod analysis;
mod code;
mod host;
mod package;
mod whole;

pub use analysis::{Analysis, Contents, Group, Lack};
pub use code::Code;
pub use host::{Host, LoaderSettings, Trusted, expand};
pub use package::{FilesAtHand, Package, PackageId, Source};
pub use whole::{Preloads, Stack, in_whole_extras, likeliest_accelerator, turn_on_extras};
