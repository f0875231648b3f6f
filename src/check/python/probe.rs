//! The question to one release whether it has what is wanted.

use std::collections::BTreeSet;

use super::flow::Mode;
use super::need::Presence;
use super::site::{Found, Site};
use super::surface::{Fit, Lookup, Member};
use super::value::Value;
use super::walker::Walker;
use crate::base::error::Result;
use crate::base::text;
use crate::check::abi;
use crate::model::imports::{CallShape, Want};
use crate::model::python::Text;
use crate::stack::PackageId;

/// Asks the first package of a site. It reads a few modules, and follows no import.
pub struct Probe<'a>(Walker<'a>);

impl<'a> Probe<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        Self(Walker::new(site))
    }

    pub fn ask(&mut self, want: &Want) -> Result<Presence> {
        let package = self.0.site.package(PackageId(0));
        let presence = match want {
            Want::NumPy1 => present_unless(abi::has_numpy_2(&package.facts)),
            Want::OtherVersion { refused } => present_unless(refused.contains(&package.version)),
            Want::Header(assertion) => abi::has_assertion(package, assertion)?,
            Want::CythonFunction { module, name } => abi::has_function(package, module, name)?,
            Want::SameCuda { .. }
            | Want::Compiler { .. }
            | Want::Standard { .. }
            | Want::Syntax { .. } => Presence::Perhaps,
            Want::Module { module } => self.has_module(module),
            Want::Importable { module } => self.imports(module),
            Want::Name { module, name } => self.has_name(module, name),
            Want::Starred { module, name } => match self.0.module(module) {
                Some(id) => presence(&self.0.look_up_in_star(id, name)),
                None => Presence::Perhaps,
            },
            Want::Member { module, name } => self.has_member(module, name),
            Want::Call {
                module,
                name,
                shape,
            } => match self.fit(module, name, shape) {
                Fit::Fits => Presence::Named,
                Fit::Rejects(_) => Presence::Absent,
                Fit::Open => Presence::Perhaps,
            },
            // A base that does not take these arguments does not pass them to its subclasses either.
            Want::Override {
                module,
                name,
                shape,
            } => match self.fit(module, name, shape) {
                Fit::Fits => Presence::Absent,
                Fit::Rejects(_) => Presence::Named,
                Fit::Open => Presence::Perhaps,
            },
            Want::Abstract { module, name } => self.does_without(module, name),
        };
        self.0.unless_it_failed(presence)
    }

    fn has_module(&mut self, module: &str) -> Presence {
        match self.0.site.find(module) {
            Some(Found::Opaque(_)) => Presence::Perhaps,
            Some(_) => Presence::Submodule,
            None if self.0.may_make_submodules(module)
                || self.0.site.may_uncover(text::stem(module), None) =>
            {
                Presence::Perhaps
            }
            None => Presence::Absent,
        }
    }

    /// A release that has no such module does not raise in it either.
    fn imports(&mut self, module: &str) -> Presence {
        match self.0.module(module) {
            Some(id) => present_unless(self.0.raises_on_import(id)),
            None => Presence::Named,
        }
    }

    fn has_name(&mut self, module: &str, name: &str) -> Presence {
        let Some(id) = self.0.module(module) else {
            // What is a module in one release may be some object in another.
            return match module.rsplit_once('.') {
                Some((outer, own)) if self.has_name(outer, own) != Presence::Absent => {
                    Presence::Perhaps
                }
                _ => self.has_module(module),
            };
        };
        presence(&self.0.look_up(id, name, true))
    }

    /// For `Class.member`, the class and the member's own name.
    fn holder<'n>(&mut self, module: &str, name: &'n str) -> Option<(Value, &'n str)> {
        let (class, member) = name.split_once('.')?;
        Some((self.value(module, class), member))
    }

    fn value(&mut self, module: &str, name: &str) -> Value {
        self.0.resolve_thoroughly(Value::alias(module, name))
    }

    fn member(&mut self, module: &str, name: &str) -> Member {
        match self.holder(module, name) {
            Some((Value::Class(class), member)) => self.0.member(&class, None, member),
            _ => Member::Open,
        }
    }

    fn has_member(&mut self, module: &str, name: &str) -> Presence {
        match self.member(module, name) {
            Member::Found(Value::Function(_), _) => Presence::Listed,
            Member::Found(..) => Presence::Named,
            Member::OfInstances(_) | Member::Open => Presence::Perhaps,
            Member::Unlisted => Presence::Unlisted,
            Member::Absent => Presence::Absent,
        }
    }

    fn does_without(&mut self, module: &str, name: &str) -> Presence {
        match self.member(module, name) {
            Member::Found(Value::Function(function), _) => {
                present_unless(function.has_decorator("abstractmethod"))
            }
            Member::Open => Presence::Perhaps,
            _ => Presence::Named,
        }
    }

    fn callee(&mut self, module: &str, name: &str, shape: &CallShape) -> Value {
        let Some((Value::Class(class), member)) = self.holder(module, name) else {
            return self.value(module, name);
        };
        let receiver = if shape.is_on_class {
            Value::Class(class.clone())
        } else {
            Value::Instance(class.clone())
        };
        let found = self.0.member(&class, None, member);
        self.0
            .in_mode(Mode::Names, |walker| walker.bound(found, member, receiver))
    }

    fn fit(&mut self, module: &str, name: &str, shape: &CallShape) -> Fit {
        let callee = self.callee(module, name, shape);
        self.0.fit(&callee, shape)
    }

    /// The parameters of what is called, as they are written.
    pub fn parameters(&mut self, want: &Want) -> Option<Vec<String>> {
        let (Want::Call {
            module,
            name,
            shape,
        }
        | Want::Override {
            module,
            name,
            shape,
        }) = want
        else {
            return None;
        };
        let callee = self.callee(module, name, shape);
        Some(self.0.signature(&callee)?.in_words())
    }

    pub fn names_in(&mut self, module: &str) -> BTreeSet<Text> {
        let id = self.0.module(module);
        id.map(|id| self.0.names_of(id)).unwrap_or_default()
    }
}

fn presence(found: &Lookup) -> Presence {
    match found {
        Lookup::Bound(_) => Presence::Named,
        Lookup::Lazy(_) => Presence::Listed,
        Lookup::Submodule(_) => Presence::Submodule,
        Lookup::Perhaps => Presence::Perhaps,
        Lookup::Open => Presence::Open,
        Lookup::Unlisted => Presence::Unlisted,
        Lookup::Absent => Presence::Absent,
    }
}

fn present_unless(is_lacking: bool) -> Presence {
    if is_lacking {
        Presence::Absent
    } else {
        Presence::Named
    }
}
