//! Code that may or may not run, and the names after it.

use rustc_hash::FxHashMap;

use crate::check::python::flow::{Flow, Mode};
use crate::check::python::value::{ModuleId, Value};
use crate::check::python::walker::{Frame, FrameKind, State, Walker};
use crate::model::python::{Block, Expression, Statement, Text};

/// Several paths, of which one is taken. Each starts from the same names.
pub(super) struct Fork {
    /// The kind of what chooses among them.
    pub test: Value,
    /// Where the frame's journal stood, unless it was begun for this fork.
    start: Option<usize>,
    /// For each path that comes to the end: the names that it has changed.
    changes: Vec<FxHashMap<Text, Option<Value>>>,
    has_continued: bool,
    exits: Vec<Flow>,
}

impl Walker<'_> {
    /// How sure it is that code runs under a test whose outcome is not known.
    ///
    /// All of the user's own code counts. In a library, a branch that turns on data may run. During an import, or where
    /// the test may be about versions, nothing is needed.
    pub(super) fn mode_under(&self, test: &Value) -> Mode {
        if !self.is_in_program() || !test.is_data() || !self.is_checking() {
            Mode::Names
        } else if self.is_in_own_code() {
            self.mode()
        } else {
            Mode::MayRun
        }
    }

    /// Some packages wrap all that they import in one test, which may be beyond telling. If the user's code takes a
    /// name from in there, the test holds.
    pub(super) fn if_statement(&mut self, branches: &[(Expression, Block)]) -> Flow {
        let Frame {
            module, line, kind, ..
        } = *self.frame();
        let is_of_import =
            kind == FrameKind::Module && self.mode() == Mode::Runs && !self.is_in_program();
        let ([(_, body)], true) = (branches, is_of_import) else {
            return self.branch(branches);
        };
        if self.modules[module.0].taken.contains(&line) {
            return self.in_place(body);
        }
        let mut fresh = Vec::from_iter(imported_names(body));
        fresh.retain(|name| !self.modules[module.0].bound.names.contains_key(*name));
        let flow = self.branch(branches);
        let module = &mut self.modules[module.0];
        for name in fresh {
            // An import that was followed has left its value, and not an alias.
            if matches!(module.bound.names.get(name), Some(Value::Alias(_))) {
                module.conditional.insert(name.clone(), line);
            }
        }
        flow
    }

    pub(super) fn take_branch_that_binds(&mut self, id: ModuleId, name: &str) {
        if !self.is_in_own_code() || self.mode() != Mode::Runs || self.caught.is_any() {
            return;
        }
        let module = &mut self.modules[id.0];
        if let Some(line) = module.conditional.get(name).copied()
            && module.state == State::Done
        {
            module.conditional.clear();
            module.taken.push(line);
            module.state = State::Skimmed;
            let name = module.name.clone();
            self.import(&name);
        }
    }

    fn branch(&mut self, branches: &[(Expression, Block)]) -> Flow {
        let premises = self.frame().premises.len();
        let mut fork: Option<Fork> = None;
        let mut flow = None;
        for (at, (test, body)) in branches.iter().enumerate() {
            let mode = fork
                .as_ref()
                .map_or(self.mode(), |it| self.mode_under(&it.test));
            let value = self.in_mode(mode, |walker| walker.evaluate(test));
            if self.raised.is_some() && fork.is_none() {
                break;
            }
            self.raised = None;
            self.frame().premises.extend_from_slice(value.premises());
            let truth = value.truth();
            if truth == Some(false) {
                self.protect_calls_in(body);
                continue;
            }
            if truth == Some(true) {
                for (_, later) in &branches[at + 1..] {
                    self.protect_calls_in(later);
                }
            }
            if truth == Some(true) && fork.is_none() {
                flow = Some(self.in_place(body));
                break;
            }
            let mut open = fork.take().unwrap_or_else(|| self.fork(&value));
            if truth.is_none() {
                open.test = weakest(&open.test, &value);
            }
            self.take_path(&mut open, body);
            if truth == Some(true) {
                flow = Some(self.join(open));
                break;
            }
            fork = Some(open);
        }
        let flow = match fork {
            Some(fork) => self.join_or_skip(fork),
            None => flow.unwrap_or(Flow::Next),
        };
        self.frame().premises.truncate(premises);
        flow
    }

    /// A block that may not run, for a reason that is not known.
    pub(super) fn perhaps(&mut self, body: &Block) -> Flow {
        let mut fork = self.fork(&Value::Unknown);
        self.take_path(&mut fork, body);
        self.join_or_skip(fork)
    }

    /// The program's loops are taken to go round at least once.
    pub(super) fn repeat(&mut self, body: &Block) -> Flow {
        let after_leaves = self.frame().after_leaves;
        let mut fork = self.fork(&self.data());
        let mode = if self.is_in_program() && self.is_checking() {
            self.mode()
        } else {
            Mode::Names
        };
        self.follow_path(&mut fork, mode, |walker| match walker.execute(body) {
            Flow::Leave => Flow::Next,
            flow => flow,
        });
        self.frame().after_leaves = after_leaves;
        self.join_or_skip(fork)
    }

    pub(super) fn fork(&mut self, test: &Value) -> Fork {
        self.may_have_raised = true;
        let journal = &mut self.frame().journal;
        let start = journal.as_ref().map(Vec::len);
        journal.get_or_insert_default();
        Fork {
            test: Value::made_from([test]),
            start,
            changes: Vec::new(),
            has_continued: false,
            exits: Vec::new(),
        }
    }

    pub(super) fn take_path(&mut self, fork: &mut Fork, body: &Block) {
        if fork.test == Value::Undecided {
            self.protect_calls_in(body);
        }
        let mode = self.mode_under(&fork.test);
        self.follow_path(fork, mode, |walker| walker.execute(body));
    }

    pub(super) fn follow_path(
        &mut self,
        fork: &mut Fork,
        mode: Mode,
        path: impl FnOnce(&mut Self) -> Flow,
    ) {
        let flow = self.in_mode(mode, path);
        let journal = self.frame().journal.get_or_insert_default();
        let written = journal.split_off(fork.start.unwrap_or(0));
        let mut changes = FxHashMap::default();
        for (name, before) in written.into_iter().rev() {
            let last = self.set_unnoted(&name, before);
            changes.entry(name).or_insert(last);
        }
        if matches!(flow, Flow::Next | Flow::Leave) {
            fork.changes.push(changes);
        }
        match flow {
            Flow::Next => fork.has_continued = true,
            exit => fork.exits.push(exit),
        }
    }

    fn join_or_skip(&mut self, mut fork: Fork) -> Flow {
        fork.changes.push(FxHashMap::default());
        fork.has_continued = true;
        self.join(fork)
    }

    /// A name that any path binds is there. It keeps its value only if all paths agree on it.
    pub(super) fn join(&mut self, fork: Fork) -> Flow {
        if fork.start.is_none() {
            self.frame().journal = None;
        }
        let mut joined: FxHashMap<&Text, Option<Value>> = FxHashMap::default();
        for name in fork.changes.iter().flat_map(|changes| changes.keys()) {
            if joined.contains_key(name) {
                continue;
            }
            let before = self.names().get(name).cloned();
            let values = fork
                .changes
                .iter()
                .filter_map(|it| it.get(name).unwrap_or(&before).clone());
            joined.insert(name, values.reduce(|a, b| a.either(&b, &fork.test)));
        }
        for (name, value) in joined {
            self.set(name, value);
        }
        if fork.has_continued {
            self.note_exits(fork.exits, &fork.test);
            return Flow::Next;
        }
        self.only_exit(fork.exits, &fork.test)
    }

    /// What follows a possible exit is as sure as a branch of the same test would be.
    fn note_exits(&mut self, exits: Vec<Flow>, test: &Value) {
        let mode = self.mode_under(test);
        let is_in_program = self.is_in_program();
        let frame = self.frame();
        for exit in exits {
            match exit {
                Flow::Return(value) => {
                    frame.earlier_results.extend([value, test.clone()]);
                    frame.after_returns = frame.after_returns.min(mode);
                }
                Flow::Leave => frame.after_leaves = frame.after_leaves.min(mode),
                // `if not hasattr(lib, "new"): raise` protects what follows. A check of the input does not.
                Flow::Raise(_) if is_in_program && *test == Value::Undecided => {
                    frame.after_returns = Mode::Names;
                }
                Flow::Raise(_) | Flow::Next => {}
            }
        }
    }

    /// For a fork of which no path goes on.
    fn only_exit(&mut self, mut exits: Vec<Flow>, test: &Value) -> Flow {
        exits.sort_by_key(|exit| match exit {
            Flow::Raise(_) => 0,
            Flow::Return(_) => 1,
            Flow::Leave | Flow::Next => 2,
        });
        let mildest = exits.pop().unwrap_or(Flow::Next);
        self.note_exits(exits, test);
        mildest
    }

    /// Of the user's functions, one that is called under a test of versions is not judged without that test.
    pub(super) fn protect_calls_in(&mut self, block: &[(u32, Statement)]) {
        if !self.is_in_own_code() {
            return;
        }
        for (_, statement) in block {
            match statement {
                Statement::Evaluate(value)
                | Statement::Return(value)
                | Statement::Assign { value, .. }
                | Statement::Unpack { value, .. } => self.protect_named_by(value),
                Statement::If(branches) => {
                    for (_, body) in branches {
                        self.protect_calls_in(body);
                    }
                }
                Statement::Try { body, .. } | Statement::Loop(body) | Statement::Managed(body) => {
                    self.protect_calls_in(body);
                }
                _ => {}
            }
        }
    }

    pub(super) fn protect_named_by(&mut self, expression: &Expression) {
        match expression {
            Expression::Name(name) | Expression::Attribute(_, name) => self.protect(name),
            Expression::Call(call) => self.protect_named_by(&call.callee),
            Expression::Each(parts) => parts.iter().for_each(|part| self.protect_named_by(part)),
            _ => {}
        }
    }
}

/// What the `from` statements of a block bind.
fn imported_names(block: &Block) -> impl Iterator<Item = &Text> {
    let imported = block.iter().flat_map(|(_, statement)| match statement {
        Statement::From { names, .. } => &names[..],
        _ => &[],
    });
    imported.map(|(name, alias)| alias.as_ref().unwrap_or(name))
}

/// The kind of a choice that two tests make together. It is about data only if both are.
pub(super) fn weakest(a: &Value, b: &Value) -> Value {
    match Value::made_from([a, b]) {
        Value::Data if !a.is_data() || !b.is_data() => Value::Unknown,
        kind => kind,
    }
}
