//! Package indexes: which ones serve a project, and which files they list.

mod default;
mod html;
mod page;
mod routing;
mod source;

pub use page::{IndexFile, Page};
pub use routing::{Indexes, Routing, URLS};
pub use source::Index;
