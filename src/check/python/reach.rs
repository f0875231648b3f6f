//! Which functions the program reaches: a work list.
//!
//! All of the user's own code is in it, and each call adds its function. What is sure to run is finished before what only
//! may, so that each need is found with its greatest weight, and so that a limit cuts off only what lies farthest out.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;

use super::flow::{Caught, Mode};
use super::site::Found;
use super::value::{Arguments, Class, Function, ModuleId, Place, Value};
use super::walker::{Frame, FrameKind, Walker};
use super::work::{Callable, Job, Step, Work};
use crate::base::limits;
use crate::stack::PackageId;

/// After so many sets of arguments, a function is gone through once more with unknown ones.
const MOST_VARIANTS: usize = 6;

impl Walker<'_> {
    pub fn finish_work(&mut self) {
        while !(self.site.is_called_off)() {
            if let Some(job) = self.work.sure.pop_front() {
                self.carry_out(job);
            } else if let Some(own) = self.work.own.pop_front() {
                self.go_through_own(own);
            } else if let Some(job) = self.work.possible.pop_front() {
                self.carry_out(job);
            } else {
                break;
            }
        }
    }

    fn carry_out(&mut self, job: Job) {
        self.work.trail = job.trail;
        self.caught = job.caught;
        self.in_mode(job.mode, |walker| match job.work {
            Work::Call(callable, arguments) => drop(walker.enter(&callable, &arguments, true)),
            Work::Import(module) => drop(walker.import_if_installed(|it| it.import(&module))),
        });
        self.work.trail = None;
        self.caught = Caught::default();
        self.raised = None;
        self.undecided = None;
    }

    fn go_through_own(&mut self, callable: Callable) {
        let function = &callable.function;
        if self
            .work
            .protected
            .contains(&(function.place.module, function.name.clone()))
        {
            return;
        }
        let receiver = callable
            .class
            .clone()
            .and_then(|class| self.receiver_for(function, class));
        let arguments = Arguments {
            positional: Vec::from_iter(receiver),
            keywords: Vec::new(),
            is_partial: true,
        };
        self.carry_out(Job {
            work: Work::Call(callable, arguments),
            mode: Mode::Runs,
            caught: Caught::default(),
            trail: None,
        });
    }

    /// For a `def` in the user's code.
    pub fn add_own(&mut self, callable: Callable) {
        if self.is_new(("own", callable.function.place)) {
            self.work.own.push_back(callable);
        }
    }

    pub fn protect(&mut self, name: &str) {
        let module = self.frame().module;
        self.work.protected.insert((module, name.into()));
    }

    pub fn add_call(&mut self, callable: Callable, mut arguments: Arguments, mode: Mode) {
        let place = callable.function.place;
        if self.work.variants.get(&(place, mode)) >= Some(&MOST_VARIANTS) {
            let receiver = arguments
                .positional
                .first()
                .filter(|_| callable.class.is_some());
            arguments = Arguments {
                positional: Vec::from_iter(receiver.cloned()),
                keywords: Vec::new(),
                is_partial: true,
            };
        }
        let mut state = FxHasher::default();
        for value in &arguments.positional {
            value.fingerprint(&mut state);
        }
        for (name, value) in &arguments.keywords {
            name.hash(&mut state);
            value.fingerprint(&mut state);
        }
        let key = (place, state.finish(), arguments.is_partial, self.caught);
        let is_covered = mode == Mode::MayRun && self.has_seen((key, Mode::Runs));
        if is_covered || !self.is_new((key, mode)) {
            return;
        }
        *self.work.variants.entry((place, mode)).or_default() += 1;
        if self.has_room(place.module, mode) {
            self.expect_definition(place);
            self.add(Work::Call(callable, arguments), mode);
        }
    }

    /// For an import that only may run. Its turn comes after all that is sure to.
    pub fn add_import(&mut self, id: ModuleId) {
        if self.is_new(("import", id)) && self.has_room(id, Mode::MayRun) {
            self.add(Work::Import(self.modules[id.0].name.clone()), Mode::MayRun);
        }
    }

    fn has_room(&mut self, module: ModuleId, mode: Mode) -> bool {
        if self.modules[module.0].is_own() {
            return true;
        }
        let (added, limit) = match mode {
            Mode::Runs => (&mut self.work.added[0], limits::SURE_CALLS),
            _ => (&mut self.work.added[1], limits::POSSIBLE_CALLS),
        };
        *added += 1;
        let has_room = *added <= limit;
        if !has_room && mode == Mode::Runs {
            self.work.cut_off = Some(module);
        }
        has_room
    }

    fn add(&mut self, work: Work, mode: Mode) {
        let mut trail = self.work.trail.clone();
        for frame in &self.frames {
            let previous = trail.take();
            trail = Some(Rc::new(Step {
                previous,
                ..self.step_at(frame)
            }));
        }
        let job = Job {
            work,
            mode,
            caught: self.caught,
            trail,
        };
        match mode {
            Mode::Runs => self.work.sure.push_back(job),
            _ => self.work.possible.push_back(job),
        }
    }

    fn is_new(&mut self, key: impl Hash) -> bool {
        self.work.fingerprints.insert(fingerprint(key))
    }

    fn has_seen(&self, key: impl Hash) -> bool {
        self.work.fingerprints.contains(&fingerprint(key))
    }

    /// Starts fetching a function's module, so that the jobs do not wait for one round trip after another.
    fn expect_definition(&self, place: Place) {
        let module = &self.modules[place.module.0];
        let is_in_outline = module
            .source
            .as_ref()
            .and_then(|it| it.function(place.line));
        if let Found::Source(owner, file) = module.found
            && module.whole.is_none()
            && is_in_outline.is_none()
            && let Some(code) = &self.site.package(owner).code
        {
            code.expect_whole(file);
        }
    }

    fn step_at(&self, frame: &Frame) -> Step {
        Step {
            label: self.label_of(frame),
            package: self.modules[frame.module.0].owner(),
            premises: frame.premises.clone(),
            previous: None,
        }
    }

    /// From the user's last line on the way, if there is one, to the current statement.
    pub fn steps_so_far(&self) -> Vec<Step> {
        let earlier =
            std::iter::successors(self.work.trail.as_deref(), |it| it.previous.as_deref());
        let mut steps = Vec::from_iter(earlier.cloned());
        steps.reverse();
        // A class's body is part of the statement that defines it.
        for (at, frame) in self.frames.iter().enumerate() {
            if self
                .frames
                .get(at + 1)
                .is_none_or(|next| next.kind != FrameKind::Class)
            {
                steps.push(self.step_at(frame));
            }
        }
        let last_own = steps.iter().rposition(|step| step.package.is_none());
        steps.split_off(last_own.unwrap_or(0))
    }

    /// The packages whose code has led to the current statement.
    pub fn callers(&self) -> Vec<PackageId> {
        self.steps_so_far()
            .iter()
            .filter_map(|step| step.package)
            .collect()
    }

    /// Whether the first argument is an object or its class, or `None` for a static method.
    pub fn receiver_for(&self, function: &Function, class: Rc<Class>) -> Option<Value> {
        let is_for_class = ["__new__", "__init_subclass__", "__class_getitem__"];
        if function.has_decorator("staticmethod") {
            None
        } else if function.has_decorator("classmethod") || is_for_class.contains(&&*function.name) {
            Some(Value::Class(class))
        } else {
            Some(Value::Instance(class))
        }
    }
}

fn fingerprint(key: impl Hash) -> u64 {
    let mut state = std::hash::DefaultHasher::new();
    key.hash(&mut state);
    state.finish()
}
