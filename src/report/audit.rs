//! What `audit` has found, and what `--fix` has done.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::finding::{FindingJson, describe, summaries, summary, warnings};
use super::layout::{indent, table};
use super::message::Message;
use super::refusal::explain;
use super::results::{Comparison, Entry, Snapshot};
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::base::text;
use crate::check::Report;
use crate::formats::foreign::Members;
use crate::formats::foreign::uv::Outdated;
use crate::formats::manifest::{self, DEFAULT, Parts};
use crate::model::finding::{OWN_CODE, Severity};
use crate::model::target::Target;
use crate::model::toolchain::NVCC_WHEEL;
use crate::solve::Refusal;
use crate::stack::{Package, Source, Stack};

pub struct Audit {
    pub file: PathBuf,
    pub outdated: Option<Outdated>,
    /// There is at least one.
    pub sets: Vec<Audited>,
    /// With a baseline. What that has is then no longer in the sets.
    pub comparison: Option<Comparison>,
}

/// One set of packages that the lock can install.
pub struct Audited {
    pub target: Target,
    pub members: Members,
    /// The extras and groups that tell it from the other sets.
    pub parts: Parts,
    pub stack: Stack,
    /// Empty if the stack cannot be installed.
    pub report: Report,
    /// Folders and repositories that are installed, and whose project the file does not name.
    pub unnamed: Vec<String>,
    /// Whether a baseline has taken failures out of the report.
    pub has_known_failures: bool,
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
    UvLockScript,
    /// For a tool that reads no constraints: its name, and its command.
    Add(&'static str, &'static str),
    Compile,
}

impl Audited {
    pub(super) fn uninstallable(&self) -> impl Iterator<Item = &Package> {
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

    fn errors(&self) -> Vec<String> {
        let mut errors: Vec<String> = self.uninstallable().map(no_file).collect();
        // One library tells of a pair of packages. The user's own lines may each need an edit.
        let mut pairs = BTreeSet::new();
        for finding in self.report.of_severity(Severity::Failure) {
            if pairs.insert(Vec::from_iter(finding.parties()))
                || finding.package.name.as_str() == OWN_CODE
            {
                errors.push(format!("{}: {}", finding.package, describe(finding)));
            }
        }
        errors
    }

    fn lacks_nvcc(&self) -> Option<String> {
        let has_wheel = self.stack.has(NVCC_WHEEL);
        super::toolchain::lacks_nvcc(&self.report.compiles, has_wheel, &self.target)
    }

    fn unproven(&self) -> Vec<String> {
        let mut unproven = summaries(&self.report.findings, Severity::Unproven);
        unproven.extend(
            self.unnamed
                .iter()
                .map(|source| format!("{source} is built at install time")),
        );
        unproven
    }

    /// The packages of which nothing could be read.
    fn unread(&self) -> Vec<&PackageName> {
        let unbuilt = self
            .stack
            .packages
            .iter()
            .filter(|it| matches!(it.source, Source::Unbuilt));
        unbuilt.map(|package| &package.name).collect()
    }

    fn verdict(&self) -> String {
        let unproven = self.unproven().len();
        let mut reports = self.report.packages.iter();
        if !self.failures().is_empty() {
            "will not load".to_owned()
        } else if self.has_known_failures {
            "has no new failure".to_owned()
        } else if self.stack.packages.is_empty() {
            "has no package".to_owned()
        } else if unproven > 0 {
            format!(
                "links as far as it can be checked; -v shows {}",
                text::count(unproven, "unproven part")
            )
        } else if reports.all(|about| about.checked.is_empty()) {
            "has no library to check, and no import that is known to fail".to_owned()
        } else {
            "links".to_owned()
        }
    }

    fn about(&self) -> String {
        let packages = text::count(self.stack.packages.len(), "package");
        let mut about = format!("{packages}, Python {}", self.target.python);
        if self.stack.accelerator.cuda_major().is_some() {
            about += &format!(", CUDA {}", self.stack.accelerator.cuda_in_words());
        }
        about
    }

    /// As the flags that choose it.
    pub(super) fn selection(&self) -> String {
        let mut flags = Vec::new();
        if self.target.name != DEFAULT {
            flags.push(format!("--target {}", self.target.name));
        }
        match &self.members {
            Members::Root => {}
            Members::All => flags.push("--all-packages".to_owned()),
            Members::Named(names) => {
                flags.extend(names.iter().map(|name| format!("--package {name}")))
            }
        }
        flags.extend(
            self.parts
                .iter()
                .map(|part| format!("--{} {}", part.kind(), part.name())),
        );
        flags.join(" ")
    }

    fn as_json(&self) -> Value {
        let mut packages = Vec::new();
        for package in self
            .stack
            .packages
            .iter()
            .filter(|it| !matches!(it.source, Source::Missing))
        {
            let file = package.candidate().map(|candidate| &candidate.file);
            let wheel = file
                .filter(|file| file.is_wheel())
                .map(|file| &file.filename);
            packages.push(
                json!({ "name": package.name, "version": package.version, "filename": wheel }),
            );
        }
        json!({
            "ok": self.failures().is_empty(),
            "selection": self.selection(),
            "python": self.target.python,
            "cuda": self.stack.accelerator.cuda_in_words(),
            "packages": packages,
            "uninstallable": Vec::from_iter(self.uninstallable().map(|package| &package.name)),
            "compiles": self.report.compiles,
            "findings": Vec::from_iter(self.report.findings.iter().map(FindingJson::from)),
        })
    }
}

impl Audit {
    pub fn failures(&self) -> Vec<(PackageName, String)> {
        Vec::from_iter(self.of_all(Audited::failures))
    }

