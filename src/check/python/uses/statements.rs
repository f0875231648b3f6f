//! Statements, and the names that they bind.

use std::rc::Rc;

use crate::base::{limits, text};
use crate::check::python::flow::{Exception, Flow, Mode, Purpose};
use crate::check::python::value::{Class, Decorator, Function, ModuleId, Names, Place, Value};
use crate::check::python::walker::{Bindings, Frame, FrameKind, Walker};
use crate::check::python::work::Callable;
use crate::model::imports::Want;
use crate::model::python::{self, Block, ClassHead, Expression, Statement, Text};

impl Walker<'_> {
    /// Says whether it is sure to raise. After a `raise`, the rest still tells of the module's names.
    pub fn execute_module(&mut self, body: &Block) -> bool {
        let mut raises = false;
        for statement in body.chunks(1) {
            if !matches!(self.execute(statement), Flow::Next) {
                raises |= self.mode() != Mode::Names;
                self.frame().after_returns = Mode::Names;
            }
        }
        raises
    }

    pub fn execute(&mut self, block: &[(u32, Statement)]) -> Flow {
        for (at, (line, statement)) in block.iter().enumerate() {
            if !self.is_in_own_code() {
                self.steps += 1;
                if self.steps > limits::PYTHON_STEPS {
                    self.frame().after_returns = Mode::Names;
                }
            } else if self.undecided.is_some() {
                self.protect_calls_in(&block[at..=at]);
            }
            if *line > 0 {
                self.frame().line = *line;
            }
            let flow = self.statement(statement);
            match self.raised.take().map_or(flow, Flow::Raise) {
                Flow::Next => {}
                ending => return ending,
            }
        }
        Flow::Next
    }

    fn statement(&mut self, statement: &Statement) -> Flow {
        match statement {
            Statement::Import { module, alias } => self.import_statement(module, alias.as_deref()),
            Statement::From {
                level,
                module,
                names,
            } => self.import_from(*level, module, names),
            Statement::Assign { names, value } => {
                let value = self.evaluate(value);
                for name in names {
                    self.bind(name, value.clone());
                }
            }
            Statement::Unpack { names, value } => self.unpack(names, value),
            Statement::Delete(name) => self.delete(name),
            Statement::Field { name, has_default } => {
                self.frame().fields.push((name.clone(), *has_default));
            }
            Statement::BindEach(names) => self.bind_each(names),
            Statement::Change(name) => self.forget_table(name),
            Statement::SetVariable(name) => drop(self.set_variables.insert(name.clone())),
            Statement::Annotate(_) if self.site.target.python.minor >= 14 => {}
            Statement::Evaluate(expression) | Statement::Annotate(expression) => {
                self.evaluate_for_effect(expression);
            }
            Statement::Define { name, decorators } => self.define(name, decorators),
            Statement::Class(head) => self.define_class(head),
            Statement::If(branches) => return self.if_statement(branches),
            Statement::TypeChecking(body) => self.show_to_checkers(body),
            Statement::Try {
                body,
                handlers,
                otherwise,
            } => {
                return self.attempt(body, handlers, otherwise);
            }
            Statement::Loop(body) => return self.repeat(body),
            Statement::Managed(body) if self.is_in_program() => return self.in_place(body),
            Statement::Managed(body) | Statement::Deferred(body) => return self.perhaps(body),
            Statement::Return(value) => return Flow::Return(self.evaluate(value)),
            Statement::Raise(exception) => {
                self.blame_for_raise(exception);
                return Flow::Raise(exception.clone());
            }
            Statement::Leave => return Flow::Leave,
        }
        Flow::Next
    }

    pub(super) fn in_place(&mut self, body: &Block) -> Flow {
        stacker::maybe_grow(1 << 20, 8 << 20, || self.execute(body))
    }

    fn import_statement(&mut self, module: &str, alias: Option<&str>) {
        let whole = self.import(module);
        let top = text::stem(module);
        if alias.is_some() || top == module {
            return self.bind(alias.unwrap_or(top), whole);
        }
        let value = match self.in_mode(Mode::Names, |walker| walker.import(top)) {
            Value::Unknown if self.site.is_partial => Value::Outside(top.into()),
            value => value,
        };
        self.bind(top, value);
    }

    fn import_from(&mut self, level: u32, module: &str, names: &[(Text, Option<Text>)]) {
        let module = self.absolute(level, module);
        let from = self.import(&module);
        for (name, alias) in names {
            if self.raised.is_some() {
                return;
            }
            if name == "*" {
                self.import_all(&from);
            } else {
                let value = self.attribute(from.clone(), name, Purpose::Import);
                self.bind(alias.as_ref().unwrap_or(name), value);
            }
        }
    }

    fn delete(&mut self, name: &Text) {
        if self.frame().kind == FrameKind::Module
            && let Some(value) = self.names().get(name).cloned()
        {
            self.bindings().deleted.insert(name.clone(), value);
        }
        self.set(name, None);
    }

    fn unpack(&mut self, names: &[Text], value: &Expression) {
        let whole = self.evaluate(value);
        for (at, name) in names.iter().enumerate() {
            let item = match &whole {
                Value::Tuple(items) => items.get(at).cloned().unwrap_or_default(),
                other => Value::made_from([other]),
            };
            self.bind(name, item);
        }
    }

    fn show_to_checkers(&mut self, body: &Block) {
        if self.frame().kind != FrameKind::Module {
            return;
        }
        let is_typed = std::mem::replace(&mut self.frame().is_typed, true);
        let journal = self.frame().journal.take();
        self.in_mode(Mode::Names, |walker| walker.execute(body));
        self.frame().journal = journal;
        self.frame().is_typed = is_typed;
    }

    /// A `raise` that rests on comparisons with one package's version is a check of that version. One at a module's top
    /// level that rests on none is the module's own fault.
    fn blame_for_raise(&mut self, exception: &str) {
        let is_at_top = self.frame().kind == FrameKind::Module;
        let is_own = self.is_in_own_code();
        if self.mode() != Mode::Runs
            || self.caught.has(Exception::named(exception))
            || exception.starts_with("Skip")
            || is_own && !is_at_top
        {
            return;
        }
        let premises = self.frame().premises.clone();
        let Some((provider, first)) = premises.first() else {
            if is_at_top && self.lazy_import_failed.is_some() {
                // What a lazy module shows to type checkers need not be what it loads.
                self.lazy_import_failed = Some(true);
            } else if is_at_top && !is_own && !self.has_guessed {
                let id = self.frame().module;
                let module = self.modules[id.0].name.to_string();
                self.need(Want::Importable { module }, Vec::new());
            }
            return;
        };
        if premises.iter().all(|(other, _)| other == provider) {
            let refused = premises
                .iter()
                .fold(first.clone(), |all, (_, more)| all.and(more));
            self.need(Want::OtherVersion { refused }, vec![*provider]);
        }
    }

    fn here(&mut self) -> Place {
        let Frame { module, line, .. } = *self.frame();
        Place { module, line }
    }

    fn decorators(&mut self, written: &[python::Decorator]) -> Vec<Decorator> {
        let mut decorators = Vec::new();
        for decorator in written {
            decorators.push(Decorator {
                value: self.in_mode(Mode::Names, |walker| walker.evaluate(&decorator.name)),
                is_called: decorator.is_called,
            });
        }
        decorators
    }

    /// Whether a decorator such as `@skipif(is_old)` keeps a test of the user's from running.
    fn is_switched_off(&mut self, decorators: &[python::Decorator]) -> bool {
        let mut conditions = decorators.iter().filter_map(|it| it.condition.as_ref());
        conditions.any(|condition| {
            let value = self.in_mode(Mode::Trial, |walker| walker.evaluate(condition));
            self.raised = None;
            value.truth() != Some(false) && !value.is_data() || value.tells_of_versions()
        })
    }

    /// What a function or a class that is defined here sees of the enclosing function. A variable may have changed by
    /// the time of the call, so only definitions and imports are kept.
    fn closure(&mut self) -> Option<Rc<Names>> {
        let is_trial = self.mode() == Mode::Trial;
        let frame = self.frame();
        let Some(locals) = frame
            .locals
            .as_ref()
            .filter(|_| frame.kind == FrameKind::Function)
        else {
            return frame.closure.clone();
        };
        let mut names = frame.closure.as_deref().cloned().unwrap_or_default();
        names.extend(
            frame
                .declared
                .iter()
                .map(|name| (name.clone(), Value::Data)),
        );
        for (name, value) in locals {
            let is_lasting = is_trial || !value.is_constant() && value.strings().is_none();
            let kind = || Value::made_from([value]);
            names.insert(
                name.clone(),
                if is_lasting { value.clone() } else { kind() },
            );
        }
        Some(Rc::new(names))
    }

    fn define(&mut self, name: &Text, decorators: &[python::Decorator]) {
        let function = Rc::new(Function {
            place: self.here(),
            name: name.clone(),
            is_top_level: self.frame().kind == FrameKind::Module,
            decorators: self.decorators(decorators),
            closure: self.closure(),
        });
        if self.is_in_own_code() && self.is_checking() && !self.is_switched_off(decorators) {
            let frame = self.frame();
            let class = frame
                .class
                .clone()
                .filter(|_| frame.kind == FrameKind::Class);
            let function = function.clone();
            self.add_own(Callable { function, class });
        }
        self.bind(name, Value::Function(function));
    }

    fn define_class(&mut self, head: &ClassHead) {
        let mut names = |dotted| self.in_mode(Mode::Names, |walker| walker.evaluate(dotted));
        let bases = head.bases.iter().map(&mut names).collect();
        let metaclass = head.metaclass.as_ref().map(&mut names);
        let class = Rc::new(Class {
            place: self.here(),
            name: head.name.clone(),
            is_top_level: self.frame().kind == FrameKind::Module,
            bases,
            metaclass,
            decorators: self.decorators(&head.decorators),
            closure: self.closure(),
        });
        if self.is_checking() && !self.is_switched_off(&head.decorators) {
            self.run_class_body(&class);
        }
        self.bind(&head.name, Value::Class(class));
    }

    fn run_class_body(&mut self, class: &Rc<Class>) {
        let Place { module, line } = class.place;
        let outline = self.modules[module.0].source.clone();
        let is_in_outline = !self.is_in_program() || self.is_in_own_code();
        let source = if is_in_outline {
            outline
        } else {
            self.whole(module)
        };
        let Some(written) = source.as_ref().and_then(|source| source.class(line)) else {
            return;
        };
        let mut frame = Frame::new(module, FrameKind::Class);
        frame.line = line;
        frame.closure.clone_from(&class.closure);
        frame.class = Some(class.clone());
        frame.is_in_program = self.is_in_program();
        frame.premises.clone_from(&self.frame().premises);
        let mode = self.mode();
        self.frames.push(frame);
        self.in_mode(mode, |walker| walker.execute(&written.body.unpack()));
        self.frames.pop();
    }

    /// Those of the running module.
    pub fn bindings(&mut self) -> &mut Bindings {
        let Frame {
            module, is_typed, ..
        } = *self.frame();
        let module = &mut self.modules[module.0];
        if is_typed {
            &mut module.typed
        } else {
            &mut module.bound
        }
    }

    /// Those of the current scope.
    pub(super) fn names(&mut self) -> &mut Names {
        if self.frame().locals.is_none() {
            return &mut self.bindings().names;
        }
        self.frame().locals.get_or_insert_default()
    }

    pub fn bind(&mut self, name: &str, value: Value) {
        if self.raised.is_none() {
            self.set(name, Some(value));
        }
    }

    /// `None` takes the name away.
    pub(super) fn set(&mut self, name: &str, value: Option<Value>) {
        let Frame { module, kind, .. } = *self.frame();
        if kind == FrameKind::Module {
            self.modules[module.0].conditional.remove(name);
        }
        let before = self.set_unnoted(name, value);
        if let Some(journal) = &mut self.frame().journal {
            journal.push((name.into(), before));
        }
    }

    pub(super) fn set_unnoted(&mut self, name: &str, value: Option<Value>) -> Option<Value> {
        match value {
            Some(value) => self.names().insert(name.into(), value),
            None => self.names().remove(name),
        }
    }

    /// A loop over another module's `__all__` is as good as `import *`.
    fn bind_each(&mut self, names: &Expression) {
        let listed = self.in_mode(Mode::Names, |walker| walker.evaluate(names));
        if let Some(names) = listed.strings() {
            for name in names.iter() {
                self.bind(name, Value::Unknown);
            }
            return;
        }
        let star = match &listed {
            Value::Alias(alias) => self.holder_of_all(&alias.module, &alias.path),
            _ => None,
        };
        self.add_star(star);
    }

    fn holder_of_all(&mut self, module: &str, path: &[Text]) -> Option<ModuleId> {
        let (_, inner) = path.split_last().filter(|(last, _)| *last == "__all__")?;
        let parts = [module].into_iter().chain(inner.iter().map(Text::as_str));
        self.module(&text::join(parts, "."))
    }

    fn forget_table(&mut self, name: &str) {
        let is_table = |value: &Value| matches!(value, Value::Table(_) | Value::Dictionary(_));
        let forgotten = self.data();
        if let Some(value) = self.names().get(name) {
            if is_table(value) {
                self.set(name, Some(forgotten));
            }
        } else if let Some(table) = self
            .bindings()
            .names
            .get_mut(name)
            .filter(|it| is_table(it))
        {
            *table = Value::Unknown;
        }
    }
}
