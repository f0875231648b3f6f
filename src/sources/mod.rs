//! Where bytes come from: the network, the cache and the disk.

mod archive;
pub mod backend;
pub mod cache;
pub mod catalog;
pub mod code;
pub mod file_lock;
pub mod files;
pub mod folder;
pub mod git;
pub mod given;
pub mod host;
pub mod index;
pub mod installed;
pub mod installer;
pub mod interpreters;
pub mod net;
pub mod output;
pub mod own;
pub mod project;
pub mod project_files;
pub mod scratch;
pub mod settings;
pub mod store;
pub mod toolchain;
pub mod transaction;
pub mod trial;
pub mod venv;
