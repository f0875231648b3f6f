//! What a solve starts from: the pins of the existing lock, or else those of another tool's.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::formats::foreign::{Commit, Pinned, Selection, Supply};
use crate::formats::lock::{Lock, Stored};
use crate::formats::manifest::{Part, Variant};
use crate::model::release::ResolutionMode;
use crate::model::source::PackageSource;
use crate::ops::audit::{NAMES, Subject};
use crate::ops::workspace::Workspace;
use crate::report;
use crate::solve::{Pin, Request};

#[derive(Debug, Clone, Default)]
pub enum Upgrade {
    #[default]
    Nothing,
    Packages(BTreeSet<PackageName>),
    Everything,
}

/// What a solve of one variant begins with. A first lock prefers the pins of another tool's, and has a note on that.
pub fn first_request(
    workspace: &Workspace,
    variant: &Variant,
    stored: &Stored,
    upgrade: &Upgrade,
) -> (Request, Option<String>) {
    let mut request = request(workspace, variant, stored.lock(), upgrade);
    let may_adopt = stored.lock().is_none()
        && !matches!(upgrade, Upgrade::Everything)
        && workspace.manifest.resolve.resolution == ResolutionMode::Highest;
    let note = foreign_lock(workspace).filter(|_| may_adopt).map(|file| {
        let adopted = adopt(workspace, &file, variant, &mut request, upgrade);
        report::adopted_pins(&file, adopted.err())
    });
    (request, note)
}

/// The request for one variant, which prefers what `existing` has locked.
pub fn request(
    workspace: &Workspace,
    variant: &Variant,
    existing: Option<&Lock>,
    upgrade: &Upgrade,
) -> Request {
    let mut request = variant.manifest.request(&variant.target);
    request.builds_metadata |= workspace.builds_metadata;
    request.locks_compilers = true;
    let Some(lock) = existing.filter(|_| !matches!(upgrade, Upgrade::Everything)) else {
        return request;
    };
    // As in uv, pins that were chosen from the other end are no guide.
    if lock.inputs.resolve.resolution != workspace.manifest.resolve.resolution {
        return request;
    }
    // A new or renamed target starts from another's pins.
    let unlikeness =
        |name: &str, machine: &str| (name != variant.target.name, machine != variant.machine);
    let Some(locked) = lock
        .targets
        .iter()
        .min_by_key(|it| unlikeness(it.name.as_str(), it.machine()))
    else {
        return request;
    };
    let named = if let Upgrade::Packages(names) = upgrade {
        names
    } else {
        &BTreeSet::new()
    };
    let in_stack = |name| {
        lock.package(locked, name)
            .map(|it| &it.name)
            .or(request.requirement(name).map(|_| name))
            .cloned()
    };
    let upgraded: BTreeSet<_> = named.iter().filter_map(in_stack).collect();
    let before = lock
        .inputs
        .flat(
            locked.machine(),
            &locked.parts().map(|(part, _)| part).collect(),
        )
        .unwrap_or_default();
    for package in lock
        .packages_for(locked)
        .into_iter()
        .filter(|package| !upgraded.contains(&package.name))
    {
        request.preferences.pins.insert(
            package.name.clone(),
            Pin::of_file(&package.version, &package.filename),
        );
        if let Some((PackageSource::Git { commit, .. }, entry)) =
            package.source.as_ref().zip(before.entry(&package.name))
        {
            workspace.trees.keep(entry, commit);
        }
        if let Some(PackageSource::Archive {
            archive, sha256, ..
        }) = &package.source
        {
            workspace.trees.keep_archive(archive, sha256);
        }
    }
    request.preferences.upgrade = upgraded;
    request
}

/// The lock that the manifest names, or else one that lies beside it.
fn foreign_lock(workspace: &Workspace) -> Option<String> {
    let named = workspace
        .manifest
        .resolve
        .start_from
        .as_ref()
        .map(ToString::to_string);
    // Beside a `stack.toml`, a list of requirements is either its source or its export.
    let counts = |name: &&str| workspace.manifest.derived.from_pyproject || !name.ends_with(".txt");
    named.or_else(|| {
        NAMES
            .into_iter()
            .filter(counts)
            .find(|name| workspace.root.join(name).is_file())
            .map(str::to_owned)
    })
}

/// Prefers the pins of that lock.
fn adopt(
    workspace: &Workspace,
    file: &str,
    variant: &Variant,
    request: &mut Request,
    upgrade: &Upgrade,
) -> Result<()> {
    let (subject, markers) = (
        Subject::find(&workspace.root.join(file))?,
        variant.target.markers()?,
    );
    let pins_with = |part: Option<&Part>| -> Result<Vec<Pinned>> {
        let mut selection = Selection::usual(markers.clone());
        selection.choice.parts.extend(part.cloned());
        Ok(subject.read(&selection)?.pins)
    };
    // That lock may be older than some of the parts.
    let of_parts = variant
        .parts
        .iter()
        .flat_map(|part| pins_with(Some(part)).unwrap_or_default());
    for Pinned {
        name,
        version,
        supply,
        ..
    } in pins_with(None)?.into_iter().chain(of_parts)
    {
        if matches!(upgrade, Upgrade::Packages(names) if names.contains(&name)) {
            continue;
        }
        // The manifest may name another revision by now.
        if let (Supply::Built(Some(Commit { id, of })), Some(entry)) =
            (&supply, variant.manifest.entry(&name))
            && *of == entry.rev
        {
            workspace.trees.keep(entry, id);
        }
        request
            .preferences
            .pins
            .extend(version.map(|version| (name, Pin::of_version(&version))));
    }
    Ok(())
}
