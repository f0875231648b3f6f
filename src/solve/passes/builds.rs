//! The passes that choose among builds which all pass the check.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::base::error::Result;
use crate::base::pep::{PackageName, Specifier, same_release};
use crate::check::Drawback;
use crate::model::finding::Excuse;
use crate::solve::request::Request;
use crate::solve::search::Solver;
use crate::solve::shortfall::Search;
use crate::solve::solution::{Chosen, Solution};

/// A failure of `user` with `provider`, which is excused because `voucher` pins both.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VouchedPair {
    user: PackageName,
    provider: PackageName,
    voucher: PackageName,
}

/// A package that pins a pair vouches only for some builds of it, so builds that link are the better ones.
pub fn prefer_builds_that_link(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    let mut request = draft.request.without_verifying_assumptions();
    let mut improved: Option<Solution> = None;
    for pair in vouched_pairs(&draft.solution) {
        let best = improved.as_ref().unwrap_or(&draft.solution);
        let requested = draft.request.requirements.iter().map(|wanted| &wanted.name);
        for name in requested.chain([&pair.user, &pair.provider, &pair.voucher]) {
            if let Some(chosen) = best.get(name) {
                request.constrain(name, &Specifier::release_of(chosen.version()));
            }
        }
        if !has_other_build(solver, best, &pair.user)?
            && !has_other_build(solver, best, &pair.provider)?
        {
            continue;
        }
        // Solve on a copy: what is learned in distrust does not hold otherwise.
        let distrustful = Request {
            distrusted: Some(pair.user.clone()),
            ..request.clone()
        };
        let Some(linking) = solver.clone().solve_strictly(&distrustful)?.solution() else {
            continue;
        };
        // The next pair's search must not undo this.
        for chosen in [&pair.user, &pair.provider]
            .into_iter()
            .filter_map(|name| linking.get(name))
        {
            request.constrain(chosen.name(), &Specifier::identical(chosen.version()));
        }
        improved = Some(linking);
    }
    Ok(improved.map(|solution| Draft {
        request: draft.request.clone(),
        solution,
    }))
}

fn vouched_pairs(solution: &Solution) -> BTreeSet<VouchedPair> {
    let mut pairs = BTreeSet::new();
    for finding in &solution.report.findings {
        if let (Some(Excuse::Vouched { by }), Some(provider)) =
            (&finding.excuse, finding.counterpart())
        {
            pairs.insert(VouchedPair {
                user: finding.package.name.clone(),
                provider: provider.name.clone(),
                voucher: by.name.clone(),
            });
        }
    }
    pairs
}

fn has_other_build(solver: &Solver<'_>, solution: &Solution, name: &PackageName) -> Result<bool> {
    let Some(Chosen { candidate: own, .. }) = solution.get(name) else {
        return Ok(false);
    };
    let listing = solver.catalog.listing(name)?;
    Ok(listing.candidates.iter().any(|other| {
        other.file.is_wheel()
            && same_release(&other.version, &own.version)
            && (other.version != own.version || other.index != own.index)
    }))
}

/// The two packages of each mismatch may move, and so may what links to a framework among them. Nothing else that was
/// asked for does.
pub fn prefer_matching_builds(solver: &mut Solver<'_>, draft: &Draft) -> Result<Option<Draft>> {
    let solution = &draft.solution;
    let mut mismatched = BTreeSet::new();
    for fault in solution
        .report
        .faults
        .iter()
        .filter(|fault| fault.drawback == Some(Drawback::OtherBuild))
    {
        mismatched.extend(fault.finding.parties().map(|party| &party.name));
    }
    if mismatched.is_empty() {
        return Ok(None);
    }
    let mut request = draft.request.without_verifying_assumptions();
    let projects = &draft.request.knowledge.projects;
    for chosen in &solution.packages {
        let name = chosen.name();
        let may_move = mismatched.contains(name)
            || mismatched
                .iter()
                .any(|other| projects.is_framework(other.as_str()) && solution.links(name, other));
        let pins_one = chosen
            .requires
            .iter()
            .any(|wanted| mismatched.iter().any(|other| wanted.pins(other)));
        if !may_move && (pins_one || request.requirement(name).is_some()) {
            request.constrain(name, &Specifier::release_of(chosen.version()));
        }
    }

    // Solve on a copy: what is learned under strict build matching holds only if its answer is kept.
    let mut strict = solver.clone();
    strict.learned.insist_on_matching_builds();
    let improved = match strict.search_fully_checked(&request)? {
        Search::FullyChecked(better) => better,
        Search::PartlyChecked(better, _) if !solver.shortfalls(&request, solution)?.is_empty() => {
            better
        }
        Search::PartlyChecked(..) | Search::Refused(_) => return Ok(None),
    };
    *solver = strict;
    Ok(Some(Draft {
        request,
        solution: *improved,
    }))
}
