//! `stacklock audit`

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::json;

use super::annotation;
use super::context::{Answer, Context};
use super::target::{PartArgs, TargetArgs, checked};
use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::base::text;
use crate::formats::lock::pick_target;
use crate::formats::manifest::{self, DEFAULT, TargetEntry};
use crate::model::finding::Severity;
use crate::model::target::Target;
use crate::ops::audit::{self, Audit, Change, Contents, Kind, Subject};
use crate::ops::project;
use crate::ops::workspace::Workspace;
use crate::report::{self, FindingJson};
use crate::solve::Refusal;
use crate::sources::host;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock audit\n  stacklock audit --extra cuda --fix\n  stacklock audit requirements.txt --python 3.12 --gpu H100"
)]
pub struct Args {
    /// A uv.lock, pylock.toml, poetry.lock or pinned requirements file, or the folder that has one
    #[arg(default_value = ".")]
    file: PathBuf,
    /// Find the smallest change that passes, and write it as constraints
    #[arg(long)]
    fix: bool,
    /// Also fail on warnings
    #[arg(long)]
    strict: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The target to audit for, if [tool.stacklock] has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    parts: PartArgs,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let subject = Subject::find(&args.file)?;
    let target = target(args, &subject)?;
    let contents = subject.read(&args.parts.select(&target)?)?;
    let workspace = Workspace::new(
        contents.manifest.clone(),
        subject.folder().to_owned(),
        &context.settings,
    )?;
    let audit = context
        .ui
        .with_progress("Reading", &workspace.store, None, || {
            audit::audit(&workspace, &subject, &target, &contents.pins)
        })?;
    let failures = failures(&audit);
    let passes =
        failures.is_empty() && !(args.strict && audit.findings(Severity::Warning).next().is_some());
    if !args.json {
        tell(&audit, &subject, &contents, &target, context)?;
    }
    if annotation::is_wanted() {
        for (package, message) in &failures {
            context.ui.annotate(
                &annotation::error(&subject.path, Some(package), message),
                args.json,
            );
        }
    }

    let mut fix = json!(null);
    let mut is_mended = false;
    if let Some((_, reason)) = failures.first().filter(|_| args.fix) {
        let proposal = context
            .ui
            .with_progress("Resolving", &workspace.store, None, || {
                audit::propose(&workspace, &subject, &contents, &target, &audit)
            })?;
        let (message, change) = match proposal {
            Ok(change) => (apply(&subject, &change, reason)?, Some(change)),
            Err(refusal) => (no_fix(&refusal, &target), None),
        };
        is_mended = change
            .as_ref()
            .is_some_and(|change| change.additions.is_empty() && !change.constraints.is_empty());
        let (constraints, additions) = change
            .map(|change| (change.constraints, change.additions))
            .unwrap_or_default();
        if !args.json {
            context.ui.result(&message)?;
        }
        fix = json!({ "constraints": constraints, "additions": additions, "message": message });
    } else if !failures.is_empty() && !args.json {
        if !audit.uninstallable.is_empty() && args.machine.python.is_none() {
            context.ui.status(&format!(
                "hint: if the lock is not for Python {}, name its version with --python",
                target.python
            ));
        }
        context
            .ui
            .status("hint: `stacklock audit --fix` writes the smallest change that passes");
    }
    if args.json {
        let packages = audit.packages.iter().map(|package| {
            json!({ "name": package.name, "version": package.version, "filename": package.wheel.as_ref().map(|(wheel, _)| &wheel.file.filename) })
        });
        context.ui.json(&json!({
            "ok": passes,
            "file": subject.path.display().to_string(),
            "python": target.python,
            "cuda": audit.cuda,
            "packages": Vec::from_iter(packages),
            "uninstallable": Vec::from_iter(audit.uninstallable.iter().map(|(name, _)| name)),
            "findings": Vec::from_iter(audit.outcome.findings.iter().map(FindingJson::from)),
            "fix": fix,
        }))?;
    }
    Ok((passes || is_mended).into())
}

/// Flags, else `[tool.stacklock]`, else this machine with the project's Python.
fn target(args: &Args, subject: &Subject) -> Result<Target> {
    let entries = Vec::from_iter(subject.settings.target_entries());
    let (name, entry) = if entries.is_empty() {
        pick_target(&[DEFAULT], args.target.as_deref())?;
        (
            DEFAULT,
            TargetEntry {
                python: args
                    .machine
                    .python
                    .unwrap_or_else(|| project::python(subject.folder(), host::python)),
                ..args.machine.over(None)
            },
        )
    } else {
        let (name, entry) = entries[pick_target(
            &Vec::from_iter(entries.iter().map(|(name, _)| *name)),
            args.target.as_deref(),
        )?];
        (name, args.machine.over(Some(entry)))
    };
    checked(&entry, name)
}

