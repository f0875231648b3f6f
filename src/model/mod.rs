//! Plain data: targets, facts, findings and built-in knowledge.

pub mod facts;
pub mod knowledge;
pub mod target;
