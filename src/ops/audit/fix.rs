//! Turns a repair into constraints for the tool that wrote the lock.

use std::path::Path;

use super::subject::{Contents, Kind, Subject};
use crate::base::error::{Error, Result};
use crate::base::pep::{Requirement, Specifier, Version, python_is_new_enough};
use crate::check::Releases;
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
    let beside = constraints_beside(subject, &request.target)?;
    for wanted in contents
        .demands
        .iter()
        .chain(&contents.limits)
        .chain(&beside)
    {
        if request.requirement(&wanted.name).is_some() {
            request.require(&wanted.name, &wanted.specifier);
        } else if !request.overrides.contains_key(&wanted.name) {
            request.constrain(&wanted.name, &wanted.specifier);
        }
    }
    // A list of pins does not tell which extras it was compiled with.
    let mut demands = contents.demands.clone();
    demands.extend(beside.into_iter().filter(|it| !it.extras.is_empty()));
    let changes = match repair_for_all_parts(&catalog, audited, &mut request, &demands)? {
        Repair::Found(changes) => changes,
        Repair::Refused(refusal) => {
            return Ok(Fixed::Refused {
                refusal,
                constraints: request.constraints,
            });
        }
        Repair::NotFound => return Ok(Fixed::NotFound),
    };
    let mut constraints = Vec::new();
    for release in &changes.decisive {
        let mut constraint = exactly(release);
        if contents.forked.contains(&release.name)
            || drops_a_python(release, contents, &request.target, &catalog)?
        {
            let minor = request.target.python.minor;
            let for_here =
                format!("{constraint}; sys_platform == 'linux' and python_version == '3.{minor}'");
            constraint = for_here.parse().map_err(Error::input)?;
        }
        constraints.push(constraint);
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

/// A repair that suits `demands` too. What other parts of the project object to goes into `request` as constraints.
fn repair_for_all_parts(
    catalog: &dyn Catalog,
    audited: &Audited,
    request: &mut Request,
    demands: &[Requirement],
) -> Result<Repair> {
    loop {
        let changes = match repair(&audited.stack, &audited.report, request, catalog)? {
            Repair::Found(changes) => changes,
            none => return Ok(none),
        };
        let constraints: Vec<Requirement> = changes.decisive.iter().map(exactly).collect();
        let Some(objection) =
            objection_of_other_parts(catalog, &audited.stack, request, demands, &constraints)?
        else {
            return Ok(Repair::Found(changes));
        };
        let mut has_narrowed = false;
        for wanted in objection.declared() {
            let rules_out = |release: &Party| {
                release.name == wanted.name && !wanted.specifier.contains(&release.version)
            };
            if changes.installs.iter().any(rules_out) {
                request.constrain(&wanted.name, &wanted.specifier);
                has_narrowed = true;
            }
        }
        if !has_narrowed {
            return Ok(Repair::Refused(objection));
        }
    }
}

/// Whether the lock is also for a Python that is too old for this release.
fn drops_a_python(
    release: &Party,
    contents: &Contents,
    target: &Target,
    releases: &dyn Releases,
) -> Result<bool> {
    let Some(pythons) = &contents.pythons else {
        return Ok(false);
    };
    let mut older = 0..u64::from(target.python.minor);
    let Some(oldest) = older.find(|minor| pythons.allows_series(&[3, *minor])) else {
        return Ok(false);
    };
    let listing = releases.listing(&release.name)?;
    let mut files = listing.candidates.iter();
    let Some(file) = files.find(|file| file.version == release.version) else {
        return Ok(false);
    };
    let range = releases
        .metadata(file)?
        .ok()
        .and_then(|metadata| metadata.requires_python.clone());
    Ok(range.is_some_and(|range| !python_is_new_enough(&range, &Version::new([3, oldest]))))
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
    demands: &[Requirement],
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
    let of_other_parts = demands
        .iter()
        .filter(|wanted| request.requirement(&wanted.name).is_none() || !wanted.extras.is_empty());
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
