//! What `doctor` has found, and what would mend it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::finding::warnings;
use super::finding::{FindingJson, describe, summary};
use super::message::Message;
use crate::base::error::Error;
use crate::base::text;
use crate::check::Report;
use crate::model::finding::{Finding, Party, Problem, Severity};
use crate::model::target::{Driver, Target};
use crate::sources::installed::damage::Damage;
use crate::stack::Stack;

pub struct Diagnosis {
    pub prefix: PathBuf,
    /// This machine.
    pub target: Target,
    pub stack: Stack,
    pub report: Report,
    pub damage: Vec<Damage>,
    pub libraries_checked: usize,
    /// Why `nvidia-smi` failed, so that GPUs and driver went unchecked.
    pub driver_fault: Option<String>,
    /// What stands in the way of compiling kernels.
    pub toolchain: Vec<(Severity, String)>,
}

pub enum Remedy {
    NotSought,
    Install(Vec<Party>),
    NotFound,
    Failed(Error),
}

pub fn project_unread(error: &Error) -> String {
    format!(
        "note: the project's waivers and constraints are not used, since it cannot be read: {error}"
    )
}

impl Diagnosis {
    pub fn is_sound(&self) -> bool {
        !self.has(Severity::Failure) && self.needs_driver().is_none()
    }

    fn has(&self, severity: Severity) -> bool {
        self.report.has(severity)
            || self.toolchain.iter().any(|(own, _)| *own == severity)
            || self.damage.iter().any(|damage| damage.severity == severity)
    }

    /// The driver that the environment's CUDA needs, if this machine's is older.
    fn needs_driver(&self) -> Option<Driver> {
        let needed = Driver::oldest_for_cuda(self.stack.accelerator.cuda_major()?)?;
        (self.target.driver? < needed).then_some(needed)
    }

    pub fn messages(&self, is_quiet: bool, is_verbose: bool) -> [Message; 2] {
        let mut lines = self.about_the_machine();
        lines.extend(
            self.failures(is_verbose)
                .into_iter()
                .map(|line| (Severity::Failure, line)),
        );
        let warnings = warnings(&self.report.findings, is_verbose);
        lines.extend(warnings.into_iter().map(|line| (Severity::Warning, line)));
        let unproven = self.report.of_severity(Severity::Unproven);
        lines.extend(unproven.map(|finding| (finding.severity, summary(finding))));
        lines.extend(
            self.damage
                .iter()
                .map(|damage| (damage.severity, describe_damage(damage))),
        );
        let shown = lines
            .into_iter()
            .filter_map(|(severity, line)| match severity {
                Severity::Failure => Some(format!("error: {line}")),
                Severity::Warning if !is_quiet => Some(format!("warning: {line}")),
                Severity::Unproven if is_verbose => Some(format!("unproven: {line}")),
                Severity::Warning | Severity::Unproven => None,
            });
        [
            Message::Result(text::join(shown, "\n")),
            Message::Confirmation(self.verdict()),
        ]
    }

    fn about_the_machine(&self) -> Vec<(Severity, String)> {
        let mut lines = self.toolchain.clone();
        if let Some(needed) = self.needs_driver()
            && let Some(driver) = self.target.driver
            && let Some(cuda) = self.stack.accelerator.cuda_major()
        {
            let line = format!(
                "the environment uses CUDA {cuda}, which needs driver {needed} or later; this machine has {driver}"
            );
            lines.push((Severity::Failure, line));
        }
        if let Some(fault) = &self.driver_fault {
            lines.push((
                Severity::Warning,
                format!("nvidia-smi fails ({fault}), so no GPU or driver was checked"),
            ));
        }
        if self.target.rocm.is_some() && self.target.gpus.is_empty() {
            let line = "the environment uses ROCm, and no AMD GPU was found; in a container, pass --device /dev/kfd --device /dev/dri";
            lines.push((Severity::Warning, line.to_owned()));
        }
        lines
    }

    /// Of the libraries that miss symbols of one provider, the first is described and the others are counted.
    fn failures(&self, is_verbose: bool) -> Vec<String> {
        let failures: Vec<&Finding> = self.report.of_severity(Severity::Failure).collect();
        let mut lines = Vec::new();
        for (at, finding) in failures.iter().enumerate() {
            if failures[..at]
                .iter()
                .any(|earlier| miss_symbols_alike(earlier, finding))
            {
                if is_verbose {
                    lines.push(summary(finding));
                }
                continue;
            }
            let mut line = format!("{}: {}", finding.package, describe(finding));
            let more = failures[at + 1..]
                .iter()
                .filter(|later| miss_symbols_alike(later, finding))
                .count();
            if more > 0 && !is_verbose {
                line += &format!(
                    "\n  so do {}; -v shows them",
                    text::count(more, "more library")
                );
            }
            lines.push(line);
        }
        lines
    }

