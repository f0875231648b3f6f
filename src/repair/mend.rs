//! Repairs a stack that has failed the check.

use std::collections::BTreeSet;

use tracing::info_span;

use super::scope::{self, Scope};
use super::search::fewest_moves;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier, Version, same_release};
use crate::check::check;
use crate::check::{Releases, Report};
use crate::model::accelerator::Accelerator;
use crate::model::finding::Party;
use crate::model::release::Listing;
use crate::solve::{Catalog, Chosen, Refusal, Request, Resolution, Solution, Solver};
use crate::stack::{Package, Source, Stack};

/// How many releases are tried for a failure that the solver cannot see.
const MOST_BLIND_TRIES: usize = 12;

pub enum Repair {
    Found(Changes),
    /// The project's own requirements allow no versions that pass.
    Refused(Refusal),
    /// No change of versions was found to help, as when the fault is in a file that was built here.
    NotFound,
}

/// A change after which the whole stack has passed the check.
#[derive(Default)]
pub struct Changes {
    /// Every package to install, whether it is new or in another version.
    pub installs: Vec<Party>,
    /// Those among them that a resolver must be told of. It finds the rest by metadata.
    pub decisive: Vec<Party>,
    /// Those among them that binaries or imports need, and nothing declares.
    pub undeclared: Vec<Party>,
}

/// The smallest change of versions that mends the failures in `report`, within all that `project` demands.
pub fn repair(
    stack: &Stack,
    report: &Report,
    project: &Request,
    catalog: &dyn Catalog,
) -> Result<Repair> {
    repair_moving(stack, report, &BTreeSet::new(), project, catalog)
}

/// The same, where `project` also rules out the versions that some packages have now.
pub fn repair_moving(
    stack: &Stack,
    report: &Report,
    must_move: &BTreeSet<PackageName>,
    project: &Request,
    catalog: &dyn Catalog,
) -> Result<Repair> {
    let _span = info_span!("repair").entered();
    let mut scope = Scope::new(stack, report, project)?;
    scope.suspects.extend(must_move.iter().cloned());
    if !scope.widen(&scope.suspects.clone(), catalog)? {
        return Ok(Repair::NotFound);
    }
    let mut solver = Solver::new(catalog);
    let mut project = project.clone();
    let mut blind_tries = 0;
    loop {
        let request = scope.request(&project);
        let solution = match fewest_moves(&mut solver, &request, &scope.suspects)? {
            Resolution::Solved(solution) => solution,
            Resolution::Refused(refusal) => {
                let declared = refusal.declared().map(|wanted| &wanted.name);
                let at_stake = refusal.names().chain(declared).collect();
                let in_the_way = scope.outsiders_limiting(&at_stake);
                if scope.widen(&in_the_way, catalog)? {
                    continue;
                }
                return Ok(Repair::Refused(refusal));
            }
        };
        let moved = moved(stack, &scope, &solution, catalog)?;
        if !solver.shortfalls(&request, &solution)?.is_empty() {
            return Ok(Repair::NotFound);
        }
        // The solver has checked only the scope. A move may break a package outside it.
        let mended = with_moves(stack, &scope, &solution, &moved);
        let verdict = check(&mended, project.policy(), catalog)?;
        let still_suspect = scope::suspects(&verdict);
        if still_suspect.is_empty() && !moved.is_empty() {
            let changes = changes(stack, &scope, &request, &solution, &moved, catalog)?;
            return Ok(Repair::Found(changes));
        }
        if scope.widen(&still_suspect, catalog)? {
            continue;
        }
        match provider_of_unseen_import(&mended, &verdict, &scope) {
            Some(provider) if blind_tries < MOST_BLIND_TRIES => {
                blind_tries += 1;
                project.constrain(&provider.name, &Specifier::other_than(&provider.version));
            }
            _ => return Ok(Repair::NotFound),
        }
    }
}

