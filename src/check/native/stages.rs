//! The check of a stack's libraries, stage by stage.

use std::collections::{BTreeMap, HashSet};

use super::plan::{Context, Plan, StackIndex};
use super::policy::package::Judge;
use super::policy::{accelerator, clash, gpu};
use crate::base::error::Result;
use crate::check::reader::Reader;
use crate::check::report::{Fault, PackageReport, Report};
use crate::model::finding::{Finding, Problem, Severity};
use crate::model::knowledge::Knowledge;
use crate::model::target::Driver;
use crate::stack::Package;

/// Checks the accelerator, then links and clashes, then GPU code. Each stage costs more than the one before, so a fault
/// that `stops_at` accepts ends it.
pub fn check(
    packages: &Vec<Package>,
    context: Context<'_>,
    reader: &Reader<'_>,
    stops_at: &dyn Fn(&Fault) -> bool,
) -> Result<Report> {
    let stack = StackIndex::new(packages, context);
    let plan = Plan::new(&stack);
    let report = Report {
        packages: vec![PackageReport::default(); packages.len()],
        oldest_driver: context
            .accelerator
            .cuda_major()
            .and_then(Driver::oldest_for_cuda),
        ..Report::default()
    };
    let mut judge = Judge {
        plan: &plan,
        report,
        checked: BTreeMap::new(),
        linked: BTreeMap::new(),
    };

    for (id, wheel) in stack.wheels() {
        for fault in accelerator::judge(&stack, id, wheel) {
            judge.add_fault_of(id, fault);
        }
    }
    // On the wrong accelerator, what else is missing would only distract.
    if !judge.report.has(Severity::Failure) && !judge.report.faults.iter().any(stops_at) {
        check_links(&mut judge, reader)?;
    }
    for (id, wheel) in stack.wheels() {
        if let Some(fault) = accelerator::judge_cpu_build(&stack, id, wheel) {
            judge.report.add(fault);
        }
    }
    let has_sketch = packages.iter().any(Package::is_sketch);
    if !context.target.gpus.is_empty() && !has_sketch && !judge.report.faults.iter().any(stops_at) {
        for fault in gpu::judge(&judge, reader, stops_at)? {
            judge.report.add(fault);
        }
    }

    let mut report = judge.report;
    for package in packages {
        if let Some(source) = &package.built_from {
            report.findings.push(Finding::new(
                Severity::Unproven,
                package.party(),
                source,
                Problem::SourceOnly,
            ));
        }
    }
    Ok(in_order(report, context.knowledge))
}

fn check_links(judge: &mut Judge<'_>, reader: &Reader<'_>) -> Result<()> {
    let stack = judge.plan.stack;
    for (id, wheel) in stack.wheels().filter(|(_, wheel)| !wheel.is_sketch()) {
        if let Some(accelerator) = accelerator::in_use(stack, id, wheel) {
            let driver = accelerator.cuda_major().and_then(Driver::oldest_for_cuda);
            judge.report.oldest_driver = judge.report.oldest_driver.max(driver);
            judge.package(id, wheel, accelerator, reader)?;
        }
    }
    if !stack.has_pending() {
        for fault in clash::judge(judge) {
            judge.report.add(fault);
        }
    }
    Ok(())
}

fn in_order(mut report: Report, knowledge: &Knowledge) -> Report {
    // A clash comes first: it leaves open which of two files was judged.
    let rank = |finding: &Finding| {
        let is_clash = matches!(finding.problem, Problem::Clash { .. });
        (
            finding.severity,
            !is_clash,
            !knowledge.projects.is_main_library(&finding.library),
        )
    };
    report.faults.sort_by_key(
        |Fault {
             finding, evidence, ..
         }| (rank(finding), evidence.suspects.len()),
    );
    report.findings.sort_by_key(rank);
    let mut seen = HashSet::new();
    report
        .findings
        .retain(|finding| seen.insert(identity(finding)));
    report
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