    fn verdict(&self) -> String {
        let verdict = if !self.is_sound() {
            "this environment will break"
        } else if self.has(Severity::Warning) {
            "nothing is certain to break; see the warnings"
        } else if self.libraries_checked == 0 {
            "no library was found to check"
        } else if self.has(Severity::Unproven) {
            "nothing that could be checked will break; -v shows what could not"
        } else {
            "every needed symbol resolves"
        };
        let libraries = text::count(self.libraries_checked, "library");
        format!(
            "Checked {libraries} in {}: {verdict}",
            text::count(self.stack.packages.len(), "package")
        )
    }

    pub fn as_json(&self, remedy: &Remedy) -> Value {
        let fix: Option<Vec<Value>> = match remedy {
            Remedy::Install(releases) => Some(
                releases
                    .iter()
                    .map(|release| json!({ "package": release.name, "version": release.version }))
                    .collect(),
            ),
            Remedy::NotSought | Remedy::NotFound | Remedy::Failed(_) => None,
        };
        json!({
            "ok": self.is_sound(),
            "environment": self.prefix.to_string_lossy(),
            "python": self.target.python,
            "cuda": self.stack.accelerator.cuda_major(),
            "rocm": self.target.rocm,
            "gpus": self.target.gpus,
            "driver": self.target.driver,
            "needs_driver": self.needs_driver(),
            "driver_fault": self.driver_fault,
            "libraries_checked": self.libraries_checked,
            "findings": Vec::from_iter(self.report.findings.iter().map(FindingJson::from)),
            "files": self.damage,
            "compiles": self.report.compiles,
            "toolchain": Vec::from_iter(self.toolchain.iter().map(|(severity, message)| json!({ "severity": severity, "message": message }))),
            "fix": fix,
        })
    }
}

fn miss_symbols_alike(a: &Finding, b: &Finding) -> bool {
    matches!(
        (&a.problem, &b.problem),
        (Problem::Symbol(_), Problem::Symbol(_))
    ) && a.parties().eq(b.parties())
}

impl Remedy {
    pub fn notes(&self) -> Option<Message> {
        let note = match self {
            Self::NotFound => "note: no change of versions that the indexes and constraints allow was found to mend it".to_owned(),
            Self::Failed(error) => format!("note: could not look for a fix: {error}"),
            Self::NotSought | Self::Install(_) => return None,
        };
        Some(Message::Status(note))
    }

    pub fn hint(&self) -> Option<Message> {
        let Self::Install(releases) = self else {
            return None;
        };
        let pins = text::join(
            releases
                .iter()
                .map(|release| format!("{}=={}", release.name, release.version)),
            " ",
        );
        Some(Message::Result(format!(
            "hint: the smallest change that was verified to link:\n  pip install {pins}"
        )))
    }
}

fn describe_damage(
    Damage {
        kind,
        package,
        version,
        paths,
        by,
        is_direct,
        ..
    }: &Damage,
) -> String {
    let more = if paths.len() > 1 {
        format!(" (and {})", text::count(paths.len() - 1, "more file"))
    } else {
        String::new()
    };
    let (files, by) = (
        format!(
            "{}{more}",
            text::printable(paths.first().map_or("", String::as_str))
        ),
        by.as_deref().unwrap_or_default(),
    );
    let reinstall = if *is_direct {
        "install it again from the file, folder or address that it came from".to_owned()
    } else {
        format!("pip install --force-reinstall --no-deps {package}=={version}")
    };
    let what = match *kind {
        "missing" => format!("{files} is in its RECORD, and is gone; to mend it: {reinstall}"),
        "changed" => {
            format!("{files} is not the size that its RECORD gives; to mend it: {reinstall}")
        }
        "overwritten" => format!(
            "{files} was overwritten by {by}; uninstall one of the two, and reinstall the other"
        ),
        "unrecorded" => "it has no RECORD, so its files were not checked".to_owned(),
        "stale" => {
            format!("{files} is in no RECORD, and may be left from another version; delete it")
        }
        _ => format!("{by} is installed too; uninstall both, and install one"),
    };
    format!("{package} {version}: {what}")
}
