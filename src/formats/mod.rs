//! The files that stacklock reads and writes, as text.

pub mod base;
pub mod edit;
pub mod export;
pub mod foreign;
pub mod lock;
pub mod manifest;
pub mod schema;
pub mod traceback;
