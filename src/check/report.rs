//! What the check says of a stack.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::Evidence;
use crate::base::pep::PackageName;
use crate::model::finding::{Finding, Severity};
use crate::model::imports::Want;
use crate::model::target::Driver;
use crate::model::toolchain::Compiles;
use crate::stack::PackageId;

/// The verdict on a stack, and what it must be given to work.
///
/// `findings` are for the user. `faults` are for whoever looks for another stack: each has the evidence that tells which
/// other stacks share it.
#[derive(Default, Clone)]
pub struct Report {
    /// Failures first, and among them those of main libraries.
    pub findings: Vec<Finding>,
    pub faults: Vec<Fault>,
    /// One for each of the stack's packages, in their order.
    pub packages: Vec<PackageReport>,
    /// Who imports from whom.
    pub imports: BTreeSet<(PackageId, PackageId)>,
    /// Host libraries, and whether each is required.
    pub host_libraries: BTreeMap<String, bool>,
    /// The newest version needed in each series (`GLIBC`, `GLIBCXX`, `CXXABI`).
    pub system_versions: BTreeMap<String, String>,
    pub oldest_driver: Option<Driver>,
    /// Who compiles kernels on first use.
    pub compiles: Vec<Compiles>,
    /// Whether something seems to fail, and more must be read to tell.
    pub is_suspect: bool,
    pub(super) doubts: BTreeSet<Doubt>,
}

/// A reason to prefer another stack.
#[derive(Clone)]
pub struct Fault {
    pub finding: Finding,
    pub evidence: Evidence,
    /// Set if the stack passes all the same. Without it, the fault is a failure.
    pub drawback: Option<Drawback>,
}

/// Something that a stack passes with, and is better without.
#[derive(Debug, Clone, PartialEq)]
pub enum Drawback {
    /// An import fails, which no requested package's own import leads to.
    OptionalImport(Want),
    /// This package runs on another CUDA major than the frameworks, and the target allows both.
    SecondCuda(PackageName),
    /// This package lacks a library that it opens only for a GPU, and nothing says that there is one.
    CpuOnly(PackageName),
    /// One package was built with another release of a second, and may well work with this one.
    OtherBuild,
}

/// A soname that was left to the host, and a dependency that may have had it in another release.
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
    /// The packages that it needs without declaring it.
    pub inferred: BTreeSet<PackageId>,
    /// Libraries that nothing would load, each after the path of its own that needs it.
    pub preload: BTreeSet<(String, String)>,
    /// The paths of its own libraries that were checked.
    pub checked: BTreeSet<String>,
}

impl Fault {
    pub fn new(finding: Finding, evidence: Evidence) -> Self {
        Self {
            finding,
            evidence,
            drawback: None,
        }
    }
}

impl Report {
    pub fn of_severity(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }

    pub fn has(&self, severity: Severity) -> bool {
        self.of_severity(severity).next().is_some()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(|fault| fault.drawback.is_none())
    }

    /// A failure that is not proven counts as not checked. A drawback is no finding by itself.
    pub(super) fn add(&mut self, fault: Fault) {
        if fault.drawback.is_some() {
            if fault.evidence.is_open {
                self.is_suspect = true;
            } else {
                self.faults.push(fault);
            }
            return;
        }
        let mut finding = fault.finding.clone();
        if finding.severity == Severity::Failure {
            if fault.evidence.is_open {
                finding.leave_unproven();
                self.is_suspect = true;
            } else {
                self.faults.push(fault);
            }
        }
        self.findings.push(finding);
    }
}
