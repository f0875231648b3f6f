//! Statements: what they bind, and which of them are sure to run.

use super::machine::{Bindings, Machine, Mode};
use super::value::{Names, Value};
use crate::base::{limits, text};
use crate::model::imports::Want;
use crate::model::python::{Block, Expression, Handler, Statement, Text};

pub enum Flow {
    Next,
    Return(Value),
    Raise(Text),
}

impl Machine<'_> {
    /// After a `raise` that was thought certain, the rest still tells of the module's names.
    pub fn execute_module(&mut self, body: &Block) {
        for statement in body.chunks(1) {
            if !matches!(self.execute(statement), Flow::Next) {
                self.mode = Mode::Uncertain;
            }
        }
    }

    pub fn execute(&mut self, block: &[(u32, Statement)]) -> Flow {
        for (line, statement) in block {
            self.steps += 1;
            if self.steps > limits::PYTHON_STEPS {
                self.mode = Mode::Uncertain;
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
            Statement::Import { module, alias } => {
                let (whole, top) = (self.import(module), text::stem(module));
                let value = if alias.is_some() || top == module || self.raised.is_some() {
                    whole
                } else {
                    self.in_mode(Mode::Uncertain, |it| it.top_module(top))
                };
                self.bind(alias.as_deref().unwrap_or(top), value);
            }
            Statement::From {
                level,
                module,
                names,
            } => {
                let module = self.absolute(*level, module);
                let from = self.import(&module);
                for (name, alias) in names {
                    match name.as_str() {
                        _ if self.raised.is_some() => {}
                        "*" => self.import_all(&from),
                        _ => {
                            let value = self.import_name(&from, &module, name);
                            self.bind(alias.as_ref().unwrap_or(name), value);
                        }
                    }
                }
            }
            Statement::Assign { names, value } => {
                let value = self.evaluate(value);
                names.iter().for_each(|name| self.bind(name, value.clone()));
            }
            Statement::Unpack { names, value } => {
                let items = if let Value::Tuple(items) = self.evaluate(value) {
                    items
                } else {
                    [].into()
                };
                names.iter().enumerate().for_each(|(at, name)| {
                    self.bind(name, items.get(at).cloned().unwrap_or_default())
                });
            }
            Statement::BindEach(names) => self.bind_each(names),
            Statement::Change(name) => self.forget_table(name),
            Statement::Annotate(_) if self.site.target.python.minor >= 14 => {}
            Statement::Evaluate(_) | Statement::Annotate(_) if self.mode == Mode::Uncertain => {}
            Statement::Evaluate(expression) | Statement::Annotate(expression) => {
                drop(self.evaluate(expression))
            }
            Statement::Define { name, function } => {
                let (module, is_trial) = (self.frame().module, self.mode == Mode::Trial);
                let value = function.and_then(|at| match self.frame().scopes.last() {
                    None => Some(Value::Function(module, at)),
                    Some(seen) => is_trial.then(|| Value::Closure(module, at, seen.clone().into())),
                });
                self.bind(name, value.unwrap_or_default());
            }
            Statement::Class { name, body } => {
                if self.mode != Mode::Uncertain {
                    self.frame().scopes.push(Names::default());
                    self.in_mode(self.mode, |machine| machine.execute(&body.unpack()));
                    self.frame().scopes.pop();
                    self.doubt();
                }
                self.bind(name, Value::Unknown);
            }
            Statement::If(branches) => return self.branch(branches),
            Statement::TypeChecking { typed, otherwise } => {
                if self.frame().scopes.is_empty() {
                    let outer = std::mem::replace(&mut self.frame().is_typed, true);
                    self.in_mode(Mode::Uncertain, |machine| machine.execute(typed));
                    self.frame().is_typed = outer;
                }
                return self.execute(otherwise);
            }
            Statement::Try {
                body,
                handlers,
                otherwise,
            } => return self.attempt(body, handlers, otherwise),
            Statement::Perhaps(body) => return self.one_of(&[body], true),
            Statement::Return(value) => {
                let value = self.evaluate(value);
                return Flow::Return(if self.mode == Mode::Uncertain {
                    Value::Unknown
                } else {
                    value
                });
            }
            Statement::Raise(exception) => {
                self.blame_a_version();
                return Flow::Raise(exception.clone());
            }
        }
        Flow::Next
    }

    fn top_module(&mut self, name: &str) -> Value {
        match self.import(name) {
            Value::Unknown if self.site.is_partial => Value::Outside(name.into()),
            value => value,
        }
    }

    /// A `raise` that rests on comparisons with one package's version is a check of that version.
    fn blame_a_version(&mut self) {
        let premises = self.frame().premises.clone();
        let Some((provider, first)) = premises
            .first()
            .filter(|(first, _)| premises.iter().all(|(other, _)| other == first))
        else {
            return;
        };
        let refused = premises
            .iter()
            .fold(first.clone(), |all, (_, more)| all.and(more));
        self.need(Want::OtherVersion { refused }, Some(*provider));
    }

    fn branch(&mut self, branches: &[(Expression, Block)]) -> Flow {
        let (outer, mut open, mut flow) = (self.frame().premises.len(), Vec::new(), None);
        for (test, body) in branches {
            let value = if open.is_empty() {
                self.evaluate(test)
            } else {
                self.in_mode(Mode::Uncertain, |machine| machine.evaluate(test))
            };
            self.frame().premises.extend_from_slice(value.premises());
            match value.truth() {
                _ if self.raised.is_some() => break,
                Some(false) => {}
                Some(true) if open.is_empty() => flow = Some(self.in_place(body)),
                Some(true) => flow = Some(self.one_of(&[&open[..], &[body]].concat(), false)),
                None => open.push(body),
            }
            if flow.is_some() {
                break;
            }
        }
        let flow = flow.unwrap_or_else(|| self.one_of(&open, true));
        self.frame().premises.truncate(outer);
        flow
    }

    fn in_place(&mut self, body: &Block) -> Flow {
        stacker::maybe_grow(1 << 20, 8 << 20, || self.execute(body))
    }

    /// One of these runs, or with `may_skip` perhaps none.
    fn one_of(&mut self, blocks: &[&Block], may_skip: bool) -> Flow {
        let flows: Vec<Flow> = blocks
            .iter()
            .map(|block| self.in_mode(Mode::Uncertain, |machine| machine.execute(block)))
            .collect();
        if !blocks.is_empty() {
            self.doubt();
        }
        if flows.iter().any(|flow| matches!(flow, Flow::Return(_))) {
            self.frame().may_have_returned = true;
        }
        if self.frame().may_have_returned {
            self.mode = Mode::Uncertain;
        }
        match flows.iter().find(|flow| matches!(flow, Flow::Next)) {
            None if !may_skip && self.frame().may_have_returned => Flow::Return(Value::Unknown),
            None if !may_skip => Flow::Raise(Text::default()),
            _ => Flow::Next,
        }
    }

    fn attempt(&mut self, body: &Block, handlers: &[Handler], otherwise: &Block) -> Flow {
        let (outer, bodies) = (
            self.mode,
            Vec::from_iter(handlers.iter().map(|handler| &handler.body)),
        );
        // Handlers that only reword an error handle nothing.
        let is_handled =
            outer == Mode::Uncertain || !bodies.iter().all(|body| self.always_raises(body, 2));
        if is_handled && outer != Mode::Uncertain {
            self.mode = Mode::Guarded;
        }
        let flow = self.in_place(body);
        if !is_handled {
            return if matches!(flow, Flow::Next) {
                self.in_place(otherwise)
            } else {
                flow
            };
        }
        let is_known = std::mem::replace(&mut self.mode, outer) != Mode::Uncertain;
        let handler = |exception: &str| {
            handlers.iter().find(|handler| {
                handler
                    .exceptions
                    .iter()
                    .any(|caught| catches(caught, exception))
            })
        };
        match flow {
            Flow::Next if is_known => self.in_place(otherwise),
            Flow::Return(value) if is_known => Flow::Return(value),
            Flow::Raise(exception) if is_known && handler(&exception).is_some() => {
                handler(&exception).map_or(Flow::Next, |it| self.in_place(&it.body))
            }
            flow => {
                self.frame().may_have_returned |= matches!(flow, Flow::Return(_));
                self.one_of(&[&bodies[..], &[otherwise]].concat(), true)
            }
        }
    }

    fn always_raises(&mut self, block: &Block, calls_left: usize) -> bool {
        block
            .iter()
            .take_while(|(_, statement)| !may_return(statement))
            .any(|(_, statement)| match statement {
                Statement::Raise(_) => true,
                Statement::If(branches) => {
                    matches!(branches.last(), Some((Expression::Bool(true), _)))
                        && branches
                            .iter()
                            .all(|(_, body)| self.always_raises(body, calls_left))
                }
                Statement::Evaluate(Expression::Each(parts)) if calls_left > 0 => {
                    let [Expression::Call(call)] = &parts[..] else {
                        return false;
                    };
                    let Value::Function(home, at) =
                        self.in_mode(Mode::Uncertain, |machine| machine.evaluate(&call.callee))
                    else {
                        return false;
                    };
                    self.modules[home.0].source.clone().is_some_and(|source| {
                        self.always_raises(source.functions[at].body(), calls_left - 1)
                    })
                }
                _ => false,
            })
    }

    /// Those of the running module.
    pub fn bindings(&mut self) -> &mut Bindings {
        let (module, is_typed) = (self.frame().module, self.frame().is_typed);
        if is_typed {
            &mut self.modules[module.0].typed
        } else {
            &mut self.modules[module.0].bound
        }
    }

    /// Where it may not run, a name that had another value has an unknown one.
    pub fn bind(&mut self, name: &str, value: Value) {
        if self.raised.is_some() {
            return;
        }
        let is_uncertain = self.mode == Mode::Uncertain;
        let names = if self.frame().scopes.is_empty() {
            &mut self.bindings().names
        } else {
            self.frame().scopes.last_mut().expect("it is not empty")
        };
        match names.get_mut(name) {
            Some(old) if is_uncertain && *old != value => *old = Value::Unknown,
            Some(old) => *old = value,
            None => drop(names.insert(name.into(), value)),
        }
    }

    /// A loop over another module's `__all__` is as good as `import *`.
    fn bind_each(&mut self, names: &Expression) {
        if let Some(names) = self
            .in_mode(Mode::Uncertain, |machine| machine.evaluate(names))
            .strings()
        {
            return names
                .iter()
                .for_each(|name| self.bind(name, Value::Unknown));
        }
        let holder = match names {
            Expression::Attribute(object, listed) if listed == "__all__" => match &**object {
                Expression::Name(name) => self.bindings().names.get(name).cloned(),
                _ => None,
            },
            _ => None,
        };
        let star = match holder {
            Some(Value::Module(module)) => Some(module),
            Some(Value::Alias(alias)) => self.module(&format!("{}.{}", alias.0, alias.1)),
            _ => None,
        };
        self.add_star(star);
    }

    fn forget_table(&mut self, name: &str) {
        let Some(frame) = self.frames.last_mut() else {
            return;
        };
        let mut scopes = frame
            .scopes
            .iter_mut()
            .rev()
            .chain([&mut self.modules[frame.module.0].bound.names]);
        if let Some(table @ (Value::Table(_) | Value::Dictionary(_))) =
            scopes.find_map(|names| names.get_mut(name))
        {
            *table = Value::Unknown;
        }
    }
}

fn may_return(statement: &Statement) -> bool {
    let in_block = |block: &Block| block.iter().any(|(_, statement)| may_return(statement));
    match statement {
        Statement::Return(_) => true,
        Statement::If(branches) => branches.iter().any(|(_, body)| in_block(body)),
        Statement::Try {
            body,
            handlers,
            otherwise,
        } => [body, otherwise]
            .into_iter()
            .chain(handlers.iter().map(|it| &it.body))
            .any(in_block),
        Statement::Perhaps(body) => in_block(body),
        _ => false,
    }
}

fn catches(caught: &str, exception: &str) -> bool {
    let lineage = ["PackageNotFoundError", "ModuleNotFoundError", "ImportError"];
    let mut ancestors = lineage.iter().skip_while(|name| **name != exception);
    [exception, "Exception", "BaseException"].contains(&caught) && !caught.is_empty()
        || ancestors.any(|name| *name == caught)
}
