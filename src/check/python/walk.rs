//! A walk from where a user would begin.

use std::collections::BTreeSet;

use super::need::Walk;
use super::own::{self, OwnModules};
use super::site::{Found, Site};
use super::value::Value;
use super::walker::{Loaded, State, Walker};
use crate::base::error::Result;
use crate::base::limits;
use crate::check::abi;
use crate::model::family::Family;
use crate::model::imports::{Starts, Want};
use crate::model::python::Text;
use crate::stack::PackageId;

pub fn walk(site: &Site<'_>, starts: &Starts) -> Result<Walk> {
    let own_sources = starts.own.sources()?;
    let mut walker = Walker::new(site);
    walker.own = OwnModules::new(&starts.own, &own_sources);
    let requested = Vec::from_iter(
        starts
            .packages
            .iter()
            .filter_map(|it| site.named(it.as_str())),
    );
    for &id in &requested {
        let package = site.package(id);
        if let Some(module) = package.facts.main_module(package.name.as_str()) {
            walker.import(&module);
        }
    }
    let shells = Vec::from_iter(
        requested
            .into_iter()
            .filter(|id| !has_imports(&walker, *id)),
    );
    // So far it has only the packages that the walk began with.
    walker.walk.named_by_user.clear();
    for module in &starts.modules {
        walker.import(module);
    }
    for source in own_sources.iter().filter(|it| it.is_a_start) {
        walker.import(&own::name_of(&source.path));
    }
    walker.finish_work();
    // From here on, a package whose modules were not read would pass for one that does nothing.
    if (site.is_called_off)() {
        return Ok(Walk::default());
    }

    walker.is_aside = true;
    let named_by_user = walker.walk.named_by_user.clone();
    for id in shells {
        import_programs(&mut walker, id)?;
    }
    // These may skip some of their subpackages, or pass over a failure.
    while let Some(package) = walker.self_loading.pop() {
        walker.import_subpackages(package);
    }
    walker.walk.named_by_user = named_by_user;
    if !site.is_partial {
        let mut imported = BTreeSet::from_iter(walker.walk.uses.iter().map(|(_, used)| *used));
        imported.extend(&walker.walk.named_by_user);
        imported.extend(
            starts
                .packages
                .iter()
                .filter_map(|it| site.named(it.as_str())),
        );
        let of_builds = abi::needs_of_builds(&mut walker, &imported)?;
        walker.walk.needs.extend(of_builds);
    }
    let mut walk = std::mem::take(&mut walker.walk);
    drop_what_is_patched_in(&walker, &mut walk);
    note_limits(&walker, &mut walk);
    for file in &starts.own.files {
        let gap = file.gap().map(|it| (None, file.path.clone(), it.clone()));
        walk.unread.extend(gap);
    }
    walker.unless_it_failed(walk)
}

fn has_imports(walker: &Walker<'_>, id: PackageId) -> bool {
    walker.walk.uses.iter().any(|(user, _)| *user == id)
        || walker.walk.needs.iter().any(|it| it.consumer == Some(id))
}

/// A package whose own import does next to nothing may be there for its programs, or its generated code.
fn import_programs(walker: &mut Walker<'_>, id: PackageId) -> Result<()> {
    let package = walker.site.package(id);
    let Some(code) = &package.code else {
        return Ok(());
    };
    let generated = package
        .facts
        .files
        .iter()
        .find(|file| file.path.ends_with("_pb2.py"));
    let generated = generated.map(|file| file.path.trim_end_matches(".py").replace('/', "."));
    for module in code.scripts()?.iter().chain(&generated) {
        walker.import(module);
    }
    Ok(())
}

