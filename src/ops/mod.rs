//! Each command's work.

pub mod audit;
pub mod check;
pub mod doctor;
pub mod edit;
pub mod export;
pub mod import;
pub mod inspect;
pub mod lock;
pub mod matrix;
pub mod project;
pub mod record;
pub mod sync;
pub mod workspace;

#[cfg(test)]
mod tests;
