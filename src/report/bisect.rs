//! The trials of `bisect`, and what has come of them.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::audit::{NextStep, next_steps};
use super::message::Message;
use crate::base::pep::{PackageName, Requirement, Version};
use crate::base::text;
use crate::formats::traceback;
use crate::model::target::Python;
use crate::repair::culprits::{Left, Outcome, Versions};

pub const WAITING: &str = "Waiting for another bisect in this project";
pub const TIMED_OUT: &str = "it ran out of time";
pub const GOES_WITH_THE_OTHERS: &str = "the command was seen to work with this release";
/// Of the versions that a trial changes, so many are named.
const MOST_SHOWN: usize = 4;

pub struct Bisection {
    pub conclusion: Conclusion,
    pub trials: usize,
    pub logs: PathBuf,
    pub is_dry_run: bool,
}

pub enum Conclusion {
    Found(Box<Found>),
    AlreadyPasses {
        /// Otherwise `lock` would first move some versions.
        is_as_locked: bool,
    },
    NeverPasses {
        /// With the locked versions, at the start of the search and at its end.
        errors: [String; 2],
        was_told_where: bool,
    },
    /// The same versions have both passed and failed.
    Unsteady,
}

pub struct Found {
    pub breaks: Vec<Break>,
    pub constraints: Vec<Constraint>,
    /// Set if it is not the one that was locked for.
    pub python: Option<Python>,
    pub before: Versions,
    pub after: Versions,
    pub written: Written,
}

/// The step between two releases at which the command stops working.
pub struct Break {
    pub package: PackageName,
    pub last_good: Release,
    /// Absent if no later release could be tried.
    pub first_bad: Option<Release>,
    pub error: String,
}

pub struct Release {
    pub version: Version,
    /// In microseconds since 1970.
    pub uploaded: Option<i64>,
}

pub struct Constraint {
    pub requirement: Requirement,
    /// For the comment above it.
    pub reason: String,
}

pub enum Written {
    /// With the lock.
    Manifest(&'static str),
    ForAnotherTool {
        file: PathBuf,
        next: NextStep,
        additions: Vec<Requirement>,
    },
}

pub fn trial_begins(
    number: usize,
    start: &Versions,
    versions: &Versions,
    left: &Left,
    log: &Path,
) -> String {
    let moved = versions
        .iter()
        .filter(|(name, it)| start.get(name).is_some_and(|own| own != *it));
    let mut shown = Vec::from_iter(moved.map(|(name, version)| format!("{name} {version}")));
    if shown.len() > MOST_SHOWN {
        let more = shown.split_off(MOST_SHOWN - 1).len();
        shown.push(format!("and {more} more"));
    } else if shown.is_empty() {
        shown.push("the locked versions".to_owned());
    }
    let left = match left {
        Left::Nothing => String::new(),
        Left::Days(count) => format!(" ({} left to try)", text::count(*count, "date")),
        Left::Packages(count) => format!(" ({} in question)", text::count(*count, "package")),
        Left::Releases(name, count) => format!(
            " ({} of {name} in question)",
            text::count(*count, "release")
        ),
    };
    format!(
        "Trial {number}{left}: {}\n  log: {}",
        shown.join(", "),
        log.display()
    )
}

pub fn trial_ends(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Passes => "  passes".to_owned(),
        Outcome::Fails(symptom) => format!("  fails: {}", symptom.error),
        Outcome::Skipped => "  skipped".to_owned(),
    }
}

pub fn resuming(known: usize) -> String {
    format!(
        "Going on with an earlier search, which has tried {}",
        text::count(known, "set")
    )
}

pub fn turning_to(python: Python) -> String {
    format!("No versions pass so far; trying Python {python}")
}

impl Release {
    fn day(&self) -> Option<String> {
        let time = jiff::Timestamp::from_microsecond(self.uploaded?).ok()?;
        Some(jiff::tz::TimeZone::UTC.to_datetime(time).date().to_string())
    }

    fn as_json(&self) -> Value {
        json!({ "version": self.version, "date": self.day() })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.day() {
            Some(day) => write!(f, "{} ({day})", self.version),
            None => write!(f, "{}", self.version),
        }
    }
}

impl Break {
    /// It has neither the command nor the error's message, since either may hold a secret.
    pub fn reason(&self) -> String {
        let mut reason = format!("bisect found that {} works", self.last_good.version);
        if let Some(bad) = &self.first_bad {
            reason += &format!(", and that {} fails", bad.version);
            reason.extend(traceback::kind_of(&self.error).map(|kind| format!(" with {kind}")));
        }
        reason
    }

    fn describe(&self) -> String {
        let Self {
            package,
            last_good,
            error,
            ..
        } = self;
        match &self.first_bad {
            Some(bad) if !error.is_empty() => {
                format!(
                    "{package} breaks the command:\n  last good  {last_good}\n  first bad  {bad}\n  error      {error}"
                )
            }
            _ => format!("{package} {last_good} works, and no later release could be tried"),
        }
    }
}

impl Found {
    /// With the version before and after. A package may come or go.
    fn changes(&self) -> Vec<(&PackageName, Option<&Version>, Option<&Version>)> {
        let names =
            std::collections::BTreeSet::from_iter(self.before.keys().chain(self.after.keys()));
        let all = names
            .into_iter()
            .map(|name| (name, self.before.get(name), self.after.get(name)));
        all.filter(|(_, before, after)| before != after).collect()
    }

