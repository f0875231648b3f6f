//! What the check found, as data. Locks store these types, so their serialized form may only grow.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::accelerator::RuntimeNeed;
use super::imports::Want;
use crate::base::pep::{PackageName, Version};
use crate::model::device::Unusable;
use crate::model::facts::{Library, LibraryFile, WheelFacts};
use crate::model::target::{Driver, Gpu, Python};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Failure,
    Warning,
    /// Not checked, which is neither a pass nor a fault.
    Unproven,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    #[schemars(with = "String")]
    pub name: PackageName,
    #[schemars(with = "String")]
    pub version: Version,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    pub package: Party,
    /// The file with the problem, in `package`.
    pub library: String,
    #[serde(flatten)]
    pub problem: Problem,
    /// Why a failure is only a warning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excuse: Option<Excuse>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Excuse {
    Waived {
        reason: String,
    },
    Vouched {
        by: Party,
    },
    /// It extends a framework that its package otherwise does without.
    Plugin,
    /// Nobody asked for its package, and this user of it goes on if the import fails.
    Guarded {
        by: Party,
    },
    /// Few of the package's libraries need it.
    Optional,
    /// Nothing says that the package uses the one that ships its library.
    Undeclared,
    /// No release was seen to have what it wants.
    Unwitnessed,
    /// It is on no requested package's import path.
    OffThePath,
    /// It lies in a branch that the program may never take.
    MayNotRun,
    /// The manifest has imports only warn.
    OnlyWarns,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "kebab-case"
)]
pub enum Problem {
    #[serde(rename = "missing-symbol")]
    Symbol(MissingSymbol),
    #[serde(rename = "missing-import")]
    Import(MissingImport),
    /// A known project provides this soname, and it is not in the stack.
    NeedsProject {
        soname: String,
        #[schemars(with = "String")]
        project: PackageName,
    },
    /// The project that should provide this soname does not.
    NotShipped {
        soname: String,
        provider: Party,
    },
    /// The loader would not find this soname, on the machine or where a wheel has it.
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
        /// The file names of a few libraries among those.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        more_libraries: Vec<String>,
        #[schemars(with = "Option<String>")]
        linked_by: Option<PackageName>,
    },
    OtherAccelerator {
        need: RuntimeNeed,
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
        having: Vec<String>,
    },
    ExecutableStack {
        glibc_minor: u16,
    },
    NoDeviceCode {
        gpu: Gpu,
        driver: Option<Driver>,
        has: Unusable,
    },
    /// A framework's build for the CPU, on a target with an accelerator.
    CpuOnly,
    Unreadable {
        reason: String,
    },
    LeftToHost {
        symbols: usize,
        sonames: BTreeSet<String>,
    },
    /// Only another library of the same wheel has these symbols, and none names it as needed.
    LeftToSibling {
        symbols: usize,
    },
    /// It extends a project that is not in the stack, so nothing can load it.
    Dormant {
        project: String,
    },
    /// It uses a package whose libraries are not known.
    ProviderUnread,
    SourceOnly,
    /// A finding of which a lock has kept only the words.
    Recorded {
        sentence: String,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct MissingSymbol {
    #[serde(rename = "symbol")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Who should define it, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Party>,
    /// The file outside any wheel that should define it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_file: Option<String>,
    /// Where to look for a near match.
    #[serde(skip)]
    pub searched: Option<Arc<WheelFacts>>,
    /// A version of the provider that is known to have it. The link check itself sees only one.
    #[serde(skip)]
    pub defined_in: Option<Version>,
    /// More symbols that the library misses from the same provider.
    #[serde(skip)]
    pub others: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct MissingImport {
    pub want: Want,
    /// 0 in a compiled module.
    pub line: u32,
    /// For a notebook, the cell that `line` is in, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cell: Option<u32>,
    /// Absent if no package has the module's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Party>,
    /// The modules that are being imported and the calls that are being made, outermost first.
    #[serde(skip)]
    pub chain: Vec<String>,
    /// The nearest release of the provider that has it.
    #[serde(skip)]
    pub found_in: Option<Version>,
    /// A name that has come in its place.
    #[serde(skip)]
    pub renamed: Option<String>,
    /// A function's parameters in that release, and in the provider's.
    #[serde(skip)]
    pub signatures: Option<Box<[Vec<String>; 2]>>,
    /// Whether the user's own code leads to it.
    #[serde(skip)]
    pub is_from_own_code: bool,
}

impl MissingSymbol {
    /// Blames a file outside any wheel.
    pub fn lacking_in(&mut self, path: &str, library: &Arc<Library>) {
        let libraries = vec![LibraryFile {
            path: path.to_owned(),
            library: library.clone(),
        }];
        self.host_file = Some(path.to_owned());
        self.searched = Some(Arc::new(WheelFacts {
            libraries,
            ..WheelFacts::default()
        }));
    }
}

/// What findings and waivers call the user's own code.
pub const OWN_CODE: &str = "project";

impl Finding {
    pub fn is_in_own_code(&self) -> bool {
        self.package.name.as_str() == OWN_CODE && matches!(self.problem, Problem::Import(_))
    }

    pub fn is_from_own_code(&self) -> bool {
        matches!(&self.problem, Problem::Import(missing) if missing.is_from_own_code)
    }

    pub fn new(severity: Severity, package: Party, library: &str, problem: Problem) -> Self {
        Self {
            severity,
            package,
            library: library.to_owned(),
            problem,
            excuse: None,
        }
    }

    pub fn excuse_with(&mut self, excuse: Excuse) {
        if self.severity == Severity::Failure {
            (self.severity, self.excuse) = (Severity::Warning, Some(excuse));
        }
    }

    pub fn leave_unproven(&mut self) {
        (self.severity, self.problem) = (Severity::Unproven, Problem::ProviderUnread);
    }

    /// Tells the same problem of another release of either package, which has it too.
    pub fn restate_for(&mut self, release: &Party, wheel: &Arc<WheelFacts>) {
        if matches!(self.problem, Problem::Import(_)) {
            return;
        }
        if release.name == self.package.name {
            self.package = release.clone();
            let Problem::Symbol(missing) = &mut self.problem else {
                return;
            };
            let imports = |file: &LibraryFile, name: &String| {
                file.library
                    .strong_imports()
                    .any(|import| import.name == *name)
            };
            let importers = wheel
                .libraries
                .iter()
                .filter(|file| imports(file, &missing.name));
            if let Some(file) = importers.min_by_key(|file| file.path != self.library) {
                self.library.clone_from(&file.path);
                missing.others.retain(|name| imports(file, name));
            }
            return;
        }
        match &mut self.problem {
            Problem::Symbol(MissingSymbol {
                provider: Some(provider),
                searched,
                others,
                ..
            }) if provider.name == release.name => {
                (*provider, *searched) = (release.clone(), Some(wheel.clone()));
                others.retain(|name| !wheel.defines(name, None));
            }
            Problem::NotShipped {
                provider: other, ..
            }
            | Problem::Clash { other, .. }
                if other.name == release.name =>
            {
                *other = release.clone()
            }
            _ => {}
        }
    }

    /// Whether both tell of one symbol, soname or path, in whichever releases.
    pub fn is_same_problem_as(&self, other: &Self) -> bool {
        self.package.name == other.package.name
            && match (&self.problem, &other.problem) {
                (Problem::Symbol(a), Problem::Symbol(b)) => a.name == b.name,
                (Problem::NotShipped { soname: a, .. }, Problem::NotShipped { soname: b, .. })
                | (
                    Problem::NeedsProject { soname: a, .. },
                    Problem::NeedsProject { soname: b, .. },
                ) => a == b,
                (Problem::Import(a), Problem::Import(b)) => a.want == b.want,
                (Problem::Clash { .. }, Problem::Clash { .. }) => self.library == other.library,
                _ => false,
            }
    }

    /// The package with the problem, and the one on the other side.
    pub fn parties(&self) -> impl Iterator<Item = &Party> {
        [&self.package].into_iter().chain(self.counterpart())
    }

    /// The package on the other side of the problem.
    pub fn counterpart(&self) -> Option<&Party> {
        match &self.problem {
            Problem::Symbol(missing) => missing.provider.as_ref(),
            Problem::Import(missing) => missing.provider.as_ref(),
            Problem::NotShipped { provider, .. }
            | Problem::Shadowed { provider, .. }
            | Problem::Clash {
                other: provider, ..
            } => Some(provider),
            _ => None,
        }
    }
}

/// By what a lock stores of them.
impl PartialEq for Finding {
    fn eq(&self, other: &Self) -> bool {
        serde_json::to_value(self).ok() == serde_json::to_value(other).ok()
    }
}