/// Code that has run may have put a name back, as with `np.float = float`.
fn drop_what_is_patched_in(walker: &Walker<'_>, walk: &mut Walk) {
    let mut patches = BTreeSet::new();
    let mut own_patches = BTreeSet::new();
    let mut aliases = BTreeSet::new();
    let mut filled = BTreeSet::new();
    for module in walker
        .modules
        .iter()
        .filter(|it| it.state != State::Skimmed)
    {
        if let Some(source) = &module.source {
            let names = source.dynamic_features.patches.iter().map(Text::as_str);
            match module.owner() {
                Some(owner) if patches_only_its_package(walker, module) => {
                    own_patches.extend(names.map(|name| (owner, name)));
                }
                _ => patches.extend(names),
            }
            aliases.extend(source.dynamic_features.aliases.iter().map(Text::as_str));
            filled.extend(filled_by(walker, module));
        }
    }
    walk.needs.retain(|need| {
        if let Want::Name { module, .. } = &need.want
            && filled.contains(module.as_str())
        {
            return false;
        }
        let Some(path) = need.want.path() else {
            return true;
        };
        let name = path.rsplit('.').next().unwrap_or_default();
        let is_module = matches!(need.want, Want::Module { .. } | Want::Standard { .. });
        let mut providers = need.providers.iter();
        let is_patched =
            patches.contains(name) || providers.any(|it| own_patches.contains(&(*it, name)));
        !(is_patched || is_module && aliases.contains(name))
    });
}

/// Whether all that a module sets names on is known to be a module or a class of its own package.
fn patches_only_its_package(walker: &Walker<'_>, patcher: &Loaded<'_>) -> bool {
    let sources = patcher.source.iter();
    let mut bases = sources.flat_map(|source| &source.dynamic_features.patched);
    bases.all(|base| match patcher.bound.names.get(base) {
        Some(Value::Module(id)) => walker.modules[id.0].owner() == patcher.owner(),
        Some(Value::Class(class)) => walker.owner_of(class.place) == patcher.owner(),
        _ => false,
    })
}

/// The modules of its own package into which a module puts names that it computes, as with `setattr(warp, key, builtin)`.
fn filled_by<'w>(walker: &'w Walker<'_>, filler: &Loaded<'_>) -> Vec<&'w str> {
    let mut filled = Vec::new();
    let sources = filler.source.iter();
    for name in sources.flat_map(|source| &source.dynamic_features.filled) {
        if let Some(Value::Module(id)) = filler.bound.names.get(name)
            && walker.modules[id.0].owner() == filler.owner()
        {
            filled.push(walker.modules[id.0].name.as_str());
        }
    }
    filled
}

fn note_limits(walker: &Walker<'_>, walk: &mut Walk) {
    let mut modules = walker.modules.iter().rev();
    let module = if walker.steps > limits::PYTHON_STEPS {
        modules.find(|module| module.owner().is_some())
    } else {
        walker.work.cut_off.map(|id| &walker.modules[id.0])
    };
    if let Some(module) = module
        && let Some(owner) = module.owner()
    {
        let reason = "the walk had taken too many steps".to_owned();
        walk.unread
            .push((Some(owner), module.path().to_owned(), reason));
    }
}

/// The compiled modules that a package loads when it is imported, or when its module for this kind of GPU is.
pub fn extensions_at_import(site: &Site<'_>, family: Option<Family>) -> Result<BTreeSet<String>> {
    let (mut walker, package) = (Walker::new(site), site.package(PackageId(0)));
    let for_gpu = family.map(|family| format!("/{}.py", family.to_string().to_lowercase()));
    let for_gpu = package
        .facts
        .files
        .iter()
        .filter(|file| for_gpu.as_ref().is_some_and(|end| file.path.ends_with(end)));
    let for_gpu = for_gpu.map(|file| file.path.trim_end_matches(".py").replace('/', "."));
    for module in package
        .facts
        .main_module(package.name.as_str())
        .into_iter()
        .chain(for_gpu)
    {
        walker.import(&module);
    }
    let loaded = walker.modules.iter().filter(|module| {
        module.state == State::Done && matches!(module.found, Found::Extension(..))
    });
    walker.unless_it_failed(loaded.map(|module| module.path().to_owned()).collect())
}
