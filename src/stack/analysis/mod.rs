//! What Python may open of one wheel, whatever else is installed.

mod alternatives;
mod by_hand;
mod contents;
mod runtime;
mod vendored;
mod wheel;

pub use alternatives::Group;
pub use contents::{Contents, Lack};
pub use wheel::Analysis;
