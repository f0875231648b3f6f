//! `stacklock doctor`

use std::path::PathBuf;

use serde_json::json;

use super::context::{Answer, Context};
use crate::base::error::Result;
use crate::base::pep::{PackageName, Version};
use crate::base::text;
use crate::formats::manifest::Manifest;
use crate::model::finding::{Finding, Problem, Severity};
use crate::ops::doctor::{self, Diagnosis};
use crate::ops::workspace::Workspace;
use crate::report::{self, FindingJson};
use crate::sources::host;
use crate::sources::installed::Environment;
use crate::sources::installed::damage::Damage;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock doctor\n  stacklock doctor /opt/venv --offline")]
pub struct Args {
    /// A virtual or conda environment. Without it: the active one, or .venv
    env: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let path = args.env.clone().map_or_else(Environment::locate, Ok)?;
    let environment = Environment::open(&path, host::python_path())?;
    let workspace = Workspace::new(Manifest::default(), PathBuf::from("."), &context.settings)?;
    let diagnosis = doctor::diagnose(&environment, &workspace)?;
    let severities = || {
        diagnosis
            .findings
            .iter()
            .map(|finding| finding.severity)
            .chain(diagnosis.damage.iter().map(|damage| damage.severity))
    };
    let is_sound = severities().all(|severity| severity != Severity::Failure)
        && diagnosis.needs_driver.is_none();
    // The diagnosis is on screen before the search for a fix.
    if !args.json {
        context.ui.result(&describe(&diagnosis, context))?;
        let checked = format!(
            "{} in {}",
            text::count(diagnosis.libraries_checked, "library"),
            text::count(environment.distributions.len(), "package")
        );
        let verdict = match is_sound {
            false => "this environment will break",
            true if diagnosis.libraries_checked == 0 => "no library was found to check",
            true if severities().any(|severity| severity == Severity::Warning) => {
                "nothing is certain to break; see the warnings"
            }
            true if severities().any(|severity| severity == Severity::Unproven) => {
                "nothing that could be checked will break; -v shows what could not"
            }
            true => "every needed symbol resolves",
        };
        context
            .ui
            .confirmation(&format!("Checked {checked}: {verdict}"))?;
    }
    let remedy = if is_sound || context.settings.offline {
        None
    } else {
        remedy(context, &workspace, &environment, &diagnosis)
    };
    if args.json {
        let findings: Vec<FindingJson> = diagnosis.findings.iter().map(Into::into).collect();
        let remedy = remedy.map(|moves| {
            moves
                .into_iter()
                .map(|(name, version)| json!({ "package": name, "version": version }))
                .collect::<Vec<_>>()
        });
        context.ui.json(&json!({
            "ok": is_sound, "environment": environment.prefix.to_string_lossy(), "python": environment.python, "cuda": diagnosis.cuda_major, "rocm": diagnosis.target.rocm,
            "gpus": diagnosis.target.gpus, "driver": diagnosis.target.driver, "needs_driver": diagnosis.needs_driver, "driver_fault": diagnosis.driver_fault,
            "libraries_checked": diagnosis.libraries_checked, "findings": findings, "files": diagnosis.damage, "fix": remedy,
        }))?;
    } else if let Some(moves) = remedy {
        let pins = text::join(
            moves
                .iter()
                .map(|(name, version)| format!("{name}=={version}")),
            " ",
        );
        context.ui.result(&format!(
            "hint: the smallest change that was verified to link:\n  pip install {pins}"
        ))?;
    }
    Ok(is_sound.into())
}

/// The diagnosis stands without it, so a fault here is only mentioned.
fn remedy(
    context: &Context,
    workspace: &Workspace,
    environment: &Environment,
    diagnosis: &Diagnosis,
) -> Option<Vec<(PackageName, Version)>> {
    let propose = || doctor::propose(workspace, environment, diagnosis);
    let moves = context
        .ui
        .with_progress("Looking for a fix", &workspace.store, None, propose);
    let moves = moves
        .inspect_err(|error| {
            context
                .ui
                .status(&format!("note: could not look for a fix: {error}"))
        })
        .ok()?;
    if moves.is_none()
        && diagnosis
            .findings
            .iter()
            .any(|finding| finding.severity == Severity::Failure)
    {
        context
            .ui
            .status("note: no change of versions from the default index was found to mend it");
    }
    moves
}

fn describe(diagnosis: &Diagnosis, context: &Context) -> String {
    let is_shown = |severity: Severity| {
        severity == Severity::Failure
            || !context.ui.is_quiet && (severity == Severity::Warning || context.ui.is_verbose)
    };
    let label = |severity| match severity {
        Severity::Failure => "error",
        Severity::Warning => "warning",
        Severity::Unproven => "unproven",
    };
    let mut lines = Vec::new();
    if let Some((needed, (driver, cuda))) = diagnosis
        .needs_driver
        .zip(diagnosis.target.driver.zip(diagnosis.cuda_major))
    {
        lines.push(format!(
            "error: the environment uses CUDA {cuda}, which needs driver {needed} or later; this machine has {driver}"
        ));
    }
    let driver_fault = diagnosis
        .driver_fault
        .iter()
        .filter(|_| is_shown(Severity::Warning));
    lines.extend(driver_fault.map(|fault| {
        format!("warning: nvidia-smi fails ({fault}), so no GPU or driver was checked")
    }));
    if diagnosis.target.rocm.is_some()
        && diagnosis.target.gpus.is_empty()
        && is_shown(Severity::Warning)
    {
        lines.push("warning: the environment uses ROCm, and no AMD GPU was found; in a container, pass --device /dev/kfd --device /dev/dri".to_owned());
    }
    let shown: Vec<&Finding> = diagnosis
        .findings
        .iter()
        .filter(|finding| is_shown(finding.severity))
        .collect();
    let pair = |finding: &Finding| {
        matches!(finding.problem, Problem::Symbol(_))
            .then(|| (finding.package.clone(), finding.counterpart().cloned()))
    };
    for (at, finding) in shown.iter().enumerate() {
        let alike = |others: &[&Finding]| {
            others
                .iter()
                .filter(|other| pair(finding).is_some() && pair(other) == pair(finding))
                .count()
        };
        match (alike(&shown[..at]), alike(&shown[at + 1..])) {
            _ if finding.severity != Severity::Failure => lines.push(format!(
                "{}: {}",
                label(finding.severity),
                report::summary(finding)
            )),
            (0, more) => {
                let more = if more > 0 && !context.ui.is_verbose {
                    format!(
                        "\n  so do {}; -v shows them",
                        text::count(more, "more library")
                    )
                } else {
                    String::new()
                };
                lines.push(format!(
                    "error: {}: {}{more}",
                    finding.package,
                    report::describe(finding)
                ));
            }
            _ if context.ui.is_verbose => {
                lines.push(format!("error: {}", report::summary(finding)))
            }
            _ => {}
        }
    }
    lines.extend(
        diagnosis
            .damage
            .iter()
            .filter(|damage| is_shown(damage.severity))
            .map(|damage| format!("{}: {}", label(damage.severity), describe_damage(damage))),
    );
    lines.join("\n")
}

fn describe_damage(
    Damage {
        kind,
        package,
        version,
        paths,
        by,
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
    let reinstall = format!("pip install --force-reinstall --no-deps {package}=={version}");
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
