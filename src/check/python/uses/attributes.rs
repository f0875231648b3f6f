//! `a.b`, of a module, a class or an object.

use std::rc::Rc;

use crate::base::text;
use crate::check::python::flow::{Exception, Mode, Purpose};
use crate::check::python::site::Found;
use crate::check::python::surface::{Lookup, Member};
use crate::check::python::value::{Alias, Arguments, Class, Method, ModuleId, Place, Value};
use crate::check::python::walker::Walker;
use crate::check::python::work::Callable;
use crate::model::imports::Want;
use crate::model::python::{Expression, Text};
use crate::stack::PackageId;

const DEEPEST_IMPORT: usize = 500;

impl Walker<'_> {
    pub(super) fn chain(&mut self, expression: &Expression, purpose: Purpose) -> Value {
        let Expression::Attribute(object, name) = expression else {
            return self.evaluate(expression);
        };
        let object = self.chain(object, Purpose::Holder);
        self.attribute(object, name, purpose)
    }

    pub fn attribute(&mut self, object: Value, name: &str, purpose: Purpose) -> Value {
        match object {
            _ if self.raised.is_some() => Value::Unknown,
            Value::Module(id) => self.attribute_of_module(id, name, purpose),
            Value::Alias(alias) => Value::Alias(Rc::new(Alias {
                module: alias.module.clone(),
                path: [&alias.path[..], &[name.into()]].concat(),
            })),
            Value::Outside(outer) if self.site.is_standard(&outer) => {
                self.standard_attribute(format!("{outer}.{name}").into(), purpose.exception())
            }
            Value::Outside(outer) => self.attribute_of_unseen(&outer, name, purpose),
            Value::Class(_) | Value::Instance(_) | Value::Super(_) => {
                self.attribute_of_object(object, name, purpose)
            }
            Value::Compiled => {
                self.may_raise(purpose.exception());
                Value::Compiled
            }
            Value::Version(version, of) if name == "release" => {
                Value::Version(version.only_release(), of)
            }
            Value::Version(version, None) if name == "base_version" => {
                Value::Str(version.only_release().to_string().into())
            }
            Value::Version(_, Some(package)) if name == "base_version" => {
                Value::VersionText(package)
            }
            Value::Tuple(parts) if parts.len() == 5 && ["major", "minor"].contains(&name) => {
                parts[usize::from(name == "minor")].clone()
            }
            _ if name == "__version__" => Value::Undecided,
            Value::Unknown => {
                self.may_raise(purpose.exception());
                Value::Unknown
            }
            other => self.made_from(&[other]),
        }
    }

    /// Where one package is walked alone, all that it takes from others is a need.
    fn attribute_of_unseen(&mut self, outer: &str, name: &str, purpose: Purpose) -> Value {
        let is_builtin =
            ruff_python_stdlib::builtins::is_python_builtin(text::stem(outer), 14, true);
        if !self.site.is_partial || name.starts_with("__") || is_builtin {
            return self.unknown();
        }
        let want = Want::Name {
            module: outer.to_owned(),
            name: name.to_owned(),
        };
        self.miss(purpose.exception(), want, Vec::new());
        Value::Outside(format!("{outer}.{name}").into())
    }

    fn attribute_of_module(&mut self, id: ModuleId, name: &str, purpose: Purpose) -> Value {
        let version = (name == "__version__").then(|| self.version_of(id));
        if self.mode() == Mode::Names {
            return version.unwrap_or_else(|| Value::alias(&self.modules[id.0].name, name));
        }
        self.take_branch_that_binds(id, name);
        let value = match self.look_up(id, name, false) {
            Lookup::Submodule(module) if purpose == Purpose::Import => {
                self.import(&self.modules[module.0].name.clone())
            }
            Lookup::Submodule(module) => Value::Module(module),
            Lookup::Bound(value) => self.resolve(value),
            Lookup::Lazy(value) => self.load_on_demand(id, name, value),
            // Where names are made at run time, only a submodule can be missed.
            Lookup::Open if purpose != Purpose::Holder => self.unseen_in(id, purpose),
            Lookup::Perhaps => self.unseen_in(id, purpose),
            found @ (Lookup::Open | Lookup::Unlisted | Lookup::Absent) => {
                self.miss_name(id, name, purpose, matches!(found, Lookup::Absent));
                self.unseen_in(id, purpose)
            }
        };
        self.note_public_name(&value, id, name);
        version.unwrap_or(value)
    }

    fn unseen_in(&mut self, id: ModuleId, purpose: Purpose) -> Value {
        self.may_raise(purpose.exception());
        self.unlisted_in(id)
    }

    fn load_on_demand(&mut self, id: ModuleId, name: &str, value: Value) -> Value {
        let Value::Alias(alias) = &value else {
            return self.unseen_in(id, Purpose::Import);
        };
        let [name_there] = &alias.path[..] else {
            return self.resolve(value);
        };
        if !self.is_checking() || self.frames.len() > DEEPEST_IMPORT {
            return self.unseen_in(id, Purpose::Import);
        }
        if alias.module == self.modules[id.0].name {
            return self.resolve(value);
        }
        let load = |walker: &mut Self| {
            let from = walker.import(&alias.module);
            walker.attribute(from, name_there, Purpose::Import)
        };
        if self.may_serve_stand_in(id, name) {
            self.import_if_installed(load)
        } else {
            load(self)
        }
    }

    fn miss_name(&mut self, id: ModuleId, name: &str, purpose: Purpose, is_absent: bool) {
        let module = &self.modules[id.0];
        if module.is_own() {
            return;
        }
        let is_shared_folder = matches!(module.found, Found::Namespace(_))
            && module.owner().is_none_or(|it| Some(it) != self.consumer())
            && !self.site.has_module(text::stem(&module.name));
        let module = module.name.to_string();
        let (want, providers) = if is_shared_folder {
            let module = format!("{module}.{name}");
            (Want::Module { module }, Vec::new())
        } else {
            let name = name.to_owned();
            (Want::Name { module, name }, self.owners_behind(id))
        };
        if let Some(need) = self.miss(purpose.exception(), want, providers) {
            need.is_plain &= is_absent;
        }
    }

    pub(super) fn note_public_name(&mut self, value: &Value, holder: ModuleId, name: &str) {
        let place = match value {
            Value::Function(function) => function.place,
            Value::Class(class) => class.place,
            _ => return,
        };
        let module = &self.modules[holder.0];
        if module
            .owner()
            .is_none_or(|owner| Some(owner) == self.consumer())
        {
            return;
        }
        let is_shorter = |(known, _): &(Text, Text)| module.name.len() < known.len();
        if self.public_names.get(&place).is_none_or(is_shorter) {
            self.public_names
                .insert(place, (module.name.clone(), name.into()));
        }
    }

    /// The module and the name under which another release would have a function or a class.
    pub(super) fn path_of(
        &self,
        place: Place,
        name: &str,
        is_top_level: bool,
    ) -> Option<(String, String)> {
        if let Some((module, name)) = self.public_names.get(&place) {
            return Some((module.to_string(), name.to_string()));
        }
        let module = &self.modules[place.module.0];
        (is_top_level && !module.is_own()).then(|| (module.name.to_string(), name.to_owned()))
    }

    /// A library's own classes are read only if the program comes to them.
    pub(super) fn is_worth_reading(&self, place: Place) -> bool {
        self.is_checking() && (self.is_in_program() || self.owner_of(place) != self.consumer())
    }

    fn attribute_of_object(&mut self, object: Value, name: &str, purpose: Purpose) -> Value {
        let (receiver, after) = match &object {
            Value::Super(parts) => (parts.0.clone(), Some(&parts.1)),
            _ => (object.clone(), None),
        };
        let Some(class) = receiver
            .class()
            .filter(|it| self.is_worth_reading(it.place))
            .cloned()
        else {
            return self.unknown();
        };
        let member = self.member(&class, after, name);
        let is_missed = match member {
            Member::Absent => true,
            Member::Unlisted => purpose == Purpose::Call,
            _ => false,
        };
        let may_be_of_a_subclass = matches!(object, Value::Instance(_));
        if is_missed && !(may_be_of_a_subclass && self.is_member_of_a_subclass(&class, name)) {
            self.miss_member(&class, name);
        }
        self.bound(member, name, receiver)
    }

    /// The value of a member, as `receiver` gives it.
    pub fn bound(&mut self, member: Member, name: &str, receiver: Value) -> Value {
        let is_object = matches!(receiver, Value::Instance(_));
        let (value, defined_in) = match member {
            Member::Found(value, class) => (self.resolve(value), class),
            Member::OfInstances(value) => return value,
            Member::Open | Member::Unlisted | Member::Absent => {
                self.may_raise(Exception::Attribute);
                return self.data();
            }
        };
        match value {
            Value::Function(function) if function.is_property() => {
                if !is_object || !self.is_in_program() {
                    return Value::Unknown;
                }
                let arguments = Arguments {
                    positional: vec![receiver],
                    ..Arguments::default()
                };
                let class = Some(defined_in);
                self.reach(Callable { function, class }, arguments)
            }
            Value::Function(function) => Value::Method(Rc::new(Method {
                function,
                name: name.into(),
                receiver,
                defined_in,
            })),
            Value::Class(_) | Value::Undecided => value,
            // An object, or a subclass, may have another value under this name.
            _ if value.is_constant() && !value.tells_of_versions() => self.data(),
            _ if is_object => Value::made_from([&value, &self.data()]),
            _ => Value::made_from([&value]),
        }
    }

    /// The nearest bases that other packages give to a class, or the class itself if it is another's.
    ///
    /// A package that has called into the current one is left out: its objects were handed in, and it is for that package
    /// to fit this one.
    pub(super) fn foreign_faces(&mut self, class: &Rc<Class>) -> Vec<Rc<Class>> {
        let callers = self.callers();
        let mut faces = Vec::new();
        let mut covered = Vec::new();
        for ancestor in self.known_ancestors(class) {
            let is_foreign = self
                .owner_of(ancestor.place)
                .is_some_and(|it| !callers.contains(&it));
            if is_foreign && !covered.contains(&ancestor) {
                covered.extend(self.known_ancestors(&ancestor));
                faces.push(ancestor);
            }
        }
        faces
    }

    /// The packages that a class and its bases come from.
    pub(super) fn owners_of(&mut self, class: &Rc<Class>) -> Vec<PackageId> {
        let mut owners = Vec::new();
        for ancestor in self.known_ancestors(class) {
            owners.extend(
                self.owner_of(ancestor.place)
                    .filter(|it| !owners.contains(it)),
            );
        }
        owners
    }

    fn miss_member(&mut self, class: &Rc<Class>, name: &str) {
        for face in self.foreign_faces(class) {
            let Some((module, class)) = self.path_of(face.place, &face.name, face.is_top_level)
            else {
                continue;
            };
            let name = format!("{class}.{name}");
            let providers = self.owners_of(&face);
            if let Some(need) = self.miss(
                Exception::Attribute,
                Want::Member { module, name },
                providers,
            ) {
                need.is_plain = false;
            }
        }
    }
}
