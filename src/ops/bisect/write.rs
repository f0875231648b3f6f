//! Puts an answer's constraints where the project's own tool reads them.

use std::sync::Arc;

use super::lab::{Lab, versions_of};
use crate::base::error::{Error, Result};
use crate::base::pep::{Requirement, Specifier};
use crate::formats::edit::Document;
use crate::formats::foreign::constraints;
use crate::formats::lock;
use crate::ops::audit::{self, Subject};
use crate::ops::lock::{LockResult, MOST_ATTEMPTS, Upgrade, never_settles, resolve};
use crate::ops::workspace::Workspace;
use crate::repair::culprits::{Left, Outcome, Versions};
use crate::report::bisect::{self as report, Constraint, Written};
use crate::solve::{ByMetadata, Solver};
use crate::sources::files;
use crate::sources::project_files::ProjectFiles;
use crate::sources::transaction::{self, Saved};

/// Saves the manifest and the lock together. A search takes long, so both are read again as they are now.
pub fn into_manifest(lab: &mut Lab<'_, '_>, constraints: &[Constraint]) -> Result<Written> {
    let project = lab.project;
    let root = &project.workspace.root;
    let is_pyproject = project.workspace.manifest.derived.from_pyproject;
    let path = root.join(project.workspace.manifest.file_name());
    for _ in 0..MOST_ATTEMPTS {
        let original = files::read_for_editing(&path)?;
        let text = with_constraints(&original, is_pyproject, constraints)
            .map_err(|it| it.context(path.display()))?;
        let files = Arc::new(ProjectFiles::with_edit(&path, &original, text));
        let workspace = Workspace::open(root.clone(), files, &project.settings)?;
        let stored = workspace.read_lock()?;
        let solve = || resolve(&workspace, &stored, &Upgrade::Nothing, |_, _| ());
        let solved = lab
            .runner
            .ui
            .with_progress("Resolving", &workspace.store, None, solve)?;
        // These are the versions that have passed, unless the project was edited meanwhile.
        let locked = match solved {
            LockResult::Locked(locked)
                if lab.outcome(&lab.select(&locked.lock)?, &Left::Nothing)? == Outcome::Passes =>
            {
                locked
            }
            _ => {
                return Err(Error::input("the project has changed so that the answer no longer holds, and nothing was saved")
                    .with_hint("run the command again"));
            }
        };
        if !lab.runner.options.is_dry_run {
            let text = lock::render(&locked.lock)?;
            if let Saved::Outdated(_) = transaction::save(root, &workspace.files, Some(&text))? {
                continue;
            }
        }
        return Ok(Written::Manifest(workspace.manifest.file_name()));
    }
    Err(never_settles())
}

fn with_constraints(original: &str, is_pyproject: bool, all: &[Constraint]) -> Result<String> {
    let mut text = original.trim_start_matches('\u{feff}').to_owned();
    for Constraint {
        requirement,
        reason,
    } in all
    {
        text = if is_pyproject {
            constraints::into_pyproject(&text, std::slice::from_ref(requirement), reason)?
        } else {
            let mut document = Document::parse(&text)?;
            document.add_constraint(requirement, &constraints::comment(reason))?;
            document.render()
        };
    }
    Ok(text)
}

/// Another tool goes by metadata alone. So it also has to be told of each package that the check has moved, or it would
/// lock versions that were never run.
pub fn for_another_tool(
    lab: &Lab<'_, '_>,
    subject: &Subject,
    constraints: &mut Vec<Constraint>,
    passing: &Versions,
) -> Result<Written> {
    let solver = Solver::new(&lab.catalog);
    let mut request = lab.request.clone();
    for Constraint { requirement, .. } in constraints.iter() {
        request.constrain(&requirement.name, &requirement.specifier);
    }
    let mut undeclared = Versions::new();
    while let ByMetadata::Solved(proposal) = solver.by_metadata_alone(&request)? {
        let differing = passing.iter().find(|(name, version)| {
            proposal
                .get(name)
                .is_some_and(|it| it.version().clone().without_local() != **version)
        });
        let Some((name, version)) = differing else {
            undeclared.clone_from(passing);
            undeclared.retain(|name, _| proposal.get(name).is_none());
            break;
        };
        let specifier = Specifier::release_of(version);
        request.constrain(name, &specifier);
        constraints.push(Constraint {
            requirement: Requirement::new(name.clone(), specifier),
            reason: report::GOES_WITH_THE_OTHERS.to_owned(),
        });
    }
    let (file, next) = subject.place_for_constraints();
    if !lab.runner.options.is_dry_run {
        let each = constraints
            .iter()
            .map(|it| (vec![it.requirement.clone()], it.reason.as_str()));
        audit::write_constraints(&file, &next, &Vec::from_iter(each))?;
    }
    let additions = undeclared
        .iter()
        .map(|(name, it)| Requirement::new(name.clone(), Specifier::exactly(it)));
    Ok(Written::ForAnotherTool {
        file,
        next,
        additions: additions.collect(),
    })
}

/// Whether the other tool's lock has the versions that the search starts from. The check may have moved some.
pub fn starts_as_locked(lab: &Lab<'_, '_>) -> Result<bool> {
    let ByMetadata::Solved(proposal) = Solver::new(&lab.catalog).by_metadata_alone(&lab.request)?
    else {
        return Ok(false);
    };
    Ok(versions_of(&lab.start).iter().all(|(name, version)| {
        proposal
            .get(name)
            .is_some_and(|it| it.version().clone().without_local() == *version)
    }))
}
