//! The helpers that unit tests share with the tests of the command line.
#![allow(dead_code, reason = "unit tests use only a part")]

#[path = "../tests/support/library.rs"]
pub mod library;
#[path = "../tests/support/readelf.rs"]
pub mod readelf;
