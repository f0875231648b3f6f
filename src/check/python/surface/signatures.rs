//! Whether a function takes the arguments of a call.

use std::rc::Rc;
use std::sync::Arc;

use super::classes::Ancestor;
use crate::check::python::value::{Class, Decorator, Function, Method, Place, Value};
use crate::check::python::walker::Walker;
use crate::model::imports::CallShape;
use crate::model::python::{Expression, Module, Parameter, ParameterKind};
use crate::stack::PackageId;

/// The standard library's decorators that leave arguments and members as they are.
const TRANSPARENT_DECORATORS: [&str; 13] = [
    "staticmethod",
    "classmethod",
    "abstractmethod",
    "lru_cache",
    "cache",
    "contextmanager",
    "asynccontextmanager",
    "final",
    "override",
    "deprecated",
    "dataclass",
    "unique",
    "runtime_checkable",
];

pub enum Fit {
    Fits,
    /// With as little of the call as shows the fault.
    Rejects(CallShape),
    Open,
}

/// The parameters that a caller fills. A method's `self` is not among them.
pub struct Signature {
    parameters: Vec<Parameter>,
    /// Absent for a dataclass's constructor.
    function: Option<Rc<Function>>,
    /// The packages that it comes from.
    pub owners: Vec<PackageId>,
}

impl Walker<'_> {
    pub fn fit(&mut self, callee: &Value, shape: &CallShape) -> Fit {
        let Some(signature) = self.signature(callee) else {
            return Fit::Open;
        };
        let Some(rejected) = signature.rejects(shape) else {
            return Fit::Fits;
        };
        let mut decorators = signature.function.iter().flat_map(|it| &it.decorators);
        let is_as_written = decorators.all(|decorator| self.is_transparent(decorator))
            && match callee {
                Value::Class(class) => self.is_constructed_as_written(class),
                _ => true,
            };
        if is_as_written {
            Fit::Rejects(rejected)
        } else {
            Fit::Open
        }
    }

    pub fn signature(&mut self, callee: &Value) -> Option<Signature> {
        match callee {
            Value::Function(function) => self.signature_of(function, false),
            Value::Method(method) => self.signature_of(&method.function, method.takes_receiver()),
            Value::Class(class) => self.constructor(class),
            _ => None,
        }
    }

    /// The source that has a function's definition.
    pub fn source_of(&mut self, place: Place) -> Option<Arc<Module>> {
        let outline = self.modules[place.module.0].source.clone();
        outline
            .filter(|it| it.function(place.line).is_some())
            .or_else(|| self.whole(place.module))
    }

    fn signature_of(&mut self, function: &Rc<Function>, takes_receiver: bool) -> Option<Signature> {
        let source = self.source_of(function.place)?;
        let mut parameters = source
            .function(function.place.line)?
            .definition()
            .parameters
            .clone();
        if takes_receiver && parameters.first().is_some_and(is_positional) {
            parameters.remove(0);
        }
        Some(Signature {
            parameters,
            function: Some(function.clone()),
            owners: Vec::from_iter(self.owner_of(function.place)),
        })
    }

    fn constructor(&mut self, class: &Rc<Class>) -> Option<Signature> {
        for ancestor in self.ancestors(class) {
            let class = match ancestor {
                Ancestor::Known(class) => class,
                Ancestor::Standard(name) if ["ABC", "Generic"].contains(&&*name) => continue,
                Ancestor::Standard(_) | Ancestor::Unknown => return None,
            };
            match self.members_of(&class)?.names.get("__init__") {
                Some(Value::Function(function)) => return self.signature_of(function, true),
                Some(_) => return None,
                None if is_dataclass(&class) => return self.fields_of(&class),
                None => {}
            }
        }
        None
    }

    /// Their order is not relied on, since any of them may be for keywords only.
    fn fields_of(&mut self, class: &Rc<Class>) -> Option<Signature> {
        let mut parameters: Vec<Parameter> = Vec::new();
        let mut owners = Vec::new();
        for ancestor in self.ancestors(class).into_iter().rev() {
            let class = match ancestor {
                Ancestor::Known(class) if is_dataclass(&class) => class,
                Ancestor::Known(class) if class.decorators.is_empty() => continue,
                Ancestor::Standard(_) => continue,
                Ancestor::Known(_) | Ancestor::Unknown => return None,
            };
            owners.extend(self.owner_of(class.place));
            for (name, has_default) in &self.members_of(&class)?.fields {
                let default = has_default.then_some(Expression::Data);
                match parameters.iter_mut().find(|known| known.name == name) {
                    Some(known) => known.default = default.or(known.default.take()),
                    None => parameters.push(Parameter {
                        name: name.clone(),
                        kind: ParameterKind::Either,
                        default,
                        annotation: Expression::Unknown,
                    }),
                }
            }
        }
        Some(Signature {
            parameters,
            function: None,
            owners,
        })
    }

    /// A `__new__`, or a base that looks at its subclasses, may have a say in the arguments.
    fn is_constructed_as_written(&mut self, class: &Rc<Class>) -> bool {
        self.known_ancestors(class).iter().all(|class| {
            let members = self.members_of(class);
            let has = |name: &str| {
                members
                    .as_ref()
                    .is_none_or(|it| it.names.contains_key(name))
            };
            let may_wrap = has("__init_subclass__") && self.assigns_constructors(class);
            let is_replaced = self.is_assigned_later(class, "__init__");
            !has("__new__") && !may_wrap && !is_replaced && self.is_as_written(class)
        })
    }

    fn assigns_constructors(&self, class: &Class) -> bool {
        let source = self.modules[class.place.module.0].source.as_ref();
        source.is_none_or(|it| it.dynamic_features.assigns_constructors)
    }

    /// Whether a class's own module may give it another member of this name, as with `Reader.read = Reader.Read`.
    pub(super) fn is_assigned_later(&self, class: &Class, name: &str) -> bool {
        let source = self.modules[class.place.module.0].source.as_ref();
        source.is_some_and(|it| {
            it.dynamic_features
                .patches
                .binary_search(&name.into())
                .is_ok()
        })
    }

    pub fn is_transparent(&mut self, decorator: &Decorator) -> bool {
        let is_known = |value: &Value| {
            value
                .standard_name()
                .is_some_and(|name| TRANSPARENT_DECORATORS.contains(&name))
        };
        if is_known(&decorator.value) {
            return true;
        }
        let resolved = self.resolve(decorator.value.clone());
        let Value::Function(function) = &resolved else {
            return is_known(&resolved);
        };
        let source = self.source_of(function.place);
        let Some(written) = source
            .as_ref()
            .and_then(|it| it.function(function.place.line))
        else {
            return false;
        };
        function.decorators.is_empty()
            && if decorator.is_called {
                written.as_decorator.makes_transparent
            } else {
                written.as_decorator.is_transparent
            }
    }
}

