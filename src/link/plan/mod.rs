//! Which libraries get loaded, in which order, and which of them globally. All guessing about what
//! Python will do lives here.

mod alternatives;
mod analysis;
mod by_hand;
mod contents;
mod opening;
mod runtime;
mod stack;
mod supply;
mod vendored;

pub use alternatives::Group;
pub use analysis::Analysis;
pub use contents::{Contents, Lack};
pub use opening::{Loading, Need, Plan};
pub use stack::{Context, LibraryId, Package, PackageId, Stack, Witnessed};
pub use supply::{Supply, supply};
