//! Turns a repair into constraints for the tool that wrote the lock.

use std::path::Path;

use super::subject::{Contents, Kind, Subject};
use crate::base::error::{Error, Result};
use crate::base::pep::{Requirement, Specifier};
use crate::formats::foreign::constraints;
use crate::model::finding::Party;
use crate::model::target::Target;
use crate::ops::constraints::{installers_constraint_files, limits_in};
use crate::ops::project;
use crate::ops::workspace::Workspace;
use crate::repair::{Repair, repair};
use crate::report::audit::{Audited, Fixed, NextStep};
use crate::solve::{ByMetadata, Catalog, Pin, Refusal, Request, Solver};
use crate::sources::transaction;
use crate::stack::{Source, Stack};

const CONSTRAINTS_FILE: &str = "constraints.txt";

/// `request` has what the audited parts of the project ask for. `reason` goes into the file as a comment.
pub fn find_and_write(
    workspace: &Workspace,
    subject: &Subject,
    contents: &Contents,
    audited: &Audited,
    mut request: Request,
    reason: &str,
) -> Result<Fixed> {
    let catalog = workspace.catalog(&mut request)?;
    for wanted in contents
        .demands
        .iter()
        .cloned()
        .chain(constraints_beside(subject, &request.target)?)
    {
        if request.requirement(&wanted.name).is_some() {
            request.require(&wanted.name, &wanted.specifier);
        } else if !request.overrides.contains_key(&wanted.name) {
            request.constrain(&wanted.name, &wanted.specifier);
        }
    }
    let changes = match repair(&audited.stack, &audited.report, &request, &catalog)? {
        Repair::Found(changes) => changes,
        Repair::Refused(refusal) => {
            return Ok(Fixed::Refused {
                refusal,
                constraints: request.constraints,
            });
        }
        Repair::NotFound => return Ok(Fixed::NotFound),
    };
    let mut constraints: Vec<Requirement> = changes.decisive.iter().map(exactly).collect();
    if let Some(refusal) =
        objection_of_other_parts(&catalog, &audited.stack, &request, contents, &constraints)?
    {
        return Ok(Fixed::Refused {
            refusal,
            constraints: request.constraints,
        });
    }
    for constraint in constraints
        .iter_mut()
        .filter(|constraint| contents.forked.contains(&constraint.name))
    {
        let here = format!(
            "sys_platform == 'linux' and python_version == '3.{}'",
            request.target.python.minor
        );
        *constraint = format!("{constraint}; {here}")
            .parse()
            .map_err(Error::input)?;
    }
    let (file, next) = match subject.kind {
        Kind::Uv => (subject.pyproject(), NextStep::UvLock),
        Kind::Poetry => (
            subject.path.with_file_name(CONSTRAINTS_FILE),
            NextStep::PoetryAdd,
        ),
        Kind::Pylock | Kind::Requirements => (
            subject.path.with_file_name(CONSTRAINTS_FILE),
            NextStep::Compile,
        ),
    };
    if !constraints.is_empty() {
        write(&file, subject.kind, &constraints, reason)?;
    }
    Ok(Fixed::Written {
        file,
        next,
        constraints,
        additions: changes.undeclared.iter().map(exactly).collect(),
    })
}

fn exactly(release: &Party) -> Requirement {
    Requirement::new(release.name.clone(), Specifier::exactly(&release.version))
}

/// What a list is compiled from, and the constraints that it is compiled with. A `uv.lock` records its own.
fn constraints_beside(subject: &Subject, target: &Target) -> Result<Vec<Requirement>> {
    if subject.kind == Kind::Uv {
        return Ok(Vec::new());
    }
    let mut files = vec![subject.path.with_file_name(CONSTRAINTS_FILE)];
    if subject.kind == Kind::Requirements {
        files.push(subject.path.with_extension("in"));
        if project::lists_packages(subject.folder()) {
            files.push(subject.pyproject());
        }
    }
    files.retain(|file| file.is_file() && *file != subject.path);
    files.extend(installers_constraint_files());
    limits_in(&files, target)
}

/// uv locks the parts that were not audited too, so the constraints must suit them.
fn objection_of_other_parts(
    catalog: &dyn Catalog,
    stack: &Stack,
    request: &Request,
    contents: &Contents,
    constraints: &[Requirement],
) -> Result<Option<Refusal>> {
    let mut whole = request.clone();
    for package in &stack.packages {
        whole
            .preferences
            .pins
            .insert(package.name.clone(), Pin::of_version(&package.version));
        if let Source::Unbuilt = package.source {
            whole.excluded.insert(package.name.clone());
        }
    }
    let of_other_parts = contents
        .demands
        .iter()
        .filter(|wanted| request.requirement(&wanted.name).is_none());
    whole.requirements.extend(of_other_parts.cloned());
    whole
        .requirements
        .retain(|wanted| !whole.excluded.contains(&wanted.name));
    let solver = Solver::new(catalog);
    // Parts that cannot go together at all are locked apart.
    if let ByMetadata::Refused(_) = solver.by_metadata_alone(&whole)? {
        return Ok(None);
    }
    for constraint in constraints {
        whole.constrain(&constraint.name, &constraint.specifier);
    }
    match solver.by_metadata_alone(&whole)? {
        ByMetadata::Solved(_) => Ok(None),
        ByMetadata::Refused(refusal) => Ok(Some(refusal)),
    }
}

fn write(path: &Path, kind: Kind, wanted: &[Requirement], reason: &str) -> Result<()> {
    transaction::edit_file(path, |before| {
        let mut news = wanted.to_vec();
        news.retain(|constraint| {
            let written = constraint.to_string();
            !before.contains(&format!("    \"{written}\","))
                && !before.lines().any(|line| line == written)
        });
        if news.is_empty() {
            Ok(before.to_owned())
        } else if kind != Kind::Uv {
            Ok(constraints::into_list(before, &news, reason))
        } else if path.exists() {
            constraints::into_pyproject(before, &news, reason)
                .map_err(|error| error.context(path.display()))
        } else {
            Err(Error::io("read", path, "there is no such file"))
        }
    })
}
