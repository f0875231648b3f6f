//! The `import` statement.

use std::collections::BTreeSet;

use crate::base::text;
use crate::check::python::flow::{Exception, Mode, Purpose};
use crate::check::python::need::Reached;
use crate::check::python::site::{Found, starting_with};
use crate::check::python::surface::Lookup;
use crate::check::python::value::{ModuleId, Value};
use crate::check::python::walker::{Bindings, Frame, FrameKind, State, Walker};
use crate::model::imports::Want;
use crate::model::python::Text;

impl Walker<'_> {
    /// Imports a module and those that it lies in, as far as the mode has it.
    pub fn import(&mut self, name: &str) -> Value {
        let own_name = self.own_name_for(name);
        let name = own_name.as_deref().unwrap_or(name);
        if name.is_empty() {
            self.may_raise(Exception::Import);
            return Value::Unknown;
        }
        if self.site.is_standard(name) {
            return self.import_standard(name);
        }
        let mut parent = None;
        for end in name
            .match_indices('.')
            .map(|(at, _)| at)
            .chain([name.len()])
        {
            let Some(module) = self.module(&name[..end]) else {
                return self.miss_module(name, end, parent);
            };
            self.follow_import(module);
            parent = Some(module);
        }
        parent.map_or(Value::Unknown, Value::Module)
    }

    fn own_name_for(&mut self, name: &str) -> Option<Text> {
        if !self.is_in_own_code() || name.starts_with('/') {
            return None;
        }
        let is_installed = self.site.is_standard(name) || self.site.has_module(text::stem(name));
        let id = self.frame().module;
        self.own
            .imported_from(self.modules[id.0].path(), name, is_installed)
    }

    /// An import that is allowed to fail is not followed, so nothing in it is needed.
    fn follow_import(&mut self, id: ModuleId) {
        if self.modules[id.0].is_own() {
            return self.run_own(id);
        }
        if !self.is_checking() || self.caught.has(Exception::ModuleNotFound) {
            return;
        }
        if self.mode() == Mode::MayRun && self.is_in_program() {
            if self.modules[id.0].state != State::Done {
                self.add_import(id);
            }
            return;
        }
        match (self.consumer(), self.modules[id.0].owner()) {
            _ if self.mode() != Mode::Runs => {}
            (Some(user), Some(used)) if user != used => drop(self.walk.uses.insert((user, used))),
            (None, Some(used)) => drop(self.walk.named_by_user.insert(used)),
            _ => {}
        }
        self.run(id, self.mode());
    }

    /// Each of the user's files counts by itself, whatever has led to it.
    fn run_own(&mut self, id: ModuleId) {
        let caught = std::mem::take(&mut self.caught);
        let lazy_import_failed = self.lazy_import_failed.take();
        self.run(id, Mode::Runs);
        self.caught = caught;
        self.lazy_import_failed = lazy_import_failed;
    }

    /// `name[..end]` is the first part that is not there.
    fn miss_module(&mut self, name: &str, end: usize, parent: Option<ModuleId>) -> Value {
        let missing = &name[..end];
        if !self.is_checking() {
            return Value::Unknown;
        }
        let want = |module: &str| Want::Module {
            module: module.to_owned(),
        };
        if name.starts_with('/') || self.may_make_submodules(missing) {
            self.may_raise(Exception::ModuleNotFound);
        } else if let Some(package) = parent.filter(|_| self.site.has_module(text::stem(name))) {
            let providers = Vec::from_iter(self.modules[package.0].owner());
            self.miss(Exception::ModuleNotFound, want(missing), providers);
        } else if self.site.is_partial {
            self.miss(Exception::ModuleNotFound, want(name), Vec::new());
            return Value::Outside(name.into());
        } else if self.site.may_uncover(missing, self.consumer())
            || self.is_in_own_code() && self.own.has_anywhere(text::stem(name))
        {
            self.may_raise(Exception::ModuleNotFound);
        } else {
            self.miss_package(want(missing));
        }
        Value::Unknown
    }

    /// For a module of which no package has any part.
    fn miss_package(&mut self, want: Want) {
        let is_in_library_call = self.is_in_program() && !self.is_in_own_code();
        if self.caught.has(Exception::ModuleNotFound) {
            self.raised = Some(Exception::ModuleNotFound.name().into());
        } else if is_in_library_call {
            // Libraries import their optional dependencies in this way.
            if self.mode() == Mode::Runs
                && let Some(need) = self.need(want, Vec::new())
            {
                need.reached = need.reached.min(Reached::Aside);
            }
            self.raised = Some(Exception::ModuleNotFound.name().into());
        } else if let Some(has_failed) = &mut self.lazy_import_failed {
            *has_failed = true;
        } else {
            self.need(want, Vec::new());
        }
    }

    /// Whether any module that this one would lie in can have submodules that are no files.
    pub fn may_make_submodules(&mut self, name: &str) -> bool {
        for (end, _) in name.match_indices('.') {
            let Some(id) = self.module(&name[..end]) else {
                continue;
            };
            self.skim(id);
            let child = &name[..end + 1 + text::stem(&name[end + 1..]).len()];
            let module = &self.modules[id.0];
            let is_open = match &module.source {
                Some(source) => {
                    let features = &source.dynamic_features;
                    features.computes_submodules
                        || features.replaces_itself && !module.is_package()
                        || features.extends_path && self.site.find(child).is_none()
                }
                None => !matches!(module.found, Found::Namespace(_)),
            };
            if is_open {
                return true;
            }
        }
        false
    }

    fn run(&mut self, id: ModuleId, mode: Mode) {
        if matches!(self.modules[id.0].state, State::Running | State::Done) {
            return;
        }
        self.load(id, mode);
        self.modules[id.0].state = State::Done;
        let name = self.modules[id.0].name.clone();
        if let Some((parent, own)) = name.rsplit_once('.')
            && let Some(parent) = self.module(parent)
        {
            self.modules[parent.0]
                .bound
                .names
                .insert(own.into(), Value::Module(id));
        }
    }

    /// Learns a module's names, and follows nothing.
    pub fn skim(&mut self, id: ModuleId) {
        if self.modules[id.0].is_own() {
            self.run_own(id);
        } else if self.modules[id.0].state == State::Unread {
            self.load(id, Mode::Names);
            self.modules[id.0].state = State::Skimmed;
        }
    }

    /// Whether a module's top level is sure to raise, whatever its imports do.
    pub fn raises_on_import(&mut self, id: ModuleId) -> bool {
        let raises = self.load(id, Mode::Trial);
        self.modules[id.0].state = State::Skimmed;
        raises
    }

    fn load(&mut self, id: ModuleId, mode: Mode) -> bool {
        self.read(id, mode);
        let module = &mut self.modules[id.0];
        module.state = State::Running;
        module.bound = Bindings::default();
        module.typed = Bindings::default();
        let source = module.source.clone();
        let mut frame = Frame::new(id, FrameKind::Module);
        frame.is_in_program = module.is_own();
        let has_guessed = std::mem::take(&mut self.has_guessed);
        let raises = self.apart(frame, mode, |walker| {
            walker.apply_rules(id);
            source.is_some_and(|source| {
                walker.check_syntax(&source);
                walker.execute_module(&source.body)
            })
        });
        self.has_guessed = has_guessed;
        raises
    }

    fn read(&mut self, id: ModuleId, mode: Mode) {
        match self.modules[id.0].found {
            Found::Own(Some(own)) => {
                self.modules[id.0].source = Some(own.module.clone());
                self.modules[id.0].whole = Some(own.module.clone());
            }
            Found::Source(owner, file) if !(self.site.is_called_off)() => {
                let code = self.site.package(owner).code.as_ref();
                let read = code.map(|code| code.module(file, mode >= Mode::MayRun));
                match read.and_then(|read| self.unless_faulty(read)) {
                    Some(Ok(source)) => self.modules[id.0].source = Some(source),
                    Some(Err(reason)) if mode == Mode::Runs => {
                        self.walk
                            .unread
                            .push((Some(owner), file.path.clone(), reason));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// The absolute name for `from ..module`, in the module that is running.
    pub fn absolute(&mut self, level: u32, module: &str) -> Text {
        let id = self.frame().module;
        let own = &self.modules[id.0];
        match level {
            0 => module.into(),
            _ => relative_to(
                &own.name,
                level as usize - usize::from(own.is_package()),
                module,
            ),
        }
    }

    /// For an import whose failure goes unnoticed where a package is absent, as when a lazy module serves a stand-in.
    pub fn import_if_installed(&mut self, import: impl FnOnce(&mut Self) -> Value) -> Value {
        let outer = self.lazy_import_failed.replace(false);
        let needs = self.walk.needs.len();
        let value = import(self);
        if std::mem::replace(&mut self.lazy_import_failed, outer) == Some(true) {
            self.walk.needs.truncate(needs);
        }
        value
    }

    pub(super) fn import_all(&mut self, from: &Value) {
        let Value::Module(id) = *from else {
            return self.add_star(None);
        };
        let module = &self.modules[id.0];
        let is_foreign = module.owner() != self.consumer();
        let listed = module.bound.names.get("__all__").and_then(Value::strings);
        // Python takes each name in `__all__`, and imports those that are submodules.
        for name in listed.iter().flat_map(|names| names.iter()) {
            if !self.is_checking() || self.modules[id.0].bound.names.contains_key(name) {
                continue;
            }
            if self.submodule(id, name).is_some() {
                self.attribute(from.clone(), name, Purpose::Import);
            } else if is_foreign && matches!(self.look_up(id, name, false), Lookup::Absent) {
                self.attribute(from.clone(), name, Purpose::Read);
            }
        }
        self.add_star(Some(id));
    }

    /// `pkgutil.walk_packages` imports every folder below that has an `__init__.py`, as have those above it.
    pub fn import_subpackages(&mut self, id: ModuleId) {
        let Found::Source(owner, file) = self.modules[id.0].found else {
            return;
        };
        let root = text::folder(&file.path);
        let mut reached = BTreeSet::from([root]);
        let below = starting_with(&self.site.package(owner).facts.files, &format!("{root}/"));
        let folders: BTreeSet<&str> = below
            .iter()
            .filter_map(|file| file.path.strip_suffix("/__init__.py"))
            .collect();
        for folder in folders {
            if reached.contains(text::folder(folder))
                && !folder.contains('.')
                && reached.insert(folder)
            {
                self.import(&folder.replace('/', "."));
            }
        }
    }

    pub fn add_star(&mut self, star: Option<ModuleId>) {
        let bindings = self.bindings();
        bindings
            .names
            .values_mut()
            .filter(|value| value.is_constant())
            .for_each(|value| *value = Value::Unknown);
        bindings.stars.push(star);
    }
}

/// Empty if it leads above the top.
pub fn relative_to(base: &str, steps_up: usize, module: &str) -> Text {
    let parts: Vec<&str> = base.split('.').collect();
    let Some(kept) = parts.len().checked_sub(steps_up).filter(|kept| *kept > 0) else {
        return Text::default();
    };
    text::join(
        parts[..kept]
            .iter()
            .chain((!module.is_empty()).then_some(&module)),
        ".",
    )
    .into()
}
