//! The smallest change after which a lock passes, as constraints for the tool that wrote it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::subject::{Contents, Kind, Subject};
use super::verdict::Audit;
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier};
use crate::formats::foreign::constraints;
use crate::model::finding::Severity;
use crate::model::release::Listing;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::solve::{Catalog, Chosen, Refusal, Request, Solution, Solver};
use crate::sources::transaction;
use std::sync::Arc;

pub struct Change {
    pub constraints: Vec<Requirement>,
    /// Packages that binaries need, and nothing declares.
    pub additions: Vec<Requirement>,
}

/// Each package at fault gets its turn to keep its version, and the answer that moves the fewest wins.
pub fn propose(
    workspace: &Workspace,
    subject: &Subject,
    contents: &Contents,
    target: &Target,
    audit: &Audit,
) -> Result<Result<Change, Refusal>> {
    let parties = audit
        .findings(Severity::Failure)
        .flat_map(|finding| [Some(&finding.package), finding.counterpart()]);
    let at_fault: BTreeSet<&PackageName> = parties.flatten().map(|party| &party.name).collect();
    let mut request = workspace.manifest.request(target);
    if subject.kind == Kind::Requirements {
        // Its pins are what is to change.
        request.requirements.clear();
    }
    let catalog = workspace.catalog(&mut request)?;
    request.imports = audit.starts.clone();
    start_from(&mut request, audit, &catalog)?;
    for wanted in &contents.demands {
        if let Some(own) = request
            .requirements
            .iter_mut()
            .find(|own| own.name == wanted.name)
        {
            own.specifier = own.specifier.and(&wanted.specifier);
        } else if !request.overrides.contains_key(&wanted.name) {
            request.constrain(&wanted.name, &wanted.specifier);
        }
    }

    let mut solver = Solver::new(&catalog);
    let mut best = match solver.solve(&request)? {
        Ok(solution) => solution,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let is_new = |chosen: &&Chosen| !request.preferences.is_pinned(&chosen.candidate);
    let cost = |solution: &Solution| solution.packages.iter().filter(is_new).count();
    for (name, (version, _)) in request
        .preferences
        .pins
        .iter()
        .filter(|(name, _)| at_fault.contains(name))
        .take(3)
    {
        let mut keeping = Request {
            verifies_assumptions: false,
            ..request.clone()
        };
        keeping.constrain(name, &Specifier::exactly(version));
        solver.stay_near_pins(&mut keeping, at_fault.iter().copied())?;
        if let Ok(other) = solver.solve(&keeping)?
            && cost(&other) < cost(&best)
            && solver.shortfalls(&keeping, &other)?.is_empty()
        {
            best = other;
        }
    }

    // The other tool finds the rest by metadata.
    let is_decisive = |chosen: &&Chosen| {
        let name = chosen.name();
        let is_linked = best
            .packages
            .iter()
            .any(|other| best.links(name, other.name()) || best.links(other.name(), name));
        let follows = best
            .packages
            .iter()
            .flat_map(|user| &user.requires)
            .any(|wanted| wanted.pins(name));
        let was_locked = request.preferences.pins.contains_key(name)
            || audit.uninstallable.iter().any(|(other, _)| other == name);
        let is_cause = at_fault.contains(name) || !request.preferences.pins.contains_key(name);
        was_locked && (is_cause || is_linked && !follows)
    };
    let exactly = |chosen: &Chosen| {
        Requirement::new(chosen.name().clone(), Specifier::exactly(chosen.version()))
    };
    let inferred: BTreeSet<_> = best
        .outcome
        .packages
        .iter()
        .flat_map(|about| &about.inferred)
        .collect();
    let absent = inferred
        .into_iter()
        .map(|id| &best.packages[*id])
        .filter(|chosen| {
            !request.preferences.pins.contains_key(chosen.name())
                && request.requirement(chosen.name()).is_none()
                && best
                    .packages
                    .iter()
                    .flat_map(|user| &user.requires)
                    .all(|wanted| wanted.name != *chosen.name())
        });
    let constraints: Vec<_> = best
        .packages
        .iter()
        .filter(is_new)
        .filter(is_decisive)
        .map(exactly)
        .collect();
    if let Some(refusal) = objection(&solver, &request, &contents.demands, &constraints)? {
        return Ok(Err(refusal));
    }
    let for_this_machine =
        |constraint: Requirement| match contents.forked.contains(&constraint.name) {
            true => format!(
                "{constraint}; sys_platform == 'linux' and python_version == '3.{}'",
                target.python.minor
            )
            .parse()
            .map_err(Error::input),
            false => Ok(constraint),
        };
    Ok(Ok(Change {
        constraints: constraints
            .into_iter()
            .map(for_this_machine)
            .collect::<Result<_>>()?,
        additions: absent.map(exactly).collect(),
    }))
}

/// uv locks the parts that were not audited too, so the constraints must suit them.
fn objection(
    solver: &Solver<'_>,
    request: &Request,
    demands: &[Requirement],
    constraints: &[Requirement],
) -> Result<Option<Refusal>> {
    let mut whole = request.clone();
    let others = demands.iter().filter(|wanted| {
        request.requirement(&wanted.name).is_none() && !request.excluded.contains(&wanted.name)
    });
    whole.requirements.extend(others.cloned());
    if solver.by_metadata_alone(&whole)?.is_err() {
        return Ok(None);
    }
    constraints
        .iter()
        .for_each(|constraint| whole.constrain(&constraint.name, &constraint.specifier));
    Ok(solver.by_metadata_alone(&whole)?.err())
}

/// Pins what the lock has, and asks for whatever in it the project's own requirements do not lead to.
fn start_from(request: &mut Request, audit: &Audit, catalog: &dyn Catalog) -> Result<()> {
    request.preferences.stay_near_pins = true;
    let needed: BTreeSet<_> = audit
        .packages
        .iter()
        .flat_map(|package| &package.requires)
        .map(|wanted| &wanted.name)
        .collect();
    for package in &audit.packages {
        let name = &package.name;
        let filename = package
            .wheel
            .as_ref()
            .map(|(wheel, _)| wheel.file.filename.clone())
            .unwrap_or_default();
        request
            .preferences
            .pins
            .insert(name.clone(), (package.version.clone(), filename));
        let is_listed = |listing: Arc<Listing>| {
            listing
                .candidates
                .iter()
                .any(|other| other.version == package.version)
        };
        // What is built, or comes from no index, stays as it is. Its dependencies stand on their own.
        if package.wheel.is_none() || !is_listed(catalog.listing(name)?) && !needed.contains(name) {
            request.requirements.retain(|wanted| wanted.name != *name);
            request.excluded.insert(name.clone());
            package
                .requires
                .iter()
                .for_each(|wanted| request.constrain(&wanted.name, &wanted.specifier));
        }
    }
    let kept = audit
        .packages
        .iter()
        .filter(|package| !request.excluded.contains(&package.name));
    let reached: BTreeSet<_> = kept
        .clone()
        .flat_map(|package| &package.requires)
        .map(|wanted| &wanted.name)
        .collect();
    let loose = kept
        .filter(|package| !reached.contains(&package.name))
        .map(|package| (&package.name, package.extras.clone()));
    let loose: Vec<_> = loose
        .chain(
            audit
                .uninstallable
                .iter()
                .map(|(name, _)| (name, Vec::new())),
        )
        .collect();
    for (name, extras) in loose {
        if request.requirement(name).is_none() {
            request
                .requirements
                .push_mut(Requirement::new(name.clone(), Specifier::default()))
                .extras = extras;
        }
    }
    Ok(())
}

/// Returns the file that it changed.
pub fn write(subject: &Subject, change: &Change, reason: &str) -> Result<PathBuf> {
    let is_uv_project = subject.kind == Kind::Uv;
    let path = if is_uv_project {
        subject.pyproject()
    } else {
        subject.path.with_file_name("constraints.txt")
    };
    transaction::edit_file(&path, |before| {
        let is_news = |constraint: &&Requirement| {
            let written = constraint.to_string();
            !before.contains(&format!("    \"{written}\","))
                && !before.lines().any(|line| line == written)
        };
        let news: Vec<Requirement> = change.constraints.iter().filter(is_news).cloned().collect();
        if news.is_empty() {
            Ok(before.to_owned())
        } else if !is_uv_project {
            Ok(constraints::into_list(before, &news, reason))
        } else if path.exists() {
            constraints::into_pyproject(before, &news, reason)
                .map_err(|error| error.context(path.display()))
        } else {
            Err(Error::io("read", &path, "there is no such file"))
        }
    })?;
    Ok(path)
}
