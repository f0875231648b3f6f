//! Whether a module has a name. In doubt it has: only a name that is plainly not there is a suspicion.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::text;
use crate::check::python::flow::Mode;
use crate::check::python::site::Found;
use crate::check::python::value::{ModuleId, Value};
use crate::check::python::walker::{State, Walker};
use crate::model::python::{Expression, Module, Text};
use crate::stack::PackageId;

const LARGEST_EXTENSION: u64 = 4 << 20;
const LONGEST_CHAIN_OF_ALIASES: usize = 16;

pub enum Lookup {
    Bound(Value),
    Submodule(ModuleId),
    /// It is served on demand, and perhaps known from where.
    Lazy(Value),
    Perhaps,
    Open,
    /// The module serves names on demand, and shows nothing of this one.
    Unlisted,
    Absent,
}

pub(super) struct Search<'n> {
    pub name: &'n str,
    pub is_thorough: bool,
    seen: BTreeSet<usize>,
    /// Whether to read the binaries that `import *` leads to.
    reads_binaries: bool,
    /// Whether a module on the way may make any name, so that no binary could settle it.
    is_open_anyway: bool,
}

impl<'n> Search<'n> {
    fn new(name: &'n str, is_thorough: bool) -> Self {
        Self {
            name,
            is_thorough,
            seen: BTreeSet::new(),
            reads_binaries: false,
            is_open_anyway: false,
        }
    }
}