    fn requirements(&self) -> Vec<Requirement> {
        Vec::from_iter(self.constraints.iter().map(|it| it.requirement.clone()))
    }

    fn file(&self) -> &Path {
        match &self.written {
            Written::Manifest(name) => Path::new(name),
            Written::ForAnotherTool { file, .. } => file,
        }
    }

    fn messages(&self, is_dry_run: bool) -> Vec<Message> {
        let mut lines = Vec::from_iter(self.breaks.iter().map(Break::describe));
        lines.extend(
            self.python
                .map(|it| format!("It takes Python {it}: no versions pass with a newer one")),
        );
        for change in self.changes() {
            lines.push(match change {
                (name, Some(before), Some(after)) => {
                    format!("Updated {name} v{before} -> v{after}")
                }
                (name, None, after) => format!("Added {name} v{}", text::join(after, "")),
                (name, before, None) => format!("Removed {name} v{}", text::join(before, "")),
            });
        }
        let (listed, file) = (text::join(self.requirements(), ", "), self.file().display());
        match &self.written {
            _ if is_dry_run && listed.is_empty() => lines.push("Nothing was written".to_owned()),
            _ if is_dry_run => lines.push(format!("Would write {listed} to {file}")),
            Written::Manifest(_) if listed.is_empty() => lines.push("Wrote stack.lock".to_owned()),
            Written::Manifest(_) => {
                lines.push(format!("Wrote {listed} to {file}, and updated stack.lock"))
            }
            Written::ForAnotherTool {
                file,
                next,
                additions,
            } => {
                lines.extend(next_steps(file, next, &self.requirements(), additions));
            }
        }
        vec![Message::Result(lines.join("\n"))]
    }
}

impl Bisection {
    pub fn is_ok(&self) -> bool {
        matches!(
            self.conclusion,
            Conclusion::Found(_) | Conclusion::AlreadyPasses { .. }
        )
    }

    pub fn messages(&self) -> Vec<Message> {
        let logs = format!(
            "Ran {}; the logs are in {}",
            text::count(self.trials, "trial"),
            self.logs.display()
        );
        let mut messages = vec![Message::Status(logs)];
        match &self.conclusion {
            Conclusion::Found(found) => messages.extend(found.messages(self.is_dry_run)),
            Conclusion::AlreadyPasses { .. } => {
                messages.push(Message::Result(self.without_an_answer()))
            }
            _ => messages.push(Message::Alert(format!(
                "error: {}",
                self.without_an_answer()
            ))),
        }
        messages
    }

    fn without_an_answer(&self) -> String {
        match &self.conclusion {
            Conclusion::Found(_) => String::new(),
            Conclusion::AlreadyPasses { is_as_locked: true } => {
                "The command already passes with the locked versions, so nothing was written\n\
                 hint: if it fails in your environment, that differs from the lock; install the lock again".to_owned()
            }
            Conclusion::AlreadyPasses { .. } => {
                "The command already passes with the versions that `stacklock lock` takes, so nothing was written".to_owned()
            }
            Conclusion::NeverPasses { errors: [first, last], was_told_where } => {
                let hint = if traceback::kind_of(first) != traceback::kind_of(last) {
                    format!("the locked versions now fail with `{last}`; make the command clear away what it leaves behind")
                } else if *was_told_where {
                    "name another --good, or leave it out to try several dates".to_owned()
                } else {
                    "the cause may be a pin of yours, the Python, a missing package or no version at all; \
                     if you know when it worked, pass --good".to_owned()
                };
                format!("the command fails with every set of versions that was tried, so nothing was written\n  \
                         with the locked ones: {first}\nhint: {hint}")
            }
            Conclusion::Unsteady => "the command has both passed and failed with the same versions, so nothing was written\n\
                 hint: make it give the same result each time, as by fixing its seed".to_owned(),
        }
    }

    pub fn as_json(&self) -> Value {
        let outcome = match self.conclusion {
            Conclusion::Found(_) => "found",
            Conclusion::AlreadyPasses { .. } => "already-passes",
            Conclusion::NeverPasses { .. } => "never-passes",
            Conclusion::Unsteady => "unsteady",
        };
        let mut value = json!({
            "ok": self.is_ok(), "outcome": outcome, "trials": self.trials, "logs": self.logs, "written": false,
        });
        let Conclusion::Found(found) = &self.conclusion else {
            value["message"] = self.without_an_answer().into();
            return value;
        };
        let culprits = found.breaks.iter().map(|it| {
            json!({
                "package": it.package,
                "last_good": it.last_good.as_json(),
                "first_bad": it.first_bad.as_ref().map(Release::as_json),
                "error": it.error,
            })
        });
        let changes = found
            .changes()
            .into_iter()
            .map(|(name, from, to)| json!({ "name": name, "from": from, "to": to }));
        value["written"] = (!self.is_dry_run).into();
        value["file"] = json!(found.file());
        value["python"] = json!(found.python);
        value["constraints"] = json!(found.requirements());
        value["culprits"] = culprits.collect();
        value["changes"] = changes.collect();
        value
    }
}
