//! The Python facts of the files on an index.

mod ahead;
mod source;
mod wheel;

pub use ahead::ReadAhead;
pub use source::SourceCode;
pub use wheel::{KnownModules, NoCode, Origin, WheelCode};
