//! The link check: would every symbol resolve? `docs/link-rules.md` states the rules.
//!
//! It is a pure function of facts and a target, shared by every command. It does no I/O, and knows
//! nothing of where facts come from or how findings are worded.

mod alternatives;
mod analysis;
mod clash;
pub mod cuda;
mod finding;
pub mod gpu;
mod judge;
mod layout;
mod loading;
mod symbols;
mod vendored;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use analysis::Analysis;
pub use finding::{Excuse, Finding, MissingSymbol, Party, Problem, Severity};
pub use judge::check;
pub use layout::{normalize, search_folders};

use crate::base::pep::{PackageName, Requirement, Version};
use crate::model::target::{Driver, Target};

#[derive(Clone, Copy)]
pub struct Package<'a> {
    pub name: &'a PackageName,
    pub version: &'a Version,
    /// `None` while it is unread. Nothing that it could change is then reported.
    pub analysis: Option<&'a Analysis>,
    /// Its declared dependencies that apply to the target.
    pub requires: &'a [Requirement],
}

impl Package<'_> {
    fn party(&self) -> Party {
        Party { name: self.name.clone(), version: self.version.clone() }
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub target: &'a Target,
    /// `None` for a stack without CUDA.
    pub cuda_major: Option<u32>,
    /// For an installed environment. Without it, host libraries are taken on trust.
    pub machine: Option<&'a Machine>,
}

/// The real loader's state.
pub struct Machine {
    pub site_packages: String,
    /// The paths in `LD_PRELOAD`.
    pub preloaded: Vec<String>,
    /// The folders of `LD_LIBRARY_PATH`.
    pub library_path: Vec<String>,
    /// Where the loader's cache or default folders have each soname.
    pub system: HashMap<String, String>,
    /// The libraries outside any wheel that the environment may load, by absolute path.
    pub libraries: Analysis,
}

#[derive(Default, Clone)]
pub struct Outcome {
    /// Failures first, and among them those of main libraries.
    pub findings: Vec<Finding>,
    /// By position in the checked list.
    pub packages: Vec<PackageOutcome>,
    /// Host libraries, and whether each is required.
    pub host_libraries: BTreeMap<String, bool>,
    /// The newest version needed in each series (`GLIBC`, `GLIBCXX`, `CXXABI`).
    pub system_versions: BTreeMap<String, String>,
    pub oldest_driver: Option<Driver>,
}

#[derive(Default, Clone)]
pub struct PackageOutcome {
    /// The packages that its libraries bind to.
    pub links: BTreeSet<usize>,
    /// Those among them that it needs without declaring it.
    pub inferred: BTreeSet<usize>,
    /// Libraries of other packages that nothing would load, each after the path of its own that needs it.
    pub preload: BTreeSet<(String, String)>,
    /// Its own libraries that were checked, by position in its facts.
    pub checked: BTreeSet<usize>,
}

impl Outcome {
    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Failure)
    }
}
