//! The state of an interpreter that runs on paper.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::need::{Need, Walk};
use super::site::{Found, Site};
use super::value::{ModuleId, Names, Premise};
use crate::base::error::{Error, Result};
use crate::model::imports::Want;
use crate::model::python::{Module, Text};
use crate::stack::PackageId;

/// How sure it is that the current statement runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// It runs, and a failure ends the import.
    Certain,
    /// It runs inside a `try` that handles failures. Values count, and nothing is needed.
    Guarded,
    /// It is tried out, to learn whether it is sure to raise. Values count, and nothing is needed.
    Trial,
    /// It may not run. It only binds names.
    Uncertain,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unread,
    Running,
    /// Its names are known, and nothing that it imports has been followed.
    Skimmed,
    Done,
}

pub struct Instance<'a> {
    pub name: Text,
    pub found: Found<'a>,
    /// For the user's own file, its path.
    pub own_path: Option<&'a str>,
    pub source: Option<Arc<Module>>,
    pub state: State,
    pub bound: Bindings,
    /// What it binds only for type checkers.
    pub typed: Bindings,
}

#[derive(Default)]
pub struct Bindings {
    pub names: Names,
    /// The modules that it imports `*` from. `None` stands for one that cannot be looked into.
    pub stars: Vec<Option<ModuleId>>,
}

/// A module's top level, or a call.
pub struct Frame {
    pub module: ModuleId,
    pub line: u32,
    /// A function's names, and those of the classes that are being defined.
    pub scopes: Vec<Names>,
    pub is_typed: bool,
    /// Whether it has passed a `return` that may have been taken.
    pub may_have_returned: bool,
    /// What the conditions around the current statement rest on.
    pub premises: Vec<Premise>,
}

pub struct Machine<'a> {
    pub site: &'a Site<'a>,
    pub modules: Vec<Instance<'a>>,
    pub by_name: FxHashMap<Text, Option<ModuleId>>,
    pub frames: Vec<Frame>,
    pub mode: Mode,
    /// The exception that an expression is known to raise.
    pub raised: Option<Text>,
    pub steps: usize,
    pub calls: FxHashMap<(ModuleId, usize), usize>,
    /// Inside an import that a lazy module makes: whether it has met an absent package.
    pub lazy_import_failed: Option<bool>,
    /// The top-level modules of the user's file that is being walked.
    pub neighbours: Arc<std::collections::BTreeSet<Text>>,
    /// The packages that go through their own subpackages as they are imported.
    pub self_loading: Vec<ModuleId>,
    pub is_optional: bool,
    pub is_trying_a_hook: bool,
    /// The packages whose NumPy is known, or has been looked for as far as is worth it.
    pub knows_numpy_of: FxHashSet<PackageId>,
    pub walk: Walk,
    /// The first failure to read. The walk goes on as if that file were opaque, and then ends with it.
    fault: Option<Error>,
}

impl Instance<'_> {
    pub fn owner(&self) -> Option<PackageId> {
        match self.found {
            Found::Source(id, _) | Found::Extension(id, _) => Some(id),
            Found::Namespace(id) | Found::Opaque(id) => id,
        }
    }

    pub fn path(&self) -> &str {
        match self.found {
            Found::Source(_, file) | Found::Extension(_, file) => &file.path,
            _ => self.own_path.unwrap_or_default(),
        }
    }

    pub fn is_package(&self) -> bool {
        matches!(self.found, Found::Namespace(_)) || self.path().contains("/__init__.")
    }
}

impl Frame {
    pub fn new(module: ModuleId, scopes: Vec<Names>) -> Self {
        Self {
            module,
            line: 1,
            scopes,
            is_typed: false,
            may_have_returned: false,
            premises: Vec::new(),
        }
    }
}

impl<'a> Machine<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        Self {
            site,
            modules: Vec::new(),
            by_name: FxHashMap::default(),
            frames: Vec::new(),
            mode: Mode::Certain,
            raised: None,
            steps: 0,
            calls: FxHashMap::default(),
            lazy_import_failed: None,
            neighbours: Arc::default(),
            self_loading: Vec::new(),
            is_optional: false,
            is_trying_a_hook: false,
            knows_numpy_of: FxHashSet::default(),
            walk: Walk::default(),
            fault: None,
        }
    }

    pub fn add_module(&mut self, name: &str, found: Found<'a>) -> ModuleId {
        let (bound, typed) = Default::default();
        self.modules.push(Instance {
            name: name.into(),
            found,
            own_path: None,
            source: None,
            state: State::Unread,
            bound,
            typed,
        });
        ModuleId(self.modules.len() - 1)
    }

    /// Finds a module, and reads nothing.
    pub fn module(&mut self, name: &str) -> Option<ModuleId> {
        if let Some(known) = self.by_name.get(name) {
            return *known;
        }
        let id = self
            .site
            .find(name)
            .filter(|_| !self.site.is_standard(name))
            .map(|found| self.add_module(name, found));
        self.by_name.insert(name.into(), id);
        id
    }

    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("statements run in a frame")
    }

    /// The package whose code is running.
    pub fn consumer(&self) -> Option<PackageId> {
        self.modules[self.frames.last()?.module.0].owner()
    }

    pub fn is_certain(&self) -> bool {
        self.mode == Mode::Certain && self.lazy_import_failed != Some(true)
    }

    /// Something has happened that may have raised.
    pub fn doubt(&mut self) {
        if self.mode == Mode::Guarded {
            self.mode = Mode::Uncertain;
        }
    }

    pub fn in_mode<T>(&mut self, mode: Mode, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        // Imports nest as deeply as packages like.
        let result = stacker::maybe_grow(1 << 20, 8 << 20, || work(self));
        self.mode = outer;
        result
    }

    pub fn need(&mut self, want: Want, provider: Option<PackageId>) {
        let consumer = self.consumer();
        let is_known = || {
            self.walk
                .needs
                .iter()
                .any(|need| need.consumer == consumer && need.want == want)
        };
        if !self.is_certain() || provider.is_some() && provider == consumer || is_known() {
            return;
        }
        let on_the_way = || {
            self.frames
                .iter()
                .map(|frame| &self.modules[frame.module.0])
        };
        let (mut chain, mut via): (Vec<String>, Vec<PackageId>) = (
            on_the_way().map(|module| module.name.to_string()).collect(),
            on_the_way().filter_map(Instance::owner).collect(),
        );
        chain.dedup();
        via.dedup();
        let file = on_the_way()
            .next_back()
            .map_or("", Instance::path)
            .to_owned();
        let line = self.frames.last().map_or(0, |frame| frame.line);
        let premises = self
            .frames
            .iter()
            .flat_map(|frame| frame.premises.clone())
            .collect();
        self.walk.needs.push(Need {
            want,
            consumer,
            provider,
            file,
            line,
            chain,
            via,
            is_optional: self.is_optional,
            premises,
        });
    }

    pub fn unless_faulty<T>(&mut self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.fault.get_or_insert(error)).ok()
    }

    pub fn unless_it_failed<T>(&self, result: T) -> Result<T> {
        self.fault.clone().map_or(Ok(result), Err)
    }
}
