//! `try`. A handler guards only what it catches.

use crate::check::python::flow::{Caught, Exception, Flow, Mode, NAMED};
use crate::check::python::need::Need;
use crate::check::python::value::Value;
use crate::check::python::walker::Walker;
use crate::model::imports::Want;
use crate::model::python::{Block, Expression, Handler, Statement, Text};
use crate::stack::PackageId;

impl Walker<'_> {
    /// For something that seems not to be there. Gives the need, if it is a new one.
    pub fn miss(
        &mut self,
        exception: Exception,
        want: Want,
        providers: Vec<PackageId>,
    ) -> Option<&mut Need> {
        if self.caught.has(exception) {
            self.may_raise(exception);
            return None;
        }
        self.need(want, providers)
    }

    /// For something that may not be there.
    pub fn may_raise(&mut self, exception: Exception) {
        self.may_have_raised = true;
        if self.caught.has(exception) && self.mode() != Mode::Names {
            self.undecided = Some(exception);
        }
    }

    pub(super) fn attempt(
        &mut self,
        body: &Block,
        handlers: &[Handler],
        otherwise: &Block,
    ) -> Flow {
        if self.mode() == Mode::Names {
            let flow = self.in_place(body);
            return self.after_doubtful(flow, handlers, otherwise, Value::Undecided);
        }
        let outer = self.caught;
        self.caught = self.caught_with(handlers);
        let is_about_versions = self.caught != outer && self.caught.is_any();
        let had_doubt = std::mem::take(&mut self.may_have_raised);
        let flow = self.in_place(body);
        self.caught = outer;

        let undecided = self
            .undecided
            .take_if(|it| handler_for(handlers, it.name()).is_some());
        let has_doubt = self.may_have_raised;
        self.may_have_raised |= had_doubt;
        if undecided.is_some() {
            let goes_on = handlers
                .iter()
                .any(|it| self.always_raises(&it.body, 2).is_none());
            self.undecided = undecided.filter(|_| !goes_on);
            return self.after_doubtful(flow, handlers, otherwise, Value::Undecided);
        }
        if let Flow::Raise(exception) = &flow {
            return match handler_for(handlers, exception) {
                Some(handler) => self.handle(handler, exception),
                None => flow,
            };
        }
        let is_handled = has_doubt
            && handlers
                .iter()
                .any(|it| self.always_raises(&it.body, 2).is_none());
        match flow {
            _ if is_handled && is_about_versions => {
                self.after_doubtful(flow, handlers, otherwise, Value::Undecided)
            }
            _ if is_handled => self.after_doubtful(flow, handlers, otherwise, self.data()),
            Flow::Next => self.in_place(otherwise),
            flow => flow,
        }
    }

    fn handle(&mut self, handler: &Handler, exception: &Text) -> Flow {
        match self.in_place(&handler.body) {
            Flow::Raise(again) if again.is_empty() => Flow::Raise(exception.clone()),
            flow => flow,
        }
    }

    /// The body has ended in `flow`, unless something in it has raised.
    fn after_doubtful(
        &mut self,
        flow: Flow,
        handlers: &[Handler],
        otherwise: &Block,
        test: Value,
    ) -> Flow {
        let mut fork = self.fork(&test);
        match flow {
            Flow::Next => self.take_path(&mut fork, otherwise),
            ending => self.follow_path(&mut fork, Mode::Names, |_| ending),
        }
        for handler in handlers {
            // A handler that only raises protects nothing after the `try`.
            if !matches!(handler.body.last(), Some((_, Statement::Raise(_)))) {
                self.take_path(&mut fork, &handler.body);
            }
        }
        self.join(fork)
    }

    /// A handler that raises another exception has caught the first only if one further out catches that.
    fn caught_with(&mut self, handlers: &[Handler]) -> Caught {
        let mut caught = self.caught;
        for (exception, name) in NAMED {
            let handler = match exception {
                Exception::Other => handlers.iter().find(|it| catches_others(it)),
                _ => handler_for(handlers, name),
            };
            let Some(handler) = handler else {
                continue;
            };
            caught.0[exception as usize] = match self.always_raises(&handler.body, 2) {
                None => true,
                Some(raised) if raised.starts_with("Skip") => true,
                Some(raised) if raised.is_empty() => self.caught.has(exception),
                Some(raised) if raised == "SystemExit" => false,
                Some(raised) => self.caught.has(Exception::named(&raised)),
            };
        }
        caught
    }

    /// The exception that a block is sure to end in.
    fn always_raises(&mut self, block: &Block, calls_left: usize) -> Option<Text> {
        let before_exits = block
            .iter()
            .take_while(|(_, statement)| !may_go_on(statement));
        for (_, statement) in before_exits {
            let raised = match statement {
                Statement::Raise(exception) => Some(exception.clone()),
                Statement::If(branches)
                    if matches!(branches.last(), Some((Expression::Bool(true), _))) =>
                {
                    let each = branches
                        .iter()
                        .map(|(_, body)| self.always_raises(body, calls_left));
                    each.collect::<Option<Vec<_>>>()
                        .and_then(|mut all| all.pop())
                }
                Statement::Evaluate(Expression::Each(parts)) if calls_left > 0 => {
                    self.call_always_raises(parts, calls_left - 1)
                }
                _ => None,
            };
            if raised.is_some() {
                return raised;
            }
        }
        None
    }

    fn call_always_raises(&mut self, parts: &[Expression], calls_left: usize) -> Option<Text> {
        let [Expression::Call(call)] = parts else {
            return None;
        };
        let callee = self.in_mode(Mode::Names, |walker| walker.evaluate(&call.callee));
        let Value::Function(function) = callee else {
            return None;
        };
        let source = self.modules[function.place.module.0].source.clone()?;
        let body = &source.function(function.place.line)?.definition().body;
        self.always_raises(body, calls_left)
    }
}

fn handler_for<'h>(handlers: &'h [Handler], exception: &str) -> Option<&'h Handler> {
    let mut handlers = handlers.iter();
    handlers.find(|handler| {
        handler
            .exceptions
            .iter()
            .any(|caught| catches(caught, exception))
    })
}

fn catches(caught: &str, exception: &str) -> bool {
    let lineage = ["PackageNotFoundError", "ModuleNotFoundError", "ImportError"];
    let mut ancestors = lineage.iter().skip_while(|name| **name != exception);
    // `except ERRORS:` names a tuple, which may have any.
    let is_variable = !caught
        .trim_start_matches('_')
        .starts_with(char::is_uppercase)
        && caught != "error"
        || !caught.contains(char::is_lowercase);
    [exception, "BaseException"].contains(&caught)
        || caught == "Exception" && exception != "SystemExit"
        || ancestors.any(|name| *name == caught)
        || is_variable
}

fn catches_others(handler: &Handler) -> bool {
    let mut named = handler.exceptions.iter();
    named.any(|caught| Exception::named(caught) == Exception::Other)
}

/// Whether it may leave the block without raising.
fn may_go_on(statement: &Statement) -> bool {
    let in_block = |block: &Block| block.iter().any(|(_, statement)| may_go_on(statement));
    match statement {
        Statement::Return(_) | Statement::Leave => true,
        Statement::If(branches) => branches.iter().any(|(_, body)| in_block(body)),
        Statement::Try {
            body,
            handlers,
            otherwise,
        } => in_block(body) || in_block(otherwise) || handlers.iter().any(|it| in_block(&it.body)),
        Statement::Loop(body) | Statement::Managed(body) => in_block(body),
        _ => false,
    }
}
