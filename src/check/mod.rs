//! Whether a stack works.

mod abi;
mod evidence;
pub mod history;
pub mod imports;
pub mod native;
mod policy;
pub mod python;
mod question;
mod releases;
mod report;

pub use evidence::Assumption;
pub use policy::Policy;
pub use question::{Answer, Question};
pub use releases::Releases;
pub use report::{Doubt, Fault, Report};
