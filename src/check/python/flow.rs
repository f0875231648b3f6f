//! Where control may go.

use super::value::Value;
use crate::model::python::Text;

/// How sure it is that the current statement runs, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    /// It only binds names. Nothing is followed, and nothing is needed.
    Names,
    /// It is tried out, to learn whether it is sure to raise. Values count, and nothing is needed.
    Trial,
    /// The program's data decides whether it runs.
    MayRun,
    Runs,
}

/// How a statement ends.
pub enum Flow {
    Next,
    Return(Value),
    Raise(Text),
    /// `break` or `continue`.
    Leave,
}

/// What Python raises for a need that is not met.
#[derive(Clone, Copy, PartialEq)]
pub enum Exception {
    ModuleNotFound,
    Import,
    Attribute,
    Name,
    Type,
    /// Any that no need raises.
    Other,
}

pub const NAMED: [(Exception, &str); 6] = [
    (Exception::ModuleNotFound, "ModuleNotFoundError"),
    (Exception::Import, "ImportError"),
    (Exception::Attribute, "AttributeError"),
    (Exception::Name, "NameError"),
    (Exception::Type, "TypeError"),
    (Exception::Other, "RuntimeError"),
];

impl Exception {
    pub fn named(name: &str) -> Self {
        let known = NAMED.iter().find(|(_, own)| *own == name);
        known.map_or(Self::Other, |(exception, _)| *exception)
    }

    pub fn name(self) -> &'static str {
        NAMED[self as usize].1
    }
}

/// The exceptions after which the program would go on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Caught(pub [bool; NAMED.len()]);

impl Caught {
    pub fn has(self, exception: Exception) -> bool {
        self.0[exception as usize]
    }

    pub fn is_any(self) -> bool {
        self.0[..Exception::Other as usize].contains(&true)
    }
}

/// What an attribute is taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    /// `from a import b`
    Import,
    /// An attribute of it is taken next.
    Holder,
    Call,
}

impl Purpose {
    pub fn exception(self) -> Exception {
        match self {
            Self::Import => Exception::Import,
            Self::Read | Self::Holder | Self::Call => Exception::Attribute,
        }
    }
}
