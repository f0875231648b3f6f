//! Whether a stack works: would its libraries load, and would its imports succeed?
//!
//! [`check`] is the one function behind `lock`, `audit`, `check --deep`, `doctor`, `matrix` and `why`. Its answer follows
//! from a stack, a policy and the published releases. It does no I/O of its own, and words nothing.
//!
//! | Part | Job |
//! |---|---|
//! | `native` | Libraries: what is opened, what glibc's loader would do, and whether there is code for the GPUs. |
//! | `reach` | Which packages the stack works without, so that their faults move no version. |
//! | `python` | The walk over imports, which finds names that seem to be missing. |
//! | `abi` | What a package was built with and must find again, such as NumPy 1. One file for each rule. |
//! | `history` | Asks other releases, which turns a suspicion into a failure. |
//! | `imports` | Weighs what `python` and `abi` find, with the help of `history`. |

mod abi;
mod checker;
mod evidence;
mod gpu_code;
pub mod history;
mod imports;
mod native;
mod policy;
pub mod python;
mod question;
mod reach;
mod reader;
mod releases;
mod remembered;
mod report;
mod toolchain;

pub use checker::{Checker, Memory, check};
pub use evidence::Assumption;
pub use gpu_code::is_served;
pub use policy::Policy;
pub use question::{Answer, Question};
pub use releases::{NoReleases, Releases};
pub use report::{Drawback, Fault, Report};
