//! Whether a module has a name. In doubt it has: only a name that is plainly not there is a suspicion.

use std::collections::BTreeSet;

use super::machine::{Machine, Mode, State};
use super::site::Found;
use super::value::{ModuleId, Value};
use crate::model::imports::Want;
use crate::model::python::Text;

/// With fewer names on show, a module's `__getattr__` may serve any.
const SMALLEST_TABLE: usize = 10;
/// Of a lazy module's many `import *`, a walk reads the ones that are named most like what it looks for.
const STARS_AT_A_GLANCE: usize = 4;
const LARGEST_EXTENSION: u64 = 4 << 20;

pub enum Lookup {
    Bound(Value),
    Submodule(ModuleId),
    /// It is served on demand, and perhaps known from where.
    Lazy(Value),
    Perhaps,
    Open,
    Absent,
}

struct Search<'n> {
    name: &'n str,
    is_thorough: bool,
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

impl Machine<'_> {
    pub fn look_up(&mut self, id: ModuleId, name: &str, is_thorough: bool) -> Lookup {
        let mut search = Search::new(name, is_thorough);
        let found = self.search(id, &mut search);
        if !matches!(found, Lookup::Open) || search.is_open_anyway || !self.is_certain() {
            return found;
        }
        match self.search(
            id,
            &mut Search {
                reads_binaries: true,
                ..Search::new(name, is_thorough)
            },
        ) {
            Lookup::Absent => Lookup::Absent,
            _ => found,
        }
    }

    fn search(&mut self, id: ModuleId, search: &mut Search<'_>) -> Lookup {
        let name = search.name;
        self.skim(id);
        let module = &self.modules[id.0];
        let (source, found, is_running) = (
            module.source.clone(),
            module.found,
            module.state == State::Running,
        );
        if source.as_ref().is_some_and(|source| {
            source
                .dynamic_features
                .mutable
                .iter()
                .any(|mutable| mutable == name)
        }) {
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
        let inner = self.modules[id.0]
            .is_package()
            .then(|| format!("{}.{name}", self.modules[id.0].name));
        let submodule = inner.and_then(|inner| self.module(&inner));
        let lazy = source.as_ref().filter(|source| {
            source.dynamic_features.replaces_itself
                || self.modules[id.0].bound.names.contains_key("__getattr__")
        });
        match (submodule, &source) {
            (Some(submodule), _) if matches!(self.modules[submodule.0].found, Found::Opaque(_)) => {
                Lookup::Perhaps
            }
            (Some(submodule), _) => Lookup::Submodule(submodule),
            _ if name.starts_with("__") || is_running || matches!(from_stars, Lookup::Perhaps) => {
                Lookup::Perhaps
            }
            (None, None) => self.search_without_source(found, search),
            (None, Some(source)) => {
                let served = match lazy {
                    Some(_) => self.search_on_demand(id, search),
                    None if self.advertises(id, name) => Lookup::Perhaps,
                    None => Lookup::Absent,
                };
                if !matches!(served, Lookup::Absent) {
                    return served;
                }
                search.is_open_anyway |= source.dynamic_features.computes_names;
                match (
                    self.stub_has(id, name),
                    source.dynamic_features.computes_names || matches!(from_stars, Lookup::Open),
                ) {
                    (Some(true), _) => Lookup::Bound(Value::Unknown),
                    (None, true) => Lookup::Open,
                    _ => Lookup::Absent,
                }
            }
        }
    }

    /// A module that shows a name without binding it has some other way of making it.
    fn advertises(&self, id: ModuleId, name: &str) -> bool {
        let module = &self.modules[id.0];
        let is_listed = matches!(module.bound.names.get("__all__"), Some(Value::Table(names)) if names.iter().any(|listed| listed == name));
        is_listed || module.typed.names.contains_key(name) || !module.typed.stars.is_empty()
    }

    fn search_without_source(&mut self, found: Found<'_>, search: &Search<'_>) -> Lookup {
        match found {
            Found::Namespace(_) => Lookup::Absent,
            // Reading a binary is worth it only for a name that another package takes, and that is nowhere else.
            Found::Extension(owner, file)
                if (search.seen.len() == 1 || search.reads_binaries)
                    && self.consumer() != Some(owner)
                    && self.is_certain() =>
            {
                let read = self
                    .site
                    .package(owner)
                    .code
                    .as_ref()
                    .map(|code| code.extension_strings(&file.path, LARGEST_EXTENSION));
                let extension_strings = read.and_then(|read| self.unless_faulty(read)).flatten();
                let has = |names: &[Text]| names.binary_search(&search.name.into()).is_ok();
                match extension_strings
                    .filter(|extension_strings| !extension_strings.functions.is_empty())
                {
                    Some(extension_strings) if has(&extension_strings.functions) => {
                        Lookup::Bound(Value::Unknown)
                    }
                    Some(extension_strings) if !has(&extension_strings.words) => Lookup::Absent,
                    _ => Lookup::Perhaps,
                }
            }
            Found::Extension(..) => Lookup::Open,
            Found::Source(..) | Found::Opaque(_) => Lookup::Perhaps,
        }
    }

    fn search_stars(
        &mut self,
        stars: Vec<Option<ModuleId>>,
        search: &mut Search<'_>,
        is_lazy: bool,
    ) -> Lookup {
        let mut result = Lookup::Absent;
        search.is_open_anyway |= stars.contains(&None);
        for star in stars.into_iter().rev() {
            let found = star.map_or(Lookup::Open, |star| {
                self.in_mode(self.mode, |machine| {
                    machine.search_star(star, search, is_lazy)
                })
            });
            match found {
                Lookup::Bound(_) | Lookup::Lazy(_) => return found,
                Lookup::Submodule(module) => return Lookup::Bound(Value::Module(module)),
                Lookup::Perhaps => result = found,
                Lookup::Open if matches!(result, Lookup::Absent) => result = found,
                Lookup::Open | Lookup::Absent => {}
            }
        }
        result
    }

    fn search_star(&mut self, star: ModuleId, search: &mut Search<'_>, is_lazy: bool) -> Lookup {
        let name = search.name;
        self.skim(star);
        let is_listed = match self.modules[star.0].bound.names.get("__all__") {
            Some(Value::Table(names)) => Some(names.iter().any(|listed| listed == name)),
            Some(Value::Tuple(names)) => names.iter().try_fold(false, |is_in, listed| {
                Some(is_in | (listed.as_str()? == name))
            }),
            Some(_) => None,
            None => name.starts_with('_').then_some(false),
        };
        let found = if is_listed == Some(false) {
            Lookup::Absent
        } else {
            self.search(star, search)
        };
        match found {
            Lookup::Bound(_) if is_lazy => Lookup::Lazy(Value::Alias(
                (self.modules[star.0].name.clone(), name.into()).into(),
            )),
            Lookup::Perhaps | Lookup::Open | Lookup::Absent if is_listed == Some(true) => {
                Lookup::Bound(Value::Unknown)
            }
            // A lazy module serves only what its submodules spell out.
            Lookup::Perhaps | Lookup::Open if is_lazy => Lookup::Absent,
            found => found,
        }
    }

    /// What it shows to type checkers, its `__getattr__` and its tables all tell of a lazy module's names.
    fn search_on_demand(&mut self, id: ModuleId, search: &mut Search<'_>) -> Lookup {
        let (name, module) = (search.name, &self.modules[id.0]);
        if let Some(value) = module.typed.names.get(name) {
            return Lookup::Lazy(value.clone());
        }
        let Some(source) = module.source.clone() else {
            return Lookup::Perhaps;
        };
        let (mut stars, mut on_show) = (module.typed.stars.clone(), module.typed.names.len());
        let hook = module
            .bound
            .names
            .get("__getattr__")
            .cloned()
            .filter(|_| !source.dynamic_features.replaces_itself);
        if hook.is_some() && self.hook_refuses(id, name) {
            return Lookup::Absent;
        }
        if source
            .dynamic_features
            .table
            .binary_search(&name.into())
            .is_ok()
        {
            return Lookup::Lazy(Value::Unknown);
        }
        let plain = name.to_lowercase().replace('_', "");
        stars.sort_by_cached_key(|star| {
            star.map(|star| likeness(&self.modules[star.0].name, &plain))
        });
        on_show += SMALLEST_TABLE * stars.len();
        let stub = self.stub(id).map(|stub| &self.modules[stub.0].bound.names);
        if let Some(value) = stub.and_then(|names| names.get(name)) {
            return Lookup::Lazy(value.clone());
        }
        on_show += stub.map_or(0, |names| names.len());
        // A hand-written hook's strings are often only the exceptions to a rule.
        on_show += if matches!(hook, Some(Value::Function(..))) {
            0
        } else {
            source.dynamic_features.table.len() / 2
        };
        let mut found = self.search_stars(
            stars.split_off(stars.len().saturating_sub(STARS_AT_A_GLANCE)),
            search,
            true,
        );
        if search.is_thorough && matches!(found, Lookup::Absent | Lookup::Open) {
            for star in stars.iter().rev().flatten() {
                if let Found::Source(owner, file) = self.modules[star.0].found {
                    self.site
                        .package(owner)
                        .code
                        .iter()
                        .for_each(|code| code.expect_search(file));
                }
            }
            found = self.search_stars(stars, search, true);
        }
        match found {
            Lookup::Absent | Lookup::Open
                if on_show < SMALLEST_TABLE || matches!(hook, Some(Value::Alias(_))) =>
            {
                Lookup::Perhaps
            }
            Lookup::Open => Lookup::Absent,
            found => found,
        }
    }

    fn stub(&mut self, id: ModuleId) -> Option<ModuleId> {
        let (Found::Source(owner, file), name) =
            (self.modules[id.0].found, self.modules[id.0].name.clone())
        else {
            return None;
        };
        let key = Text::from(format!("{}i", file.path));
        if !self.by_name.contains_key(&key) {
            let stub = self
                .site
                .package(owner)
                .facts
                .file(&key)
                .map(|file| self.add_module(&name, Found::Source(owner, file)));
            self.by_name.insert(key.clone(), stub);
        }
        let stub = self.by_name[&key]?;
        self.skim(stub);
        self.modules[stub.0].source.is_some().then_some(stub)
    }

    /// `None` without a `.pyi` file that lists all its names.
    fn stub_has(&mut self, id: ModuleId, name: &str) -> Option<bool> {
        let stub = self.stub(id)?;
        let bound = &self.modules[stub.0].bound;
        let is_whole = bound.stars.is_empty()
            && !bound.names.contains_key("__getattr__")
            && !name.starts_with('_');
        Some(bound.names.contains_key(name)).filter(|has| *has || is_whole)
    }

    /// The value of a name that has been looked up. `is_base` tells that an attribute of it is taken next.
    pub fn take(&mut self, id: ModuleId, name: &str, found: Lookup, is_base: bool) -> Value {
        match found {
            Lookup::Lazy(Value::Alias(alias))
                if self.is_certain()
                    && self.frames.len() < 500
                    && alias.0 != self.modules[id.0].name =>
            {
                let (module, name_there) = &*alias;
                if self.may_serve_stand_in(id, name) {
                    return self.import_lazily(module, name_there);
                }
                let from = self.import(module);
                self.import_name(&from, module, name_there)
            }
            Lookup::Bound(value) => self.resolve(value),
            Lookup::Submodule(module) => Value::Module(module),
            Lookup::Lazy(_) | Lookup::Perhaps | Lookup::Open | Lookup::Absent => {
                // Where names are made at run time, only a submodule can be missed.
                if matches!(found, Lookup::Absent) || matches!(found, Lookup::Open) && is_base {
                    let module = &self.modules[id.0];
                    let (owner, module) = (module.owner(), module.name.to_string());
                    let is_namespace = matches!(self.modules[id.0].found, Found::Namespace(_));
                    match is_namespace && owner != self.consumer() {
                        true => self.need(
                            Want::Module {
                                module: format!("{module}.{name}"),
                            },
                            None,
                        ),
                        false => self.need(
                            Want::Name {
                                module,
                                name: name.to_owned(),
                            },
                            owner,
                        ),
                    }
                }
                self.doubt();
                Value::Unknown
            }
        }
    }

    /// A module that loads whatever its `.pyi` file lists, as `lazy_loader` has it, lets failures through.
    fn may_serve_stand_in(&self, id: ModuleId, name: &str) -> bool {
        let module = &self.modules[id.0];
        module
            .source
            .as_ref()
            .is_none_or(|source| source.dynamic_features.replaces_itself)
            || module.bound.names.get("__getattr__") != Some(&Value::Unknown)
            || module.typed.names.contains_key(name)
            || !module.typed.stars.is_empty()
    }

    /// What an alias stands for. Nothing is needed on the way.
    pub fn resolve(&mut self, mut value: Value) -> Value {
        for _ in 0..16 {
            let Value::Alias(alias) = &value else {
                return value;
            };
            let (module, name) = &**alias;
            value = match self.module(module) {
                // Skimming one module must not read all that it imports from.
                Some(_) if self.mode == Mode::Uncertain => Value::Unknown,
                Some(id) => match self
                    .in_mode(Mode::Uncertain, |machine| machine.look_up(id, name, false))
                {
                    // `from . import x` in a package binds its own submodule.
                    Lookup::Bound(found) if found == value => self
                        .module(&format!("{module}.{name}"))
                        .map_or(Value::Unknown, Value::Module),
                    Lookup::Bound(found) => found,
                    Lookup::Submodule(module) => Value::Module(module),
                    _ => Value::Unknown,
                },
                None if self.site.is_standard(module) => {
                    self.attribute(Value::Outside(module.clone()), name, false)
                }
                None => Value::Unknown,
            };
        }
        Value::Unknown
    }

    /// All the names that a module plainly has.
    pub fn names_of(&mut self, id: ModuleId) -> BTreeSet<Text> {
        self.skim(id);
        let module = &self.modules[id.0];
        module
            .bound
            .names
            .keys()
            .chain(module.typed.names.keys())
            .cloned()
            .collect()
    }
}

/// How much of a name a module's own name explains: `bert` and `modeling_bert` do of `BertModel`.
fn likeness(module: &str, plain_name: &str) -> (usize, bool) {
    let own = module.rsplit('.').next().unwrap_or_default();
    let words = own
        .split('_')
        .filter(|word| plain_name.contains(word))
        .map(str::len)
        .sum::<usize>();
    let is_whole = plain_name.starts_with(&own.replace('_', ""));
    (
        words + if is_whole { 100 } else { 0 },
        own.starts_with("model"),
    )
}
