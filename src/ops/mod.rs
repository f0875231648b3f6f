//! Each command's work.

pub mod audit;
pub mod bisect;
pub mod cache;
pub mod check;
mod constraints;
pub mod doctor;
pub mod edit;
pub mod export;
pub mod import;
pub mod init;
pub mod inspect;
pub mod lock;
pub mod matrix;
pub mod project;
mod python;
pub mod record;
pub mod sync;
pub mod target;
pub mod tree;
mod wheels;
pub mod why;
pub mod workspace;

#[cfg(test)]
mod tests;
