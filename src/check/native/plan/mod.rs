//! Which libraries get loaded, in which order, and which of them globally. All guessing about what
//! Python will do lives here.

mod index;
mod opening;
mod supply;

pub use index::{Context, LibraryId, StackIndex, Witnessed};
pub use opening::{LibraryNeed, Loading, Plan};
pub use supply::{Supply, is_out_of_reach, supply};
