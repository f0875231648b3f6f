//! `stacklock why`

use super::lock::{self, Upgrade};
use super::workspace::{Settings, Workspace};
use crate::base::error::{Error, Result};
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::base::text;
use crate::check::Releases;
use crate::console::Ui;
use crate::formats::lock::{InstallSelection, Lock, LockedPackage, LockedTarget};
use crate::model::finding::Party;
use crate::model::release::Listing;
use crate::report::why::{Alternative, InLock, Trial};
use crate::solve::{Catalog, Floors, Request, Resolution, Solution, Solver};

/// Says whether the versions that `asked` names can be used. Without any, it tells of the next release and says yes.
pub fn why(
    ui: Ui,
    settings: &Settings,
    asked: &Requirement,
    selection: &InstallSelection,
    as_json: bool,
) -> Result<bool> {
    let Some((workspace, lock)) = lock::fresh_lock(ui, settings, as_json)? else {
        return Ok(false);
    };
    let (target, _) = lock.target(selection)?;
    let package = lock
        .package(target, &asked.name)
        .ok_or_else(|| not_in_lock(&lock, target, &asked.name))?;
    let locked = InLock {
        lock: &lock,
        target,
        package,
    };
    if !as_json {
        ui.result(&locked.reasons())?;
    }
    let alternative = ui.with_progress("Resolving", &workspace.store, None, || {
        alternative(&workspace, &locked, &asked.specifier)
    })?;
    let is_ok = asked.specifier.is_any() || alternative.is_possible();
    if as_json {
        ui.json(&locked.as_json(&alternative, is_ok))?;
    } else {
        ui.result(&locked.describe(&alternative))?;
    }
    Ok(is_ok)
}

fn not_in_lock(lock: &Lock, target: &LockedTarget, name: &PackageName) -> Error {
    let place = if lock.targets.len() > 1 {
        format!(" for target `{}`", target.name)
    } else {
        String::new()
    };
    let names = lock
        .packages_for(target)
        .into_iter()
        .map(|package| package.name.as_str());
    let hint = match text::closest(name.as_str(), names) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`stacklock tree` lists what is".to_owned(),
    };
    Error::input(format!("{name} is not in stack.lock{place}")).with_hint(hint)
}

fn alternative(
    workspace: &Workspace,
    locked: &InLock<'_>,
    wanted: &Specifier,
) -> Result<Alternative> {
    let package = locked.package;
    if !wanted.is_any() && wanted.contains(&package.version) {
        return Ok(Alternative::Locked);
    }
    if let Some(source) = &package.source {
        return Ok(Alternative::OnlyOne(source.clone()));
    }
    let variant = workspace
        .variants()?
        .into_iter()
        .find(|variant| variant.target.name == locked.target.name.as_str());
    let variant = variant.ok_or_else(|| Error::input("the manifest lacks the lock's target"))?;
    let upgrade = Upgrade::Packages([package.name.clone()].into());
    let mut request = lock::request(workspace, &variant, Some(locked.lock), &upgrade);
    let catalog = workspace.catalog_for(&variant, &mut request)?;
    let listing = catalog.listing(&package.name)?;
    let version = if wanted.is_any() {
        next_release(&listing, package, &request)
    } else {
        let mut fitting = listing
            .candidates
            .iter()
            .filter(|candidate| wanted.contains(&candidate.version));
        fitting
            .rfind(|candidate| candidate.file.is_wheel() || wanted.is_pin())
            .map(|candidate| &candidate.version)
    };
    let Some(version) = version else {
        return Ok(if wanted.is_any() {
            Alternative::NoneNewer
        } else {
            Alternative::NoneFits(wanted.clone())
        });
    };
    let specifier = if wanted.is_pin() {
        wanted.clone()
    } else {
        Specifier::release_of(version)
    };
    Ok(Alternative::Tried(Box::new(try_instead(
        &catalog, request, locked, version, &specifier,
    )?)))
}

/// One that the manifest allows goes before one that it does not.
fn next_release<'l>(
    listing: &'l Listing,
    package: &LockedPackage,
    request: &Request,
) -> Option<&'l Version> {
    let newer = Specifier::newer_than(&package.version);
    let usable = listing.candidates.iter().filter(|candidate| {
        candidate.file.is_wheel()
            && !candidate.file.is_yanked
            && newer.contains(&candidate.version)
            && (request.preferences.takes_prereleases(&candidate.name)
                || !candidate.version.any_prerelease())
    });
    let own = request.requirement(&package.name);
    usable
        .map(|candidate| &candidate.version)
        .min_by_key(|version| own.is_some_and(|own| !own.specifier.contains(version)))
}

fn try_instead(
    catalog: &dyn Catalog,
    mut request: Request,
    locked: &InLock<'_>,
    version: &Version,
    specifier: &Specifier,
) -> Result<Trial> {
    let name = &locked.package.name;
    // The manifest's own limit is told, and set aside to see whether anything else is in the way.
    let own_limits = [
        request.requirement(name).map(|own| own.specifier.clone()),
        request.constraints.remove(name),
    ];
    let limit = own_limits
        .into_iter()
        .flatten()
        .find(|limit| !limit.contains(version));
    request.respecify(name, &Specifier::default());

    let mut floors = Floors::default();
    for other in locked.lock.packages_for(locked.target) {
        floors.consider(
            &request,
            &other.name,
            &other.version,
            !other.links.is_empty(),
        );
    }
    let mut solver = Solver::new(catalog);
    let (obstacle, solution) = match solver.solve_instead(&request, &floors, name, specifier)? {
        Resolution::Solved(solution) => (None, Some(*solution)),
        Resolution::Refused(why) if limit.is_some() => (Some(why), None),
        Resolution::Refused(why) => (
            Some(why),
            solver
                .solve_instead(&request, &Floors::default(), name, specifier)?
                .solution(),
        ),
    };
    let moves = solution.map(|solution| moves(&solution, &floors, name));
    Ok(Trial {
        target: request.target,
        version: version.clone(),
        limit,
        obstacle,
        moves,
    })
}

/// The packages with a floor that the solution has in another version, apart from the one that was `asked` about.
fn moves(solution: &Solution, floors: &Floors, asked: &PackageName) -> Vec<Party> {
    let mut moves = Vec::new();
    for (name, locked) in floors.0.iter().filter(|(name, _)| *name != asked) {
        if let Some(chosen) = solution.get(name)
            && chosen.version() != locked
        {
            moves.push(Party {
                name: name.clone(),
                version: chosen.version().clone(),
            });
        }
    }
    moves
}
