//! Why there is no solution, in a few lines however many releases were ruled out.

use std::collections::BTreeSet;

use super::finding::{describe, runtime, sentence};
use super::indent;
use crate::base::error::Error;
use crate::base::pep::{PackageName, Requirement, Specifier, Version};
use crate::base::text;
use crate::formats::manifest::{DEFAULT, Manifest, Part};
use crate::model::accelerator::RuntimeNeed;
use crate::model::family::Family;
use crate::model::finding::{Finding, Problem};
use crate::model::knowledge::{self, projects};
use crate::model::release::{Exclusion, Listing};
use crate::model::target::{CudaConstraint, CudaVersion, Target};
use crate::repair::Fix;
use crate::solve::{Refusal, Step, Unusable, VersionRuns};

/// Of steps that say much the same about other releases, this many are shown.
const MOST_ALIKE: usize = 3;

/// The whole report: what was asked, why it cannot be, and what to do.
pub fn refused(
    refusal: &Refusal,
    fix: Option<&Fix>,
    target: &Target,
    manifest: &Manifest,
) -> String {
    let place = if target.name == DEFAULT {
        String::new()
    } else {
        format!(" for target `{}`", target.name)
    };
    let title = match () {
        () if refusal
            .findings()
            .any(|finding| matches!(finding.problem, Problem::Import(_))) =>
        {
            "no versions import together"
        }
        () if refusal.is_about_binaries() => "no versions link together",
        () if refusal.unknown_sources().count() == refusal.steps.len() => {
            "some source packages do not tell their dependencies"
        }
        () => "no versions satisfy the requirements",
    };
    let wanted = refusal.steps.iter().filter_map(|step| match step {
        Step::Requested {
            requirement,
            constraint,
        } => Some(format!("{requirement}{}", constrained(constraint))),
        _ => None,
    });
    let wanted = Some(text::join(wanted, " and "))
        .filter(|wanted| !wanted.is_empty())
        .map(|wanted| format!("{} asks for {wanted}\n", manifest.file_name()));
    let mut report = format!(
        "{title}{place}\n{}",
        indent(&(wanted.unwrap_or_default() + &explain(refusal, target)), 2)
    );
    for hint in hints(refusal, manifest) {
        report.push_str(&format!("\nhint: {hint}"));
    }
    text::join([report].into_iter().chain(fix.map(advice)), "\n")
}

pub fn advice(fix: &Fix) -> String {
    match fix {
        Fix::Allow(name, version) => {
            format!("hint: allow {name} {version}, which was verified to solve")
        }
        Fix::UsePython(python) => format!("hint: use Python {python}, which was verified to solve"),
        Fix::AllowCuda(cuda) => {
            format!("hint: allow cuda = \"{cuda}\", which was verified to solve")
        }
    }
}

/// The steps, apart from what the manifest asks for.
pub fn explain(refusal: &Refusal, target: &Target) -> String {
    let mut groups: Vec<(String, Vec<&Step>)> = Vec::new();
    for step in refusal
        .steps
        .iter()
        .filter(|step| !matches!(step, Step::Requested { .. }))
    {
        let topic = topic(step);
        match groups.iter_mut().find(|(known, _)| *known == topic) {
            Some((_, steps)) => steps.push(step),
            None => groups.push((topic, vec![step])),
        }
    }
    let mut lines = Vec::new();
    for (_, steps) in &mut groups {
        steps.sort_by_key(|step| {
            std::cmp::Reverse(
                subjects(step)
                    .iter()
                    .map(VersionRuns::newest)
                    .collect::<Vec<_>>(),
            )
        });
        lines.extend(
            steps
                .iter()
                .take(MOST_ALIKE)
                .enumerate()
                .map(|(at, step)| step_text(step, at == 0, target)),
        );
        let rest: Vec<&VersionRuns> = steps
            .iter()
            .skip(MOST_ALIKE)
            .filter_map(|step| subjects(step).first())
            .collect();
        if let Some(first) = rest.first() {
            let named = || {
                rest.iter()
                    .flat_map(|who| &who.runs)
                    .flat_map(|(oldest, newest)| [oldest, newest])
            };
            let span = Vec::from_iter(named().min().cloned().zip(named().max().cloned()));
            lines.push(format!(
                "likewise {} among {}",
                text::count(rest.len(), "more case"),
                releases(&VersionRuns {
                    runs: span,
                    ..(*first).clone()
                })
            ));
        }
    }
    if refusal
        .steps
        .iter()
        .any(|step| matches!(step, Step::Accelerator { .. }))
    {
        let minors = refusal.steps.iter().filter_map(|step| {
            if let Step::Accelerator { stated, .. } = step {
                *stated
            } else {
                None
            }
        });
        let minors: BTreeSet<CudaVersion> = minors.collect();
        let is_about_minors = minors.len() > 1
            && minors.first().map(|it| it.major) == minors.last().map(|it| it.major);
        let is_foreign = |step: &Step| matches!(step, Step::Accelerator { need: Some(need), .. } if need.family != Family::Cuda);
        let what = match refusal.steps.iter().any(is_foreign) {
            true => Some("kind of accelerator"),
            false if is_about_minors => Some("CUDA version"),
            false => None,
        };
        lines.push(cuda_rule(target, what));
    }
    lines.join("\n")
}

