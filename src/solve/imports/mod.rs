//! From what the walk over imports suspects to what is known, by asking other releases.

mod former;
mod judge;
mod pairs;
mod witness;

pub use judge::{Judgement, judge};

pub use pairs::Pairing;
pub use witness::Court;
