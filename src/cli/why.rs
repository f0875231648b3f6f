//! `stacklock why`

use serde_json::json;

use super::context::{Answer, Context};
use super::selection::SelectionArgs;
use crate::base::error::{Error, Result};
use crate::base::pep::{Requirement, Specifier, Version};
use crate::base::text;
use crate::check::Releases;
use crate::formats::lock::{Lock, LockedPackage, LockedTarget};
use crate::model::knowledge::projects;
use crate::ops::lock::{self as locking, Upgrade};
use crate::ops::workspace::Workspace;
use crate::report::tree::{Edge, Graph};
use crate::report::{self, FindingJson};
use crate::solve::{Floors, Solution, Solver};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock why torch\n  stacklock why torch==2.10.0")]
pub struct Args {
    /// A locked package. With a version: why not that one (exit 1 if it cannot be used)
    #[arg(value_name = "PACKAGE[==VERSION]")]
    package: Requirement,

    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

/// What stands between the lock and another version.
#[derive(serde::Serialize)]
struct Alternative {
    version: Option<Version>,
    possible: bool,
    message: String,
    findings: Vec<FindingJson>,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let Some((workspace, lock)) = context.fresh_lock(args.json)? else {
        return Ok(Answer::No);
    };
    let (target, file) = (
        lock.target(&args.selection.selection())?.0,
        lock.inputs.file_name(),
    );
    let graph = Graph::new(&lock, target);
    let package = lock.package(target, &args.package.name).ok_or_else(|| {
        let near = text::closest(
            args.package.name.as_str(),
            graph.packages.keys().map(|name| name.as_str()),
        );
        let place = if lock.targets.len() > 1 {
            format!(" for target `{}`", target.name)
        } else {
            String::new()
        };
        Error::input(format!("{} is not in stack.lock{place}", args.package.name)).with_hint(
            near.map_or("`stacklock tree` lists what is".to_owned(), |near| {
                format!("did you mean `{near}`?")
            }),
        )
    })?;
    let users: Vec<&Edge<'_>> = graph
        .edges
        .iter()
        .filter(|edge| *edge.to == package.name)
        .collect();
    let requested = lock
        .requirements(target)
        .into_iter()
        .find(|requirement| lock.package(target, &requirement.name) == Some(package));
    if !args.json {
        let user = |edge: &&Edge<'_>| {
            let how = match (edge.declared, edge.links) {
                (Some(specifier), links) => {
                    format!(
                        "requires {}{}",
                        specifier.after(edge.to),
                        if links { ", and links to it" } else { "" }
                    )
                }
                (None, _) => "links to it without declaring it".to_owned(),
            };
            format!(
                "\n  {} {} {how}",
                edge.from, graph.packages[edge.from].version
            )
        };
        let asked = requested
            .as_ref()
            .map(|requirement| format!("\n  {file} asks for {requirement}"))
            .unwrap_or_default();
        context.ui.result(&format!(
            "{} {} is locked because{asked}{}",
            package.name,
            package.version,
            text::join(users.iter().map(user), "")
        ))?;
    }
    let wanted = &args.package.specifier;
    let other = context
        .ui
        .with_progress("Resolving", &workspace.store, None, || {
            alternative(&workspace, &lock, target, package, wanted)
        })?;
    if args.json {
        context.ui.json(&json!({ "ok": wanted.is_any() || other.possible, "name": package.name, "version": package.version, "requested": requested, "needed_by": users, "alternative": other }))?;
    } else {
        context.ui.result(&other.message)?;
    }
    Ok((wanted.is_any() || other.possible).into())
}