    /// What several sets share is told once.
    fn of_all<T: Hash + Eq>(&self, of_one: impl Fn(&Audited) -> Vec<T>) -> IndexSet<T> {
        self.sets.iter().flat_map(of_one).collect()
    }

    pub fn warnings(&self, is_verbose: bool) -> Vec<String> {
        let of_findings = self.of_all(|set| warnings(&set.report.findings, is_verbose));
        of_findings
            .into_iter()
            .chain(self.lacks_nvcc().map(|it| it.message))
            .collect()
    }

    pub(super) fn lacks_nvcc(&self) -> Option<Entry> {
        let message = self.sets.iter().find_map(Audited::lacks_nvcc)?;
        let entry = Entry::of_lock("no-compiler", None, Severity::Warning, message);
        let mut known = self.comparison.iter().flat_map(|it| &it.known);
        known
            .all(|it| it.fingerprint != entry.fingerprint)
            .then_some(entry)
    }

    pub(super) fn staleness(&self) -> Option<String> {
        let change = match self.outdated.as_ref()? {
            Outdated::Package(name) => format!("asks for {name} otherwise than it was locked"),
            Outdated::Setting(key) => format!("has another `{key}` than it was locked with"),
        };
        let file = self.file.display();
        Some(format!(
            "{file} is out of date: the project {change}; lock it again"
        ))
    }

    pub fn messages(&self, is_verbose: bool) -> Vec<Message> {
        let mut messages = Vec::new();
        if let Some(comparison) = &self.comparison {
            messages.extend(comparison.changes.iter().cloned().map(Message::Status));
            messages.extend(
                comparison
                    .mended
                    .iter()
                    .map(|it| Message::Status(format!("Mended {}", it.headline()))),
            );
            messages.extend(
                comparison
                    .known_in_words()
                    .map(|it| Message::Status(format!("note: {it}"))),
            );
            messages.extend(
                comparison
                    .known
                    .iter()
                    .map(|it| Message::Detail(format!("  {}", it.headline()))),
            );
        }
        for line in self
            .of_all(Audited::errors)
            .into_iter()
            .chain(self.staleness())
        {
            messages.push(Message::Result(format!("error: {line}")));
        }
        for line in self.warnings(is_verbose) {
            messages.push(Message::Status(format!("warning: {line}")));
        }
        for line in self.of_all(Audited::unproven) {
            messages.push(Message::Detail(format!("unproven: {line}")));
        }
        let unread = BTreeSet::from_iter(self.sets.iter().flat_map(Audited::unread));
        if !unread.is_empty() && !is_verbose {
            let names = text::join(unread, ", ");
            messages.push(Message::Status(format!(
                "unproven: there is no wheel to read of {names}"
            )));
        }
        messages.push(Message::Confirmation(self.verdict()));
        messages
    }

