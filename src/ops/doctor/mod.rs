//! What is wrong with an installed environment, and what would mend it.

mod diagnosis;
mod remedy;

pub use diagnosis::{Diagnosis, diagnose};
pub use remedy::propose;
