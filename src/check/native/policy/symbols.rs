//! Who should have defined an import that the loader could not bind.

use crate::base::text;
use crate::check::native::loader::ObjectId;
use crate::check::native::plan::{LibraryId, Loading, StackIndex, Supply};
use crate::model::facts::{Import, SymbolKey};
use crate::model::knowledge::{Owner, outermost_namespace};
use crate::stack::PackageId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The library that would have it is missing, and is reported in its place.
    MissingLibrary,
    /// Only these other series of Python have it.
    OtherPython(&'static [&'static str]),
    Driver,
    Host,
    Sibling,
    Unread,
    AbsentOwner(Owner),
    /// The rest should have it, and do not.
    Package(PackageId),
    HostFile(ObjectId),
    Unknown,
}

pub fn source(
    stack: &StackIndex<'_>,
    loading: &Loading,
    object: ObjectId,
    import: &Import,
) -> Source {
    let (knowledge, name) = (stack.context.knowledge, import.name.as_str());
    if let Some(file) = loading.process.versioning_file(object, import) {
        return file
            .object()
            .map_or(Source::MissingLibrary, |file| holder(loading, file));
    }
    if let Some(having) = knowledge.system.pythons_with(name, &stack.python_series) {
        let brings_its_python = loading
            .needs
            .iter()
            .any(|need| need.soname.starts_with("libpython"));
        return if brings_its_python {
            Source::Host
        } else {
            Source::OtherPython(having)
        };
    }
    match (
        in_place_of_a_definer(stack, loading, name),
        knowledge.projects.owner_of_symbol(name),
    ) {
        (Some(taken), _) => holder(loading, taken),
        (None, Some(owner)) => of_owned(stack, loading, name, owner),
        (None, None) => of_ownerless(stack, loading, name),
    }
}

fn holder(loading: &Loading, object: ObjectId) -> Source {
    loading
        .library(object)
        .map_or(Source::HostFile(object), |id| Source::Package(id.package))
}

/// The library that the loader took for a soname, where a wheel's copy has the symbol.
fn in_place_of_a_definer(
    stack: &StackIndex<'_>,
    loading: &Loading,
    symbol: &str,
) -> Option<ObjectId> {
    let key = SymbolKey::new(symbol);
    loading.libraries.iter().find_map(|&(object, id)| {
        let contents = &stack.wheel(id).contents;
        loading.process.needs(object).find_map(|(soname, found)| {
            let taken = found.object()?;
            let own = contents.find(soname, id.at).map(|at| contents.library(at));
            let offered = || {
                let offer = stack
                    .any_offer(soname)
                    .filter(|_| loading.library(taken).is_none())?;
                Some(stack.wheel(offer).contents.library(offer.at))
            };
            own.or_else(offered)?
                .exports
                .defines(key, None)
                .then_some(taken)
        })
    })
}

fn of_owned(stack: &StackIndex<'_>, loading: &Loading, symbol: &str, owner: Owner) -> Source {
    let projects = &stack.context.knowledge.projects;
    let claims =
        |soname: &str| projects.owner_of_soname(soname).is_none() && is_named_after(symbol, soname);
    let needs = || loading.needs.iter();
    let need = needs().find(|need| claims(&need.soname)).or_else(|| {
        let of_owner = needs().filter(|need| projects.owner_of_soname(&need.soname) == Some(owner));
        of_owner.min_by_key(|need| {
            matches!(
                need.supply,
                Supply::Wheel(_) | Supply::Unloaded(_) | Supply::Machine(_)
            )
        })
    });
    match need.map(|need| (need, &need.supply)) {
        Some((_, Supply::Wheel(id) | Supply::Unloaded(id))) => Source::Package(id.package),
        Some((need, Supply::Machine(_))) => {
            let found = loading
                .process
                .needs(need.object)
                .find(|(soname, _)| *soname == need.soname);
            found
                .and_then(|(_, found)| found.object())
                .map_or(Source::Host, Source::HostFile)
        }
        Some((_, Supply::Host)) => Source::Host,
        Some((_, Supply::Unread)) => Source::Unread,
        Some(_) => Source::MissingLibrary,
        None => match stack.providers(owner).first() {
            Some(provider) => Source::Package(*provider),
            None if owner.is_framework() => Source::AbsentOwner(owner),
            // NCCL is also built into other projects' libraries.
            None => awaited(loading).unwrap_or_else(|| {
                let other = loading
                    .other_packages()
                    .find(|id| stack.as_owner(*id).is_none_or(Owner::is_framework));
                other.map_or(Source::AbsentOwner(owner), Source::Package)
            }),
        },
    }
}

/// A library that a wheel is yet to supply may define anything.
fn awaited(loading: &Loading) -> Option<Source> {
    loading.needs.iter().find_map(|need| match need.supply {
        Supply::AbsentProject(_) | Supply::NotShipped(_) => Some(Source::MissingLibrary),
        Supply::Unread => Some(Source::Unread),
        _ => None,
    })
}

fn of_ownerless(stack: &StackIndex<'_>, loading: &Loading, symbol: &str) -> Source {
    let is_driver_function = symbol
        .strip_prefix("cu")
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()));
    if is_driver_function
        && loading
            .host_sonames()
            .any(|soname| soname == "libcuda.so.1")
    {
        return Source::Driver;
    }
    if let Some(source) = awaited(loading) {
        return source;
    }
    if stack
        .wheel(loading.root)
        .has_sibling_with(loading.root.at, symbol)
    {
        return Source::Sibling;
    }
    // A known provider's symbols mostly have an owner, so any other package is the likelier source.
    let has_stranger = loading
        .other_packages()
        .any(|id| stack.as_owner(id).is_none());
    if loading
        .host_sonames()
        .any(|soname| !has_stranger || stack.context.knowledge.system.may_export(soname, symbol))
    {
        return Source::Host;
    }
    likeliest(stack, loading, symbol).map_or(Source::Unknown, Source::Package)
}

/// The package in scope that exports names most like this one: of its namespace, or with its first word.
fn likeliest(stack: &StackIndex<'_>, loading: &Loading, symbol: &str) -> Option<PackageId> {
    let mut others: Vec<_> = loading
        .libraries
        .iter()
        .map(|(_, id)| *id)
        .filter(|id| id.package != loading.root.package)
        .collect();
    others.sort_by_key(|id| {
        stack
            .as_owner(id.package)
            .map(|owner| !owner.is_framework())
    });
    let first = others.first()?.package;
    let start = match outermost_namespace(symbol) {
        Some(namespace) => format!("N{}{namespace}", namespace.len()),
        None => symbol
            .chars()
            .take(symbol.find('_').unwrap_or(0).max(4))
            .collect(),
    };
    others.retain(|id| stack.as_owner(id.package).is_none_or(Owner::is_framework));
    if others.iter().all(|id| id.package == first) {
        return Some(first);
    }
    let has_kin = |id: &&LibraryId| {
        !stack
            .wheel(**id)
            .contents
            .library(id.at)
            .exports
            .containing(&start)
            .is_empty()
    };
    Some(others.iter().find(has_kin).map_or(first, |id| id.package))
}

/// Whether a library claims a part of a namespace by its name, as `libnccl_ep.so.0` claims `ncclEpCombine`.
fn is_named_after(symbol: &str, soname: &str) -> bool {
    let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let name = text::stem(soname).trim_start_matches("lib");
    name.len() > 4 && letters(symbol).starts_with(&letters(name))
}
