//! `stacklock audit`

use std::path::PathBuf;

use super::subject::{Contents, Kind, Subject};
use super::{fix, stack};
use crate::base::error::Result;
use crate::check::{Report, check};
use crate::console::Ui;
use crate::formats::lock::pick_target;
use crate::formats::manifest::DEFAULT;
use crate::model::finding::Severity;
use crate::model::target::Target;
use crate::ops::project;
use crate::ops::target::{ChosenParts, TargetOverrides, checked};
use crate::ops::workspace::{Settings, Workspace};
use crate::report::audit::Audited;
use crate::solve::Request;
use crate::sources::host;
use crate::stack::{Source, in_whole_extras};

pub struct AuditOptions {
    pub file: PathBuf,
    pub fixes: bool,
    pub is_strict: bool,
    pub as_json: bool,
    pub target: Option<String>,
    pub overrides: TargetOverrides,
    pub parts: ChosenParts,
}

/// Says whether the lock passes, or a whole fix for it was written.
pub fn audit(ui: Ui, settings: &Settings, options: &AuditOptions) -> Result<bool> {
    let subject = Subject::find(&options.file)?;
    let target = target(options, &subject)?;
    let contents = subject.read(&options.parts.on(&target)?)?;
    let workspace = Workspace::new(
        contents.manifest.clone(),
        subject.folder().to_owned(),
        settings,
    )?;
    let mut request = workspace.manifest.request(&target);
    request.imports.sources = workspace.own_sources();
    let audited = ui.with_progress("Reading", &workspace.store, None, || {
        read_and_check(&workspace, &subject, &contents, &mut request)
    })?;
    let failures = audited.failures();
    let passes =
        failures.is_empty() && !(options.is_strict && audited.report.has(Severity::Warning));
    if !options.as_json {
        ui.tell(audited.messages(ui.is_verbose))?;
    }
    for (package, message) in &failures {
        ui.annotate(&subject.path, Some(package), message, options.as_json);
    }

    let mut fixed = None;
    if let (true, Some((_, reason))) = (options.fixes, failures.first()) {
        fixed = Some(ui.with_progress("Resolving", &workspace.store, None, || {
            fix::find_and_write(&workspace, &subject, &contents, &audited, request, reason)
        })?);
    }
    if options.as_json {
        ui.json(&audited.as_json(passes, fixed.as_ref()))?;
    } else if let Some(fixed) = &fixed {
        ui.result(&fixed.message(&target))?;
    } else if !failures.is_empty() {
        ui.tell(audited.hints(options.overrides.python.is_some()))?;
    }
    Ok(passes || fixed.is_some_and(|fixed| fixed.is_whole()))
}

/// Flags, else `[tool.stacklock]`, else this machine with the project's Python.
fn target(options: &AuditOptions, subject: &Subject) -> Result<Target> {
    if subject.settings.target_entries().next().is_some() {
        return options
            .overrides
            .over_manifest(&subject.settings, options.target.as_deref());
    }
    pick_target(&[DEFAULT], options.target.as_deref())?;
    let entry = options
        .overrides
        .over_this_machine(|| project::python(subject.folder(), host::python));
    checked(&entry, DEFAULT)
}

/// Leaves in `request` what the project itself asks for, and where the walk over its imports begins.
fn read_and_check(
    workspace: &Workspace,
    subject: &Subject,
    contents: &Contents,
    request: &mut Request,
) -> Result<Audited> {
    // Nothing is solved here, so the catalog need not guess at any requirement.
    let requirements = std::mem::take(&mut request.requirements);
    let catalog = workspace.catalog(request)?;
    let stack = stack::of_pins(workspace, subject, &contents.pins, request, &catalog)?;
    // A list of pins does not tell which of them were asked for.
    if subject.kind == Kind::Requirements || request.imports.packages.is_empty() {
        let markers = request.target.markers()?;
        request.imports.packages = stack.leaves(&markers);
        request.imports.of_extras = in_whole_extras(&stack.packages, &markers);
    } else {
        request.requirements = requirements;
    }
    let can_be_installed = stack
        .packages
        .iter()
        .all(|package| !matches!(package.source, Source::Missing));
    let report = if can_be_installed {
        check(&stack, request.policy(), &catalog)?
    } else {
        Report::default()
    };
    Ok(Audited {
        file: subject.path.clone(),
        target: request.target.clone(),
        unnamed: contents.unnamed.clone(),
        stack,
        report,
    })
}