fn subjects(step: &Step) -> &[VersionRuns] {
    match step {
        Step::Requires { who, .. }
        | Step::Accelerator { who, .. }
        | Step::Unusable { who: Some(who), .. } => std::slice::from_ref(who),
        Step::Link { who, .. } | Step::Family { who } => who,
        Step::Requested { .. } | Step::Kept { .. } | Step::Unusable { who: None, .. } => &[],
    }
}

/// Steps with one topic differ only in the releases that they are about.
fn topic(step: &Step) -> String {
    let detail = match step {
        Step::Requires { requirement, .. } => requirement.name.to_string(),
        Step::Kept { name, .. } => name.to_string(),
        Step::Link { finding, .. } => {
            matches!(finding.problem, Problem::NeedsProject { .. }).to_string()
        }
        _ => String::new(),
    };
    format!(
        "{:?} {} {detail}",
        std::mem::discriminant(step),
        text::join(subjects(step).iter().map(|who| &who.name), " ")
    )
}

/// "torch 2.9.1", "torch 2.8.0 to 2.9.1, 2.11.0".
pub fn releases(who: &VersionRuns) -> String {
    const MOST_RUNS: usize = 3;
    let run = |(oldest, newest): &(_, _)| {
        if oldest == newest {
            format!("{newest}")
        } else {
            format!("{oldest} to {newest}")
        }
    };
    match &who.runs[..] {
        [(oldest, _), .., (_, newest)] if who.runs.len() > MOST_RUNS => {
            format!(
                "{} ({} releases from {oldest} to {newest})",
                who.name, who.count
            )
        }
        runs => format!("{} {}", who.name, text::join(runs.iter().map(run), ", ")),
    }
}

fn step_text(step: &Step, in_full: bool, target: &Target) -> String {
    match step {
        Step::Requested { requirement, .. } => format!("the manifest asks for {requirement}"),
        Step::Kept { name, version } => format!("{name} would have to go back from {version}"),
        Step::Requires { who, requirement } => format!("{} requires {requirement}", releases(who)),
        Step::Unusable { who, why } => unusable(
            &who.as_ref().map_or("the stack".to_owned(), releases),
            why,
            target,
        ),
        Step::Accelerator { who, stated, need } => {
            let shown_by = need
                .as_ref()
                .map(|need| format!(" ({} needs {})", need.library, need.soname));
            format!(
                "{} {}{}",
                releases(who),
                built_for(*stated, need.as_ref()),
                shown_by.unwrap_or_default()
            )
        }
        Step::Family { who } => format!(
            "{} must have the same version",
            text::join(who.iter().map(releases), " and ")
        ),
        Step::Link { who, finding } => {
            let heading = match (&who[..], &finding.problem) {
                ([user, ..], Problem::NeedsProject { .. }) => {
                    return format!("{}: {}", releases(user), sentence(finding));
                }
                (_, Problem::Import(missing)) => {
                    let named = |name: Option<&PackageName>| {
                        who.iter().find(|it| Some(&it.name) == name).map(releases)
                    };
                    let user = named(Some(&finding.package.name))
                        .unwrap_or("the project's own code".to_owned());
                    let provider = named(missing.provider.as_ref().map(|provider| &provider.name))
                        .map(|provider| format!(" with {provider}"));
                    let verb = if missing.want.is_preference() {
                        "was not built to go"
                    } else if missing.is_from_own_code {
                        "does not run"
                    } else {
                        "does not import"
                    };
                    format!("{user} {verb}{}", provider.unwrap_or_default())
                }
                ([user, others @ ..], Problem::Clash { .. }) => format!(
                    "{} cannot be installed with {}",
                    releases(user),
                    text::join(others.iter().map(releases), " and ")
                ),
                ([only], _) => format!("{} does not work on this target", releases(only)),
                ([user, others @ ..], _) => format!(
                    "{} does not link with {}",
                    releases(user),
                    text::join(others.iter().map(releases), " and ")
                ),
                ([], _) => finding.package.to_string(),
            };
            match &finding.problem {
                _ if in_full => format!("{heading}:\n{}", indent(&describe(finding), 2)),
                Problem::Symbol(missing) => format!(
                    "{heading}: {} needs {}",
                    text::file_name(&finding.library),
                    super::symbol::short_name(&missing.name)
                ),
                _ => format!("{heading}: {}", sentence(finding)),
            }
        }
    }
}

