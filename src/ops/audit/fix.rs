//! Turns a repair into constraints for the tool that wrote the lock.

use std::collections::BTreeSet;
use std::path::Path;

use super::sets::Set;
use super::subject::Subject;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier, Version, python_is_new_enough};
use crate::check::Releases;
use crate::formats::foreign::constraints;
use crate::formats::foreign::script::Block;
use crate::model::finding::Party;
use crate::model::target::Target;
use crate::ops::constraints::{installers_constraint_files, limits_in};
use crate::ops::project;
use crate::ops::workspace::Workspace;
use crate::repair::{Repair, repair_moving};
use crate::report::audit::{Audited, Fixed, NextStep};
use crate::solve::{ByMetadata, Catalog, Pin, Refusal, Request, Solver};
use crate::sources::transaction;
use crate::stack::{Source, Stack};

/// A set with its verdict. `request` has what its parts of the project ask for.
pub struct Checked<'a> {
    pub set: &'a Set,
    pub audited: &'a Audited,
    pub request: Request,
}

/// The constraints that have been found so far, for all sets together.
#[derive(Default)]
struct Mending {
    constraints: Vec<Requirement>,
    additions: Vec<Requirement>,
}

/// `reason` goes into the file as a comment.
pub fn find_and_write(
    workspace: &Workspace,
    subject: &Subject,
    sets: &[Checked<'_>],
    reason: &str,
) -> Result<Fixed> {
    let mut mending = Mending::default();
    // The constraints that each set has been solved under. One for a later set may move an earlier one.
    let mut solved_under: Vec<Option<Vec<Requirement>>> = vec![None; sets.len()];
    loop {
        let mut waiting = sets.iter().zip(&mut solved_under);
        let next = waiting.find(|(checked, known)| {
            let applying = mending.applying_to(checked.set);
            let is_touched = !checked.audited.failures().is_empty()
                || moves_any(&applying, &checked.audited.stack);
            is_touched && known.as_ref() != Some(&applying)
        });
        let Some((checked, known)) = next else {
            break;
        };
        if let Some(failure) = mending.mend(workspace, subject, checked)? {
            return Ok(failure);
        }
        *known = Some(mending.applying_to(checked.set));
    }
    let (file, next) = subject.place_for_constraints();
    let Mending {
        constraints,
        additions,
    } = mending;
    if !constraints.is_empty() {
        write_constraints(&file, &next, &[(constraints.clone(), reason)])?;
    }
    Ok(Fixed::Written {
        file,
        next,
        constraints,
        additions,
    })
}

fn moves_any(constraints: &[Requirement], stack: &Stack) -> bool {
    constraints.iter().any(|it| {
        stack
            .get(&it.name)
            .is_some_and(|package| !it.specifier.contains(&package.version))
    })
}

impl Mending {
    fn applying_to(&self, set: &Set) -> Vec<Requirement> {
        let extras = Vec::from_iter(
            set.contents
                .listed_by_rivals
                .iter()
                .map(|(_, extra)| extra.clone()),
        );
        let applying = self
            .constraints
            .iter()
            .filter(|it| it.applies_under(&set.selection.markers, &extras));
        applying.cloned().collect()
    }

    /// Adds what one set needs on top of the constraints so far. `Some` if nothing would do.
    fn mend(
        &mut self,
        workspace: &Workspace,
        subject: &Subject,
        checked: &Checked<'_>,
    ) -> Result<Option<Fixed>> {
        let Checked { set, audited, .. } = checked;
        let contents = &set.contents;
        let mut request = checked.request.clone();
        let catalog = workspace.catalog_with(&contents.manifest, None, &mut request)?;
        let beside = constraints_beside(subject, &request.target)?;
        let so_far = self.applying_to(set);
        for wanted in contents
            .demands
            .iter()
            .chain(&contents.limits)
            .chain(&beside)
            .chain(&so_far)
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
        let moved = so_far
            .iter()
            .filter(|it| moves_any(std::slice::from_ref(it), &audited.stack));
        let must_move = moved.map(|it| it.name.clone()).collect();
        let changes =
            match repair_for_all_parts(&catalog, audited, &must_move, &mut request, &demands)? {
                Repair::Found(changes) => changes,
                Repair::Refused(refusal) => {
                    let constraints = request.constraints;
                    return Ok(Some(Fixed::Refused {
                        refusal,
                        constraints,
                    }));
                }
                Repair::NotFound => return Ok(Some(Fixed::NotFound)),
            };
        for release in &changes.decisive {
            if so_far.iter().all(|known| known.name != release.name) {
                self.constraints
                    .push(constraint(release, subject, set, &catalog)?);
            }
        }
        for addition in changes.undeclared.iter().map(exactly) {
            if !self.additions.contains(&addition) {
                self.additions.push(addition);
            }
        }
        Ok(None)
    }
}

/// Where other machines, Pythons or extras may need another version, it is limited to this set's.
fn constraint(
    release: &Party,
    subject: &Subject,
    set: &Set,
    releases: &dyn Releases,
) -> Result<Requirement> {
    let contents = &set.contents;
    let pythons = subject.uv().and_then(|project| project.lock.pythons());
    let mut conditions = Vec::new();
    if contents.forked.contains(&release.name)
        || drops_a_python(release, pythons, &set.target, releases)?
    {
        let minor = set.target.python.minor;
        conditions.push(format!(
            "sys_platform == 'linux' and python_version == '3.{minor}'"
        ));
    }
    if let Some((_, extra)) = contents
        .listed_by_rivals
        .iter()
        .find(|(name, _)| *name == release.name)
    {
        conditions.push(format!("extra == '{extra}'"));
    }
    if conditions.is_empty() {
        return Ok(exactly(release));
    }
    format!("{}; {}", exactly(release), conditions.join(" and "))
        .parse()
        .map_err(Error::input)
}

/// A repair that suits `demands` too. What other parts of the project object to goes into `request` as constraints.
fn repair_for_all_parts(
    catalog: &dyn Catalog,
    audited: &Audited,
    must_move: &BTreeSet<PackageName>,
    request: &mut Request,
    demands: &[Requirement],
) -> Result<Repair> {
    loop {
        let changes =
            match repair_moving(&audited.stack, &audited.report, must_move, request, catalog)? {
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
    pythons: Option<&Specifier>,
    target: &Target,
    releases: &dyn Releases,
) -> Result<bool> {
    let Some(pythons) = pythons else {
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
    if subject.uv().is_some() {
        return Ok(Vec::new());
    }
    let mut files = vec![subject.constraints_file()];
    if subject.is_list() {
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

/// In one edit. Each group of constraints has its reason as a comment.
pub fn write_constraints(
    path: &Path,
    next: &NextStep,
    groups: &[(Vec<Requirement>, &str)],
) -> Result<()> {
    if matches!(next, NextStep::UvLock) && !path.exists() {
        return Err(Error::io("read", path, "there is no such file"));
    }
    transaction::edit_file(path, |before| {
        let mut text = before.to_owned();
        for (wanted, reason) in groups {
            text = with_constraints(&text, next, wanted, reason)
                .map_err(|it| it.context(path.display()))?;
        }
        Ok(text)
    })
}

fn with_constraints(
    before: &str,
    next: &NextStep,
    wanted: &[Requirement],
    reason: &str,
) -> Result<String> {
    let mut news = wanted.to_vec();
    news.retain(|constraint| {
        let written = constraint.to_string();
        !before.contains(&format!("    \"{written}\","))
            && !before.lines().any(|line| line == written)
    });
    if news.is_empty() {
        return Ok(before.to_owned());
    }
    match next {
        NextStep::UvLock => constraints::into_pyproject(before, &news, reason),
        NextStep::UvLockScript => {
            let block = Block::find(before).ok_or_else(|| Error::input("its block is gone"))?;
            Ok(block.replaced(
                before,
                &constraints::into_pyproject(&block.toml, &news, reason)?,
            ))
        }
        NextStep::Add(..) | NextStep::Compile => Ok(constraints::into_list(before, &news, reason)),
    }
}
