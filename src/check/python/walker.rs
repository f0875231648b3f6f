//! The state of a walk.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Caught, Exception, Mode};
use super::need::{Need, Reached, Walk};
use super::own::OwnModules;
use super::site::{Found, Site};
use super::value::{Class, Members, ModuleId, Names, Place, Premise, Value};
use super::work::WorkList;
use crate::base::error::{Error, Result};
use crate::model::imports::Want;
use crate::model::python::{Module, Text};
use crate::stack::PackageId;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unread,
    Running,
    /// Its names are known, and nothing that it imports has been followed.
    Skimmed,
    Done,
}

/// A module, as far as the walk has come to know it.
pub struct Loaded<'a> {
    pub name: Text,
    pub found: Found<'a>,
    pub source: Option<Arc<Module>>,
    /// With its methods. It is read when the program first calls into the module.
    pub whole: Option<Arc<Module>>,
    pub state: State,
    pub bound: Bindings,
    /// What it binds only for type checkers.
    pub typed: Bindings,
    /// The names that only one `if` with an unknown test binds, each with that statement's line.
    pub conditional: FxHashMap<Text, u32>,
    /// The lines of those that must have been taken, since the user's code uses such a name.
    pub taken: Vec<u32>,
}

#[derive(Default)]
pub struct Bindings {
    pub names: Names,
    /// What `del` has taken away. The line that made the module's `__getattr__` may have used it.
    pub deleted: Names,
    /// The modules that it imports `*` from. `None` stands for one that cannot be looked into.
    pub stars: Vec<Option<ModuleId>>,
}

/// A module's top level, a class's body or a call.
pub struct Frame {
    pub module: ModuleId,
    pub line: u32,
    /// Absent at a module's top level.
    pub locals: Option<Names>,
    /// The names that a function binds somewhere, and that may not be bound yet.
    pub declared: Vec<Text>,
    /// Those of the functions around it.
    pub closure: Option<Rc<Names>>,
    /// The class whose body or method this is.
    pub class: Option<Rc<Class>>,
    /// A method's first argument.
    pub receiver: Option<Value>,
    pub kind: FrameKind,
    /// Whether the user's code has led here by calls alone. Otherwise it is part of a library's import.
    pub is_in_program: bool,
    /// Inside `if TYPE_CHECKING:`.
    pub is_typed: bool,
    /// What it may have returned already.
    pub earlier_results: Vec<Value>,
    /// How sure the rest is, after a `return` that may have been taken.
    pub after_returns: Mode,
    /// The same for the rest of a loop's body, after a `break` or a `continue`.
    pub after_leaves: Mode,
    /// While a branch is open: each name that it has bound, with the value that it had before.
    pub journal: Option<Vec<(Text, Option<Value>)>>,
    /// What the conditions around the current statement rest on.
    pub premises: Vec<Premise>,
    /// A class's fields so far, each with whether it has a default.
    pub fields: Vec<(Text, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrameKind {
    Module,
    Class,
    Function,
}

pub struct Walker<'a> {
    pub site: &'a Site<'a>,
    pub own: OwnModules<'a>,
    pub modules: Vec<Loaded<'a>>,
    pub by_name: FxHashMap<Text, Option<ModuleId>>,
    /// `None` for a class whose source cannot be read.
    pub members: FxHashMap<Place, Option<Rc<Members>>>,
    /// The module and the name by which another package has taken a function or a class. It outlasts private paths.
    pub public_names: FxHashMap<Place, (Text, Text)>,
    pub work: WorkList,
    pub frames: Vec<Frame>,
    mode: Mode,
    /// What the handlers around the current statement catch.
    pub caught: Caught,
    /// The exception that an expression is known to raise.
    pub raised: Option<Text>,
    /// A handled exception that may have been raised because of what is installed. The rest of its `try` is for
    /// other versions too.
    pub undecided: Option<Exception>,
    /// Whether anything in the current `try` may have raised.
    pub may_have_raised: bool,
    /// The process's variables that code has set. An empty name stands for any.
    pub set_variables: FxHashSet<Text>,
    /// Whether the running module has asked for a variable, which was taken to be unset.
    pub has_guessed: bool,
    /// Statements of libraries so far.
    pub steps: usize,
    pub calls: FxHashMap<Place, usize>,
    /// Inside an import that may fail unnoticed: whether it has met an absent package.
    pub lazy_import_failed: Option<bool>,
    /// The packages that go through their own subpackages as they are imported.
    pub self_loading: Vec<ModuleId>,
    /// Whether the walk has left what the user has asked for.
    pub is_aside: bool,
    pub is_trying_a_hook: bool,
    /// The names that lazy modules are being asked for. Answering may take a look at the same module.
    pub demanded: FxHashSet<(ModuleId, Text)>,
    /// The packages whose NumPy is known, or has been looked for as far as is worth it.
    pub knows_numpy_of: FxHashSet<PackageId>,
    pub walk: Walk,
    /// The first failure to read. The walk goes on as if that file were opaque, and then ends with it.
    fault: Option<Error>,
}

impl Loaded<'_> {
    pub fn owner(&self) -> Option<PackageId> {
        match self.found {
            Found::Source(id, _) | Found::Extension(id, _) => Some(id),
            Found::Namespace(id) | Found::Opaque(id) => id,
            Found::Own(_) => None,
        }
    }