impl Walker<'_> {
    /// Unless `is_thorough`, only the likeliest parts of a large lazy module are read.
    pub fn look_up(&mut self, id: ModuleId, name: &str, is_thorough: bool) -> Lookup {
        let mut search = Search::new(name, is_thorough);
        let found = self.search(id, &mut search);
        if !matches!(found, Lookup::Open) || search.is_open_anyway || !self.reads_binaries() {
            return found;
        }
        let mut search = Search::new(name, is_thorough);
        search.reads_binaries = true;
        match self.search(id, &mut search) {
            Lookup::Absent => Lookup::Absent,
            _ => found,
        }
    }

    /// For a bare name in a module that does not bind it itself.
    pub fn look_up_in_stars(&mut self, id: ModuleId, name: &str) -> Lookup {
        let stars = self.modules[id.0].bound.stars.clone();
        self.search_stars(stars, &mut Search::new(name, false), false)
    }

    /// What `from star import *` brings under a name.
    pub fn look_up_in_star(&mut self, star: ModuleId, name: &str) -> Lookup {
        self.search_stars(vec![Some(star)], &mut Search::new(name, false), false)
    }

    /// That is worth it only for a name that is sure to be used.
    fn reads_binaries(&self) -> bool {
        self.is_checking() && self.mode() == Mode::Runs && !self.caught.is_any()
    }

    fn search(&mut self, id: ModuleId, search: &mut Search<'_>) -> Lookup {
        let name = search.name;
        self.skim(id);
        let module = &self.modules[id.0];
        if module.may_change(name) {
            return Lookup::Bound(Value::Unknown);
        }
        if let Some(value) = module.bound.names.get(name) {
            return Lookup::Bound(value.clone());
        }
        if !search.seen.insert(id.0) {
            return Lookup::Absent;
        }
        let from_stars = self.search_stars(module.bound.stars.clone(), search, false);
        if matches!(from_stars, Lookup::Bound(_) | Lookup::Lazy(_)) {
            return from_stars;
        }
        if let Some(submodule) = self.submodule(id, name) {
            return match self.modules[submodule.0].found {
                Found::Opaque(_) => Lookup::Perhaps,
                _ => Lookup::Submodule(submodule),
            };
        }
        if self.has_stub_of_submodule(id, name) {
            return Lookup::Perhaps;
        }
        let module = &self.modules[id.0];
        let is_pythons_own = name.starts_with("__") && name != "__version__";
        if is_pythons_own || module.state == State::Running || matches!(from_stars, Lookup::Perhaps)
        {
            return Lookup::Perhaps;
        }
        let Some(source) = module.source.clone() else {
            return self.search_without_source(id, search);
        };
        let demand = (id, Text::from(name));
        if !self.demanded.insert(demand.clone()) {
            return Lookup::Perhaps;
        }
        let served = self.search_on_demand(id, &source, search);
        self.demanded.remove(&demand);
        let computes_names = source.dynamic_features.computes_names;
        search.is_open_anyway |= computes_names;
        match served {
            Lookup::Absent | Lookup::Unlisted if computes_names => Lookup::Open,
            Lookup::Absent | Lookup::Unlisted if matches!(from_stars, Lookup::Open) => Lookup::Open,
            served => served,
        }
    }

    pub fn submodule(&mut self, id: ModuleId, name: &str) -> Option<ModuleId> {
        let module = &self.modules[id.0];
        if !module.is_package() {
            return None;
        }
        self.module(&format!("{}.{name}", module.name))
    }

    /// A `.pyi` file with no module beside it describes one that compiled code makes.
    fn has_stub_of_submodule(&self, id: ModuleId, name: &str) -> bool {
        let module = &self.modules[id.0];
        let Found::Source(owner, file) = module.found else {
            return false;
        };
        let stub = || format!("{}/{name}.pyi", text::folder(&file.path));
        module.is_package() && self.site.package(owner).facts.file(&stub()).is_some()
    }

    fn search_without_source(&mut self, id: ModuleId, search: &Search<'_>) -> Lookup {
        let (owner, file) = match self.modules[id.0].found {
            Found::Extension(owner, file) => (owner, file),
            Found::Namespace(_) => return Lookup::Absent,
            Found::Source(..) | Found::Opaque(_) | Found::Own(_) => return Lookup::Perhaps,
        };
        // Reading a binary is worth it only for a name that another package takes, and that is nowhere else.
        let is_last_place = search.seen.len() == 1 || search.reads_binaries;
        if !is_last_place || self.consumer() == Some(owner) || !self.reads_binaries() {
            return Lookup::Open;
        }
        if self.stub_value(id, search.name).is_some() {
            return Lookup::Bound(Value::Compiled);
        }
        let code = self.site.package(owner).code.as_ref();
        let read = code.map(|code| code.extension_strings(&file.path, LARGEST_EXTENSION));
        let strings = read.and_then(|read| self.unless_faulty(read)).flatten();
        let has = |names: &[Text]| names.binary_search(&search.name.into()).is_ok();
        match strings.filter(|strings| !strings.functions.is_empty()) {
            Some(strings) if has(&strings.functions) => Lookup::Bound(Value::Compiled),
            Some(strings) if !has(&strings.words) => Lookup::Absent,
            _ => Lookup::Perhaps,
        }
    }

    pub(super) fn search_stars(
        &mut self,
        stars: Vec<Option<ModuleId>>,
        search: &mut Search<'_>,
        is_lazy: bool,
    ) -> Lookup {
        let mut result = Lookup::Absent;
        search.is_open_anyway |= stars.contains(&None);
        for star in stars.into_iter().rev() {
            let found = match star {
                Some(star) => self.in_mode(self.mode(), |it| it.search_star(star, search, is_lazy)),
                None => Lookup::Open,
            };
            match found {
                Lookup::Bound(_) | Lookup::Lazy(_) => return found,
                Lookup::Submodule(module) => return Lookup::Bound(Value::Module(module)),
                Lookup::Perhaps => result = found,
                Lookup::Open if matches!(result, Lookup::Absent) => result = found,
                Lookup::Open | Lookup::Unlisted | Lookup::Absent => {}
            }
        }
        result
    }

    fn search_star(&mut self, star: ModuleId, search: &mut Search<'_>, is_lazy: bool) -> Lookup {
        let name = search.name;
        self.skim(star);
        let module = &self.modules[star.0];
        let is_listed = match module.bound.names.get("__all__") {
            Some(_) if module.may_change("__all__") => None,
            Some(all) => all.contains(&Value::Str(name.into())),
            None => name.starts_with('_').then_some(false),
        };
        if is_listed == Some(false) {
            // A decorator may add to the `__all__` of the module in which it is applied.
            let decorated = match module.bound.names.get(name) {
                Some(Value::Function(it)) if !it.decorators.is_empty() => Some(it.place),
                Some(Value::Class(it)) if !it.decorators.is_empty() => Some(it.place),
                _ => None,
            };
            return match decorated {
                Some(place) if place.module == star => Lookup::Perhaps,
                _ => Lookup::Absent,
            };
        }
        let alias = Value::alias(&module.name, name);
        match self.search(star, search) {
            Lookup::Bound(_) if is_lazy => Lookup::Lazy(alias),
            found @ (Lookup::Bound(_) | Lookup::Lazy(_) | Lookup::Submodule(_)) => found,
            _ if is_listed == Some(true) => Lookup::Bound(Value::Unknown),
            // A lazy module serves only what its submodules spell out.
            _ if is_lazy => Lookup::Absent,
            found => found,
        }
    }

    /// A module's own package, and those that it passes names on from.
    pub fn owners_behind(&self, id: ModuleId) -> Vec<PackageId> {
        let mut modules = vec![id];
        let mut owners = Vec::new();
        let mut next = 0;
        while let Some(module) = modules.get(next).map(|id| &self.modules[id.0]) {
            owners.extend(module.owner().filter(|owner| !owners.contains(owner)));
            for star in module.bound.stars.iter().flatten() {
                if !modules.contains(star) {
                    modules.push(*star);
                }
            }
            next += 1;
        }
        owners
    }

    /// What an alias stands for. Nothing is needed on the way.
    pub fn resolve(&mut self, value: Value) -> Value {
        self.follow(value, false, LONGEST_CHAIN_OF_ALIASES)
    }

    pub fn resolve_thoroughly(&mut self, value: Value) -> Value {
        self.follow(value, true, LONGEST_CHAIN_OF_ALIASES)
    }

    fn follow(&mut self, value: Value, is_thorough: bool, steps_left: usize) -> Value {
        let Value::Alias(alias) = &value else {
            return value;
        };
        let (Some(id), Some(steps_left)) = (self.module(&alias.module), steps_left.checked_sub(1))
        else {
            return Value::Unknown;
        };
        let mut object = Value::Module(id);
        for name in &alias.path {
            let found = self.held_by(&object, name, is_thorough);
            object = match object {
                // `from . import x` in a package binds its own submodule.
                Value::Module(id) if found == value => self
                    .submodule(id, name)
                    .map_or(Value::Unknown, Value::Module),
                _ => self.follow(found, is_thorough, steps_left),
            };
        }
        object
    }

    fn held_by(&mut self, object: &Value, name: &str, is_thorough: bool) -> Value {
        match *object {
            Value::Module(id) if name == "__version__" => self.version_of(id),
            Value::Module(id) => {
                match self.in_mode(Mode::Names, |it| it.look_up(id, name, is_thorough)) {
                    Lookup::Bound(value) | Lookup::Lazy(value) => value,
                    Lookup::Submodule(module) => Value::Module(module),
                    _ => self.unlisted_in(id),
                }
            }
            Value::Outside(ref outer) => self.standard_value(format!("{outer}.{name}").into()),
            Value::Compiled | Value::Undecided => object.clone(),
            _ => Value::Unknown,
        }
    }

    /// The kind of a name that a module has in some way that is not seen.
    pub fn unlisted_in(&self, id: ModuleId) -> Value {
        let module = &self.modules[id.0];
        let mut stars = module.bound.stars.iter().flatten();
        let is_compiled = |id: &ModuleId| matches!(self.modules[id.0].found, Found::Extension(..));
        if is_compiled(&id) || stars.any(is_compiled) {
            Value::Compiled
        } else {
            Value::Unknown
        }
    }

    /// The value of a dotted name at the end of a module, as a type checker would take it.
    pub fn named_in(&mut self, id: ModuleId, dotted: &Expression) -> Value {
        let value = match dotted {
            Expression::Name(name) => match self.modules[id.0].typed.names.get(name) {
                Some(typed) if !self.modules[id.0].bound.names.contains_key(name) => typed.clone(),
                _ => self.held_by(&Value::Module(id), name, false),
            },
            Expression::Attribute(object, name) => {
                let object = self.named_in(id, object);
                self.held_by(&object, name, false)
            }
            _ => Value::Unknown,
        };
        self.resolve(value)
    }

    /// A module with its methods.
    pub fn whole(&mut self, id: ModuleId) -> Option<Arc<Module>> {
        let module = &self.modules[id.0];
        let (None, Found::Source(owner, file)) = (&module.whole, module.found) else {
            return module.whole.clone();
        };
        let read = self.site.package(owner).code.as_ref()?.whole_module(file);
        let whole = self
            .unless_faulty(read)
            .and_then(Result::ok)
            .unwrap_or_default();
        self.modules[id.0].whole = Some(whole.clone());
        Some(whole)
    }

    /// All the names that a module plainly has.
    pub fn names_of(&mut self, id: ModuleId) -> BTreeSet<Text> {
        self.skim(id);
        let module = &self.modules[id.0];
        let names = module.bound.names.keys().chain(module.typed.names.keys());
        names.cloned().collect()
    }
}
