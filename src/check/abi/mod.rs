//! What a package was built with and must find again, though no symbol or Python name says so.

pub mod builds;
pub mod rules;
