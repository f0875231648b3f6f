//! The whole check of a stack, as every command runs it.

use std::collections::{BTreeMap, HashSet};

use super::plan::{Context, Package, Plan, StackIndex};
use super::policy::package::{Judge, judge_accelerator};
use super::policy::reader::Reader;
use super::policy::{clash, gpu};
use crate::base::error::Result;
use crate::check::report::{Fault, PackageReport, Report};
use crate::model::accelerator::{Accelerator, Claim};
use crate::model::finding::{Finding, Problem, Severity};
use crate::model::knowledge::Knowledge;
use crate::model::target::{Driver, Rocm, Target};
use crate::stack::{Analysis, PackageId};

/// Checks the accelerator, then links and clashes, then GPU code. For the solver it stops after the first
/// of these that fails, since the next costs more. Of a given stack it tells all.
pub fn verify(
    packages: &[Package<'_>],
    context: Context<'_>,
    reader: &Reader<'_>,
) -> Result<Report> {
    let stack = StackIndex::new(packages, context);
    let (plan, is_real) = (Plan::new(&stack), context.host.is_real());
    let outcome = Report {
        packages: vec![PackageReport::default(); packages.len()],
        oldest_driver: context
            .accelerator
            .cuda_major()
            .and_then(Driver::oldest_for_cuda),
        ..Report::default()
    };
    let mut judge = Judge {
        plan: &plan,
        outcome,
        checked: BTreeMap::new(),
        linked: BTreeMap::new(),
    };
    let may_differ = |wheel: &Analysis| {
        is_real
            || context.is_given
                && Accelerator::options(context.target)
                    .into_iter()
                    .any(|it| wheel.runs_on(it))
    };
    for fault in stack
        .wheels()
        .filter(|(_, wheel)| !may_differ(wheel))
        .filter_map(|(id, wheel)| judge_accelerator(&stack, id, wheel))
    {
        judge.outcome.add(fault);
    }
    if judge.outcome.faults.is_empty() {
        for (id, wheel) in stack.wheels().filter(|(_, wheel)| !wheel.is_sketch()) {
            if let Some(accelerator) = accelerator_for(&stack, id, wheel) {
                judge.package(id, wheel, accelerator, reader)?;
            }
        }
        // On a real machine, the records of the files on disk tell more of a clash: which one is there.
        let clashes = if is_real || stack.ids().any(|id| !stack.is_read(id)) {
            Vec::new()
        } else {
            clash::judge(&judge)
        };
        for mut fault in clashes {
            // Whether it breaks depends on which is installed last. The solver can avoid finding out.
            if context.is_given {
                fault.finding.severity = Severity::Warning;
            }
            judge.outcome.add(fault);
        }
    }
    let has_sketch = stack.wheels().any(|(_, wheel)| wheel.is_sketch());
    if !context.target.gpus.is_empty()
        && !has_sketch
        && (context.is_given || judge.outcome.faults.is_empty())
    {
        gpu::judge(&judge, reader)?
            .into_iter()
            .for_each(|fault| judge.outcome.add(fault));
    }
    judge.outcome.findings.extend(gpu::cpu_builds(&stack));
    let from_source = |package: &Package<'_>| {
        Some(Finding::new(
            Severity::Unproven,
            package.party(),
            package.archive?,
            Problem::SourceOnly,
        ))
    };
    judge
        .outcome
        .findings
        .extend(packages.iter().filter_map(from_source));
    Ok(in_order(judge.outcome, context.knowledge))
}

/// `None` for a spare twin.
fn accelerator_for(stack: &StackIndex<'_>, id: PackageId, wheel: &Analysis) -> Option<Accelerator> {
    let context = stack.context;
    if wheel.runs_on(context.accelerator) {
        return Some(context.accelerator);
    }
    judge_accelerator(stack, id, wheel).filter(|_| context.is_given)?;
    Accelerator::kinds()
        .filter(|kind| wheel.runs_on(*kind))
        .last()
}

/// The accelerator of a stack that no solver has chosen one for, among those that `is_allowed`. Where
/// its packages disagree, the frameworks' word counts, so that the others are reported.
pub fn choose_accelerator(
    packages: &[Package<'_>],
    target: &Target,
    knowledge: &Knowledge,
    is_allowed: impl Fn(Accelerator) -> bool,
) -> Accelerator {
    let claims: Vec<Claim> = packages
        .iter()
        .filter_map(|package| Claim::of(package.name, package.version, &knowledge.projects))
        .collect();
    let dissent = |option: &Accelerator| {
        let unserved = || {
            packages.iter().filter(|package| {
                package
                    .analysis
                    .is_some_and(|wheel| !wheel.runs_on(*option))
            })
        };
        let frameworks =
            unserved().filter(|package| knowledge.projects.is_framework(package.name.as_str()));
        let labels = packages
            .iter()
            .filter_map(|package| Rocm::of(package.version))
            .filter(|label| !option.suits_rocm_label(*label));
        (
            frameworks.count(),
            unserved().count(),
            claims
                .iter()
                .filter(|claim| !claim.allows(*option, target))
                .count()
                + labels.count(),
        )
    };
    let options: Vec<Accelerator> = Accelerator::options(target)
        .into_iter()
        .filter(|option| is_allowed(*option))
        .collect();
    let least = options.iter().map(dissent).min();
    Accelerator::preferred(
        options
            .into_iter()
            .filter(|option| Some(dissent(option)) == least),
        &claims,
    )
    .unwrap_or(Accelerator::None)
}

fn in_order(mut outcome: Report, knowledge: &Knowledge) -> Report {
    // A clash comes first: it leaves open which of two files was judged.
    let rank = |finding: &Finding| {
        let is_clash = matches!(finding.problem, Problem::Clash { .. });
        (
            finding.severity,
            !is_clash,
            !knowledge.projects.is_main_library(&finding.library),
        )
    };
    outcome
        .faults
        .sort_by_key(|Fault { finding, evidence }| (rank(finding), evidence.suspects.len()));
    outcome.findings.sort_by_key(rank);
    let mut seen = HashSet::new();
    outcome
        .findings
        .retain(|finding| seen.insert(identity(finding)));
    outcome
}

/// Many roots reach one library. Its problem is told once.
fn identity(finding: &Finding) -> impl std::hash::Hash + Eq + use<> {
    let (library, detail) = match &finding.problem {
        Problem::NeedsProject { project, .. } => ("", project.to_string()),
        Problem::NotShipped { soname, .. } | Problem::NotOnMachine { soname, .. } => {
            ("", soname.clone())
        }
        Problem::Shadowed { by, .. } => ("", by.clone()),
        Problem::NoDeviceCode { gpu, .. } => (finding.library.as_str(), gpu.to_string()),
        Problem::ProviderUnread => ("", String::new()),
        _ => (
            finding.library.as_str(),
            finding
                .counterpart()
                .map(|party| party.name.to_string())
                .unwrap_or_default(),
        ),
    };
    (
        finding.package.name.clone(),
        std::mem::discriminant(&finding.problem),
        library.to_owned(),
        detail,
    )
}
