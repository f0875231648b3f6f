//! `stacklock audit`

use std::sync::Arc;

use super::fix::{self, Checked};
use super::options::AuditOptions;
use super::sets::{self, Set};
use super::stack;
use super::subject::Subject;
use crate::base::error::Result;
use crate::check::{Report, check};
use crate::console::Ui;
use crate::model::finding::Problem;
use crate::ops::workspace::{Settings, Workspace};
use crate::report::audit::{Audit, Audited};
use crate::solve::Request;
use crate::stack::{Package, Source, Stack, in_whole_extras};

/// Says whether the lock passes, or a whole fix for it was written.
pub fn audit(ui: Ui, settings: &Settings, options: &AuditOptions) -> Result<bool> {
    let subject = Subject::find(&options.file)?;
    let sets = sets::choose(&subject, options)?;
    // The sets share its cache and its connections, so a wheel that several of them have is read once.
    let workspace = Workspace::new(
        sets[0].contents.manifest.clone(),
        subject.folder().to_owned(),
        settings,
    )?;
    let mut audit = Audit {
        file: subject.path.clone(),
        outdated: sets.iter().find_map(|set| set.contents.outdated.clone()),
        sets: Vec::new(),
    };
    let mut requests = Vec::new();
    for set in &sets {
        let (audited, request) = ui.with_progress("Reading", &workspace.store, None, || {
            read_and_check(&workspace, &subject, set)
        })?;
        audit.sets.push(audited);
        requests.push(request);
    }
    let failures = audit.failures();
    let has_warnings = !audit.warnings(true).is_empty();
    let passes =
        failures.is_empty() && audit.outdated.is_none() && !(options.is_strict && has_warnings);
    if !options.as_json {
        ui.tell(audit.messages(ui.is_verbose))?;
    }
    for (package, message) in &failures {
        ui.annotate(&subject.path, Some(package), message, options.as_json);
    }

    let mut fixed = None;
    if let (true, Some((_, reason))) = (options.fixes, failures.first()) {
        let each = sets.iter().zip(&audit.sets).zip(requests);
        let checked = Vec::from_iter(each.map(|((set, audited), request)| Checked {
            set,
            audited,
            request,
        }));
        fixed = Some(ui.with_progress("Resolving", &workspace.store, None, || {
            fix::find_and_write(&workspace, &subject, &checked, reason)
        })?);
    }
    if options.as_json {
        ui.json(&audit.as_json(passes, fixed.as_ref()))?;
    } else if let Some(fixed) = &fixed {
        ui.result(&fixed.message(&sets[0].target))?;
    } else if !failures.is_empty() {
        ui.tell(audit.hints(options.overrides.python.is_some()))?;
    }
    Ok(passes || fixed.is_some_and(|fixed| fixed.is_whole()))
}

/// Also gives what the project itself asks for, with where the walk over its imports begins.
fn read_and_check(
    workspace: &Workspace,
    subject: &Subject,
    set: &Set,
) -> Result<(Audited, Request)> {
    let contents = &set.contents;
    let mut request = contents.manifest.request(&set.target);
    request.imports.own = match subject.uv() {
        Some(project) => Arc::new(project.own_code(workspace, contents)?),
        None => workspace.own_code()?,
    };
    // Nothing is solved here, so the catalog need not guess at any requirement.
    let requirements = std::mem::take(&mut request.requirements);
    let catalog = workspace.catalog_with(&contents.manifest, None, &mut request)?;
    let stack = stack::of_pins(workspace, subject, contents, &request, &catalog)?;
    request.requirements = requirements;
    settle_what_is_asked_for(&mut request, subject, set, &stack)?;

    let is_missing = |package: &Package| matches!(package.source, Source::Missing);
    let mut report = Report::default();
    if !stack.packages.iter().any(is_missing) {
        report = check(&stack, request.policy(), &catalog)?;
    }
    if contents.has_conda {
        leave_to_conda(&mut report);
    }
    let audited = Audited {
        target: set.target.clone(),
        members: set.selection.members.clone(),
        parts: set.telling.clone(),
        unnamed: contents.unnamed.clone(),
        stack,
        report,
    };
    Ok((audited, request))
}

fn settle_what_is_asked_for(
    request: &mut Request,
    subject: &Subject,
    set: &Set,
    stack: &Stack,
) -> Result<()> {
    let direct = &set.contents.direct;
    if subject.uv().is_some() {
        request.imports.packages = direct
            .iter()
            .filter(|it| stack.get(it).is_some())
            .cloned()
            .collect();
        request
            .requirements
            .retain(|wanted| direct.contains(&wanted.name));
    } else if subject.is_list() || request.imports.packages.is_empty() {
        // A list of pins does not tell which of them were asked for.
        let markers = request.target.markers()?;
        request.requirements.clear();
        request.imports.packages = stack.leaves(&markers);
        request.imports.of_extras = in_whole_extras(&stack.packages, &markers);
    }
    Ok(())
}

/// conda has packages of its own for NVIDIA's libraries, so no wheel need bring them.
fn leave_to_conda(report: &mut Report) {
    let may_be_there = |problem: &Problem| matches!(problem, Problem::NeedsProject { .. });
    report
        .faults
        .retain(|fault| !may_be_there(&fault.finding.problem));
    for finding in report
        .findings
        .iter_mut()
        .filter(|it| may_be_there(&it.problem))
    {
        finding.leave_unproven();
    }
}
