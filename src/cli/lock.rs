//! `stacklock lock`

use std::cell::LazyCell;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::context::{Answer, Context};
use crate::base::error::Result;
use crate::base::pep::{self, PackageName};
use crate::base::text;
use crate::formats::lock::{self, Lock, Stored};
use crate::ops::lock::{self as locking, Locked, Refused, Upgrade, Verdict};
use crate::ops::workspace::{Settings, Workspace};
use crate::report::{self, FindingJson};
use crate::solve::Fix;
use crate::sources::{files, project};

#[derive(clap::Args, Default)]
#[command(after_help = "Examples:\n  stacklock lock\n  stacklock lock --upgrade-package torch --dry-run")]
pub struct Args {
    /// Ignore the existing pins
    #[arg(short = 'U', long)]
    upgrade: bool,
    /// Ignore this package's pin; other pins give way to it
    #[arg(short = 'P', long, value_name = "NAME", value_parser = pep::package_name, conflicts_with = "upgrade")]
    upgrade_package: Vec<PackageName>,
    /// Show the changes without writing them
    #[arg(long)]
    dry_run: bool,
    /// Only check that the lock is fresh, as `stacklock check` does
    #[arg(long, conflicts_with_all = ["upgrade", "upgrade_package", "dry_run"])]
    check: bool,
    /// Run a source package's build code if nothing else tells its dependencies
    #[arg(long, conflicts_with = "check")]
    build_metadata: bool,
    /// Fail on warnings, and write nothing then
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Stats {
    bytes_read: u64,
    wheel_bytes: u64,
    requests: u64,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    if args.check {
        return super::check::run(&super::check::Args::offline(args.strict, args.json), context);
    }
    let upgrade = match &args.upgrade_package[..] {
        _ if args.upgrade => Upgrade::Everything,
        [] => Upgrade::Nothing,
        names => Upgrade::Packages(names.iter().cloned().collect()),
    };
    let started = Instant::now();
    // A page that is stale in the cache would make the lock depend on it.
    let settings = Settings { refresh: true, builds_metadata: args.build_metadata, ..context.settings.clone() };
    let workspace = Workspace::find(Path::new("."), &settings)?;
    // The process is about to end, and freeing every fact would take a tenth of a warm run.
    std::mem::forget(workspace.store.clone());
    let stored = project::read_lock(&workspace.root)?;
    let tell_of_indexes = LazyCell::new(|| tell_of_indexes(context, &workspace));
    let tell_of_refusal = |refusal: &_, target: &_| {
        LazyCell::force(&tell_of_indexes);
        if !args.json {
            context.ui.alert(&format!("error: {}", report::refused(refusal, None, target, &workspace.manifest)));
        }
    };
    let solve = || locking::lock(&workspace, &stored, &upgrade, tell_of_refusal);
    let verdict = context.ui.with_progress("Resolving", &workspace.store, None, solve);
    LazyCell::force(&tell_of_indexes);
    let verdict = verdict?;
    if workspace.store.cache.published_has_failed() {
        context.ui.status("note: the shared cache did not answer, so wheels were read from their indexes");
    }
    let traffic = &workspace.store.client.traffic;
    let stats =
        Stats { bytes_read: traffic.bytes.load(Relaxed), wheel_bytes: 0, requests: traffic.requests.load(Relaxed) };
    context.ui.detail(&format!(
        "{} requests, {} read, cache in {}",
        stats.requests,
        text::size(stats.bytes_read),
        workspace.store.cache.root().display()
    ));
    match verdict {
        Verdict::Refused(refused) => show_refusal(args, context, &workspace, &refused, &stats),
        Verdict::Locked(locked) => {
            let stats = Stats { wheel_bytes: locked.lock.packages.iter().map(|package| package.size).sum(), ..stats };
            context.ui.status(&headline(&locked.lock, &stats, started));
            finish(args, context, &workspace, &stored, &locked, &stats)
        }
    }
}

fn tell_of_indexes(context: &Context, workspace: &Workspace) {
    workspace.indexes.notes().iter().for_each(|note| context.ui.status(&format!("note: {note}")));
}

fn headline(lock: &Lock, stats: &Stats, started: Instant) -> String {
    let cuda = match &lock.targets[..] {
        [only] if only.rocm.is_some() => format!(" for ROCm {}", text::join(only.rocm, "")),
        [only] if only.cuda != "none" => format!(" for CUDA {}", only.cuda),
        _ => String::new(),
    };
    let read = if stats.bytes_read > 0 {
        format!(" (read {} to lock {})", text::size(stats.bytes_read), text::size(stats.wheel_bytes))
    } else {
        String::new()
    };
    format!(
        "Resolved {}{cuda} in {:.2}s{read}",
        text::count(lock.packages.len(), "package"),
        started.elapsed().as_secs_f64()
    )
}

fn show_refusal(
    args: &Args,
    context: &Context,
    workspace: &Workspace,
    Refused { target, refusal, fix, explained_late }: &Refused,
    stats: &Stats,
) -> Result<Answer> {
    if args.json {
        let message = report::refused(refusal, fix.as_ref(), target, &workspace.manifest);
        let fix = fix.as_ref().map(|fix| match fix {
            Fix::Allow(name, version) => json!({ "package": name, "version": version }),
            Fix::AllowCuda(cuda) => json!({ "cuda": cuda }),
        });
        let findings: Vec<FindingJson> = refusal.findings().map(Into::into).collect();
        context.ui.json(&json!({ "ok": false, "written": false, "target": target.name, "message": message, "findings": findings, "fix": fix, "stats": stats }))?;
    } else {
        let history = explained_late.iter().find_map(report::history).map(|history| format!("note: {history}"));
        history.into_iter().chain(fix.as_ref().map(report::advice)).for_each(|line| context.ui.alert(&line));
    }
    Ok(Answer::No)
}

fn finish(
    args: &Args,
    context: &Context,
    workspace: &Workspace,
    stored: &Stored,
    Locked { lock: stored_next, held_back, cautions, notes }: &Locked,
    stats: &Stats,
) -> Result<Answer> {
    let lock = &report::in_words(stored_next);
    let warnings = [lock.per_target(|target| &target.warnings), cautions.clone()].concat();
    let is_accepted = !args.strict || warnings.is_empty();
    let is_written = is_accepted && !args.dry_run && !matches!(stored, Stored::Whole(old) if old == stored_next);
    if is_written {
        files::write_atomically(&workspace.root.join(lock::FILE_NAME), lock::render(stored_next)?.as_bytes())?;
    }

    let (changes, targets) = (report::changes(stored.lock(), lock), workspace.manifest.variants()?);
    let held_back = held_back.iter().filter_map(|(name, held)| {
        Some((held, targets.iter().map(|variant| &variant.target).find(|target| target.name == *name)?))
    });
    let file = workspace.manifest.file_name();
    if args.json {
        let held_back = held_back.map(|(held, target)| {
            let findings: Vec<FindingJson> = held.why.findings().map(Into::into).collect();
            json!({ "target": target.name, "name": held.name, "chosen": held.chosen, "newest": held.newest, "message": report::held_back(held, target, &[], file), "ways_out": report::ways_out(&held.why, file), "findings": findings })
        });
        let held_back: Vec<_> = held_back.collect();
        context.ui.json(&json!({
            "ok": is_accepted, "written": is_written, "targets": lock.targets, "packages": lock.packages,
            "changes": changes, "held_back": held_back, "warnings": warnings, "stats": stats,
        }))?;
    } else {
        let held_back: Vec<_> = held_back.collect();
        notes.iter().for_each(|note| context.ui.status(&format!("note: {note}")));
        let notes = held_back.iter().enumerate().map(|(at, (held, target))| {
            let told = held_back[..at].iter().filter(|(_, other)| other.name == target.name).map(|(held, _)| *held);
            format!("note: {}", report::held_back(held, target, &told.collect::<Vec<_>>(), file))
        });
        context.ui.confirmation(&text::join(changes.iter().map(ToString::to_string).chain(notes), "\n"))?;
        for soname in
            lock.per_target(|target| &target.host_libraries).chunks(usize::MAX).filter(|_| !changes.is_empty())
        {
            context.ui.status(&format!("note: the host must supply {}", soname.join(", ")));
        }
        let known = stored
            .lock()
            .filter(|_| !context.ui.is_verbose)
            .map(|old| report::in_words(old).per_target(|target| &target.unproven))
            .unwrap_or_default();
        for line in lock.per_target(|target| &target.unproven).iter().filter(|line| !known.contains(line)) {
            context.ui.status(&format!("unproven: {line}"));
        }
        warnings.iter().for_each(|line| {
            if is_accepted {
                context.ui.status(&format!("warning: {line}"))
            } else {
                context.ui.alert(&format!("warning: {line}"))
            }
        });
        if !is_accepted {
            context.ui.alert(&format!(
                "error: --strict refuses {}, so stack.lock was not written",
                text::count(warnings.len(), "warning")
            ));
        } else if args.dry_run {
            context.ui.status("note: this was a dry run, so stack.lock was not written");
        }
    }
    Ok(is_accepted.into())
}