/// Tries the named versions, or else the next release, with no requested package or extension older than it is locked.
fn alternative(
    workspace: &Workspace,
    lock: &Lock,
    locked: &LockedTarget,
    package: &LockedPackage,
    wanted: &Specifier,
) -> Result<Alternative> {
    let name = &package.name;
    let plainly = |version, possible, message| {
        Ok(Alternative {
            version,
            possible,
            message,
            findings: Vec::new(),
        })
    };
    if !wanted.is_any() && wanted.contains(&package.version) {
        return plainly(
            Some(package.version.clone()),
            true,
            "That is the locked version.".to_owned(),
        );
    }
    if let Some(source) = &package.source {
        return plainly(
            None,
            false,
            format!("It comes from {source}, so there is no other to choose."),
        );
    }
    let variant = workspace
        .variants()?
        .into_iter()
        .find(|variant| variant.target.name == locked.name.as_str());
    let variant = variant.ok_or_else(|| Error::input("the manifest lacks the lock's target"))?;
    let (target, mut request) = (
        &variant.target,
        locking::request(
            workspace,
            &variant,
            Some(lock),
            &Upgrade::Packages([name.clone()].into()),
        ),
    );
    let catalog = workspace.catalog_for(&variant, &mut request)?;
    let (listing, newer) = (
        catalog.listing(name)?,
        Specifier::newer_than(&package.version),
    );
    let releases = || {
        listing
            .candidates
            .iter()
            .filter(|candidate| candidate.file.is_wheel() || wanted.is_pin())
            .map(|candidate| (&candidate.version, candidate.file.is_yanked))
    };
    let version = if wanted.is_any() {
        let next = releases().filter(|(version, is_yanked)| {
            newer.contains(version)
                && !is_yanked
                && (!version.any_prerelease() || request.preferences.allow_all_prereleases)
        });
        next.min_by_key(|(version, _)| {
            request
                .requirement(name)
                .is_some_and(|own| !own.specifier.contains(version))
        })
    } else {
        releases().rfind(|(version, _)| wanted.contains(version))
    };
    let Some(version) = version.map(|(version, _)| version.clone()) else {
        return plainly(
            None,
            false,
            if wanted.is_any() {
                "It is the newest release for this target.".to_owned()
            } else {
                format!("No wheel of {} fits this target.", wanted.after(name))
            },
        );
    };
    let own_limits = [
        request
            .requirement(name)
            .map(|requirement| &requirement.specifier),
        request.constraints.get(name),
    ];
    let limit = own_limits
        .into_iter()
        .flatten()
        .find(|limit| !limit.contains(&version))
        .map(|limit| {
            format!(
                "\n  {} allows only {}",
                lock.inputs.file_name(),
                limit.after(name)
            )
        });
    // The manifest's own limit is told, and set aside to see whether anything else is in the way.
    request.constraints.remove(name);
    request
        .requirements
        .iter_mut()
        .filter(|requirement| requirement.name == *name)
        .for_each(|requirement| requirement.specifier = Specifier::default());
    let mut solver = Solver::new(&catalog);
    let current = |other: &_| {
        lock.package(locked, other)
            .map(|package| package.version.clone())
    };
    let is_extension = |package: &&LockedPackage| {
        !package.links.is_empty() && !projects().is_provider(package.name.as_str())
    };
    let kept = lock
        .requested(locked)
        .into_iter()
        .chain(lock.packages_for(locked).into_iter().filter(is_extension));
    let floors: Floors = kept
        .map(|package| (package.name.clone(), package.version.clone()))
        .collect();
    let specifier = if wanted.is_pin() {
        wanted.clone()
    } else {
        Specifier::release_of(&version)
    };
    let moves = |solution: &Solution| {
        let moved = floors
            .keys()
            .filter(|other| *other != name)
            .filter_map(|other| solution.get(other));
        let moved =
            moved.filter(|chosen| current(chosen.name()).as_ref() != Some(chosen.version()));
        text::join(
            moved.map(|chosen| format!("{} {}", chosen.name(), chosen.version())),
            " and ",
        )
    };
    match (
        solver.solve_instead(&request, &floors, name, specifier.clone())?,
        limit,
    ) {
        (Ok(solution), None) => plainly(
            Some(version.clone()),
            true,
            if !moves(&solution).is_empty() {
                format!(
                    "{name} {version} would link too, together with {}",
                    moves(&solution)
                )
            } else if version > package.version && !version.any_prerelease() {
                format!(
                    "{name} {version} would link too; the lock keeps its pins until `stacklock lock --upgrade-package {name}`"
                )
            } else {
                format!(
                    "{name} {version} would link too; to use it, ask for it in {}",
                    lock.inputs.file_name()
                )
            },
        ),
        (Ok(_), Some(limit)) => plainly(
            Some(version.clone()),
            false,
            format!("{name} {version} would link, but{limit}"),
        ),
        (Err(refusal), limit) => {
            let freed = limit
                .is_none()
                .then(|| solver.solve_instead(&request, &Floors::new(), name, specifier));
            let moves = freed
                .transpose()?
                .and_then(Result::ok)
                .map(|solution| moves(&solution));
            let verdict = match &moves {
                Some(moves) => {
                    format!("can be used only with other changes, such as {moves}, because")
                }
                None => format!("cannot be used because{}", limit.unwrap_or_default()),
            };
            let message = format!(
                "{name} {version} {verdict}\n{}",
                report::indent(&report::explain(&refusal, target), 2)
            );
            Ok(Alternative {
                version: Some(version),
                possible: moves.is_some(),
                message,
                findings: refusal.findings().map(Into::into).collect(),
            })
        }
    }
}
