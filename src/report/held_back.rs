//! Why packages are older than metadata alone would make them, and the ways out.

use super::layout::indent;
use super::refusal::explain;
use crate::base::text;
use crate::formats::manifest::DEFAULT;
use crate::model::finding::{Finding, Problem};
use crate::model::target::Target;
use crate::solve::{HeldBack, Refusal, Step};

/// A cause that is in `told` already is only pointed to.
pub fn held_back(held: &HeldBack, target: &Target, told: &[&HeldBack], file: &str) -> String {
    let HeldBack {
        name,
        chosen,
        newest,
        why,
    } = held;
    let place = if target.name == DEFAULT {
        String::new()
    } else {
        format!(" for target `{}`", target.name)
    };
    let heading = format!("{name} {chosen} was chosen over {newest}{place}");
    let shares_cause = |earlier: &&&HeldBack| {
        let is_told = |finding: &Finding| {
            earlier
                .why
                .findings()
                .any(|known| known.is_same_problem_as(finding))
        };
        let is_on_the_way = |step: &Step| matches!(step, Step::Requires { requirement, .. } if requirement.name == earlier.name);
        why.steps.iter().any(is_on_the_way) && conflicts(why).all(is_told)
    };
    if let Some(earlier) = told.iter().find(shares_cause) {
        return format!("{heading}, since it follows {}", earlier.name);
    }
    format!("{heading}\n{}", obstacle(why, target, file))
}

/// What is in the way of a version and how to get past it, to go under a heading.
pub fn obstacle(why: &Refusal, target: &Target, file: &str) -> String {
    let mut lines = explain(why, target);
    let ways = ways_out(why, file);
    if !ways.is_empty() {
        lines += &format!("\nway out: {}", ways.join(", or "));
    }
    indent(&lines, 2)
}

fn conflicts(why: &Refusal) -> impl Iterator<Item = &Finding> {
    why.findings()
        .filter(|finding| !matches!(finding.problem, Problem::NeedsProject { .. }))
}

pub fn ways_out(why: &Refusal, file: &str) -> Vec<String> {
    let limited: Vec<_> = why
        .requested()
        .filter(|wanted| !wanted.specifier.is_any())
        .collect();
    let mut ways = Vec::from_iter(
        (!limited.is_empty()).then(|| format!("loosen {} in {file}", text::join(limited, " or "))),
    );
    if why.unknown_sources().next().is_some() {
        ways.push("lock with --upgrade --build-metadata".to_owned());
    }
    let is_in_a_package = |finding: &&Finding| !matches!(&finding.problem, Problem::Import(missing) if missing.chain.len() == 1 && missing.is_optional);
    let finding = conflicts(why)
        .filter(is_in_a_package)
        .max_by_key(|finding| &finding.package.version);
    ways.extend(finding.map(|finding| {
        format!(
            "waive {} of {} if it is never loaded",
            text::file_name(&finding.library),
            finding.package.name
        )
    }));
    if why
        .steps
        .iter()
        .any(|step| matches!(step, Step::Accelerator { .. }))
    {
        ways.push("add an index that has builds for one CUDA".to_owned());
    }
    let kept = why.steps.iter().filter_map(|step| {
        if let Step::Kept { name, .. } = step {
            Some(name)
        } else {
            None
        }
    });
    ways.extend(kept.map(|name| format!("pin it, and let {name} go back")));
    ways
}
