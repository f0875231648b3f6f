//! HTTP and local files. A fault here is always an error, never a verdict on a candidate.

mod auth;
mod client;
mod connection;
mod document;
mod download;
mod local;
mod range_cache;
mod remote;
mod resolver;
mod response;
mod retry;

pub use auth::credentials_from_environment;
pub use client::Client;
pub use connection::{Connection, Proxy};
pub use document::{Document, Fetched};
pub use local::{Identity, LocalFile};
pub use remote::{Listed, RemoteFile};
