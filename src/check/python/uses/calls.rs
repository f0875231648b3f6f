//! Calls: whether the arguments fit, and what they lead to.

use std::rc::Rc;

use crate::check::python::flow::{Exception, Flow, Mode, Purpose};
use crate::check::python::surface::{Fit, Member};
use crate::check::python::value::{Arguments, Class, Function, Method, Names, Value};
use crate::check::python::walker::{Frame, FrameKind, Walker};
use crate::check::python::work::Callable;
use crate::model::imports::{CallShape, Want};
use crate::model::python::{Call, Definition, Expression, ParameterKind, Text};

const DEEPEST_CALL: usize = 8;
/// A helper that is called more often is a decorator or the like, and has nothing new to tell.
const MOST_CALLS_OF_ONE_FUNCTION: usize = 300;

impl Walker<'_> {
    pub(super) fn call(&mut self, call: &Call) -> Value {
        let (object, name) = match &call.callee {
            Expression::Attribute(object, name) => {
                (Some(self.chain(object, Purpose::Holder)), name.as_str())
            }
            Expression::Name(name) => (None, name.as_str()),
            _ => (None, ""),
        };
        let had_doubt = self.may_have_raised;
        let callee = match &object {
            Some(object) => self.attribute(object.clone(), name, Purpose::Call),
            None => self.evaluate(&call.callee),
        };
        // Whether the callee is known is settled below.
        self.may_have_raised = had_doubt;
        let arguments = self.arguments(call);
        if self.raised.is_some() {
            return Value::Unknown;
        }
        if let Some(object) = &object {
            self.apply_rules_to_call(object, name, &arguments.positional);
        }
        if let Some(known) = self.builtin(&callee, object.as_ref(), name, &arguments) {
            return known;
        }
        if self.caught.is_any() && self.is_in_own_code() {
            self.protect(name);
        }
        let line = std::mem::replace(&mut self.frame().line, call.line);
        let result = self.call_value(callee, arguments);
        self.frame().line = line;
        result
    }

    fn arguments(&mut self, call: &Call) -> Arguments {
        let mut arguments = Arguments {
            positional: self.evaluate_all(&call.arguments),
            keywords: Vec::new(),
            is_partial: !call.more_arguments.is_empty() || !call.more_keywords.is_empty(),
        };
        self.evaluate_all(&call.more_arguments);
        for (name, value) in &call.keywords {
            arguments
                .keywords
                .push((name.clone(), self.evaluate(value)));
        }
        for spread in &call.more_keywords {
            if let Value::Keywords(names) = self.evaluate(spread) {
                arguments
                    .keywords
                    .extend(names.iter().map(|name| (name.clone(), Value::Data)));
            }
        }
        arguments
    }

    fn call_value(&mut self, callee: Value, arguments: Arguments) -> Value {
        if let Value::Class(class) = &callee
            && !self.is_worth_reading(class.place)
        {
            self.may_have_raised = true;
            return Value::Instance(class.clone());
        }
        if self.is_checking() {
            self.check_arguments(&callee, &arguments);
        }
        match callee {
            _ if self.mode() == Mode::Names => self.result_of_unseen(&callee, &arguments),
            Value::Function(function) => self.call_function(function, arguments),
            Value::Method(method) if self.is_in_program() => self.call_method(&method, arguments),
            Value::Class(class) => self.construct(class, arguments),
            Value::Instance(_) if self.is_in_program() => {
                self.call_special(callee, "__call__", arguments)
            }
            _ => self.result_of_unseen(&callee, &arguments),
        }
    }

    /// A function that is given nothing but strings may well ask what is installed, as `is_at_least("2.0")` does.
    fn result_of_unseen(&mut self, callee: &Value, arguments: &Arguments) -> Value {
        let keywords = arguments.keywords.iter().map(|(_, value)| value);
        let mut parts = Vec::from_iter(arguments.positional.iter().chain(keywords).cloned());
        let is_about_input = match callee {
            Value::Outside(name) => return self.result_of_standard(name, &parts),
            Value::Compiled => parts.iter().any(|it| it.as_str().is_none()),
            _ => parts
                .iter()
                .any(|it| matches!(it, Value::Int(_) | Value::Table(_) | Value::Dictionary(_))),
        };
        parts.push(if is_about_input {
            self.data()
        } else {
            callee.clone()
        });
        self.made_from(&parts)
    }

    fn call_function(&mut self, function: Rc<Function>, arguments: Arguments) -> Value {
        let keywords = arguments.keywords.iter().map(|(_, value)| value);
        let has_data = arguments
            .positional
            .iter()
            .chain(keywords)
            .any(Value::is_data);
        let callable = Callable {
            function,
            class: None,
        };
        // Its result may decide a test, as that of `is_torch_available()` does.
        if !(has_data && self.is_in_program()) && self.may_enter_at_once(&callable.function) {
            return self.enter(&callable, &arguments, self.is_in_program());
        }
        if self.is_in_program() && self.is_checking() {
            return self.reach(callable, arguments);
        }
        self.result_of_unseen(&Value::Unknown, &arguments)
    }

    fn may_enter_at_once(&mut self, function: &Function) -> bool {
        let source = self.modules[function.place.module.0].source.as_ref();
        let written = source.and_then(|source| source.function(function.place.line));
        let calls = self
            .frames
            .iter()
            .rev()
            .take_while(|it| it.kind == FrameKind::Function);
        let mut decorators = function.decorators.iter();
        if written.is_none_or(|it| it.is_suspended)
            || calls.count() >= DEEPEST_CALL
            || !decorators.all(|it| matches!(it.value.standard_name(), Some("lru_cache" | "cache")))
        {
            return false;
        }
        let calls = self.calls.entry(function.place).or_default();
        *calls += 1;
        *calls <= MOST_CALLS_OF_ONE_FUNCTION || self.mode() == Mode::Trial
    }

    fn call_method(&mut self, method: &Method, mut arguments: Arguments) -> Value {
        if method.takes_receiver()
            && let Some(class) = method.receiver.class()
        {
            let receiver = self.receiver_for(&method.function, class.clone());
            arguments.positional.splice(..0, receiver);
        }
        let callable = Callable {
            function: method.function.clone(),
            class: Some(method.defined_in.clone()),
        };
        self.reach(callable, arguments)
    }

    /// For a method that Python calls by itself.
    pub(super) fn call_special(
        &mut self,
        object: Value,
        name: &str,
        arguments: Arguments,
    ) -> Value {
        let Some(class) = object.class().filter(|_| self.is_checking()).cloned() else {
            return self.data();
        };
        let member @ Member::Found(..) = self.member(&class, None, name) else {
            return self.data();
        };
        match self.bound(member, name, object) {
            Value::Method(method) => self.call_method(&method, arguments),
            _ => self.data(),
        }
    }

    fn construct(&mut self, class: Rc<Class>, arguments: Arguments) -> Value {
        self.may_have_raised = true;
        let object = Value::Instance(class.clone());
        if self.is_in_program() {
            self.check_subclass(&class);
            self.call_special(object.clone(), "__init__", arguments);
            self.call_special(object.clone(), "__post_init__", Arguments::default());
        }
        object
    }

    /// Puts a call on the work list. Its result is known only from an annotation.
    pub(super) fn reach(&mut self, callable: Callable, arguments: Arguments) -> Value {
        let function = callable.function.clone();
        let result = match self.annotated_result(&function, &arguments) {
            Some(class) => Value::Instance(class),
            None if callable.class.is_some() => Value::Data,
            None => self.result_of_unseen(&Value::Unknown, &arguments),
        };
        self.may_have_raised = true;
        if !self.is_checking() {
            return result;
        }
        // Any other decorator may change the arguments, or never call it.
        let mut decorators = function.decorators.iter();
        if decorators.all(|it| it.value.standard_name().is_some() || self.is_transparent(it)) {
            self.add_call(callable, arguments, self.mode());
        } else {
            let receiver = arguments
                .positional
                .first()
                .filter(|_| callable.class.is_some());
            let arguments = Arguments {
                positional: Vec::from_iter(receiver.cloned()),
                keywords: Vec::new(),
                is_partial: true,
            };
            self.add_call(callable, arguments, Mode::MayRun);
        }
        result
    }

    fn annotated_result(
        &mut self,
        function: &Function,
        arguments: &Arguments,
    ) -> Option<Rc<Class>> {
        let source = self.source_of(function.place)?;
        let written = source
            .function(function.place.line)
            .filter(|it| !it.is_suspended)?;
        let annotation = &written.definition().returns;
        if matches!(annotation, Expression::Name(name) if name == "Self") {
            return arguments.positional.first()?.class().cloned();
        }
        match self.named_in(function.place.module, annotation) {
            Value::Class(class) => Some(class),
            _ => None,
        }
    }

    /// Goes through a function's body.
    pub fn enter(
        &mut self,
        callable: &Callable,
        arguments: &Arguments,
        is_in_program: bool,
    ) -> Value {
        let place = callable.function.place;
        let source = self.source_of(place);
        let Some(written) = source
            .as_ref()
            .and_then(|source| source.function(place.line))
        else {
            return self.unknown();
        };
        let definition = written.definition();
        let mut frame = Frame::new(place.module, FrameKind::Function);
        frame.line = place.line;
        frame.is_in_program = is_in_program;
        frame.declared.clone_from(&definition.locals);
        frame.closure.clone_from(&callable.function.closure);
        frame.class.clone_from(&callable.class);
        frame.receiver = arguments.positional.first().cloned();
        if let Some(caller) = self.frames.last()
            && self.modules[caller.module.0].owner() == self.owner_of(place)
        {
            frame.premises.clone_from(&caller.premises);
        }
        let mode = self.mode();
        let is_called_by_user = self.is_in_own_code();
        self.frames.push(frame);
        self.frame().locals = Some(self.parameters(definition, arguments));
        let flow = self.in_mode(mode, |walker| walker.execute(&definition.body));
        let earlier = self
            .frames
            .pop()
            .map(|it| it.earlier_results)
            .unwrap_or_default();
        match flow {
            Flow::Return(value) if earlier.is_empty() => value,
            Flow::Next | Flow::Leave if earlier.is_empty() => Value::None,
            // The rest of the user's code counts, whatever a call seems to do.
            Flow::Raise(_) if is_called_by_user && !self.caught.is_any() => self.unknown(),
            Flow::Raise(exception) if earlier.is_empty() => {
                self.raised = Some(exception);
                Value::Unknown
            }
            Flow::Return(value) => self.made_from(&[earlier, vec![value]].concat()),
            _ => self.made_from(&earlier),
        }
    }

    fn parameters(&mut self, definition: &Definition, arguments: &Arguments) -> Names {
        let mut positional = arguments.positional.iter();
        let mut names = Names::default();
        for parameter in &definition.parameters {
            let by_name = || {
                let mut keywords = arguments.keywords.iter();
                keywords
                    .find(|(name, _)| *name == parameter.name)
                    .map(|(_, value)| value)
            };
            let given = match parameter.kind {
                ParameterKind::PositionalOnly => positional.next().cloned(),
                ParameterKind::Either => positional.next().or_else(by_name).cloned(),
                ParameterKind::KeywordOnly => by_name().cloned(),
                ParameterKind::MorePositional => Some(self.data()),
                ParameterKind::MoreKeywords if definition.keeps_keywords => {
                    let all = arguments.keywords.iter().map(|(name, _)| name.clone());
                    Some(Value::Keywords(
                        all.filter(|it| !names.contains_key(it)).collect(),
                    ))
                }
                ParameterKind::MoreKeywords => Some(self.data()),
            };
            let value = match (given, &parameter.default) {
                // The caller may go on to change a list that it has passed.
                (Some(Value::Table(_) | Value::Dictionary(_)), _) if self.is_in_program() => {
                    Value::Data
                }
                (Some(value), _) => value,
                (None, Some(default)) if !arguments.is_partial => self.evaluate(default),
                (None, _) => self.data(),
            };
            let value = self.as_annotated(value, &parameter.annotation);
            names.insert(parameter.name.clone(), value);
        }
        names
    }

    /// In the user's own code, an annotation tells the class of a parameter.
    fn as_annotated(&mut self, value: Value, annotation: &Expression) -> Value {
        if value != Value::Data || !self.is_in_own_code() {
            return value;
        }
        let module = self.frame().module;
        match self.named_in(module, annotation) {
            Value::Class(class) => Value::Instance(class),
            _ => value,
        }
    }

    /// Only a call from one package into another can break with a release.
    fn check_arguments(&mut self, callee: &Value, arguments: &Arguments) {
        let consumer = self.consumer();
        let is_within_one_package = match callee {
            Value::Function(function) => self.owner_of(function.place) == consumer,
            Value::Method(method) => self.owner_of(method.function.place) == consumer,
            Value::Class(_) => false,
            _ => true,
        };
        if is_within_one_package {
            return;
        }
        let shape = CallShape {
            positional: arguments.positional.len(),
            keywords: arguments
                .keywords
                .iter()
                .map(|(name, _)| name.to_string())
                .collect(),
            is_partial: arguments.is_partial,
            is_on_class: matches!(callee, Value::Method(it) if matches!(it.receiver, Value::Class(_))),
        };
        match self.fit(callee, &shape) {
            Fit::Fits => {}
            Fit::Open => self.may_raise(Exception::Type),
            Fit::Rejects(shape) => self.miss_call(callee, shape),
        }
    }

    fn miss_call(&mut self, callee: &Value, shape: CallShape) {
        let mut providers = self
            .signature(callee)
            .map(|it| it.owners)
            .unwrap_or_default();
        let callers = self.callers();
        let is_called_back = providers.iter().all(|owner| callers.contains(owner));
        if let Value::Method(method) = callee
            && let Some(base) = self.overridden(method)
            && (is_called_back || self.owner_of(base.defined_in.place) == self.consumer())
        {
            return self.miss_override(method, shape);
        }
        let (face, member): (Option<Rc<Class>>, Option<&Text>) = match callee {
            _ if is_called_back => return,
            Value::Method(method) => {
                let class = method.receiver.class();
                (
                    class.and_then(|it| self.face_with(it, &method.defined_in)),
                    Some(&method.name),
                )
            }
            Value::Class(class) => (self.foreign_faces(class).into_iter().next(), None),
            _ => (None, None),
        };
        let path = match (callee, &face) {
            (Value::Function(it), _) => self.path_of(it.place, &it.name, it.is_top_level),
            (_, Some(class)) => self.path_of(class.place, &class.name, class.is_top_level),
            _ => None,
        };
        let Some((module, mut name)) = path else {
            return;
        };
        if let Some(member) = member {
            name = format!("{name}.{member}");
        }
        for owner in face.iter().flat_map(|class| self.owners_of(class)) {
            providers.extend((!providers.contains(&owner)).then_some(owner));
        }
        if let Some(need) = self.miss(
            Exception::Type,
            Want::Call {
                module,
                name,
                shape,
            },
            providers,
        ) {
            need.is_plain = false;
        }
    }

    /// The foreign base of a class through which it has what `defined_in` defines.
    fn face_with(&mut self, class: &Rc<Class>, defined_in: &Rc<Class>) -> Option<Rc<Class>> {
        let mut faces = self.foreign_faces(class).into_iter();
        faces.find(|face| self.known_ancestors(face).contains(defined_in))
    }
}
