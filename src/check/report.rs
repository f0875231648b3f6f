//! What the check says of a stack.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::Evidence;
use crate::model::finding::{Finding, Severity};
use crate::model::target::Driver;
use crate::stack::PackageId;

#[derive(Default, Clone)]
pub struct Report {
    /// Failures first, and among them those of main libraries.
    pub findings: Vec<Finding>,
    /// The failures again, each with its evidence.
    pub faults: Vec<Fault>,
    /// Sonames that were left to the host, each with a dependency that may have had it in another release.
    pub doubts: BTreeSet<Doubt>,
    pub packages: Vec<PackageReport>,
    /// Host libraries, and whether each is required.
    pub host_libraries: BTreeMap<String, bool>,
    /// The newest version needed in each series (`GLIBC`, `GLIBCXX`, `CXXABI`).
    pub system_versions: BTreeMap<String, String>,
    pub oldest_driver: Option<Driver>,
    /// Whether something seems to fail, and more must be read to tell.
    pub is_suspect: bool,
}

#[derive(Clone)]
pub struct Fault {
    pub finding: Finding,
    pub evidence: Evidence,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubt {
    pub soname: String,
    pub user: PackageId,
    pub dependency: PackageId,
}

#[derive(Default, Clone)]
pub struct PackageReport {
    /// The packages that its libraries bind to.
    pub links: BTreeSet<PackageId>,
    /// Those among them that it needs without declaring it.
    pub inferred: BTreeSet<PackageId>,
    /// Libraries of other packages that nothing would load, each after the path of its own that needs it.
    pub preload: BTreeSet<(String, String)>,
    /// The paths of its own libraries that were checked.
    pub checked: BTreeSet<String>,
}

impl Report {
    /// A failure that is not proven counts as not checked.
    pub(super) fn add(&mut self, fault: Fault) {
        let mut finding = fault.finding.clone();
        match finding.severity {
            Severity::Failure if fault.evidence.is_open => {
                finding.leave_unproven();
                self.is_suspect = true;
            }
            Severity::Failure => self.faults.push(fault),
            _ => {}
        }
        self.findings.push(finding);
    }
}
