//! What `lock` has done, in words and as JSON.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::changes::{changes, lock_findings};
use super::finding::{FindingJson, history, summaries, warnings};
use super::held_back;
use super::message::Message;
use super::refusal::{advice, refused};
use crate::base::error::Error;
use crate::base::text;
use crate::formats::lock::{Lock, LockedTarget};
use crate::formats::manifest::Manifest;
use crate::model::finding::{Finding, OWN_CODE, Severity};
use crate::model::target::Target;
use crate::repair::Fix;
use crate::solve::{HeldBack, Refusal};

pub const SHARED_CACHE_FAILED: &str =
    "note: the shared cache did not answer, so wheels were read from their indexes";

pub const OWN_CODE_HAS_CHANGED: &str =
    "the locked versions no longer served the project's own code, so they were solved again";

pub fn own_code_unchecked(error: &Error) -> String {
    format!("the lock was not checked against the project's own code: {error}")
}

/// A lock, with what is worth telling of how it was found. That is about the search, so it stays out of the file.
pub struct Locked {
    pub lock: Lock,
    pub held_back: Vec<(Target, HeldBack)>,
    pub cautions: Vec<String>,
    pub notes: Vec<String>,
}

/// Why one target has no solution.
pub struct Refused {
    pub target: Target,
    pub refusal: Refusal,
    pub fix: Option<Fix>,
    /// The findings whose cause only the search for a fix brought out.
    pub explained_late: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Stats {
    pub bytes_read: u64,
    pub wheel_bytes: u64,
    pub requests: u64,
}

/// What became of a lock that was solved.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Written,
    Unchanged,
    DryRun,
    /// `--strict` refused its warnings.
    Rejected,
}

pub fn traffic(stats: &Stats, cache: &Path) -> String {
    format!(
        "{} requests, {} read, cache in {}",
        stats.requests,
        text::size(stats.bytes_read),
        cache.display()
    )
}

pub fn changed_meanwhile(file: &Path) -> String {
    format!(
        "note: {} was changed meanwhile, so this starts again from what it now holds",
        text::file_name(&file.to_string_lossy())
    )
}

impl Locked {
    pub fn warnings(&self) -> Vec<String> {
        [
            lock_findings(&self.lock, Severity::Warning),
            self.cautions.clone(),
        ]
        .concat()
    }

    /// Those that `stored` does not have. They are told, and change no lock.
    pub fn warnings_of_own_code_beyond(&self, stored: &Lock) -> Vec<String> {
        self.lock.per_target(|target| {
            let is_new = |finding: &&Finding| {
                finding.package.name.as_str() == OWN_CODE
                    && stored
                        .targets
                        .iter()
                        .all(|it| !it.findings.contains(finding))
            };
            warnings(
                &Vec::from_iter(target.findings.iter().filter(is_new).cloned()),
                false,
            )
        })
    }

    pub fn headline(&self, stats: &Stats, took: Duration) -> String {
        let mut line = format!(
            "Resolved {}",
            text::count(self.lock.packages.len(), "package")
        );
        if let [only] = &self.lock.targets[..] {
            match only.rocm {
                Some(rocm) => line += &format!(" for ROCm {rocm}"),
                None if only.cuda != "none" => line += &format!(" for CUDA {}", only.cuda),
                None => {}
            }
        }
        line += &format!(" in {:.2}s", took.as_secs_f64());
        if stats.bytes_read > 0 {
            line += &format!(
                " (read {} to lock {})",
                text::size(stats.bytes_read),
                text::size(stats.wheel_bytes)
            );
        }
        line
    }