    /// A line, or for several sets a table.
    pub fn verdict(&self) -> String {
        let file = self.file.display();
        if let [only] = &self.sets[..] {
            let verdict = match self.outdated {
                Some(_) if only.failures().is_empty() => "is out of date".to_owned(),
                _ => only.verdict(),
            };
            return format!("{file} ({}) {verdict}", only.about());
        }
        let mut rows = vec![[
            file.to_string(),
            "Installs".to_owned(),
            "Verdict".to_owned(),
        ]];
        for set in &self.sets {
            let selection = Some(set.selection()).filter(|flags| !flags.is_empty());
            rows.push([
                selection.unwrap_or("(no flags)".to_owned()),
                set.about(),
                set.verdict(),
            ]);
        }
        table(&rows)
    }

    /// What to try after a failure.
    pub fn hints(&self, was_python_named: bool) -> Vec<Message> {
        let mut hints = Vec::new();
        let first = &self.sets[0];
        if !was_python_named && first.uninstallable().next().is_some() {
            let python = first.target.python;
            hints.push(format!(
                "hint: if the lock is not for Python {python}, name its version with --python"
            ));
        }
        hints.push(
            "hint: `stacklock audit --fix` writes the smallest change that passes".to_owned(),
        );
        hints.into_iter().map(Message::Status).collect()
    }

    /// The first set's keys stand at the top too. `whole` also has what a baseline has left out.
    pub fn as_json(&self, passes: bool, whole: &Snapshot, fixed: Option<&Fixed>) -> Value {
        let first = &self.sets[0];
        let mut value = first.as_json();
        value["ok"] = json!(passes);
        value["file"] = json!(self.file.display().to_string());
        value["stale"] = json!(self.staleness());
        value["sets"] = self.sets.iter().map(Audited::as_json).collect();
        value["versions"] = json!(whole.versions);
        value["results"] = json!(whole.results);
        if let Some(Comparison {
            changes,
            known,
            mended,
            ..
        }) = &self.comparison
        {
            value["baseline"] = json!({ "changes": changes, "known": known, "mended": mended });
        }
        value["fix"] = json!(fixed.map(|fixed| fixed.as_json(&first.target)));
        value
    }
}

pub(super) fn no_file(package: &Package) -> String {
    format!(
        "{} {} has no file that this target can install",
        package.name, package.version
    )
}

pub fn next_steps(
    file: &Path,
    next: &NextStep,
    constraints: &[Requirement],
    additions: &[Requirement],
) -> Vec<String> {
    let mut lines = Vec::new();
    let next = match next {
        NextStep::UvLock => "run `uv lock`".to_owned(),
        NextStep::UvLockScript => format!("run `uv lock --script {}`", file.display()),
        NextStep::Add(tool, command) => format!("{tool} reads no constraints, so `{command}` them"),
        NextStep::Compile => "compile it again with `-c constraints.txt`".to_owned(),
    };
    if !constraints.is_empty() {
        let constraints = text::join(constraints, ", ");
        lines.push(format!(
            "Wrote {constraints} to {}; next, {next}",
            file.display()
        ));
    }
    if !additions.is_empty() {
        lines.push(format!(
            "Add {} to the project's dependencies: another package needs it, and does not declare it",
            text::join(additions, ", ")
        ));
    }
    lines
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
            } => lines = next_steps(file, next, constraints, additions),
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

pub fn baseline_is_unread(revision: &str, cause: &str) -> String {
    format!("warning: {revision} cannot be audited, so all findings count as new: {cause}")
}
