//! Plain data: targets, facts, findings and built-in knowledge.

pub mod accelerator;
pub mod address;
pub mod device;
pub mod facts;
pub mod family;
pub mod finding;
pub mod imports;
pub mod index_file;
pub mod knowledge;
pub mod location;
pub mod own_code;
pub mod python;
pub mod release;
pub mod source;
pub mod target;
pub mod tool;
pub mod toolchain;
pub mod waiver;
