//! stacklock as its users run it, against indexes on loopback.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod beside_uv;
mod cache;
mod check;
mod choosing;
mod credentials;
mod doctor;
mod examples;
mod export;
mod faults;
mod formats;
mod importing;
mod indexes;
mod init;
mod inspect;
mod limits;
mod link_rules;
mod loader;
mod lock;
mod machine;
mod manifest;
mod preferences;
mod reports;
mod scope;
mod search;
mod solving;
mod sources;
mod unchecked;
mod vendors;
