//! `stacklock audit`

use std::path::{Path, PathBuf};

use super::baseline;
use super::fix::{self, Checked};
use super::options::{AuditOptions, Format};
use super::run::Run;
use super::subject::Subject;
use crate::base::error::Result;
use crate::console::Ui;
use crate::model::finding::Severity;
use crate::ops::workspace::Settings;
use crate::report::audit::Fixed;
use crate::report::{markdown, results, sarif};
use crate::sources::files;

/// Says whether the lock passes, or a whole fix for it was written.
pub fn audit(ui: Ui, settings: &Settings, options: &AuditOptions) -> Result<bool> {
    let mut run = Run::of(ui, settings, Subject::find(&options.file)?, options)?;
    // The process is about to end, and freeing every fact would take a tenth of a warm run.
    std::mem::forget(run.workspace.store.clone());
    let whole = run.audit.snapshot();
    if let Some(name) = &options.baseline {
        let before = baseline::read(ui, settings, options, &run, name)?;
        run.audit.leave_out(&before, name);
    }
    let audit = &run.audit;
    let entries = audit
        .comparison
        .as_ref()
        .map_or(&whole.results, |it| &it.new);
    let passes = entries
        .iter()
        .all(|it| it.severity == Severity::Warning && !options.is_strict);

    // With another format on stdout, the words still go to the log.
    let is_text = options.format == Format::Text;
    let for_people = if is_text {
        ui
    } else {
        ui.with_stdout_kept_free()
    };
    if options.format != Format::Json {
        for_people.tell(audit.messages(ui.is_verbose))?;
    }
    let lock = files::read_text(&audit.file).unwrap_or_default();
    for entry in entries.iter().filter(|it| it.severity == Severity::Failure) {
        let (file, line) = results::location(entry, &audit.file, &lock);
        ui.annotate_line(&file, line, entry.headline(), !is_text);
    }
    let fixed = fix_if_asked(ui, &run, options)?;
    if options.format != Format::Json {
        match &fixed {
            Some(fixed) => for_people.result(&fixed.message(&run.sets[0].target))?,
            None if audit.failures().is_empty() => {}
            None => ui.tell(audit.hints(options.overrides.python.is_some()))?,
        }
    }
    match options.format {
        Format::Text => {}
        Format::Json => ui.json(&audit.as_json(passes, &whole, fixed.as_ref()))?,
        Format::Sarif => ui.json(&sarif::render(entries, &within_project(&audit.file), &lock))?,
        Format::Markdown => ui.result(&markdown::render(
            passes,
            &audit.verdict(),
            entries,
            audit.comparison.as_ref(),
        ))?,
    }
    Ok(passes || fixed.is_some_and(|fixed| fixed.is_whole()))
}

fn fix_if_asked(ui: Ui, run: &Run, options: &AuditOptions) -> Result<Option<Fixed>> {
    let failures = run.audit.failures();
    let Some((_, reason)) = failures.first().filter(|_| options.fixes) else {
        return Ok(None);
    };
    let each = run.sets.iter().zip(&run.audit.sets).zip(&run.requests);
    let checked = Vec::from_iter(each.map(|((set, audited), request)| Checked {
        set,
        audited,
        request: request.clone(),
    }));
    let fix = || fix::find_and_write(&run.workspace, &run.subject, &checked, reason);
    ui.with_progress("Resolving", &run.workspace.store, None, fix)
        .map(Some)
}

/// From the current folder if the lock lies below that, as it does in a repository's CI. Else from the lock's own.
fn within_project(lock: &Path) -> PathBuf {
    let folder = files::real_path(&Path::new(".").join(lock).with_file_name(""));
    let below = folder
        .strip_prefix(files::real_path(Path::new(".")))
        .unwrap_or(Path::new(""));
    below.join(lock.file_name().unwrap_or_default())
}
