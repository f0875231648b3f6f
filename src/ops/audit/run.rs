//! Reads and checks each set of one lock.

use std::sync::Arc;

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

/// An audit, with all that a fix would start from.
pub struct Run {
    pub subject: Subject,
    pub sets: Vec<Set>,
    /// The sets share its cache and its connections, so a wheel that several of them have is read once.
    pub workspace: Workspace,
    pub audit: Audit,
    /// One for each set.
    pub requests: Vec<Request>,
}

impl Run {
    pub fn of(
        ui: Ui,
        settings: &Settings,
        subject: Subject,
        options: &AuditOptions,
    ) -> Result<Self> {
        let sets = sets::choose(&subject, options)?;
        let manifest = sets[0].contents.manifest.clone();
        let workspace = Workspace::new(manifest, subject.folder().to_owned(), settings)?;
        let (audit, requests) = check_all(ui, &workspace, &subject, &sets)?;
        Ok(Self {
            subject,
            sets,
            workspace,
            audit,
            requests,
        })
    }
}

/// Audits another lock, with this workspace's code.
pub fn beside(
    ui: Ui,
    workspace: &Workspace,
    subject: &Subject,
    options: &AuditOptions,
) -> Result<Audit> {
    Ok(check_all(ui, workspace, subject, &sets::choose(subject, options)?)?.0)
}

fn check_all(
    ui: Ui,
    workspace: &Workspace,
    subject: &Subject,
    sets: &[Set],
) -> Result<(Audit, Vec<Request>)> {
    let mut audit = Audit {
        file: subject.path.clone(),
        outdated: sets.iter().find_map(|set| set.contents.outdated.clone()),
        sets: Vec::new(),
        comparison: None,
    };
    let mut requests = Vec::new();
    for set in sets {
        let read = || read_and_check(workspace, subject, set);
        let (audited, request) = ui.with_progress("Reading", &workspace.store, None, read)?;
        audit.sets.push(audited);
        requests.push(request);
    }
    Ok((audit, requests))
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
        has_known_failures: false,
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
