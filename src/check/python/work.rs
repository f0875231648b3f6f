//! The calls and imports that a walk has yet to go through.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Caught, Mode};
use super::value::{Arguments, Class, Function, ModuleId, Place, Premise};
use crate::model::python::Text;
use crate::stack::PackageId;

#[derive(Default)]
pub struct WorkList {
    pub sure: VecDeque<Job>,
    pub possible: VecDeque<Job>,
    /// How many jobs of libraries have been added to each.
    pub added: [usize; 2],
    /// The user's functions that no job has yet gone through with unknown arguments.
    pub own: VecDeque<Callable>,
    /// The names that the user's modules call only for some versions. Such a function is judged by its calls alone.
    pub protected: FxHashSet<(ModuleId, Text)>,
    pub fingerprints: FxHashSet<u64>,
    pub variants: FxHashMap<(Place, Mode), usize>,
    /// The way to the job in hand.
    pub trail: Option<Rc<Step>>,
    /// The classes that have been held against their bases.
    pub constructed: FxHashSet<(Place, Mode)>,
    /// A function that was sure to be called, and that a limit has cut off.
    pub cut_off: Option<ModuleId>,
}

/// One line on the way from the user's code to a need.
#[derive(Clone)]
pub struct Step {
    pub label: String,
    pub package: Option<PackageId>,
    pub premises: Vec<Premise>,
    pub previous: Option<Rc<Step>>,
}

/// A function, and for a method the class that defines it.
#[derive(Clone)]
pub struct Callable {
    pub function: Rc<Function>,
    pub class: Option<Rc<Class>>,
}

pub struct Job {
    pub work: Work,
    pub mode: Mode,
    pub caught: Caught,
    pub trail: Option<Rc<Step>>,
}

pub enum Work {
    Call(Callable, Arguments),
    Import(Text),
}