/// The solver does not see an import that begins in a package which no index has. So the releases of the package that
/// falls short are ruled out one by one.
fn provider_of_unseen_import<'s>(
    stack: &'s Stack,
    report: &Report,
    scope: &Scope<'_>,
) -> Option<&'s Package> {
    report.failures().find_map(|fault| {
        let (provider, users) = fault.evidence.import_chain.split_last()?;
        let is_unseen = users.iter().any(|user| scope.must_stay(user));
        if is_unseen && scope.may_move(provider) {
            stack.get(provider)
        } else {
            None
        }
    })
}

/// The solution's packages that the stack does not have.
fn moved<'s>(
    stack: &Stack,
    scope: &Scope<'_>,
    solution: &'s Solution,
    releases: &dyn Releases,
) -> Result<Vec<&'s Chosen>> {
    let mut moved = Vec::new();
    for chosen in solution
        .packages
        .iter()
        .filter(|chosen| !scope.must_stay(chosen.name()))
    {
        let stays = match stack.get(chosen.name()) {
            None
            | Some(Package {
                source: Source::Missing,
                ..
            }) => false,
            Some(own) if own.version == *chosen.version() => true,
            // A build from elsewhere is as good as the index's build of that release.
            Some(own) => {
                let listing = releases.listing(&own.name)?;
                same_release(&own.version, chosen.version())
                    && listing
                        .candidates
                        .iter()
                        .all(|other| other.version != own.version)
            }
        };
        if !stays {
            moved.push(chosen);
        }
    }
    Ok(moved)
}

/// The stack after the moves, without what only the old versions needed.
fn with_moves(stack: &Stack, scope: &Scope<'_>, solution: &Solution, moved: &[&Chosen]) -> Stack {
    let of_members = scope.reached_from(|name| scope.may_move(name));
    let of_others = scope.reached_from(|name| scope.must_stay(name) || !of_members.contains(name));
    let mut packages = stack.packages.clone();
    packages.retain(|package| {
        let name = &package.name;
        let is_needed = solution.get(name).is_some() || of_others.contains(name);
        is_needed && moved.iter().all(|chosen| chosen.name() != name)
    });
    packages.extend(moved.iter().map(|chosen| chosen.package()));
    packages.sort_by(|a, b| a.name.cmp(&b.name));
    // Members that need no accelerator say nothing of the others'.
    let accelerator = if solution.accelerator == Accelerator::None {
        stack.accelerator
    } else {
        solution.accelerator
    };
    Stack {
        packages,
        accelerator,
        ..stack.clone()
    }
}

fn changes(
    stack: &Stack,
    scope: &Scope<'_>,
    request: &Request,
    solution: &Solution,
    moved: &[&Chosen],
    releases: &dyn Releases,
) -> Result<Changes> {
    let mut changes = Changes::default();
    for chosen in moved {
        let name = chosen.name();
        let release = Party {
            name: name.clone(),
            version: chosen.version().clone(),
        };
        changes.installs.push(release.clone());
        let before = stack.get(name).map(|package| &package.version);
        if before.is_none() && solution.requirements_on(name).next().is_none() {
            changes.undeclared.push(release);
            continue;
        }
        let allowed = request.allowed(name, &solution.packages);
        let listing = releases.listing(name)?;
        if scope.suspects.contains(name)
            || resolvers_choice(before, &allowed, &listing) != Some(chosen.version())
        {
            changes.decisive.push(release);
        }
    }
    Ok(changes)
}

/// What a resolver takes by metadata: the version that it had if that is still allowed, else the newest that is.
fn resolvers_choice<'a>(
    before: Option<&'a Version>,
    allowed: &Specifier,
    listing: &'a Listing,
) -> Option<&'a Version> {
    let newest_first = listing.candidates.iter().rev().map(|it| &it.version);
    before
        .into_iter()
        .chain(newest_first)
        .find(|version| allowed.contains(version))
}
