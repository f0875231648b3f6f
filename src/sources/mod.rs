//! Where bytes come from: the network, the cache and the disk.

pub mod cache;
pub mod files;
pub mod index;
pub mod net;
pub mod store;
