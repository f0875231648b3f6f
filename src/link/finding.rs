//! What the link check found, as data.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Analysis;
use crate::base::pep::{PackageName, Version};
use crate::model::device::Coverage;
use crate::model::facts::{LibraryFile, WheelFacts};
use crate::model::target::{Driver, Gpu, Python};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Failure,
    Warning,
    /// The facts were not to be had.
    Unproven,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Party {
    pub name: PackageName,
    pub version: Version,
}

#[derive(Clone)]
pub struct Finding {
    pub severity: Severity,
    pub package: Party,
    /// The file with the problem, in `package`.
    pub library: String,
    pub problem: Problem,
    /// The other packages whose versions could change this finding.
    pub suspects: BTreeSet<PackageName>,
    /// Why a failure is only a warning.
    pub excuse: Option<Excuse>,
}

#[derive(Clone)]
pub enum Excuse {
    Waived {
        reason: String,
    },
    Vouched {
        by: Party,
    },
    /// Few of the package's libraries need it.
    Optional,
    /// Nothing says that the package uses the one that ships its library.
    Undeclared,
}

#[derive(Clone)]
pub enum Problem {
    Symbol(MissingSymbol),
    /// A known project provides this soname, and it is not in the stack.
    NeedsProject {
        soname: String,
        project: PackageName,
    },
    /// The project that should provide this soname does not.
    NotShipped {
        soname: String,
        provider: Party,
    },
    /// On a real machine: the loader would not find this soname.
    NotOnMachine {
        soname: String,
        installed_at: Option<String>,
    },
    /// On a real machine: the loader takes a library from outside, though a wheel has it.
    Shadowed {
        by: String,
        provider: Party,
    },
    /// `library` is a path that both packages install, with different bytes.
    Clash {
        other: Party,
        more_paths: usize,
        linked_by: Option<PackageName>,
    },
    OtherCuda {
        soname: String,
        major: Option<u32>,
    },
    SystemTooOld {
        needed: String,
        available: String,
    },
    DriverTooOld {
        symbol: String,
        needed: Driver,
        available: Driver,
    },
    NotInPython {
        symbol: String,
        python: Python,
        /// The series that have it.
        having: &'static [&'static str],
    },
    ExecutableStack {
        glibc_minor: u16,
    },
    NoDeviceCode {
        gpu: Gpu,
        driver: Option<Driver>,
        coverage: Coverage,
    },
    Unreadable {
        reason: String,
    },
    LeftToHost {
        symbols: usize,
        sonames: BTreeSet<String>,
    },
    SourceOnly,
}

#[derive(Clone)]
pub struct MissingSymbol {
    pub name: String,
    pub version: Option<String>,
    /// Who should define it, where that is known.
    pub provider: Option<Party>,
    /// The file outside any wheel that should define it.
    pub host_file: Option<String>,
    /// Where to look for a near match.
    pub searched: Option<Arc<WheelFacts>>,
    /// A version of the provider that is known to have it. The link check itself sees only one.
    pub defined_in: Option<Version>,
    /// More symbols that the library misses from the same provider.
    pub others: Vec<String>,
}

impl Finding {
    pub fn new(severity: Severity, package: Party, library: &str, problem: Problem) -> Self {
        Self { severity, package, library: library.to_owned(), problem, suspects: BTreeSet::new(), excuse: None }
    }

    pub(super) fn excuse_with(&mut self, excuse: Excuse) {
        if self.severity == Severity::Failure {
            (self.severity, self.excuse) = (Severity::Warning, Some(excuse));
        }
    }

    /// Tells the same problem of another release of either package, which has it too.
    pub fn restate_for(&mut self, release: &Party, wheel: &Analysis) {
        if release.name == self.package.name {
            self.package = release.clone();
            let Problem::Symbol(missing) = &mut self.problem else { return };
            let imports =
                |file: &LibraryFile, name: &String| file.library.strong_imports().any(|import| import.name == *name);
            let importers = wheel.facts.libraries.iter().filter(|file| imports(file, &missing.name));
            if let Some(file) = importers.min_by_key(|file| file.path != self.library) {
                self.library.clone_from(&file.path);
                missing.others.retain(|name| imports(file, name));
            }
            return;
        }
        match &mut self.problem {
            Problem::Symbol(MissingSymbol { provider: Some(provider), searched, others, .. })
                if provider.name == release.name =>
            {
                (*provider, *searched) = (release.clone(), Some(wheel.facts.clone()));
                others.retain(|name| !wheel.defines(name, None));
            }
            Problem::NotShipped { provider: other, .. } | Problem::Clash { other, .. }
                if other.name == release.name =>
            {
                *other = release.clone()
            }
            _ => {}
        }
    }

    /// The package on the other side of the problem.
    pub fn counterpart(&self) -> Option<&Party> {
        match &self.problem {
            Problem::Symbol(missing) => missing.provider.as_ref(),
            Problem::NotShipped { provider, .. }
            | Problem::Shadowed { provider, .. }
            | Problem::Clash { other: provider, .. } => Some(provider),
            _ => None,
        }
    }
}
