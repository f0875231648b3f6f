//! Package indexes: which ones serve a project, and which files they list.

mod cached;
mod collector;
mod configured;
mod default;
mod fields;
mod filter;
mod html;
mod json;
mod page;
mod routing;
mod source;

pub use filter::Filter;
pub use page::Page;
pub use routing::{Folders, Indexes, Routing};
pub use source::Index;
