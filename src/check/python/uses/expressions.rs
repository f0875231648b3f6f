//! Expressions, and the names in them.

use super::branches::weakest;
use crate::check::python::flow::{Exception, Flow, Mode, Purpose};
use crate::check::python::surface::Lookup;
use crate::check::python::value::{Arguments, ModuleId, Value};
use crate::check::python::walker::Walker;
use crate::model::imports::Want;
use crate::model::python::{Comparison, Expression, Text};

impl Walker<'_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Value {
        match expression {
            _ if self.raised.is_some() => Value::Unknown,
            Expression::Unknown => self.unknown(),
            Expression::Data => self.data(),
            Expression::None => Value::None,
            Expression::Bool(holds) => (*holds).into(),
            Expression::Int(number) => Value::Int(*number),
            Expression::Str(text) => Value::Str(text.clone()),
            Expression::Table(strings) => Value::Table(strings.as_slice().into()),
            Expression::Dictionary(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| (key.clone(), self.evaluate(value)));
                Value::Dictionary(entries.collect())
            }
            Expression::Keys(items) => {
                let strings = self.evaluate(items).strings();
                strings.map_or_else(|| self.unknown(), Value::Table)
            }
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
            Expression::Attribute(..) => self.chain(expression, Purpose::Read),
            Expression::Call(call) => self.call(call),
            Expression::Tuple(items) => Value::Tuple(self.evaluate_all(items).into()),
            Expression::Item(whole, at) => match self.evaluate(whole) {
                Value::Tuple(items) => items.get(*at).cloned().unwrap_or_default(),
                other => self.made_from(&[other]),
            },
            Expression::Prefix(whole, end) => self.prefix(whole, *end),
            Expression::Add(sides) => self.add_up(sides),
            Expression::Join(parts) => self
                .evaluate_all(parts)
                .into_iter()
                .reduce(Value::joined)
                .unwrap_or_default(),
            Expression::Not(test) => {
                let value = self.evaluate(test);
                match value.truth() {
                    Some(holds) => Value::Bool(!holds, value.premises().to_vec()),
                    None => self.as_test(&value),
                }
            }
            Expression::And(tests) => self.short_circuit(tests, false),
            Expression::Or(tests) => self.short_circuit(tests, true),
            Expression::Compare(sides, comparison) => self.comparison(sides, *comparison),
            Expression::Choice(parts) => self.choice(parts),
            Expression::Each(_) if self.mode() == Mode::Names => {
                self.evaluate_for_effect(expression);
                Value::Unknown
            }
            Expression::Each(parts) => {
                let values = self.evaluate_all(parts);
                self.made_from(&values)
            }
            Expression::Scoped(names, inner) => self.scoped(names, inner),
        }
    }

    /// Where only names are learned, nothing but a `:=` has an effect.
    pub(super) fn evaluate_for_effect(&mut self, expression: &Expression) {
        match expression {
            Expression::Each(parts) => parts.iter().for_each(|part| self.evaluate_for_effect(part)),
            Expression::Bind(..) => drop(self.evaluate(expression)),
            _ if self.mode() == Mode::Names => {}
            _ => drop(self.evaluate(expression)),
        }
    }

    pub(super) fn evaluate_all(&mut self, expressions: &[Expression]) -> Vec<Value> {
        expressions.iter().map(|it| self.evaluate(it)).collect()
    }

    /// The result of something that may have raised.
    pub fn unknown(&mut self) -> Value {
        self.may_have_raised = true;
        Value::Unknown
    }

    /// During a library's import there is no input yet.
    pub fn data(&self) -> Value {
        if self.is_in_program() {
            Value::Data
        } else {
            Value::Unknown
        }
    }

    /// The result of an operation on these that is not followed, and may have raised.
    pub fn made_from(&mut self, parts: &[Value]) -> Value {
        self.may_have_raised = true;
        Value::made_from(parts)
    }

    /// Whether a container is empty is a matter of data.
    fn as_test(&self, value: &Value) -> Value {
        match value {
            Value::Table(_) | Value::Dictionary(_) => self.data(),
            _ => Value::made_from([value]),
        }
    }

    fn prefix(&mut self, whole: &Expression, end: usize) -> Value {
        match self.evaluate(whole) {
            Value::Tuple(items) => Value::Tuple(items[..items.len().min(end)].into()),
            Value::Str(text) => Value::Str(text.chars().take(end).collect()),
            Value::VersionText(package) => {
                let version = self.site.package(package).version.to_string();
                Value::Str(version.chars().take(end).collect())
            }
            other => self.made_from(&[other]),
        }
    }

    fn add_up(&mut self, sides: &[Expression; 2]) -> Value {
        let [left, right] = sides.each_ref().map(|side| self.evaluate(side));
        if !matches!(left, Value::Instance(_)) || !self.is_in_program() {
            return left.joined(right);
        }
        let arguments = Arguments {
            positional: vec![right],
            ..Arguments::default()
        };
        self.call_special(left, "__add__", arguments)
    }

    fn comparison(&mut self, sides: &[Expression; 2], comparison: Comparison) -> Value {
        let [left, right] = sides.each_ref().map(|side| self.evaluate(side));
        match (&right, left.as_str()) {
            (Value::Outside(table), Some(name)) if table == "os.environ" => {
                self.variable_of_process(name, false.into())
            }
            _ => left.compare(comparison, &right),
        }
    }

    fn choice(&mut self, [test, if_true, if_false]: &[Expression; 3]) -> Value {
        let test = self.evaluate(test);
        if let Some(holds) = test.truth() {
            let premises = self.frame().premises.len();
            self.frame().premises.extend_from_slice(test.premises());
            let value = self.evaluate(if holds { if_true } else { if_false });
            self.frame().premises.truncate(premises);
            return value;
        }
        let test = self.as_test(&test);
        let [first, second] = [if_true, if_false].map(|it| self.evaluate_under(&test, it));
        first.either(&second, &test)
    }

    /// For an operand that a test of this kind may skip.
    fn evaluate_under(&mut self, test: &Value, expression: &Expression) -> Value {
        if *test == Value::Undecided && self.is_in_own_code() {
            self.protect_named_by(expression);
        }
        let value = self.in_mode(self.mode_under(test), |walker| walker.evaluate(expression));
        self.may_have_raised = true;
        self.raised = None;
        value
    }

    /// `and` stops at false, and `or` at true.
    fn short_circuit(&mut self, operands: &[Expression], stops_at: bool) -> Value {
        let mut premises = Vec::new();
        // The kind of the operands so far whose truth is not known.
        let mut open: Option<Value> = None;
        let mut last = Value::Unknown;
        for (at, operand) in operands.iter().enumerate() {
            last = match &open {
                Some(test) => self.evaluate_under(test, operand),
                None => self.evaluate(operand),
            };
            premises.extend_from_slice(last.premises());
            match last.truth() {
                Some(holds) if holds == stops_at => {
                    // Only a test is the same whichever operand stopped it.
                    if matches!(last, Value::Bool(..)) {
                        open = None;
                    }
                    break;
                }
                Some(_) => {}
                None if open.is_none() && at + 1 == operands.len() => {}
                None => {
                    let kind = self.as_test(&last);
                    open = Some(open.map_or(kind.clone(), |known| weakest(&known, &kind)));
                }
            }
        }
        match (open, last) {
            (Some(kind), _) => kind,
            (None, Value::Bool(holds, _)) => Value::Bool(holds, premises),
            (None, last) => last,
        }
    }

    fn scoped(&mut self, names: &[Text], inner: &Expression) -> Value {
        if self.is_in_program() && self.is_checking() {
            let mut fork = self.fork(&Value::Data);
            let mode = self.mode_under(&Value::Data);
            self.follow_path(&mut fork, mode, |walker| {
                for name in names {
                    walker.bind(name, Value::Data);
                }
                walker.evaluate(inner);
                walker.raised = None;
                // As for any path that ends so, its names are dropped.
                Flow::Raise(Text::default())
            });
            self.join(fork);
        }
        Value::Unknown
    }

    /// `table[key]`, or with a default `table.get(key)`. Only a trial trusts a table, which unseen code may have filled.
    pub(super) fn entry(&mut self, table: &Value, key: &Value, default: Option<&Value>) -> Value {
        let is_table = matches!(table, Value::Table(_) | Value::Dictionary(_));
        let is_in = table
            .contains(key)
            .filter(|_| is_table && self.mode() == Mode::Trial);
        match (is_in, table, default) {
            (Some(true), Value::Dictionary(entries), _) => {
                let entry = entries.iter().rfind(|(name, _)| key.as_str() == Some(name));
                entry.map_or(Value::Unknown, |(_, value)| value.clone())
            }
            (Some(false), _, Some(default)) => default.clone(),
            (Some(false), _, None) => {
                self.raised = Some("KeyError".into());
                Value::Unknown
            }
            _ => self.made_from(&[table.clone(), key.clone()]),
        }
    }

    fn variable(&mut self, name: &str) -> Value {
        let value = self.unresolved_variable(name);
        match value {
            Value::Alias(_) if self.mode() != Mode::Names => self.resolve(value),
            _ => value,
        }
    }

    fn unresolved_variable(&mut self, name: &str) -> Value {
        let data = self.data();
        let frame = self.frame();
        if let Some(value) = frame.locals.as_ref().and_then(|locals| locals.get(name)) {
            return value.clone();
        }
        if frame.declared.iter().any(|it| it == name) {
            return data;
        }
        if let Some(value) = frame.closure.as_ref().and_then(|names| names.get(name)) {
            return value.clone();
        }
        let id = frame.module;
        let module = &self.modules[id.0];
        if module.may_change(name) {
            return Value::Unknown;
        }
        let deleted = || {
            module
                .bound
                .deleted
                .get(name)
                .filter(|_| self.is_trying_a_hook)
        };
        if let Some(value) = module.bound.names.get(name).or_else(deleted) {
            return value.clone();
        }
        match name {
            // Each of the user's files may be the script.
            "__name__" if module.is_own() => Value::Data,
            "__name__" => Value::Str(module.name.clone()),
            "__package__" => Value::Str(self.absolute(1, "")),
            _ if ruff_python_stdlib::builtins::is_python_builtin(name, 14, true) => {
                Value::Outside(name.into())
            }
            _ if name.starts_with("__") && !self.caught.has(Exception::Name) => data,
            _ => self.unbound(id, name),
        }
    }

    /// For a name that only an `import *` can have brought.
    fn unbound(&mut self, id: ModuleId, name: &str) -> Value {
        let module = &self.modules[id.0];
        let stars = module.bound.stars.clone();
        let source = module.source.as_ref();
        let is_open = source.is_none_or(|it| it.dynamic_features.computes_names);
        if self.mode() == Mode::Names {
            return match &stars[..] {
                [] => Value::Unknown,
                _ => Value::alias(&module.name, name),
            };
        }
        // `try: __X_SETUP__` asks whether a build script has put that name among the builtins.
        if stars.is_empty() && self.caught.has(Exception::Name) && name.ends_with("_SETUP__") {
            self.raised = Some(Exception::Name.name().into());
            return Value::Unknown;
        }
        match self.in_mode(Mode::Names, |walker| walker.look_up_in_stars(id, name)) {
            Lookup::Bound(value) | Lookup::Lazy(value) => {
                let value = self.resolve(value);
                if let Some(star) = stars.iter().flatten().next_back() {
                    self.note_public_name(&value, *star, name);
                }
                return value;
            }
            Lookup::Absent if !is_open => {
                for star in stars.into_iter().flatten() {
                    self.miss_in_star(star, name);
                }
            }
            _ => {}
        }
        self.may_raise(Exception::Name);
        Value::Unknown
    }

    fn miss_in_star(&mut self, star: ModuleId, name: &str) {
        let providers = self.owners_behind(star);
        let want = Want::Starred {
            module: self.modules[star.0].name.to_string(),
            name: name.to_owned(),
        };
        if !providers.is_empty()
            && let Some(need) = self.miss(Exception::Name, want, providers)
        {
            // It may have been meant to come from anywhere.
            need.is_plain = false;
        }
    }
}
