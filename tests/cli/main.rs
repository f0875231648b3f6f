//! stacklock as its users run it, against indexes on loopback.

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod base_image;
mod beside_uv;
mod cache;
mod check;
mod choosing;
mod connections;
mod credentials;
mod doctor;
mod editing;
mod examples;
mod export;
mod faults;
mod formats;
mod frameworks;
mod importing;
mod imports;
mod indexes;
mod init;
mod inspect;
mod installer_settings;
mod interpreter;
mod limits;
mod link_rules;
mod loader;
mod lock;
mod machine;
mod manifest;
mod parts;
mod preferences;
mod project;
mod reports;
mod rocm;
mod schedules;
mod scope;
mod script_settings;
mod search;
mod solving;
mod sources;
mod syncing;
mod unchecked;
mod vendors;
