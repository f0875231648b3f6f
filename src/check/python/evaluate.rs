//! Expressions, and calls of the functions that packages define.

use super::execute::Flow;
use super::machine::{Frame, Machine, Mode};
use super::names::Lookup;
use super::value::{ModuleId, Names, Value};
use crate::model::imports::Want;
use crate::model::python::{Call, Expression, Text};

const DEEPEST_CALL: usize = 8;
/// A helper that is called more often is a decorator or the like, and has nothing new to tell.
const MOST_CALLS_OF_ONE_FUNCTION: usize = 300;

/// By position, and by name.
pub type Arguments = (Vec<Value>, Vec<(Text, Value)>);

impl Machine<'_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Value {
        match expression {
            _ if self.raised.is_some() => Value::Unknown,
            Expression::Unknown => self.unknown(),
            Expression::None => Value::None,
            Expression::Bool(holds) => (*holds).into(),
            Expression::Int(number) => Value::Int(*number),
            Expression::Str(text) => Value::Str(text.clone()),
            Expression::Table(strings) => Value::Table(strings.as_slice().into()),
            Expression::Dictionary(entries) => Value::Dictionary(
                entries
                    .iter()
                    .map(|(key, value)| (key.clone(), self.evaluate(value)))
                    .collect(),
            ),
            Expression::Keys(items) => self
                .evaluate(items)
                .strings()
                .map_or_else(|| self.unknown(), Value::Table),
            Expression::Entry(parts) => {
                let [table, key] = parts.each_ref().map(|part| self.evaluate(part));
                self.entry(&table, &key, None)
            }
            Expression::Bind(name, value) => {
                let value = self.evaluate(value);
                self.bind(name, value.clone());
                value
            }
            Expression::Name(name) => self.variable(name),
            Expression::Attribute(..) => self.chain(expression, false),
            Expression::Call(call) => self.call(call),
            Expression::Tuple(items) => {
                Value::Tuple(items.iter().map(|item| self.evaluate(item)).collect())
            }
            Expression::Item(whole, at) => match self.evaluate(whole) {
                Value::Tuple(items) => items.get(*at).cloned().unwrap_or_default(),
                _ => self.unknown(),
            },
            Expression::Prefix(whole, end) => match self.evaluate(whole) {
                Value::Tuple(items) => Value::Tuple(items[..items.len().min(*end)].into()),
                Value::Str(text) => Value::Str(text.chars().take(*end).collect()),
                Value::VersionText(package) => Value::Str(
                    self.site
                        .package(package)
                        .version
                        .to_string()
                        .chars()
                        .take(*end)
                        .collect(),
                ),
                _ => self.unknown(),
            },
            Expression::Join(parts) => parts
                .iter()
                .map(|part| self.evaluate(part))
                .reduce(Value::joined)
                .unwrap_or_default(),
            Expression::Not(test) => {
                let value = self.evaluate(test);
                value.truth().map_or(Value::Unknown, |holds| {
                    Value::Bool(!holds, value.premises().to_vec())
                })
            }
            Expression::And(tests) => self.short_circuit(tests, false),
            Expression::Or(tests) => self.short_circuit(tests, true),
            Expression::Compare(sides, comparison) => {
                let [left, right] = sides.each_ref().map(|side| self.evaluate(side));
                left.compare(*comparison, &right)
            }
            Expression::Choice(parts) => match self.evaluate(&parts[0]).truth() {
                Some(holds) => self.evaluate(&parts[if holds { 1 } else { 2 }]),
                None => self.unknown(),
            },
            Expression::Each(parts) => {
                for part in parts {
                    if self.mode != Mode::Uncertain {
                        self.evaluate(part);
                    }
                }
                Value::Unknown
            }
        }
    }

    /// The result of something that may have raised.
    pub fn unknown(&mut self) -> Value {
        self.doubt();
        Value::Unknown
    }

    /// `and` stops at false, and `or` at true.
    fn short_circuit(&mut self, tests: &[Expression], stops_at: bool) -> Value {
        let (mut premises, mut last, mut is_known) = (Vec::new(), Value::Unknown, true);
        for test in tests {
            last = if is_known {
                self.evaluate(test)
            } else {
                self.in_mode(Mode::Uncertain, |machine| machine.evaluate(test))
            };
            premises.extend_from_slice(last.premises());
            match last.truth() {
                Some(holds) if holds == stops_at => {
                    // Only a test is the same whichever operand stopped it.
                    is_known |= matches!(last, Value::Bool(..));
                    break;
                }
                known => is_known &= known.is_some(),
            }
        }
        match last {
            Value::Bool(holds, _) if is_known => Value::Bool(holds, premises),
            last if is_known => last,
            _ => Value::Unknown,
        }
    }

    fn variable(&mut self, name: &str) -> Value {
        let frame = self.frame();
        let (id, local) = (
            frame.module,
            frame
                .scopes
                .iter()
                .rev()
                .find_map(|names| names.get(name))
                .cloned(),
        );
        let module = &self.modules[id.0];
        let is_mutable = || {
            module.source.as_ref().is_some_and(|source| {
                source
                    .dynamic_features
                    .mutable
                    .iter()
                    .any(|mutable| mutable == name)
            })
        };
        match (local, module.bound.names.get(name), name) {
            (Some(value), ..) => self.resolve(value),
            _ if is_mutable() => Value::Unknown,
            (_, Some(value), _) => self.resolve(value.clone()),
            (_, _, "__name__") if module.own_path.is_none() => Value::Str(module.name.clone()),
            (_, _, "__package__") => Value::Str(self.absolute(1, "")),
            _ if ruff_python_stdlib::builtins::is_python_builtin(name, 14, false) => {
                Value::Outside(name.into())
            }
            // `try: __X_SETUP__` asks whether a build script has put that name among the builtins.
            _ if name.ends_with("_SETUP__") && self.mode == Mode::Guarded => {
                self.raised = Some("NameError".into());
                Value::Unknown
            }
            _ if module.bound.stars.is_empty() || !self.is_certain() => self.unknown(),
            _ => match self.in_mode(Mode::Uncertain, |machine| machine.look_up(id, name, false)) {
                Lookup::Bound(value) => self.resolve(value),
                _ => Value::Unknown,
            },
        }
    }

    fn chain(&mut self, expression: &Expression, is_base: bool) -> Value {
        let Expression::Attribute(object, name) = expression else {
            return self.evaluate(expression);
        };
        let object = self.chain(object, true);
        self.attribute(object, name, is_base)
    }

    pub fn attribute(&mut self, object: Value, name: &str, is_base: bool) -> Value {
        match object {
            Value::Module(id) if name == "__version__" => self.version_of(id),
            Value::Module(_) if self.mode == Mode::Uncertain => Value::Unknown,
            Value::Module(id) => {
                let found = self.look_up(id, name, false);
                self.take(id, name, found, is_base)
            }
            Value::Outside(outer) if !self.site.is_standard(&outer) => {
                if !self.site.is_partial
                    || name.starts_with("__")
                    || ruff_python_stdlib::builtins::is_python_builtin(
                        crate::base::text::stem(&outer),
                        14,
                        false,
                    )
                {
                    return self.unknown();
                }
                self.need(
                    Want::Name {
                        module: outer.to_string(),
                        name: name.to_owned(),
                    },
                    None,
                );
                self.doubt();
                Value::Outside(outer + "." + name)
            }
            Value::Outside(outer) => self.standard_attribute(outer + "." + name),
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
            _ => self.unknown(),
        }
    }

    fn call(&mut self, call: &Call) -> Value {
        let (object, name) = match &call.callee {
            Expression::Attribute(object, name) => (Some(self.chain(object, true)), name.as_str()),
            Expression::Name(name) => (None, name.as_str()),
            _ => (None, ""),
        };
        let mode = self.mode;
        let callee = match &object {
            Some(object) => self.attribute(object.clone(), name, false),
            None => self.evaluate(&call.callee),
        };
        // Whether the callee is known is settled below.
        self.mode = mode;
        let positional: Vec<Value> = call
            .arguments
            .iter()
            .map(|argument| self.evaluate(argument))
            .collect();
        let named: Vec<_> = call
            .keywords
            .iter()
            .map(|(key, argument)| (key.clone(), self.evaluate(argument)))
            .collect();
        if self.raised.is_some() {
            return Value::Unknown;
        }
        object
            .as_ref()
            .inspect(|object| self.apply_rules_to_call(object, name, &positional));
        let arguments = (!call.is_spread).then_some((positional, named));
        if let Some(known) = arguments
            .as_ref()
            .and_then(|arguments| self.builtin(&callee, object.as_ref(), name, arguments))
        {
            return known;
        }
        let Value::Function(home, at) = callee else {
            return self.unknown();
        };
        let is_followed = match self.mode {
            Mode::Uncertain => false,
            Mode::Trial => true,
            Mode::Certain | Mode::Guarded => {
                let calls = self.calls.entry((home, at)).or_default();
                *calls += 1;
                *calls <= MOST_CALLS_OF_ONE_FUNCTION
            }
        };
        if is_followed {
            self.enter(home, at, arguments, Names::default())
        } else {
            self.unknown()
        }
    }

    /// Runs a function's body. Without `arguments`, its parameters are unknown. `names` are its maker's.
    pub fn enter(
        &mut self,
        home: ModuleId,
        at: usize,
        arguments: Option<Arguments>,
        mut names: Names,
    ) -> Value {
        let depth = self
            .frames
            .iter()
            .rev()
            .take_while(|frame| !frame.scopes.is_empty())
            .count();
        let source = self.modules[home.0]
            .source
            .clone()
            .filter(|_| depth < DEEPEST_CALL);
        let Some(function) = source.as_ref().and_then(|source| source.functions.get(at)) else {
            return self.unknown();
        };
        for (place, (name, default)) in function.parameters.iter().enumerate() {
            let given = arguments.as_ref().map(|(positional, named)| {
                positional
                    .get(place)
                    .filter(|_| place < function.positional)
                    .or(named
                        .iter()
                        .find(|(key, _)| key == name)
                        .map(|(_, value)| value))
            });
            let value = match given {
                Some(Some(value)) => value.clone(),
                Some(None) if !matches!(default, Expression::Unknown) => self.evaluate(default),
                _ => Value::Unknown,
            };
            names.insert(name.clone(), value);
        }
        let premises = self
            .frames
            .last()
            .filter(|caller| self.modules[caller.module.0].owner() == self.modules[home.0].owner())
            .map(|it| it.premises.clone());
        self.frames.push(Frame {
            premises: premises.unwrap_or_default(),
            ..Frame::new(home, vec![names])
        });
        let (flow, ended_in) = self.in_mode(self.mode, |machine| {
            (machine.execute(function.body()), machine.mode)
        });
        let is_sure = !self
            .frames
            .pop()
            .is_some_and(|frame| frame.may_have_returned);
        if ended_in == Mode::Uncertain {
            self.doubt();
        }
        match flow {
            Flow::Return(value) if is_sure => value,
            Flow::Next if is_sure && ended_in != Mode::Uncertain => Value::None,
            Flow::Raise(exception) if is_sure => {
                self.raised = Some(exception);
                Value::Unknown
            }
            _ => Value::Unknown,
        }
    }
}