fn uninstallable(audit: &Audit) -> impl Iterator<Item = (&PackageName, String)> {
    audit.uninstallable.iter().map(|(name, version)| {
        (
            name,
            format!("{name} {version} has no file that this target can install"),
        )
    })
}

/// A line for each.
fn failures(audit: &Audit) -> Vec<(&PackageName, String)> {
    let broken = audit
        .findings(Severity::Failure)
        .map(|finding| (&finding.package.name, report::summary(finding)));
    uninstallable(audit).chain(broken).collect()
}

fn tell(
    audit: &Audit,
    subject: &Subject,
    contents: &Contents,
    target: &Target,
    context: &Context,
) -> Result<()> {
    let unfit = uninstallable(audit).map(|(_, line)| line);
    // One library tells of a pair of packages.
    let mut pairs = BTreeSet::new();
    let broken = audit.findings(Severity::Failure).filter(|finding| {
        pairs.insert((
            &finding.package.name,
            finding.counterpart().map(|party| &party.name),
        ))
    });
    let errors: Vec<_> = unfit
        .chain(broken.map(|finding| format!("{}: {}", finding.package, report::describe(finding))))
        .collect();
    errors
        .iter()
        .try_for_each(|error| context.ui.result(&format!("error: {error}")))?;
    for warning in report::summaries(&audit.outcome.findings, Severity::Warning) {
        context.ui.status(&format!("warning: {warning}"));
    }
    let mut unproven = report::summaries(&audit.outcome.findings, Severity::Unproven);
    unproven.extend(
        contents
            .unnamed
            .iter()
            .map(|source| format!("{source} is built at install time")),
    );
    unproven
        .iter()
        .for_each(|line| context.ui.detail(&format!("unproven: {line}")));
    let verdict = match () {
        () if !errors.is_empty() => "will not load".to_owned(),
        () if unproven.is_empty()
            && audit
                .outcome
                .packages
                .iter()
                .all(|about| about.checked.is_empty()) =>
        {
            "has no library to check, and no import that is known to fail".to_owned()
        }
        () if unproven.is_empty() => "links".to_owned(),
        () => format!(
            "links as far as it can be checked; -v shows {}",
            text::count(unproven.len(), "unproven part")
        ),
    };
    let cuda = if audit.cuda == "none" {
        String::new()
    } else {
        format!(", CUDA {}", audit.cuda)
    };
    let packages = text::count(audit.packages.len() + audit.uninstallable.len(), "package");
    context.ui.confirmation(&format!(
        "{} ({packages}, Python {}{cuda}) {verdict}",
        subject.path.display(),
        target.python
    ))
}

fn no_fix(refusal: &Refusal, target: &Target) -> String {
    let why = format!(
        "the project asks for {}\n{}",
        text::join(refusal.requested(), " and "),
        report::explain(refusal, target)
    );
    format!(
        "No change of versions passes:\n{}",
        report::indent(&why.replace(manifest::FILE_NAME, "the project"), 2)
    )
}

/// Writes what can be written, and says what is left to do.
fn apply(subject: &Subject, change: &Change, reason: &str) -> Result<String> {
    let mut lines = Vec::new();
    if !change.constraints.is_empty() {
        let path = audit::write(subject, change, reason)?;
        let next = match subject.kind {
            Kind::Uv => "run `uv lock`",
            Kind::Poetry => "Poetry reads no constraints, so `poetry add` them",
            Kind::Pylock | Kind::Requirements => "compile it again with `-c constraints.txt`",
        };
        lines.push(format!(
            "Wrote {} to {}; next, {next}",
            text::join(&change.constraints, ", "),
            path.display()
        ));
    }
    if !change.additions.is_empty() {
        lines.push(format!(
            "Add {} to the project's dependencies: another package needs it, and does not declare it",
            text::join(&change.additions, ", ")
        ));
    }
    Ok(if lines.is_empty() {
        "No constraint can mend this: the fault is in a file, not in a version".to_owned()
    } else {
        lines.join("\n")
    })
}
