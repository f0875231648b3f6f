//! `stacklock check`

use std::path::PathBuf;

use super::annotation;
use super::context::{Answer, Context};
use super::selection::SelectionArgs;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::formats::export::script::quote;
use crate::formats::lock::{self, Difference, Lock};
use crate::ops::sync::Comparison;
use crate::ops::workspace::{Settings, Workspace};
use crate::ops::{check, export, project};
use crate::report;
use crate::sources::installed::Environment;

#[derive(clap::Args, Default)]
#[command(
    after_help = "Examples:\n  stacklock check\n  stacklock check --online\n  stacklock check --env .venv"
)]
pub struct Args {
    /// Also check that every file is still served unchanged, and is not yanked
    #[arg(long)]
    online: bool,
    /// Also download and hash every file, and prove the links again from those bytes
    #[arg(long)]
    deep: bool,
    /// Also check that this environment has exactly the locked packages
    #[arg(long, value_name = "PATH")]
    env: Option<PathBuf>,
    /// Also check that this file is what `export` would write, with the same selection; may be repeated
    #[arg(long = "export", value_name = "FILE")]
    exports: Vec<PathBuf>,
    /// Also fail if the lock has warnings
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl Args {
    pub fn offline(strict: bool, json: bool) -> Self {
        Self {
            strict,
            json,
            ..Self::default()
        }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    if args.online && context.settings.offline {
        return Err(Error::input("--online cannot be answered with --offline")
            .with_hint("leave one of them out"));
    }
    if args.env.is_none() && args.exports.is_empty() && !args.selection.flags().is_empty() {
        return Err(
            Error::input("a selection counts only for --env and --export")
                .with_hint("name one of them, or leave it out"),
        );
    }
    project::find_root(".".as_ref())?;
    let (workspace, stored, mut differences) = Workspace::with_lock(&Settings {
        refresh: true,
        ..context.settings.clone()
    })?;
    // A gate must not pass because the manifest went missing.
    if project::has_lost_its_manifest(&workspace.root, &stored) {
        return Err(
            Error::input("stack.lock is for a stack.toml, and there is none")
                .with_hint("restore it, or run `stacklock lock` to lock pyproject.toml"),
        );
    }
    if let Some(lock) = stored.lock().filter(|_| differences.is_empty()) {
        differences = further_checks(args, context, &workspace, lock)?;
    }
    if args.json {
        context
            .ui
            .json(&report::differences_as_json(&differences))?;
    } else if differences.is_empty() {
        let packages = text::count(
            stored.lock().map_or(0, |lock| lock.packages.len()),
            "package",
        );
        let done = [
            (args.online, "; all are still served"),
            (args.deep, "; hashes and links verified"),
            (args.env.is_some(), "; the environment matches"),
            (!args.exports.is_empty(), "; its exports are current"),
        ];
        context.ui.confirmation(&format!(
            "stack.lock is up to date ({packages}{})",
            text::join(
                done.iter().filter(|(ran, _)| *ran).map(|(_, text)| text),
                ""
            )
        ))?;
    } else {
        context.ui.result(&report::differences(&differences))?;
    }
    if annotation::is_wanted() {
        // The runner reads both streams, and stdout may be JSON.
        differences.iter().for_each(|difference| {
            context
                .ui
                .annotate(&annotation(&workspace, difference), args.json)
        });
    }
    Ok(differences.is_empty().into())
}

fn further_checks(
    args: &Args,
    context: &Context,
    workspace: &Workspace,
    lock: &Lock,
) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    if let Some(path) = &args.env {
        let environment = Environment::open(path, Vec::new())?;
        let fix = format!(
            "stacklock sync{} --env {}",
            args.selection.flags(),
            quote(&environment.prefix.to_string_lossy())
        );
        let selected = &lock.select(&args.selection.selection())?;
        differences.extend(
            Comparison {
                environment: &environment,
                selected,
                root: &workspace.root,
                accepts_project: true,
            }
            .differences(&fix),
        );
    }
    for path in &args.exports {
        if !export::is_current(workspace, &lock.select(&args.selection.selection())?, path)? {
            let fix = format!(
                "stacklock export{} -o {}",
                args.selection.flags(),
                quote(&path.to_string_lossy())
            );
            differences.push(Difference::new(
                "stale-export",
                None,
                format!("{} is not what stack.lock exports", path.display()),
                fix,
            ));
        }
    }
    if args.strict {
        let warnings = report::in_words(lock)
            .per_target(|target| &target.warnings)
            .into_iter();
        differences.extend(
            warnings.map(|warning| Difference::new("warning", None, warning, "stacklock check")),
        );
    }
    if args.online {
        differences.extend(
            context
                .ui
                .with_progress("Checking", &workspace.store, None, || {
                    check::online(workspace, lock)
                })?,
        );
    }
    if args.deep && differences.is_empty() {
        let total = lock
            .packages
            .iter()
            .fold(0u64, |total, package| total.saturating_add(package.size));
        differences.extend(context.ui.with_progress(
            "Verifying",
            &workspace.store,
            Some(total),
            || check::deep(workspace, lock),
        )?);
    }
    Ok(differences)
}

fn annotation(workspace: &Workspace, difference: &Difference) -> String {
    let name = if difference.is_about_manifest() {
        workspace.manifest.file_name()
    } else {
        lock::FILE_NAME
    };
    let message = format!("{}; run `{}`", difference.message, difference.fix);
    annotation::error(
        &workspace.root.join(name),
        difference.package.as_ref(),
        &message,
    )
}
