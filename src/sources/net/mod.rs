//! HTTP and local files. A fault here is always an error, never a verdict on a candidate.

mod auth;
mod client;
mod document;
mod download;
mod local;
mod remote;
mod retry;

pub use auth::Credentials;
pub use client::{Client, shown};
pub use document::{Document, Fetched};
pub use local::{LocalFile, local_path};
pub use remote::{Identity, ReadAt, RemoteFile};