    pub fn path(&self) -> &str {
        match self.found {
            Found::Source(_, file) | Found::Extension(_, file) => &file.path,
            Found::Own(Some(source)) => &source.path,
            _ => "",
        }
    }

    pub fn is_own(&self) -> bool {
        matches!(self.found, Found::Own(_))
    }

    pub fn is_package(&self) -> bool {
        matches!(self.found, Found::Namespace(_) | Found::Own(None))
            || self.path().contains("/__init__.")
    }

    /// Whether its functions may give a name another value.
    pub fn may_change(&self, name: &str) -> bool {
        self.source.as_ref().is_some_and(|source| {
            let mutable = &source.dynamic_features.mutable;
            mutable.binary_search_by(|it| it.as_str().cmp(name)).is_ok()
        })
    }

    /// In a notebook, the cell that has a line, and the line within it.
    fn cell_of(&self, line: u32) -> (Option<u32>, u32) {
        let Found::Own(Some(source)) = self.found else {
            return (None, line);
        };
        match source.cell_starts.partition_point(|start| *start <= line) {
            0 => (None, line),
            cell => (Some(cell as u32), line + 1 - source.cell_starts[cell - 1]),
        }
    }
}

impl Frame {
    pub fn new(module: ModuleId, kind: FrameKind) -> Self {
        Self {
            module,
            line: 1,
            locals: (kind != FrameKind::Module).then(Names::default),
            declared: Vec::new(),
            closure: None,
            class: None,
            receiver: None,
            kind,
            is_in_program: false,
            is_typed: false,
            earlier_results: Vec::new(),
            after_returns: Mode::Runs,
            after_leaves: Mode::Runs,
            journal: None,
            premises: Vec::new(),
            fields: Vec::new(),
        }
    }
}

