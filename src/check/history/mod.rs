//! From what the walk over imports suspects to what is known, by asking other releases.

mod former;
mod pairs;
mod witness;

pub use pairs::Pairing;
pub use witness::ReleaseHistory;