impl Method {
    /// Whether Python fills its first parameter.
    pub fn takes_receiver(&self) -> bool {
        !self.function.has_decorator("staticmethod")
            && (matches!(self.receiver, Value::Instance(_))
                || self.function.has_decorator("classmethod"))
    }
}

impl Signature {
    fn has(&self, kind: ParameterKind) -> bool {
        self.parameters.iter().any(|it| it.kind == kind)
    }

    /// The part of a call for which Python would raise a `TypeError`.
    fn rejects(&self, shape: &CallShape) -> Option<CallShape> {
        let part = |positional, keywords| CallShape {
            positional,
            keywords,
            is_partial: true,
            ..*shape
        };
        let is_named = |parameter: &Parameter, keyword: &String| {
            parameter.name == keyword
                && matches!(
                    parameter.kind,
                    ParameterKind::Either | ParameterKind::KeywordOnly
                )
        };
        if !self.has(ParameterKind::MoreKeywords) {
            let mut keywords = shape.keywords.iter();
            let unknown = keywords.find(|it| !self.parameters.iter().any(|own| is_named(own, it)));
            if let Some(keyword) = unknown {
                return Some(part(0, vec![keyword.clone()]));
            }
        }
        let places = self
            .parameters
            .iter()
            .filter(|it| is_positional(it))
            .count();
        if shape.positional > places && !self.has(ParameterKind::MorePositional) {
            return Some(part(shape.positional, Vec::new()));
        }
        let is_order_known = self.function.is_some() || shape.positional == 0;
        if shape.is_partial || !is_order_known {
            return None;
        }
        let unfilled = &self.parameters[shape.positional.min(places)..];
        let is_missing = |parameter: &Parameter| {
            is_required(parameter) && !shape.keywords.iter().any(|it| is_named(parameter, it))
        };
        unfilled.iter().any(is_missing).then(|| shape.clone())
    }

    /// The least that every caller passes by position, or could.
    pub fn required_positional(&self) -> usize {
        self.parameters
            .iter()
            .filter(|it| is_positional(it) && is_required(it))
            .count()
    }

    pub fn in_words(&self) -> Vec<String> {
        let mut words = Vec::new();
        let mut needs_star = !self.has(ParameterKind::MorePositional);
        for Parameter {
            name,
            kind,
            default,
            ..
        } in &self.parameters
        {
            if *kind == ParameterKind::KeywordOnly && std::mem::take(&mut needs_star) {
                words.push("*".to_owned());
            }
            words.push(match kind {
                ParameterKind::MorePositional => format!("*{name}"),
                ParameterKind::MoreKeywords => format!("**{name}"),
                _ if default.is_some() => format!("{name}=..."),
                _ => name.to_string(),
            });
        }
        words
    }
}

fn is_positional(parameter: &Parameter) -> bool {
    matches!(
        parameter.kind,
        ParameterKind::PositionalOnly | ParameterKind::Either
    )
}

fn is_required(parameter: &Parameter) -> bool {
    parameter.default.is_none()
        && !matches!(
            parameter.kind,
            ParameterKind::MorePositional | ParameterKind::MoreKeywords
        )
}

fn is_dataclass(class: &Class) -> bool {
    let mut decorators = class.decorators.iter();
    decorators.any(|it| it.value.standard_name() == Some("dataclass"))
}
