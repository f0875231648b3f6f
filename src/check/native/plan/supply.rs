//! Who is taken to load a library that is on no search path.

use super::index::{Context, LibraryId, StackIndex};
use crate::base::pep::{PackageName, package_name};
use crate::base::text;
use crate::model::knowledge::Owner;
use crate::stack::{Lack, PackageId};

#[derive(Clone, PartialEq)]
pub enum Supply {
    /// The loader finds it, or its package loads it first.
    Wheel(LibraryId),
    /// A wheel has it, and nothing is known to load it.
    Unloaded(LibraryId),
    /// A real machine has it at this path.
    Machine(String),
    System,
    /// No wheel is expected to have it.
    Host,
    /// A package or a file that was not read may have it.
    Unread,
    AbsentProject(PackageName),
    NotShipped(PackageId),
}

impl Supply {
    pub fn library(&self) -> Option<LibraryId> {
        if let Self::Wheel(id) | Self::Unloaded(id) = self {
            Some(*id)
        } else {
            None
        }
    }
}

/// For a soname that the loader did not find on a search path.
pub fn supply(stack: &StackIndex<'_>, from: LibraryId, soname: &str) -> Supply {
    match expected_supply(stack, from, soname) {
        Supply::Wheel(copy) if is_stranded(stack, copy, soname) => Supply::Unloaded(copy),
        Supply::Host | Supply::NotShipped(_) if stack.has_unreadable(soname) => Supply::Unread,
        other => other,
    }
}

fn expected_supply(stack: &StackIndex<'_>, from: LibraryId, soname: &str) -> Supply {
    let Context {
        knowledge, host, ..
    } = stack.context;
    if knowledge.system.is_system_library(soname) {
        return host
            .system_path(soname)
            .map_or(Supply::System, Supply::Machine);
    }
    if let Some(at) = stack.wheel(from).contents.find(soname, from.at) {
        return Supply::Wheel(LibraryId { at, ..from });
    }
    if let Some(path) = host.system_path(soname) {
        return Supply::Machine(path);
    }
    if knowledge.system.is_driver_library(soname) {
        return Supply::Host;
    }
    match knowledge.projects.owner_of_soname(soname) {
        Some(owner) => from_owner(stack, from, soname, owner),
        None => from_dependencies(stack, from, soname),
    }
}

/// A framework loads its own libraries. NVIDIA's wheels load nothing, but a framework may carry theirs.
fn from_owner(stack: &StackIndex<'_>, from: LibraryId, soname: &str, owner: Owner) -> Supply {
    let (providers, frameworks) = (stack.providers(owner), stack.frameworks_for(from));
    let offer = |packages: &[PackageId]| {
        packages
            .iter()
            .find_map(|package| stack.offer(*package, soname))
    };
    if let Some(id) = offer(&providers) {
        return if owner.is_framework() {
            Supply::Wheel(id)
        } else {
            Supply::Unloaded(id)
        };
    }
    if providers
        .iter()
        .chain(&frameworks)
        .any(|package| !stack.is_read(*package))
    {
        return Supply::Unread;
    }
    if let Some(carried) = offer(&frameworks) {
        return Supply::Wheel(carried);
    }
    let projects = &stack.context.knowledge.projects;
    let major = projects
        .cuda_major_of(soname)
        .or(stack.context.accelerator.cuda_major());
    match projects
        .project_of(owner, major)
        .and_then(|project| package_name(&project).ok())
    {
        Some(project) => stack
            .named(project.as_str())
            .map_or(Supply::AbsentProject(project), Supply::NotShipped),
        None => Supply::Host,
    }
}

/// A dependency loads its own libraries. An unrelated package's are its own too, unless the operating system has such a library.
fn from_dependencies(stack: &StackIndex<'_>, from: LibraryId, soname: &str) -> Supply {
    let dependencies = stack
        .dependencies(from.package)
        .iter()
        .map(|dependency| dependency.package);
    let related: Vec<PackageId> = stack
        .frameworks_for(from)
        .into_iter()
        .chain(dependencies)
        .collect();
    let searched = stack.wheel(from).contents.searched_by(from.at);
    if let Some(id) = related
        .iter()
        .find_map(|package| stack.offer(*package, soname))
    {
        return if has_moved(stack, from, id) {
            Supply::Unloaded(id)
        } else {
            Supply::Wheel(id)
        };
    }
    if let Some(id) = stack
        .any_offer(soname)
        .filter(|_| !stack.context.knowledge.system.is_known_host_library(soname))
    {
        let is_named_after_it =
            text::stem(soname).contains(&stack.name(id.package).as_str().replace('-', "_"));
        return if is_named_after_it {
            Supply::Wheel(id)
        } else {
            Supply::Unloaded(id)
        };
    }
    let is_nvidias = |package: PackageId| matches!(stack.as_owner(package), Some(Owner::Cuda(_)));
    if related
        .iter()
        .any(|package| !stack.is_read(*package) && !is_nvidias(*package))
    {
        return Supply::Unread;
    }
    let should_have_it = |package: &PackageId| {
        let name = stack.name(*package);
        let lack = stack
            .analysis(*package)
            .and_then(|wheel| wheel.contents.in_place_of(soname, &searched));
        lack == Some(Lack::OtherHash)
            || lack == Some(Lack::OtherNumber) && stack.packages[from.package].declares(name)
            || stack
                .context
                .witnessed
                .contains(&(soname.to_owned(), name.clone()))
    };
    match related.into_iter().find(should_have_it) {
        Some(package) => Supply::NotShipped(package),
        None if stack.context.host.is_known_to_lack(soname) => stack
            .any_offer(soname)
            .map_or(Supply::Host, Supply::Unloaded),
        None => Supply::Host,
    }
}

/// Whether `from` counts on the loader to find an unloaded library. Otherwise some Python code may load it by path.
pub fn is_out_of_reach(
    stack: &StackIndex<'_>,
    from: LibraryId,
    library: LibraryId,
    soname: &str,
) -> bool {
    if is_stranded(stack, library, soname) {
        return true;
    }
    let contents = &stack.wheel(library).contents;
    let mut modules = contents.profiles.iter().filter(|profile| profile.is_module);
    has_moved(stack, from, library) && !modules.any(|module| module.reach[library.at])
}

/// Whether `from` looks for `library` in another folder of that package, and so does not count on the package to load it.
fn has_moved(stack: &StackIndex<'_>, from: LibraryId, library: LibraryId) -> bool {
    let top_folder = stack.path(library).split('/').next();
    if stack.as_owner(library.package).is_some() || stack.path(from).split('/').next() == top_folder
    {
        return false;
    }
    let searched = stack.wheel(from).contents.searched_by(from.at);
    searched
        .iter()
        .any(|folder| folder.split('/').nth(1) == top_folder)
}

/// Copies in `NAME.libs` are there for the loader to find, and no search path of the wheel leads to this one.
fn is_stranded(stack: &StackIndex<'_>, copy: LibraryId, soname: &str) -> bool {
    let folder = text::folder(stack.path(copy));
    if !folder.ends_with(".libs") || stack.context.host.system_path(soname).is_some() {
        return false;
    }
    let contents = &stack.wheel(copy).contents;
    let outside = contents
        .usable()
        .filter(|at| text::folder(contents.path(*at)) != folder);
    !outside
        .flat_map(|at| contents.searched_by(at))
        .any(|searched| searched.ends_with(text::file_name(folder)))
}
