//! Modules that serve names on demand: through a `__getattr__`, or through an object that takes their place.

use std::rc::Rc;

use super::names::{Lookup, Search};
use crate::base::text;
use crate::check::python::flow::Mode;
use crate::check::python::site::Found;
use crate::check::python::value::{Arguments, Function, ModuleId, Value};
use crate::check::python::walker::{Frame, FrameKind, Walker};
use crate::check::python::work::Callable;
use crate::model::python::{Block, Expression, Module, Statement, Text};

/// Of a lazy module's many `import *`, a walk reads the ones that are named most like what it looks for.
const STARS_AT_A_GLANCE: usize = 4;

impl Walker<'_> {
    /// For a name that a module does not bind. What it shows to type checkers, its hook and its tables all tell.
    pub(super) fn search_on_demand(
        &mut self,
        id: ModuleId,
        source: &Module,
        search: &mut Search<'_>,
    ) -> Lookup {
        let name = search.name;
        let module = &self.modules[id.0];
        let is_replaced = source.dynamic_features.replaces_itself;
        let hook = module
            .bound
            .names
            .get("__getattr__")
            .filter(|_| !is_replaced)
            .cloned();
        let table = &source.dynamic_features.table;
        let is_in_table = table.binary_search(&name.into()).is_ok();
        if hook.is_none() && !is_replaced {
            return if is_in_table {
                Lookup::Perhaps
            } else {
                Lookup::Absent
            };
        }
        if let Some(value) = module.typed.names.get(name) {
            return Lookup::Lazy(value.clone());
        }
        if hook.is_some() && self.hook_refuses(id, source, name) {
            return Lookup::Absent;
        }
        let from_stub = self.stub_value(id, name);
        if is_in_table || from_stub.is_some() {
            return Lookup::Lazy(from_stub.unwrap_or_default());
        }
        let from_stars = self.search_typed_stars(id, search);
        if !matches!(from_stars, Lookup::Absent | Lookup::Open) {
            return from_stars;
        }
        match hook {
            Some(Value::Function(made)) if !made.is_top_level && self.declares_its_names(id) => {
                Lookup::Absent
            }
            Some(Value::Function(written)) if self.ends_by_refusing(&written) => Lookup::Unlisted,
            Some(Value::Function(_) | Value::Alias(_)) => Lookup::Perhaps,
            _ if self.serves_by_ending(id, source, name) => Lookup::Perhaps,
            _ if self.declares_its_names(id) => Lookup::Absent,
            _ => Lookup::Unlisted,
        }
    }

    /// The object in a module's place may answer for a whole family of old names, such as all that end in `Fast`.
    fn serves_by_ending(&mut self, id: ModuleId, source: &Module, name: &str) -> bool {
        let Some(stand_in) = source.dynamic_features.stand_in.clone() else {
            return false;
        };
        let Value::Class(class) = self.named_in(id, &Expression::Name(stand_in)) else {
            return false;
        };
        let whole = self.whole(class.place.module);
        let mut endings = whole
            .iter()
            .flat_map(|it| &it.dynamic_features.served_endings);
        endings.any(|ending| name.ends_with(ending.as_str()))
    }

    /// A hook that a helper makes serves what the package tells type checkers that it has.
    fn declares_its_names(&mut self, id: ModuleId) -> bool {
        let module = &self.modules[id.0];
        let is_own = |value: &Value| match value {
            Value::Alias(alias) => alias.module.starts_with(module.name.as_str()),
            _ => false,
        };
        !module.typed.stars.is_empty()
            || module.typed.names.values().any(is_own)
            || self.stub(id).is_some()
    }

    fn ends_by_refusing(&mut self, hook: &Function) -> bool {
        let source = self.source_of(hook.place);
        let function = source
            .as_ref()
            .and_then(|source| source.function(hook.place.line));
        function.is_some_and(|function| ends_by_raising(&function.definition().body))
    }

    fn search_typed_stars(&mut self, id: ModuleId, search: &mut Search<'_>) -> Lookup {
        let plain = search.name.to_lowercase().replace('_', "");
        let mut stars = self.modules[id.0].typed.stars.clone();
        stars.sort_by_cached_key(|star| {
            star.map(|star| likeness(&self.modules[star.0].name, &plain))
        });
        let likeliest = stars.split_off(stars.len().saturating_sub(STARS_AT_A_GLANCE));
        let found = self.search_stars(likeliest, search, true);
        if !search.is_thorough || !matches!(found, Lookup::Absent | Lookup::Open) {
            return found;
        }
        for star in stars.iter().rev().flatten() {
            if let Found::Source(owner, file) = self.modules[star.0].found
                && let Some(code) = &self.site.package(owner).code
            {
                code.expect_search(file);
            }
        }
        self.search_stars(stars, search, true)
    }

    /// What a module's `.pyi` file has under a name. It speaks only for a compiled module, or for a lazy one.
    pub(super) fn stub_value(&mut self, id: ModuleId, name: &str) -> Option<Value> {
        let stub = self.stub(id)?;
        Some(match self.modules[stub.0].bound.names.get(name)? {
            alias @ Value::Alias(_) => alias.clone(),
            _ => Value::Unknown,
        })
    }

    fn stub(&mut self, id: ModuleId) -> Option<ModuleId> {
        let module = &self.modules[id.0];
        let (Found::Source(owner, file) | Found::Extension(owner, file)) = module.found else {
            return None;
        };
        let name = module.name.clone();
        let stem = text::stem(text::file_name(&file.path));
        let key = Text::from(format!("{}/{stem}.pyi", text::folder(&file.path)));
        if !self.by_name.contains_key(&key) {
            let file = self
                .site
                .package(owner)
                .facts
                .file(key.trim_start_matches('/'));
            let stub = file.map(|file| self.add_module(&name, Found::Source(owner, file)));
            self.by_name.insert(key.clone(), stub);
        }
        let stub = self.by_name[&key]?;
        self.skim(stub);
        self.modules[stub.0].source.is_some().then_some(stub)
    }

    /// A module that loads whatever its `.pyi` file lists, as `lazy_loader` has it, lets failures through.
    pub fn may_serve_stand_in(&self, id: ModuleId, name: &str) -> bool {
        let module = &self.modules[id.0];
        let source = module.source.as_ref();
        source.is_none_or(|source| source.dynamic_features.replaces_itself)
            || module.bound.names.get("__getattr__") != Some(&Value::Unknown)
            || module.typed.names.contains_key(name)
            || !module.typed.stars.is_empty()
    }

    /// Whether a module's `__getattr__` is sure to raise for this name.
    fn hook_refuses(&mut self, id: ModuleId, source: &Module, name: &str) -> bool {
        // A hook that asks another module's hook is not followed there.
        if std::mem::replace(&mut self.is_trying_a_hook, true) {
            return false;
        }
        let lazy_import_failed = self.lazy_import_failed.take();
        let caught = std::mem::take(&mut self.caught);
        let frame = Frame::new(id, FrameKind::Function);
        let refuses = self.apart(frame, Mode::Trial, |walker| {
            let Some(function) = walker.hook_of(source) else {
                return false;
            };
            let arguments = Arguments {
                positional: vec![Value::Str(name.into())],
                ..Arguments::default()
            };
            walker.enter(
                &Callable {
                    function,
                    class: None,
                },
                &arguments,
                false,
            );
            walker.raised.is_some()
        });
        self.caught = caught;
        self.lazy_import_failed = lazy_import_failed;
        self.is_trying_a_hook = false;
        refuses
    }

    /// A hook that a call makes is made again, since only a trial keeps the tables that it is given.
    fn hook_of(&mut self, source: &Module) -> Option<Rc<Function>> {
        let bound = Expression::Name("__getattr__".into());
        let mut hook = self.evaluate(&bound);
        if let Some(made) = &source.hook
            && !matches!(&hook, Value::Function(function) if function.is_top_level)
        {
            hook = self.evaluate(made);
        }
        match hook {
            Value::Function(function) if self.raised.is_none() => Some(function),
            _ => None,
        }
    }
}

fn ends_by_raising(block: &Block) -> bool {
    match block.last() {
        Some((_, Statement::Raise(_))) => true,
        Some((_, Statement::If(branches))) => {
            matches!(branches.last(), Some((Expression::Bool(true), last)) if ends_by_raising(last))
        }
        _ => false,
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
