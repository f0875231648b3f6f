//! A walk from where a user would begin, and the question to one package whether it has what is wanted.

use std::collections::BTreeSet;

use super::machine::{Machine, Mode, State};
use super::names::Lookup;
use super::need::{Presence, Walk};
use super::site::{Found, Site};
use crate::base::error::Result;
use crate::base::{limits, text};
use crate::check::abi;
use crate::check::abi::has_numpy_2;
use crate::model::family::Family;
use crate::model::imports::{Starts, Want};
use crate::model::python::Text;
use crate::stack::PackageId;

pub fn walk(site: &Site<'_>, starts: &Starts) -> Result<Walk> {
    let mut machine = Machine::new(site);
    let mut shells = Vec::new();
    for id in starts
        .packages
        .iter()
        .filter_map(|name| site.named(name.as_str()))
    {
        let package = site.package(id);
        if let Some(module) = package.facts.main_module(package.name.as_str()) {
            machine.import(&module);
        }
        let has_imports = machine.walk.uses.iter().any(|(user, _)| *user == id)
            || machine
                .walk
                .needs
                .iter()
                .any(|need| need.consumer == Some(id));
        shells.extend(
            package
                .code
                .as_ref()
                .filter(|_| !has_imports)
                .map(|code| (package, code)),
        );
    }
    // So far it has only the packages that the walk began with.
    machine.walk.named_by_user.clear();
    for module in &starts.modules {
        machine.import(module);
    }
    // From here on, a package whose modules were not read would pass for one that does nothing.
    if (site.is_called_off)() {
        return Ok(Walk::default());
    }
    machine.is_optional = true;
    let named_in_manifest = machine.walk.named_by_user.clone();
    // A package whose own import does next to nothing may be there for its programs, or its generated code.
    for (package, code) in shells {
        let generated = package
            .facts
            .files
            .iter()
            .find(|file| file.path.ends_with("_pb2.py"));
        let generated = generated.map(|file| file.path.trim_end_matches(".py").replace('/', "."));
        code.scripts()?
            .iter()
            .chain(&generated)
            .for_each(|module| drop(machine.import(module)));
    }
    machine.walk.named_by_user = named_in_manifest;
    for own in starts.sources.iter() {
        let id = machine.add_module(&own.path, Found::Opaque(None));
        (machine.modules[id.0].own_path, machine.modules[id.0].source) =
            (Some(own.path.as_str()), Some(own.module.clone()));
        machine.neighbours = own.neighbours.clone();
        machine.load(id, Mode::Certain);
    }
    // These may skip some of their subpackages, or pass over a failure.
    while let Some(package) = machine.self_loading.pop() {
        machine.import_subpackages(package);
    }
    let imported = machine
        .modules
        .iter()
        .filter(|module| module.state == State::Done)
        .filter_map(|module| module.owner())
        .collect();
    let of_builds = if site.is_partial {
        Vec::new()
    } else {
        abi::needs_of_builds(&mut machine, &imported)?
    };
    machine.walk.needs.extend(of_builds);
    let mut walk = std::mem::take(&mut machine.walk);
    let ran = machine
        .modules
        .iter()
        .filter(|module| module.state != State::Skimmed)
        .filter_map(|module| module.source.as_ref());
    let patched: BTreeSet<&str> = ran
        .flat_map(|source| &source.dynamic_features.patches)
        .map(Text::as_str)
        .collect();
    walk.needs.retain(|need| match &need.want {
        Want::Name { name, .. } => !patched.contains(name.as_str()),
        Want::Module { module } => !patched.contains(module.rsplit('.').next().unwrap_or_default()),
        _ => true,
    });
    if let Some((owner, module)) = machine
        .modules
        .iter()
        .rev()
        .find_map(|it| Some((it.owner()?, it)))
        .filter(|_| machine.steps > limits::PYTHON_STEPS)
    {
        walk.unread.push((
            owner,
            module.path().to_owned(),
            "the walk had taken too many steps".to_owned(),
        ));
    }
    machine.unless_it_failed(walk)
}

/// The compiled modules that a package loads when it is imported, or when its module for this kind of GPU is.
pub fn extensions_at_import(site: &Site<'_>, family: Option<Family>) -> Result<BTreeSet<String>> {
    let (mut machine, package) = (Machine::new(site), site.package(PackageId(0)));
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
        machine.import(&module);
    }
    let loaded = machine.modules.iter().filter(|module| {
        module.state == State::Done && matches!(module.found, Found::Extension(..))
    });
    machine.unless_it_failed(loaded.map(|module| module.path().to_owned()).collect())
}

/// Asks a site of one package. It reads a module or two, and follows no import.
pub struct Probe<'a>(Machine<'a>);

impl<'a> Probe<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        Self(Machine::new(site))
    }

    pub fn ask(&mut self, want: &Want) -> Result<Presence> {
        let (machine, package) = (&mut self.0, PackageId(0));
        let lacks = |is_lacking| {
            if is_lacking {
                Presence::Absent
            } else {
                Presence::Named
            }
        };
        let presence = match want {
            Want::NumPy1 => lacks(has_numpy_2(&machine.site.package(package).facts)),
            Want::OtherVersion { refused } => {
                lacks(refused.contains(&machine.site.package(package).version))
            }
            Want::Header(assertion) => {
                abi::has_assertion(machine.site.package(package), assertion)?
            }
            Want::CythonFunction { module, name } => {
                abi::has_function(machine.site.package(package), module, name)?
            }
            Want::SameCuda { .. } | Want::Compiler { .. } => Presence::Perhaps,
            Want::Module { module } => self.has_module(module),
            Want::Name { module, name } => match machine.module(module) {
                Some(id) => match machine.look_up(id, name, true) {
                    Lookup::Bound(_) | Lookup::Lazy(_) => Presence::Named,
                    Lookup::Submodule(_) => Presence::Submodule,
                    Lookup::Perhaps => Presence::Perhaps,
                    Lookup::Open => Presence::Open,
                    Lookup::Absent => Presence::Absent,
                },
                // What is a module in one release may be some object in another.
                None => match module.rsplit_once('.').map(|(module, name)| Want::Name {
                    module: module.to_owned(),
                    name: name.to_owned(),
                }) {
                    Some(outer) if self.ask(&outer)? != Presence::Absent => Presence::Perhaps,
                    _ => self.has_module(module),
                },
            },
        };
        self.0.unless_it_failed(presence)
    }

    fn has_module(&mut self, module: &str) -> Presence {
        match self.0.site.find(module) {
            Some(Found::Opaque(_)) => Presence::Perhaps,
            Some(_) => Presence::Submodule,
            None if self.0.may_make_submodules(module)
                || self.0.site.may_uncover(text::stem(module), None) =>
            {
                Presence::Perhaps
            }
            None => Presence::Absent,
        }
    }

    pub fn names_in(&mut self, module: &str) -> BTreeSet<Text> {
        self.0
            .module(module)
            .map(|id| self.0.names_of(id))
            .unwrap_or_default()
    }
}