/// What releases are built for, by their names or else by their libraries.
fn built_for(stated: Option<CudaVersion>, need: Option<&RuntimeNeed>) -> String {
    match (
        stated.filter(|stated| need.is_none_or(|need| need.is_met_by((*stated).into()))),
        need,
    ) {
        (Some(stated), _) => format!("is built for CUDA {stated}"),
        (None, need) => format!("is built for {}", need.map_or("CUDA".to_owned(), runtime)),
    }
}

/// What keeps two builds apart. `one_of` names what a stack can have only one of, and is absent for CUDA's majors.
fn cuda_rule(target: &Target, one_of: Option<&str>) -> String {
    if let Some(rocm) = target.rocm {
        return format!("a stack has one accelerator; the target has rocm = \"{rocm}\"");
    }
    let mut rules = Vec::from_iter(one_of.map(|what| format!("a stack has one {what}")));
    match &target.cuda {
        CudaConstraint::NoCuda => return "the target has cuda = \"none\"".to_owned(),
        CudaConstraint::Any => {}
        within => rules.push(format!("the target allows cuda = \"{within}\"")),
    }
    if let (Some(driver), Some(CudaVersion { major: newest, .. })) =
        (target.driver, target.cuda_versions().last())
        && CudaVersion::all().any(|version| version.major > newest && target.cuda.allows(version))
    {
        rules.push(format!("driver {driver} runs none past CUDA {newest}"));
    }
    if rules.is_empty() {
        "a stack with one CUDA major is preferred".to_owned()
    } else {
        rules.join("; ")
    }
}

/// For commands that need a wheel to look at, and have none.
pub fn no_wheel(requirement: &Requirement, listing: &Listing, target: &Target) -> Error {
    if listing.is_unknown() {
        return Error::input(format!("no index lists {}", requirement.name))
            .with_hint("check the name, or pass --default-index");
    }
    let message = format!(
        "no wheel of {requirement} fits Python {} on {}",
        target.python,
        target.platform()
    );
    Error::input(message).with_hint("try other versions, or --python and --platform")
}

/// The gist of a refusal in one line, without the versions that it is about.
pub fn gist(refusal: &Refusal, target: &Target) -> String {
    let conflict = refusal
        .findings()
        .find(|finding| !matches!(finding.problem, Problem::NeedsProject { .. }));
    let majors = refusal.steps.iter().filter_map(|step| match step {
        Step::Accelerator { who, stated, need } => {
            let is_in_the_way =
                |stated: &CudaVersion| need.is_none() || !target.allows_cuda(*stated);
            Some(format!(
                "{} {}",
                who.name,
                built_for(stated.filter(is_in_the_way), need.as_ref())
            ))
        }
        _ => None,
    });
    match (conflict, majors.collect::<BTreeSet<_>>()) {
        (
            Some(Finding {
                problem: Problem::Symbol(missing),
                ..
            }),
            _,
        ) => {
            let provider = missing
                .provider
                .as_ref()
                .map_or("the stack", |provider| provider.name.as_str());
            format!("{provider} lacks {}", super::demangle(&missing.name))
        }
        (
            Some(Finding {
                problem: Problem::Import(missing),
                ..
            }),
            _,
        ) => super::import::gist(missing),
        (Some(finding), _) => sentence(finding),
        (None, majors) if majors.len() == 1 => {
            format!(
                "{}, and {}",
                text::join(majors, ""),
                cuda_rule(target, None)
            )
        }
        (None, majors) if !majors.is_empty() => text::join(majors, ", and "),
        (None, _) => explain(refusal, target).replace('\n', "; "),
    }
}