    /// What is unproven is told only when it is new to the lock, unless `is_verbose`.
    pub fn messages(&self, before: Option<&Lock>, fate: Fate, is_verbose: bool) -> Vec<Message> {
        let lock = &self.lock;
        let mut messages: Vec<Message> = self
            .notes
            .iter()
            .map(|note| Message::Status(format!("note: {note}")))
            .collect();
        let changes = changes(before, lock);
        let lines = changes
            .iter()
            .map(ToString::to_string)
            .chain(held_back::notes(
                &self.held_back,
                lock.inputs.file_name(),
                is_verbose,
            ));
        messages.push(Message::Confirmation(text::join(lines, "\n")));

        let host_libraries = lock.per_target(|target| target.host_libraries.clone());
        if !host_libraries.is_empty() && !changes.is_empty() {
            messages.push(Message::Status(format!(
                "note: the host must supply {}",
                host_libraries.join(", ")
            )));
        }
        if !changes.is_empty() {
            let notes = lock.per_target(|target| super::toolchain::notes(lock, target));
            messages.extend(
                notes
                    .iter()
                    .map(|it| Message::Status(format!("note: {it}"))),
            );
        }
        let known = match before {
            Some(before) if !is_verbose => lock_findings(before, Severity::Unproven),
            _ => Vec::new(),
        };
        for line in lock_findings(lock, Severity::Unproven)
            .iter()
            .filter(|line| !known.contains(line))
        {
            messages.push(Message::Status(format!("unproven: {line}")));
        }
        let mut warnings = lock.per_target(|target| warnings(&target.findings, is_verbose));
        warnings.extend(self.cautions.iter().cloned());
        let as_message = if fate == Fate::Rejected {
            Message::Alert
        } else {
            Message::Status
        };
        messages.extend(
            warnings
                .iter()
                .map(|line| as_message(format!("warning: {line}"))),
        );
        match fate {
            Fate::Rejected => {
                let warnings = text::count(self.warnings().len(), "warning");
                messages.push(Message::Alert(format!(
                    "error: --strict refuses {warnings}, so stack.lock was not written"
                )));
            }
            Fate::DryRun => messages.push(Message::Status(
                "note: this was a dry run, so stack.lock was not written".to_owned(),
            )),
            Fate::Written | Fate::Unchanged => {}
        }
        messages
    }

    pub fn as_json(&self, before: Option<&Lock>, fate: Fate, stats: &Stats) -> Value {
        let lock = &self.lock;
        let file = lock.inputs.file_name();
        let mut held = Vec::new();
        for (target, cause) in &self.held_back {
            held.extend(held_back::as_json(cause, target, file));
        }
        json!({
            "ok": fate != Fate::Rejected,
            "written": fate == Fate::Written,
            "targets": Vec::from_iter(lock.targets.iter().map(target_as_json)),
            "packages": lock.packages,
            "changes": changes(before, lock),
            "held_back": held,
            "warnings": self.warnings(),
            "stats": stats,
        })
    }
}

/// As in the lock, with its findings also as sentences.
fn target_as_json(target: &LockedTarget) -> Value {
    let mut value = json!(target);
    for (key, severity) in [
        ("warnings", Severity::Warning),
        ("unproven", Severity::Unproven),
    ] {
        let sentences = summaries(&target.findings, severity);
        if !sentences.is_empty() {
            value[key] = json!(sentences);
        }
    }
    value
}

impl Refused {
    /// What the search for a fix has added to a refusal that is on screen already.
    pub fn afterword(&self) -> Vec<Message> {
        let cause = self
            .explained_late
            .iter()
            .find_map(history)
            .map(|history| format!("note: {history}"));
        cause
            .into_iter()
            .chain(self.fix.as_ref().map(advice))
            .map(Message::Alert)
            .collect()
    }

    pub fn in_full(&self, manifest: &Manifest) -> String {
        refused(&self.refusal, self.fix.as_ref(), &self.target, manifest)
    }

    pub fn as_json(&self, manifest: &Manifest, stats: &Stats) -> Value {
        let fix = self.fix.as_ref().map(|fix| match fix {
            Fix::Allow(name, version) => json!({ "package": name, "version": version }),
            Fix::UsePython(python) => json!({ "python": python }),
            Fix::AllowCuda(cuda) => json!({ "cuda": cuda }),
        });
        json!({
            "ok": false,
            "written": false,
            "target": self.target.name,
            "message": self.in_full(manifest),
            "findings": Vec::from_iter(self.refusal.findings().map(FindingJson::from)),
            "fix": fix,
            "stats": stats,
        })
    }
}
