//! The `import` statement.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::machine::{Frame, Machine, Mode, State};
use super::names::Lookup;
use super::site::{Found, starting_with};
use super::value::{ModuleId, Value};
use crate::base::text;
use crate::model::imports::Want;
use crate::model::python::DynamicFeatures;
use crate::model::python::Text;

impl Machine<'_> {
    /// Imports a module and those that it lies in, as far as the mode has it.
    pub fn import(&mut self, name: &str) -> Value {
        let is_own_code = self
            .frames
            .last()
            .is_some_and(|frame| self.modules[frame.module.0].own_path.is_some());
        if name.is_empty() || is_own_code && self.neighbours.contains(text::stem(name)) {
            self.doubt();
            return Value::Unknown;
        }
        if self.site.is_standard(name) {
            return Value::Outside(name.into());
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
            if self.is_certain() {
                match (self.consumer(), self.modules[module.0].owner()) {
                    (Some(user), Some(used)) if user != used => {
                        self.walk.uses.insert((user, used));
                    }
                    (None, Some(used)) => {
                        self.walk.named_by_user.insert(used);
                    }
                    _ => {}
                }
                self.run(module);
            }
            parent = Some(module);
        }
        parent.map_or(Value::Unknown, Value::Module)
    }

    /// `name[..end]` is the first part that is not there.
    fn miss_module(&mut self, name: &str, end: usize, parent: Option<ModuleId>) -> Value {
        let missing = &name[..end];
        let in_package =
            parent.filter(|parent| !matches!(self.modules[parent.0].found, Found::Namespace(_)));
        if matches!(self.mode, Mode::Uncertain | Mode::Trial) {
            return Value::Unknown;
        }
        if let Some(package) = in_package {
            if self.is_certain() && !self.may_make_submodules(missing) {
                self.need(
                    Want::Module {
                        module: missing.to_owned(),
                    },
                    self.modules[package.0].owner(),
                );
            }
            self.doubt();
            return Value::Unknown;
        }
        if self.site.is_partial {
            self.need(
                Want::Module {
                    module: name.to_owned(),
                },
                None,
            );
            self.doubt();
            return Value::Outside(name.into());
        }
        if self.site.may_uncover(missing, self.consumer()) || self.may_make_submodules(missing) {
            self.doubt();
        } else if self.mode == Mode::Guarded {
            self.raised = Some("ModuleNotFoundError".into());
        } else if let Some(has_failed) = &mut self.lazy_import_failed {
            *has_failed = true;
        } else {
            self.need(
                Want::Module {
                    module: missing.to_owned(),
                },
                None,
            );
        }
        Value::Unknown
    }

    /// Whether any module that this one would lie in can have submodules that are no files.
    pub fn may_make_submodules(&mut self, name: &str) -> bool {
        name.match_indices('.').any(|(end, _)| {
            let Some(id) = self.module(&name[..end]) else {
                return false;
            };
            self.skim(id);
            let module = &self.modules[id.0];
            let is_parent = !name[end + 1..].contains('.')
                || self
                    .site
                    .find(&name[..end + 1 + text::stem(&name[end + 1..]).len()])
                    .is_none();
            let is_open = |dynamic_features: &DynamicFeatures| {
                dynamic_features.computes_submodules || dynamic_features.extends_path && is_parent
            };
            let is_plain = module.is_package()
                && module
                    .source
                    .as_ref()
                    .is_some_and(|source| !is_open(&source.dynamic_features));
            !is_plain && !matches!(module.found, Found::Namespace(_))
        })
    }

    fn run(&mut self, id: ModuleId) {
        if matches!(self.modules[id.0].state, State::Running | State::Done) {
            return;
        }
        self.load(id, Mode::Certain);
        self.modules[id.0].state = State::Done;
        let name = self.modules[id.0].name.clone();
        if let Some((parent, own)) = name
            .rsplit_once('.')
            .and_then(|(parent, own)| Some((self.module(parent)?, own)))
        {
            self.modules[parent.0]
                .bound
                .names
                .insert(own.into(), Value::Module(id));
        }
    }

    /// Learns a module's names, and follows nothing.
    pub fn skim(&mut self, id: ModuleId) {
        if self.modules[id.0].state == State::Unread {
            self.load(id, Mode::Uncertain);
            self.modules[id.0].state = State::Skimmed;
        }
    }

    pub fn load(&mut self, id: ModuleId, mode: Mode) {
        if let Found::Source(owner, file) = self.modules[id.0].found
            && !(self.site.is_called_off)()
        {
            let read = self
                .site
                .package(owner)
                .code
                .as_ref()
                .map(|code| code.module(file, mode == Mode::Certain));
            match read.and_then(|read| self.unless_faulty(read)) {
                Some(Ok(source)) => self.modules[id.0].source = Some(source),
                Some(Err(reason)) if mode == Mode::Certain => {
                    self.walk.unread.push((owner, file.path.clone(), reason))
                }
                _ => {}
            }
        }
        let module = &mut self.modules[id.0];
        (module.state, module.bound, module.typed) =
            (State::Running, Default::default(), Default::default());
        let (source, raised) = (module.source.clone(), self.raised.take());
        self.frames.push(Frame::new(id, Vec::new()));
        self.in_mode(mode, |machine| {
            machine.apply_rules(id);
            source.inspect(|source| machine.execute_module(&source.body));
        });
        self.frames.pop();
        self.raised = raised;
    }

    /// The absolute name for `from ..module`, in the module that is running.
    pub fn absolute(&mut self, level: u32, module: &str) -> Text {
        let id = self.frame().module;
        let own = &self.modules[id.0];
        match level {
            0 => module.into(),
            _ if own.own_path.is_some() => Text::default(),
            _ => relative_to(
                &own.name,
                level as usize - usize::from(own.is_package()),
                module,
            ),
        }
    }

    pub fn import_name(&mut self, from: &Value, module: &str, name: &str) -> Value {
        match *from {
            _ if self.mode == Mode::Uncertain => {
                Value::Alias(Rc::new((module.into(), name.into())))
            }
            Value::Module(id) => match self.look_up(id, name, false) {
                Lookup::Submodule(_) => self.import(&format!("{module}.{name}")),
                found => self.take(id, name, found, false),
            },
            _ => self.attribute(from.clone(), name, false),
        }
    }

    /// A lazy module imports on demand, and serves a stand-in where a package is absent.
    pub fn import_lazily(&mut self, module: &str, name: &str) -> Value {
        let (outer, needs) = (
            self.lazy_import_failed.replace(false),
            self.walk.needs.len(),
        );
        let from = self.import(module);
        let value = self.in_mode(self.mode, |machine| {
            machine.import_name(&from, module, name)
        });
        if std::mem::replace(&mut self.lazy_import_failed, outer) == Some(true) {
            self.walk.needs.truncate(needs);
        }
        value
    }

    pub fn import_all(&mut self, from: &Value) {
        let star = if let Value::Module(id) = from {
            Some(*id)
        } else {
            None
        };
        // `__all__` may list submodules, and `*` then imports them.
        let listed = star
            .filter(|_| self.is_certain())
            .and_then(|id| self.modules[id.0].bound.names.get("__all__").cloned());
        if let (Some(id), Some(Value::Table(names))) = (star, listed) {
            let module = self.modules[id.0].name.clone();
            for name in names.iter() {
                if self.modules[id.0].is_package()
                    && !self.modules[id.0].bound.names.contains_key(name)
                    && self.module(&format!("{module}.{name}")).is_some()
                {
                    self.import_name(from, &module, name);
                }
            }
        }
        self.add_star(star);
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
