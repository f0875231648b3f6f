//! Repairs a stack that has failed the check.

use tracing::info_span;

use super::scope::{self, Scope};
use super::search::fewest_moves;
use crate::base::error::Result;
use crate::base::pep::same_release;
use crate::check::check;
use crate::check::{Releases, Report};
use crate::model::accelerator::Accelerator;
use crate::model::finding::Party;
use crate::solve::{Catalog, Chosen, Refusal, Request, Resolution, Solution, Solver};
use crate::stack::{Package, PackageId, Source, Stack};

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
    let _span = info_span!("repair").entered();
    let mut scope = Scope::new(stack, report, project)?;
    if !scope.widen(&scope.suspects.clone(), catalog)? {
        return Ok(Repair::NotFound);
    }
    let mut solver = Solver::new(catalog);
    loop {
        let request = scope.request(project);
        let solution = match fewest_moves(&mut solver, &request, &scope.suspects)? {
            Resolution::Solved(solution) => solution,
            Resolution::Refused(refusal) => {
                let in_the_way = scope.outsiders_limiting(&refusal.names().collect());
                if scope.widen(&in_the_way, catalog)? {
                    continue;
                }
                return Ok(Repair::Refused(refusal));
            }
        };
        let moved = moved(stack, &scope, &solution, catalog)?;
        if moved.is_empty() || !solver.shortfalls(&request, &solution)?.is_empty() {
            return Ok(Repair::NotFound);
        }
        // The solver has checked only the scope. A move may break a package outside it.
        let mended = with_moves(stack, &scope, &solution, &moved);
        let still_suspect = scope::suspects(&check(&mended, project.policy(), catalog)?);
        if still_suspect.is_empty() {
            return Ok(Repair::Found(changes(stack, &scope, &solution, &moved)));
        }
        if !scope.widen(&still_suspect, catalog)? {
            return Ok(Repair::NotFound);
        }
    }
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
        .filter(|chosen| !scope.is_fixed(chosen.name()))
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
    let of_others = scope.reached_from(|name| scope.is_fixed(name) || !of_members.contains(name));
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

fn changes(stack: &Stack, scope: &Scope<'_>, solution: &Solution, moved: &[&Chosen]) -> Changes {
    let mut changes = Changes::default();
    for chosen in moved {
        let name = chosen.name();
        let release = Party {
            name: name.clone(),
            version: chosen.version().clone(),
        };
        changes.installs.push(release.clone());
        if stack.get(name).is_none() {
            if solution.requirements_on(name).next().is_none() {
                changes.undeclared.push(release);
            }
            continue;
        }
        // Metadata tells neither what links nor what imports, unless a pin ties the package to another.
        let is_used_unseen = solution
            .id(name)
            .is_some_and(|id| is_linked_or_imported(solution, id));
        let follows_a_pin = solution
            .requirements_on(name)
            .any(|wanted| wanted.pins(name));
        if scope.suspects.contains(name) || is_used_unseen && !follows_a_pin {
            changes.decisive.push(release);
        }
    }
    changes
}

fn is_linked_or_imported(solution: &Solution, id: PackageId) -> bool {
    let report = &solution.report;
    !report.packages[id].links.is_empty()
        || report
            .packages
            .iter()
            .any(|about| about.links.contains(&id))
        || report.imports.iter().any(|(_, used)| *used == id)
}
