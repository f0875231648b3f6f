//! From versions with which a command works to the few that matter, each as new as it can be.

mod lab;
mod search;
#[cfg(test)]
mod tests;

pub use lab::{Holds, Lab, Left, Outcome, Symptom, Trial, Versions};
pub use search::{Answer, narrow};
