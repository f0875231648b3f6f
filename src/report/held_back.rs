//! Why packages are older than metadata alone would make them, and the ways out.

use serde_json::{Value, json};

use super::finding::{FindingJson, are_alike};
use super::layout::indent;
use super::refusal::explain;
use crate::base::pep::{PackageName, Version};
use crate::base::text;
use crate::formats::manifest::DEFAULT;
use crate::model::finding::{Finding, Problem};
use crate::model::imports::Want;
use crate::model::target::Target;
use crate::solve::{HeldBack, Move, Refusal, Step};

/// With these, the notes of a lock fit on a screen.
const CAUSES_IN_FULL: usize = 2;
const LINES_OF_A_CAUSE: usize = 8;
const REQUIREMENTS_OF_A_CAUSE: usize = 3;
const FOLLOWERS_BY_NAME: usize = 4;

/// One note for each cause, with all that follows it.
pub fn notes(held_back: &[(Target, HeldBack)], file: &str, is_verbose: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let mut explained: Vec<&HeldBack> = Vec::new();
    for (target, held) in held_back {
        let heading = heading(&held.name, &held.chosen, &held.newest, target);
        let followers = followers(&held.followers, is_verbose);
        if !is_verbose && let Some(earlier) = explained.iter().find(|it| has_same_cause(it, held)) {
            let mut note = format!("note: {heading}, for the same reason as {}", earlier.name);
            note.extend(followers.map(|line| format!("\n  {line}")));
            notes.push(note);
            continue;
        }
        let mut explanation = explain(&held.why, target);
        let steps = held.why.steps.iter();
        let requirements = steps.filter(|step| matches!(step, Step::Requires { .. }));
        let is_long = explanation.lines().count() > LINES_OF_A_CAUSE
            || requirements.count() >= REQUIREMENTS_OF_A_CAUSE && held.why.is_about_binaries();
        let is_abridged = is_long && !is_verbose;
        if is_abridged {
            explanation = explain(&faults_alone(&held.why), target);
        }
        let mut lines = Vec::from_iter(explanation.lines().map(str::to_owned));
        let ask_why = format!("`stacklock why {}`", held.name);
        if !is_verbose && explained.len() >= CAUSES_IN_FULL {
            lines = vec![format!("{ask_why} tells the cause")];
        } else {
            if is_abridged {
                lines.truncate(LINES_OF_A_CAUSE - 1);
                lines.push(format!("... and more, which {ask_why} shows"));
            }
            lines.extend(way_out(&held.why, file));
        }
        lines.extend(followers);
        explained.push(held);
        notes.push(format!("note: {heading}\n{}", indent(&lines.join("\n"), 2)));
    }
    notes
}

fn has_same_cause(earlier: &HeldBack, held: &HeldBack) -> bool {
    let is_told = |finding| conflicts(&earlier.why).any(|told| are_alike(told, finding));
    earlier.name != held.name
        && conflicts(&held.why).count() > 0
        && conflicts(&held.why).all(is_told)
}

/// Without the requirements that lead to them, unless those are all that there is.
fn faults_alone(why: &Refusal) -> Refusal {
    let mut faults = why.clone();
    if why.is_about_binaries() {
        let is_fault = |step: &Step| matches!(step, Step::Link { .. } | Step::Accelerator { .. });
        faults.steps.retain(is_fault);
    }
    faults
}

/// The cause, and then each follower that is older than uv's.
pub fn as_json(held: &HeldBack, target: &Target, file: &str) -> Vec<Value> {
    let entry = |name: &PackageName, chosen: &Version, newest: &Version, rest: String| {
        json!({
            "target": target.name,
            "name": name,
            "chosen": chosen,
            "newest": newest,
            "cause": held.name,
            "message": heading(name, chosen, newest, target) + &rest,
            "ways_out": ways_out(&held.why, file),
            "findings": Vec::from_iter(held.why.findings().map(FindingJson::from)),
        })
    };
    let why = format!("\n{}", obstacle(&held.why, target, file));
    let mut entries = vec![entry(&held.name, &held.chosen, &held.newest, why)];
    entries[0]["followers"] = json!(held.followers);
    for follower in &held.followers {
        if let (Some(newest), Some(chosen)) = (&follower.from, &follower.to)
            && chosen < newest
        {
            let why = format!(", since it follows {}", held.name);
            entries.push(entry(&follower.name, chosen, newest, why));
        }
    }
    entries
}

fn heading(name: &PackageName, chosen: &Version, newest: &Version, target: &Target) -> String {
    let mut heading = format!("{name} {chosen} was chosen over {newest}");
    if target.name != DEFAULT {
        heading += &format!(" for target `{}`", target.name);
    }
    heading
}

fn followers(moves: &[Move], is_verbose: bool) -> Option<String> {
    let mut named = Vec::new();
    for Move { name, from, to } in moves {
        match (from, to) {
            (Some(from), Some(to)) => named.push(format!("{name} {to} (not {from})")),
            (None, Some(to)) if is_verbose => named.push(format!("{name} {to} (added)")),
            (_, None) if is_verbose => named.push(format!("{name} (left out)")),
            _ => {}
        }
    }
    if !is_verbose {
        named.truncate(FOLLOWERS_BY_NAME);
    }
    let unnamed = moves.len() - named.len();
    if unnamed > 0 {
        let others = text::count(unnamed, "other change");
        named.push(format!("{others} (see -v)"));
    }
    (!named.is_empty()).then(|| format!("with it: {}", named.join(", ")))
}

fn way_out(why: &Refusal, file: &str) -> Option<String> {
    let ways = ways_out(why, file);
    (!ways.is_empty()).then(|| format!("way out: {}", ways.join(", or ")))
}

/// What is in the way of a version and how to get past it, to go under a heading.
pub fn obstacle(why: &Refusal, target: &Target, file: &str) -> String {
    let mut lines = explain(why, target);
    if let Some(way_out) = way_out(why, file) {
        lines += &format!("\n{way_out}");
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
    if let Some(own) = conflicts(why).find(|finding| finding.is_in_own_code()) {
        ways.push(format!("edit {}", own.library));
    }
    let finding = conflicts(why)
        .filter(|finding| !finding.is_in_own_code())
        .max_by_key(|finding| &finding.package.version);
    ways.extend(finding.map(|finding| {
        if matches!(&finding.problem, Problem::Import(missing) if matches!(missing.want, Want::Compiler { .. })) {
            return "pin it, and compile with a toolkit of the runtime's version".to_owned();
        }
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
