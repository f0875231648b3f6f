//! Asks other releases of a package, and so turns a suspicion into a fact.

mod former;
mod libraries;
mod pairs;
mod witness;

pub use former::is_named_like;
pub use pairs::Pairing;
pub use witness::ReleaseHistory;
