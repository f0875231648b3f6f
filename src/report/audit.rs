//! What `audit` has found, and what `--fix` has done.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::finding::{FindingJson, describe, summaries, summary, warnings};
use super::layout::indent;
use super::message::Message;
use super::refusal::explain;
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::base::text;
use crate::check::Report;
use crate::formats::manifest;
use crate::model::finding::Severity;
use crate::model::target::Target;
use crate::solve::Refusal;
use crate::stack::{Package, Source, Stack};

pub struct Audited {
    pub file: PathBuf,
    pub target: Target,
    pub stack: Stack,
    /// Empty if the stack cannot be installed.
    pub report: Report,
    /// Folders and repositories that are installed, and whose project the file does not name.
    pub unnamed: Vec<String>,
}

pub enum Fixed {
    Written {
        file: PathBuf,
        next: NextStep,
        constraints: Vec<Requirement>,
        /// Packages that are needed and that nothing declares. No constraint can add them.
        additions: Vec<Requirement>,
    },
    Refused {
        refusal: Refusal,
        /// The project's.
        constraints: BTreeMap<PackageName, Specifier>,
    },
    NotFound,
}

/// How the lock's own tool takes up new constraints.
pub enum NextStep {
    UvLock,
    PoetryAdd,
    Compile,
}

impl Audited {
    fn uninstallable(&self) -> impl Iterator<Item = &Package> {
        self.stack
            .packages
            .iter()
            .filter(|package| matches!(package.source, Source::Missing))
    }

    /// A line for each, after the package at fault.
    pub fn failures(&self) -> Vec<(PackageName, String)> {
        let uninstallable = self
            .uninstallable()
            .map(|package| (package.name.clone(), no_file(package)));
        let broken = self.report.of_severity(Severity::Failure);
        uninstallable
            .chain(broken.map(|finding| (finding.package.name.clone(), summary(finding))))
            .collect()
    }

    pub fn messages(&self, is_verbose: bool) -> Vec<Message> {
        let mut errors: Vec<String> = self.uninstallable().map(no_file).collect();
        // One library tells of a pair of packages.
        let mut pairs = BTreeSet::new();
        for finding in self.report.of_severity(Severity::Failure) {
            if pairs.insert(Vec::from_iter(finding.parties())) {
                errors.push(format!("{}: {}", finding.package, describe(finding)));
            }
        }
        let warnings = warnings(&self.report.findings, is_verbose);
        let mut unproven = summaries(&self.report.findings, Severity::Unproven);
        unproven.extend(
            self.unnamed
                .iter()
                .map(|source| format!("{source} is built at install time")),
        );

        let verdict = if !errors.is_empty() {
            "will not load".to_owned()
        } else if !unproven.is_empty() {
            format!(
                "links as far as it can be checked; -v shows {}",
                text::count(unproven.len(), "unproven part")
            )
        } else if self
            .report
            .packages
            .iter()
            .all(|about| about.checked.is_empty())
        {
            "has no library to check, and no import that is known to fail".to_owned()
        } else {
            "links".to_owned()
        };
        let mut about = format!(
            "{}, Python {}",
            text::count(self.stack.packages.len(), "package"),
            self.target.python
        );
        if self.stack.accelerator.cuda_major().is_some() {
            about += &format!(", CUDA {}", self.stack.accelerator.cuda_in_words());
        }

        let mut messages = Vec::new();
        messages.extend(
            errors
                .iter()
                .map(|line| Message::Result(format!("error: {line}"))),
        );
        messages.extend(
            warnings
                .iter()
                .map(|line| Message::Status(format!("warning: {line}"))),
        );
        messages.extend(
            unproven
                .iter()
                .map(|line| Message::Detail(format!("unproven: {line}"))),
        );
        messages.push(Message::Confirmation(format!(
            "{} ({about}) {verdict}",
            self.file.display()
        )));
        messages
    }

    /// What to try after a failure.
    pub fn hints(&self, was_python_named: bool) -> Vec<Message> {
        let mut hints = Vec::new();
        if !was_python_named && self.uninstallable().next().is_some() {
            hints.push(format!(
                "hint: if the lock is not for Python {}, name its version with --python",
                self.target.python
            ));
        }
        hints.push(
            "hint: `stacklock audit --fix` writes the smallest change that passes".to_owned(),
        );
        hints.into_iter().map(Message::Status).collect()
    }

    pub fn as_json(&self, passes: bool, fixed: Option<&Fixed>) -> Value {
        let installable = self
            .stack
            .packages
            .iter()
            .filter(|package| !matches!(package.source, Source::Missing));
        let packages = installable.map(|package| {
            let wheel = package.candidate().map(|candidate| &candidate.file).filter(|file| file.is_wheel());
            json!({ "name": package.name, "version": package.version, "filename": wheel.map(|file| &file.filename) })
        });
        json!({
            "ok": passes,
            "file": self.file.display().to_string(),
            "python": self.target.python,
            "cuda": self.stack.accelerator.cuda_in_words(),
            "packages": Vec::from_iter(packages),
            "uninstallable": Vec::from_iter(self.uninstallable().map(|package| &package.name)),
            "findings": Vec::from_iter(self.report.findings.iter().map(FindingJson::from)),
            "fix": fixed.map(|fixed| fixed.as_json(&self.target)),
        })
    }
}

fn no_file(package: &Package) -> String {
    format!(
        "{} {} has no file that this target can install",
        package.name, package.version
    )
}

impl Fixed {
    /// Whether nothing is left to do but to lock again.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Written { constraints, additions, .. } if additions.is_empty() && !constraints.is_empty())
    }

    pub fn message(&self, target: &Target) -> String {
        let mut lines = Vec::new();
        match self {
            Self::Written {
                file,
                next,
                constraints,
                additions,
            } => {
                let next = match next {
                    NextStep::UvLock => "run `uv lock`",
                    NextStep::PoetryAdd => "Poetry reads no constraints, so `poetry add` them",
                    NextStep::Compile => "compile it again with `-c constraints.txt`",
                };
                if !constraints.is_empty() {
                    lines.push(format!(
                        "Wrote {} to {}; next, {next}",
                        text::join(constraints, ", "),
                        file.display()
                    ));
                }
                if !additions.is_empty() {
                    lines.push(format!(
                        "Add {} to the project's dependencies: another package needs it, and does not declare it",
                        text::join(additions, ", ")
                    ));
                }
            }
            Self::Refused {
                refusal,
                constraints,
            } => {
                let mut asked: IndexSet<String> =
                    refusal.requested().map(ToString::to_string).collect();
                for name in refusal.names() {
                    asked.extend(
                        constraints
                            .get(name)
                            .filter(|limit| !limit.is_any())
                            .map(|limit| limit.after(name)),
                    );
                }
                let why = format!(
                    "the project asks for {}\n{}",
                    text::join(asked, " and "),
                    explain(refusal, target)
                );
                lines.push("No change of versions passes:".to_owned());
                lines.push(indent(&why.replace(manifest::FILE_NAME, "the project"), 2));
            }
            Self::NotFound => {}
        }
        if lines.is_empty() {
            return "No constraint can mend this: the fault is in a file, not in a version"
                .to_owned();
        }
        lines.join("\n")
    }

    fn as_json(&self, target: &Target) -> Value {
        let (constraints, additions) = match self {
            Self::Written {
                constraints,
                additions,
                ..
            } => (&constraints[..], &additions[..]),
            Self::Refused { .. } | Self::NotFound => (&[][..], &[][..]),
        };
        json!({ "constraints": constraints, "additions": additions, "message": self.message(target) })
    }
}
