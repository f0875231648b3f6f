//! Plain data: targets, facts, findings and built-in knowledge.

pub mod address;
pub mod device;
pub mod facts;
pub mod index_file;
pub mod knowledge;
pub mod release;
pub mod target;
pub mod waiver;