impl<'a> Walker<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        Self {
            site,
            own: OwnModules::default(),
            modules: Vec::new(),
            by_name: FxHashMap::default(),
            members: FxHashMap::default(),
            public_names: FxHashMap::default(),
            work: WorkList::default(),
            frames: Vec::new(),
            mode: Mode::Runs,
            caught: Caught::default(),
            raised: None,
            undecided: None,
            may_have_raised: false,
            set_variables: FxHashSet::default(),
            has_guessed: false,
            steps: 0,
            calls: FxHashMap::default(),
            lazy_import_failed: None,
            self_loading: Vec::new(),
            is_aside: false,
            is_trying_a_hook: false,
            demanded: FxHashSet::default(),
            knows_numpy_of: FxHashSet::default(),
            walk: Walk::default(),
            fault: None,
        }
    }

    pub fn add_module(&mut self, name: &str, found: Found<'a>) -> ModuleId {
        self.modules.push(Loaded {
            name: name.into(),
            found,
            source: None,
            whole: None,
            state: State::Unread,
            bound: Bindings::default(),
            typed: Bindings::default(),
            conditional: FxHashMap::default(),
            taken: Vec::new(),
        });
        ModuleId(self.modules.len() - 1)
    }

    /// Finds a module, and reads nothing.
    pub fn module(&mut self, name: &str) -> Option<ModuleId> {
        if let Some(known) = self.by_name.get(name) {
            return *known;
        }
        let found = if self.site.is_standard(name) {
            None
        } else {
            self.own.find(name).or_else(|| self.site.find(name))
        };
        let id = found.map(|found| self.add_module(name, found));
        self.by_name.insert(name.into(), id);
        id
    }

    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("statements run in a frame")
    }

    pub fn owner_of(&self, place: Place) -> Option<PackageId> {
        self.modules[place.module.0].owner()
    }

    /// The package whose code is running.
    pub fn consumer(&self) -> Option<PackageId> {
        self.modules[self.frames.last()?.module.0].owner()
    }

    pub fn is_in_own_code(&self) -> bool {
        let frame = self.frames.last();
        frame.is_some_and(|frame| self.modules[frame.module.0].is_own())
    }

    pub fn is_in_program(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.is_in_program)
    }

    pub fn mode(&self) -> Mode {
        if self.undecided.is_some() {
            return Mode::Names;
        }
        match self.frames.last() {
            Some(frame) => self.mode.min(frame.after_returns).min(frame.after_leaves),
            None => self.mode,
        }
    }

    /// Whether what the current statement lacks is a need.
    pub fn is_checking(&self) -> bool {
        self.mode() >= Mode::MayRun && self.lazy_import_failed != Some(true)
    }

    pub fn in_mode<T>(&mut self, mode: Mode, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.mode, mode);
        // Imports nest as deeply as packages like.
        let result = stacker::maybe_grow(1 << 20, 8 << 20, || work(self));
        self.mode = outer;
        result
    }

    /// For work that is no part of the current statement, such as learning another module's names.
    pub fn apart<T>(&mut self, frame: Frame, mode: Mode, work: impl FnOnce(&mut Self) -> T) -> T {
        let raised = self.raised.take();
        let undecided = self.undecided.take();
        let may_have_raised = self.may_have_raised;
        self.frames.push(frame);
        let result = self.in_mode(mode, work);
        self.frames.pop();
        self.raised = raised;
        self.undecided = undecided;
        self.may_have_raised = may_have_raised;
        result
    }

    /// Notes a need of the current statement, and gives it if it is new.
    pub fn need(&mut self, want: Want, mut providers: Vec<PackageId>) -> Option<&mut Need> {
        let consumer = self.consumer();
        let had_providers = !providers.is_empty();
        providers.retain(|provider| Some(*provider) != consumer);
        if !self.is_checking() || had_providers && providers.is_empty() {
            return None;
        }
        let reached = self.how_reached();
        let module = self
            .frames
            .last()
            .map(|frame| &self.modules[frame.module.0]);
        let file = module.map_or("", Loaded::path).to_owned();
        let line = self.frames.last().map_or(0, |frame| frame.line);
        let (cell, line) = module.map_or((None, line), |module| module.cell_of(line));
        // Each of the user's files is mended or waived on its own.
        let is_same = |need: &Need| {
            need.consumer == consumer
                && need.want == want
                && (consumer.is_some() || need.file == file)
        };
        if let Some(at) = self.walk.needs.iter().position(is_same) {
            if self.walk.needs[at].reached >= reached {
                return None;
            }
            self.walk.needs.remove(at);
        }
        let steps = self.steps_so_far();
        let mut chain = Vec::from_iter(steps.iter().map(|step| step.label.clone()));
        let mut via = Vec::from_iter(steps.iter().filter_map(|step| step.package));
        chain.dedup();
        via.dedup();
        self.walk.needs.push(Need {
            want,
            consumer,
            providers,
            file,
            line,
            cell,
            chain,
            via,
            reached,
            is_from_own_code: steps.first().is_some_and(|step| step.package.is_none()),
            is_plain: reached == Reached::Runs,
            premises: steps
                .iter()
                .flat_map(|step| step.premises.clone())
                .collect(),
        });
        self.walk.needs.last_mut()
    }

    fn how_reached(&self) -> Reached {
        if self.mode() == Mode::MayRun {
            Reached::MayBeCalled
        } else if self.is_aside {
            Reached::Aside
        } else if self.is_in_program() && !self.is_in_own_code() {
            Reached::Called
        } else {
            Reached::Runs
        }
    }

    /// A library's import goes by its module, and all else by its line.
    pub fn label_of(&self, frame: &Frame) -> String {
        let module = &self.modules[frame.module.0];
        match module.cell_of(frame.line) {
            _ if !frame.is_in_program => module.name.to_string(),
            (Some(cell), line) => format!("{}:cell {cell}:{line}", module.path()),
            (None, line) => format!("{}:{line}", module.path()),
        }
    }

    pub fn unless_faulty<T>(&mut self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.fault.get_or_insert(error)).ok()
    }

    pub fn unless_it_failed<T>(&self, result: T) -> Result<T> {
        self.fault.clone().map_or(Ok(result), Err)
    }
}