/// Why a release that the target could install does not count.
pub fn excluded(name: &PackageName, version: &Version, exclusion: &Exclusion) -> String {
    match exclusion {
        Exclusion::TooNew(setting) => format!("{name} {version} was uploaded after {setting}"),
        Exclusion::Undated(setting) => format!(
            "{setting} needs the upload time of {name} {version}, which is not known; \
             to do without, set exclude-newer-package = {{ {name} = false }}"
        ),
        Exclusion::Banned(setting) => {
            format!("{setting} rules out what there is of {name} {version}")
        }
        Exclusion::Prerelease => {
            format!("{name} {version} is a pre-release, which the setting `prerelease` rules out")
        }
        Exclusion::Yanked => {
            format!("{name} {version} was yanked; pin it with == to use it anyway")
        }
        Exclusion::OtherPlatform | Exclusion::NeedsPython(_) => {
            format!("{name} {version} does not fit the target")
        }
    }
}

fn constrained(constraint: &Option<Specifier>) -> String {
    constraint
        .as_ref()
        .map(|constraint| format!(" (constrained to {constraint})"))
        .unwrap_or_default()
}

fn unusable(who: &str, why: &Unusable, target: &Target) -> String {
    match why {
        Unusable::NothingFits {
            requirement,
            constraint,
            is_unknown,
            near,
            available,
        } => {
            let name = &requirement.name;
            let obstacle = match (near, available) {
                _ if *is_unknown => format!("no index lists {name}"),
                (Some((version, Exclusion::OtherPlatform)), _) => {
                    format!(
                        "{name} {version} has no wheel for Python {} on {}",
                        target.python,
                        target.platform()
                    )
                }
                (Some((version, Exclusion::NeedsPython(range))), _) => {
                    let takes_a_patch = target.python.patch.is_none()
                        && range.contains(&format!("{}.", target.python));
                    let advice = if takes_a_patch {
                        "; to mean a later patch release, name it in `python`"
                    } else {
                        ""
                    };
                    format!(
                        "{name} {version} requires Python {range}, and the target has {}{advice}",
                        target.python
                    )
                }
                (Some((version, exclusion)), _) => excluded(name, version, exclusion),
                (None, Some(_)) if constraint.is_some() => "no release satisfies both".to_owned(),
                (None, Some((oldest, newest))) if oldest == newest => {
                    format!("only {name} {newest} is available for this target")
                }
                (None, Some((oldest, newest))) => {
                    format!("there is no such release; this target has {name} {oldest} to {newest}")
                }
                (None, None) => "there is no such release".to_owned(),
            };
            format!(
                "{who} requires {}{}, but {obstacle}",
                requirement.without_marker(),
                constrained(constraint)
            )
        }
        Unusable::Metadata(reason) => format!("{who} cannot be used: {reason}"),
        Unusable::NeedsBuild => {
            format!(
                "{who} has no wheel for this target, and only a build could tell its dependencies"
            )
        }
        Unusable::LessToCheck => {
            format!("{who} would pass only for lack of the code that other releases have")
        }
        Unusable::UrlDependency(name) => {
            format!(
                "{who} requires {name} from a URL; give {name} a source in the manifest, or list it there to take it from an index"
            )
        }
        Unusable::Accelerator | Unusable::Lesson(_) => format!("{who} cannot be used"),
    }
}

