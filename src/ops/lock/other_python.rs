//! The Python with which a refused manifest would solve.

use crate::base::error::Result;
use crate::base::pep::{Requirement, Specifier};
use crate::check::Releases;
use crate::formats::manifest::Variant;
use crate::model::finding::{Finding, Problem};
use crate::model::imports::Want;
use crate::model::release::Exclusion;
use crate::ops::python::requires_python_of_workspace;
use crate::ops::wheels::series_around;
use crate::ops::workspace::Workspace;
use crate::repair::Fix;
use crate::solve::{ByMetadata, Refusal, Request, Solver, Step, Unusable};

/// Of the Pythons that pass by metadata, so many get the whole check.
const MOST_CHECKED: usize = 3;

pub fn that_solves(
    workspace: &Workspace,
    variant: &Variant,
    request: &Request,
    refusal: &Refusal,
) -> Result<Option<Fix>> {
    let lacking = Vec::from_iter(refusal.steps.iter().filter_map(without_a_wheel));
    let is_blamed = refusal.findings().any(blames_python);
    if lacking.is_empty() && !is_blamed || workspace.base(&variant.machine)?.is_some() {
        return Ok(None);
    }
    let mut allowed = Default::default();
    if workspace.manifest.derived.from_pyproject {
        allowed = requires_python_of_workspace(&workspace.root);
    }
    let mut checked = 0;
    for python in series_around(request.target.python, &allowed) {
        let mut request = request.without_verifying_assumptions();
        request.target.python = python;
        request.wants_warnings = false;
        let catalog = workspace.catalog_for(variant, &mut request)?;
        if !is_blamed && !has_a_wheel(&catalog, &lacking)? {
            continue;
        }
        let mut solver = Solver::new(&catalog);
        let ByMetadata::Solved(proposal) = solver.by_metadata_alone(&request)? else {
            continue;
        };
        if proposal.packages.iter().any(|it| it.metadata.needs_build()) {
            continue;
        }
        if solver.solve(&request)?.solution().is_some() {
            return Ok(Some(Fix::UsePython(python)));
        }
        checked += 1;
        if checked == MOST_CHECKED {
            break;
        }
    }
    Ok(None)
}

/// The releases that a step would have taken, if they had a wheel for this Python.
fn without_a_wheel(step: &Step) -> Option<Requirement> {
    let Step::Unusable { who, why } = step else {
        return None;
    };
    match why {
        Unusable::NeedsBuild | Unusable::LessToCheck => {
            let who = who.as_ref()?;
            Some(Requirement::new(
                who.name.clone(),
                Specifier::release_of(who.newest()?),
            ))
        }
        Unusable::NothingFits {
            requirement,
            near: Some((_, Exclusion::OtherPlatform | Exclusion::NeedsPython(_))),
            ..
        } => Some(Requirement::clone(requirement)),
        _ => None,
    }
}

fn has_a_wheel(releases: &dyn Releases, any_of: &[Requirement]) -> Result<bool> {
    for wanted in any_of {
        let listing = releases.listing(&wanted.name)?;
        if listing
            .fitting(&wanted.specifier)
            .any(|at| listing.candidates[at].file.is_wheel())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn blames_python(finding: &Finding) -> bool {
    match &finding.problem {
        Problem::NotInPython { .. } => true,
        Problem::Import(missing) => {
            matches!(missing.want, Want::Standard { .. } | Want::Syntax { .. })
        }
        _ => false,
    }
}
