//! Whether a class, or an object of it, has a member.

use std::rc::Rc;

use crate::check::python::flow::Mode;
use crate::check::python::value::{Class, Members, Value};
use crate::check::python::walker::{Frame, FrameKind, Walker};
use crate::model::python::{Expression, Text};

/// Bases of the standard library that bring no member that a package could have had.
const EMPTY_BASES: [&str; 4] = ["object", "ABC", "Generic", "Protocol"];
const ENUMS: [&str; 5] = ["Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"];
const MOST_ANCESTORS: usize = 64;

pub enum Member {
    /// With the class that defines it.
    Found(Value, Rc<Class>),
    /// A method assigns it. The value is as much as is known of all that it is given.
    OfInstances(Value),
    Open,
    /// Objects get some attributes under computed names, and no method has this one.
    Unlisted,
    Absent,
}

/// One entry in the order in which Python searches a class and its bases.
#[derive(Clone, PartialEq)]
pub enum Ancestor {
    Known(Rc<Class>),
    /// One of the standard library's, by its own name.
    Standard(Text),
    Unknown,
}

impl Walker<'_> {
    /// A class and its bases, the nearest first. A base that several share comes after all of them, as in Python.
    pub fn ancestors(&mut self, class: &Rc<Class>) -> Vec<Ancestor> {
        let mut visited = Vec::new();
        let mut open = vec![Ancestor::Known(class.clone())];
        while let Some(next) = open.pop() {
            if visited.len() > MOST_ANCESTORS {
                visited.push(Ancestor::Unknown);
                break;
            }
            if let Ancestor::Known(class) = &next {
                open.extend(class.bases.iter().rev().map(|base| self.ancestor(base)));
            }
            visited.push(next);
        }
        let mut order = Vec::new();
        for (at, ancestor) in visited.iter().enumerate() {
            if *ancestor == Ancestor::Unknown || !visited[at + 1..].contains(ancestor) {
                order.push(ancestor.clone());
            }
        }
        order
    }

    fn ancestor(&mut self, base: &Value) -> Ancestor {
        if let Some(name) = base.standard_name() {
            return Ancestor::Standard(name.into());
        }
        match self.resolve(base.clone()) {
            Value::Class(class) if self.members_of(&class).is_some() => Ancestor::Known(class),
            other => other
                .standard_name()
                .map_or(Ancestor::Unknown, |it| Ancestor::Standard(it.into())),
        }
    }

    pub fn known_ancestors(&mut self, class: &Rc<Class>) -> Vec<Rc<Class>> {
        let mut known = Vec::new();
        for ancestor in self.ancestors(class) {
            if let Ancestor::Known(class) = ancestor {
                known.push(class);
            }
        }
        known
    }

    pub fn members_of(&mut self, class: &Rc<Class>) -> Option<Rc<Members>> {
        if let Some(known) = self.members.get(&class.place) {
            return known.clone();
        }
        let members = self.read_members(class).map(Rc::new);
        self.members.insert(class.place, members.clone());
        members
    }

    fn read_members(&mut self, class: &Rc<Class>) -> Option<Members> {
        let whole = self.whole(class.place.module)?;
        let written = whole.class(class.place.line)?;
        let mut frame = Frame::new(class.place.module, FrameKind::Class);
        frame.closure.clone_from(&class.closure);
        self.apart(frame, Mode::Names, |walker| {
            walker.execute(&written.body.unpack());
            let frame = walker.frame();
            Some(Members {
                names: frame.locals.take()?,
                fields: std::mem::take(&mut frame.fields),
                instances: written.instances.unpack(),
            })
        })
    }

    /// With `after`, the search begins behind that class, as it does for `super()`.
    pub fn member(&mut self, class: &Rc<Class>, after: Option<&Rc<Class>>, name: &str) -> Member {
        let all = self.ancestors(class);
        let start = after.map_or(0, |own| {
            let at = all
                .iter()
                .position(|it| matches!(it, Ancestor::Known(it) if it == own));
            at.map_or(all.len(), |at| at + 1)
        });
        if after.is_none()
            && let Some(value) = self.assigned_to_instances(&all, name)
        {
            return Member::OfInstances(value);
        }
        // An enum's members are in capitals, and its bases have none such.
        let is_enum = all
            .iter()
            .any(|it| matches!(it, Ancestor::Standard(it) if ENUMS.contains(&&**it)));
        let is_of_enum = is_enum && name.starts_with(char::is_uppercase);
        for ancestor in &all[start..] {
            match ancestor {
                Ancestor::Known(class) => {
                    let Some(members) = self.members_of(class) else {
                        return Member::Open;
                    };
                    if self.is_assigned_later(class, name) {
                        return Member::Open;
                    }
                    if let Some(value) = members.names.get(name) {
                        return Member::Found(value.clone(), class.clone());
                    }
                    if members.fields.iter().any(|(field, _)| field == name) {
                        return Member::Found(Value::Data, class.clone());
                    }
                }
                Ancestor::Standard(base) if is_of_enum || EMPTY_BASES.contains(&&**base) => {}
                Ancestor::Standard(_) | Ancestor::Unknown => return Member::Open,
            }
        }
        // Each object has some of these, and the others are private to one class.
        if name.starts_with("__") {
            return Member::Open;
        }
        self.unwritten_member(class)
    }

    /// What a member is that no class on the way spells out.
    fn unwritten_member(&mut self, class: &Rc<Class>) -> Member {
        let mut member = Member::Absent;
        for class in self.known_ancestors(class) {
            let Some(members) = self.members_of(&class) else {
                return Member::Open;
            };
            let source = self.modules[class.place.module.0].source.clone();
            let source = source.as_ref();
            if members.instances.delegates
                || source.is_some_and(|it| it.dynamic_features.sets_computed_attributes)
                || !self.is_as_written(&class)
            {
                return Member::Open;
            }
            if members.instances.has_computed_attributes
                || source.is_some_and(|it| it.dynamic_features.sets_computed_properties)
                || members.names.contains_key("__getattr__")
                || self.is_filled_by_compiled_code(&class, &members)
            {
                member = Member::Unlisted;
            }
        }
        member
    }

    /// NumPy's `finfo` gets most of its attributes from a C function that it is handed to.
    fn is_filled_by_compiled_code(&mut self, class: &Class, members: &Members) -> bool {
        members.instances.handed_to.iter().any(|helper| {
            self.named_in(class.place.module, &Expression::Name(helper.clone())) == Value::Compiled
        })
    }

    /// Whether a subclass that the walk has met defines the member.
    ///
    /// An annotation, or the `self` of a method, often names only a base of the real object's class.
    pub fn is_member_of_a_subclass(&mut self, class: &Rc<Class>, name: &str) -> bool {
        let owner = self.owner_of(class.place);
        let mut relatives = Vec::new();
        for module in self.modules.iter().filter(|it| it.owner() == owner) {
            for value in module.bound.names.values() {
                if let Value::Class(relative) = value {
                    relatives.push(relative.clone());
                }
            }
        }
        let mut bases = vec![class.clone()];
        while let Some(base) = bases.pop() {
            let is_base =
                |value: &Value| matches!(value, Value::Class(it) if it.place == base.place);
            let mut subclasses =
                Vec::from_iter(relatives.extract_if(.., |it| it.bases.iter().any(is_base)));
            subclasses.sort_by_key(|it| (it.place.module.0, it.place.line));
            subclasses.dedup_by_key(|it| it.place);
            for subclass in &subclasses {
                if let Member::Found(..) | Member::OfInstances(_) =
                    self.member(subclass, None, name)
                {
                    return true;
                }
            }
            bases.extend(subclasses);
        }
        false
    }

    /// Whether no metaclass and no decorator may have changed it.
    pub fn is_as_written(&mut self, class: &Class) -> bool {
        let metaclass = class.metaclass.clone().map(|it| self.resolve(it));
        metaclass.is_none_or(|it| matches!(it.standard_name(), Some("ABCMeta" | "type")))
            && class.decorators.iter().all(|it| self.is_transparent(it))
    }

    fn assigned_to_instances(&mut self, ancestors: &[Ancestor], name: &str) -> Option<Value> {
        let mut known: Option<Value> = None;
        let mut is_assigned = false;
        for ancestor in ancestors {
            let Ancestor::Known(class) = ancestor else {
                continue;
            };
            let members = self.members_of(class)?;
            for (_, assigned) in members
                .instances
                .attributes
                .iter()
                .filter(|(it, _)| it == name)
            {
                is_assigned = true;
                if !matches!(assigned, Expression::None) {
                    let value = self.kind_of(class, assigned);
                    known = Some(known.map_or(value.clone(), |it| it.either(&value, &Value::Data)));
                }
            }
        }
        is_assigned.then(|| known.unwrap_or(Value::Data))
    }

    /// For an expression in a method, of whose variables nothing is known.
    fn kind_of(&mut self, class: &Class, expression: &Expression) -> Value {
        let parts: Vec<&Expression> = match expression {
            Expression::Call(call) => match self.named_in(class.place.module, &call.callee) {
                Value::Class(made) => return Value::Instance(made),
                _ if matches!(&call.callee, Expression::Name(name) if name == "hasattr") => {
                    return Value::Undecided;
                }
                // A function that is given nothing of the object's asks about what is installed.
                Value::Function(_)
                    if call
                        .arguments
                        .iter()
                        .all(|it| matches!(it, Expression::Str(_))) =>
                {
                    return Value::Unknown;
                }
                _ => call.arguments.iter().collect(),
            },
            Expression::Name(_) | Expression::Attribute(..) => {
                let value = self.named_in(class.place.module, expression);
                let is_flag = matches!(value, Value::Bool(..)) || value.tells_of_versions();
                return if is_flag {
                    Value::Undecided
                } else {
                    Value::Data
                };
            }
            Expression::And(parts) | Expression::Or(parts) => parts.iter().collect(),
            Expression::Compare(parts, _) => parts.iter().collect(),
            Expression::Not(part) => vec![part],
            _ => Vec::new(),
        };
        let kinds = Vec::from_iter(parts.into_iter().map(|part| self.kind_of(class, part)));
        Value::made_from(kinds.iter().chain([&Value::Data]))
    }
}
