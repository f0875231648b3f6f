//! A subclass that no longer fits a base of another package's.

use std::rc::Rc;

use crate::check::python::flow::{Exception, Mode};
use crate::check::python::surface::{Ancestor, Fit, Member};
use crate::check::python::value::{Class, Function, Method, Place, Value};
use crate::check::python::walker::{Frame, FrameKind, Walker};
use crate::model::imports::{CallShape, Want};
use crate::model::python::Text;

impl Walker<'_> {
    /// For a class of which the program makes an object.
    pub(super) fn check_subclass(&mut self, class: &Rc<Class>) {
        if !self.is_checking() || !self.work.constructed.insert((class.place, self.mode())) {
            return;
        }
        let ancestors = self.known_ancestors(class);
        let own = self.owner_of(class.place);
        if ancestors.iter().all(|it| self.owner_of(it.place) == own) {
            return;
        }
        let is_abstract = self.is_abstract(class);
        for ancestor in ancestors {
            for (name, function) in self.methods_of(&ancestor) {
                if is_abstract && self.owner_of(ancestor.place) != own {
                    self.check_abstract(class, &ancestor, &name, &function);
                }
                if self.owner_of(ancestor.place) == own && !name.starts_with("__") {
                    let method = Method {
                        function,
                        name,
                        receiver: Value::Instance(class.clone()),
                        defined_in: ancestor.clone(),
                    };
                    // The base is likely to call it, though that has not been seen.
                    self.in_mode(Mode::MayRun, |walker| walker.check_override(method));
                }
            }
        }
    }

    fn methods_of(&mut self, class: &Rc<Class>) -> Vec<(Text, Rc<Function>)> {
        let mut methods = Vec::new();
        for (name, value) in self.members_of(class).iter().flat_map(|it| &it.names) {
            if let Value::Function(function) = value {
                methods.push((name.clone(), function.clone()));
            }
        }
        methods.sort_by_key(|(_, function)| function.place.line);
        methods
    }

    fn is_abstract(&mut self, class: &Rc<Class>) -> bool {
        self.ancestors(class).iter().any(|ancestor| match ancestor {
            Ancestor::Standard(name) => name == "ABC",
            Ancestor::Known(class) => {
                class.metaclass.as_ref().and_then(Value::standard_name) == Some("ABCMeta")
            }
            Ancestor::Unknown => false,
        })
    }

    fn check_abstract(
        &mut self,
        class: &Rc<Class>,
        base: &Rc<Class>,
        name: &str,
        function: &Rc<Function>,
    ) {
        let is_in_force = function.has_decorator("abstractmethod")
            && matches!(self.member(class, None, name), Member::Found(_, found) if found == *base);
        let mut below = self
            .known_ancestors(class)
            .into_iter()
            .take_while(|it| it != base);
        if is_in_force
            && below.all(|it| self.is_as_written(&it) || it.decorators.is_empty())
            && let Some((module, base_name)) =
                self.path_of(base.place, &base.name, base.is_top_level)
        {
            let name = format!("{base_name}.{name}");
            self.miss_at(class.place, Want::Abstract { module, name }, base);
        }
    }

    fn check_override(&mut self, method: Method) {
        let Some(base) = self.overridden(&method) else {
            return;
        };
        let Some(signature) = self.signature(&Value::Method(Rc::new(base))) else {
            return;
        };
        let shape = CallShape {
            positional: signature.required_positional(),
            keywords: Vec::new(),
            is_partial: true,
            is_on_class: false,
        };
        let method = Rc::new(method);
        if let Fit::Rejects(shape) = self.fit(&Value::Method(method.clone()), &shape) {
            self.miss_override(&method, shape);
        }
    }

    /// The method of another package's that this one stands in for.
    pub(super) fn overridden(&mut self, method: &Method) -> Option<Method> {
        let class = method.receiver.class()?;
        let found = self.member(class, Some(&method.defined_in), &method.name);
        let Member::Found(Value::Function(function), defined_in) = found else {
            return None;
        };
        let is_foreign = self.owner_of(defined_in.place) != self.owner_of(method.defined_in.place);
        (is_foreign && !function.is_property()).then(|| Method {
            function,
            name: method.name.clone(),
            receiver: method.receiver.clone(),
            defined_in,
        })
    }

    /// For a method that does not take what its base's callers pass.
    pub(super) fn miss_override(&mut self, method: &Method, shape: CallShape) {
        let Some(Method {
            defined_in: base, ..
        }) = self.overridden(method)
        else {
            return;
        };
        if let Some((module, class)) = self.path_of(base.place, &base.name, base.is_top_level) {
            let name = format!("{class}.{}", method.name);
            self.miss_at(
                method.function.place,
                Want::Override {
                    module,
                    name,
                    shape,
                },
                &base,
            );
        }
    }

    /// The fault is the subclass's, wherever it shows.
    fn miss_at(&mut self, place: Place, want: Want, base: &Rc<Class>) {
        let providers = self.owners_of(base);
        let mut frame = Frame::new(place.module, FrameKind::Function);
        frame.line = place.line;
        frame.is_in_program = true;
        if !providers.is_empty() {
            self.apart(frame, self.mode(), |walker| {
                if let Some(need) = walker.miss(Exception::Type, want, providers) {
                    need.is_plain = false;
                }
            });
        }
    }
}