fn hints(refusal: &Refusal, manifest: &Manifest) -> Vec<String> {
    let mut hints = Vec::new();
    let unavailable = || {
        refusal.steps.iter().filter_map(|step| match step {
            Step::Unusable {
                why: Unusable::NothingFits { requirement, .. },
                ..
            } => Some(&requirement.name),
            _ => None,
        })
    };
    let named: BTreeSet<&PackageName> = refusal
        .steps
        .iter()
        .flat_map(subjects)
        .map(|who| &who.name)
        .chain(unavailable())
        .collect();
    hints.extend(
        named
            .iter()
            .filter_map(|name| projects().successor(name.as_str()))
            .map(str::to_owned),
    );

    let wrong_cuda = refusal
        .steps
        .iter()
        .filter(|step| matches!(step, Step::Accelerator { .. }))
        .flat_map(subjects)
        .map(|who| &who.name);
    let in_need: Vec<&PackageName> = wrong_cuda.chain(unavailable()).collect();
    let is_enabled = |name: &str| {
        manifest
            .resolve
            .vendor_indexes
            .iter()
            .any(|enabled| enabled.as_str() == name)
    };
    let would_help = |vendor: &knowledge::Vendor| {
        !vendor.name.ends_with("nightly")
            && in_need
                .iter()
                .any(|name| vendor.route(name.as_str()).is_some())
    };
    if knowledge::vendors()
        .iter()
        .any(|vendor| would_help(vendor) && !is_enabled(&vendor.name))
    {
        let presets = knowledge::vendors()
            .iter()
            .filter(|vendor| would_help(vendor) || is_enabled(&vendor.name))
            .map(|vendor| format!("\"{}\"", vendor.name));
        hints.push(format!(
            "vendors publish more builds; under [{}], set vendor-indexes = [{}]",
            manifest.table("resolve"),
            text::join(presets, ", ")
        ));
    }
    if manifest
        .target_entries()
        .any(|(_, target)| target.base.is_some())
        && !refusal.is_about_binaries()
    {
        hints.push("a package of the base image stays as it is; `stacklock record --without NAME` frees it".to_owned());
    }
    let listing = |part: &Part| {
        manifest
            .flat(DEFAULT, &[part.clone()].into())
            .is_ok_and(|with| {
                refusal.requested().any(|wanted| {
                    with.packages.get(&wanted.name) != manifest.packages.get(&wanted.name)
                })
            })
    };
    if let [first, .., last] = &Vec::from_iter(manifest.parts().into_iter().filter(listing))[..] {
        hints.push(format!("extras and groups are locked together; if {first} and {last} never go together, list them under `conflicts`"));
    }
    let overridden = |name: &PackageName| {
        manifest
            .overrides
            .get(name)
            .map(|specifier| specifier.after(name))
    };
    let required = refusal.steps.iter().filter_map(|step| {
        if let Step::Requires { requirement, .. } = step {
            Some(&requirement.name)
        } else {
            None
        }
    });
    let overrides: BTreeSet<String> = required
        .chain(unavailable())
        .filter_map(overridden)
        .collect();
    hints.extend(overrides.iter().map(|wanted| {
        format!("{wanted} comes from [overrides], in place of what packages declare")
    }));
    if let Some(first) = refusal.unknown_sources().next() {
        hints.push(
            "pass --build-metadata to `stacklock lock` or `add`, which then runs their build code to ask".to_owned(),
        );
        hints.push(format!("or look up each one's dependencies, and declare them:\n  [[{}]]\n  package = \"{}\"\n  requires = [\"...\"]", manifest.table("metadata"), first.name));
    }
    hints.extend(
        refusal
            .findings()
            .filter(|finding| !matches!(finding.problem, Problem::NeedsProject { .. }))
            .max_by_key(|finding| &finding.package.version)
            .map(|finding| waiver(finding, manifest)),
    );
    hints
}

fn waiver(finding: &Finding, manifest: &Manifest) -> String {
    let files = toml_edit::Value::from(glob::Pattern::escape(&finding.library));
    format!(
        "if that {}, waive it:\n  [[{}]]\n  package = \"{}\"\n  files = {files}  # or a glob\n  reason = \"...\"",
        if matches!(finding.problem, Problem::Import(_)) {
            "line never runs"
        } else {
            "library is never loaded"
        },
        manifest.table("waiver"),
        finding.package.name
    )
}
