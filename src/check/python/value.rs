//! As much of a Python value as is known.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::pep::{Specifier, Version};
use crate::model::python::{Comparison, Instances, Text};
use crate::stack::PackageId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleId(pub usize);

pub type Names = FxHashMap<Text, Value>;

/// Versions of a package for which a comparison comes out as it did.
pub type Premise = (PackageId, Specifier);

/// A value that is not known is of one of three kinds, which decide what becomes of the code under a test of it.
///
/// `if args.plot:` tests `Data`, so some run takes that branch. `if hasattr(np, "trapz"):` is `Undecided`: the branch is
/// there for some versions, and must not hold the others back. `if is_fast():` is `Unknown`, and may be either.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Unknown,
    /// It comes from the program's input.
    Data,
    /// It turns on what is installed.
    Undecided,
    /// Some object that is true.
    Object,
    /// Something of a compiled module's.
    Compiled,
    None,
    Bool(bool, Vec<Premise>),
    Int(i64),
    Str(Text),
    Tuple(Rc<[Value]>),
    Table(Rc<[Text]>),
    Dictionary(Rc<[(Text, Value)]>),
    /// A function's `**kwargs`, which has at least these.
    Keywords(Rc<[Text]>),
    Module(ModuleId),
    Function(Rc<Function>),
    Class(Rc<Class>),
    /// An object of this class, or of one derived from it.
    Instance(Rc<Class>),
    Method(Rc<Method>),
    /// `super()`, with the object and the class whose method asks for it.
    Super(Rc<(Value, Rc<Class>)>),
    Alias(Rc<Alias>),
    /// Something that no package here has, by its dotted name: mostly from the standard library.
    Outside(Text),
    /// A package's version, as a string.
    VersionText(PackageId),
    /// A parsed version, with the package whose it is.
    Version(Version, Option<PackageId>),
}

/// Where a function or a class is defined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: ModuleId,
    pub line: u32,
}

#[derive(Debug)]
pub struct Function {
    pub place: Place,
    pub name: Text,
    pub is_top_level: bool,
    pub decorators: Vec<Decorator>,
    /// What it sees of the function that it was defined in.
    pub closure: Option<Rc<Names>>,
}

#[derive(Debug)]
pub struct Class {
    pub place: Place,
    pub name: Text,
    pub is_top_level: bool,
    pub bases: Vec<Value>,
    pub metaclass: Option<Value>,
    pub decorators: Vec<Decorator>,
    pub closure: Option<Rc<Names>>,
}

#[derive(Debug)]
pub struct Decorator {
    pub value: Value,
    pub is_called: bool,
}

/// A function that was taken from a class or from an object.
#[derive(Debug, PartialEq)]
pub struct Method {
    pub function: Rc<Function>,
    /// The name that it was taken by.
    pub name: Text,
    /// A `Class` or an `Instance`.
    pub receiver: Value,
    pub defined_in: Rc<Class>,
}

/// A module, and the attributes that lead from it to a value. It is looked up on use, so that learning one module's names
/// does not take reading all that it imports from.
#[derive(Debug, PartialEq)]
pub struct Alias {
    pub module: Text,
    pub path: Vec<Text>,
}

/// What a call is known to pass.
#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Text, Value)>,
    /// A `*` or a `**` may bring more.
    pub is_partial: bool,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self::Bool(holds, Vec::new())
    }
}

impl Value {
    pub fn alias(module: &str, name: &str) -> Self {
        Self::Alias(Rc::new(Alias {
            module: module.into(),
            path: vec![name.into()],
        }))
    }

    /// The kind of what is computed from these in some way that is not followed.
    pub fn made_from<'v>(parts: impl IntoIterator<Item = &'v Self>) -> Self {
        let mut made = Self::Unknown;
        for part in parts {
            if part.tells_of_versions() {
                return Self::Undecided;
            }
            if part.is_data() {
                made = Self::Data;
            }
        }
        made
    }

    pub fn is_data(&self) -> bool {
        match self {
            Self::Data | Self::Instance(_) | Self::Method(_) | Self::Keywords(_) => true,
            Self::Tuple(items) => items.iter().any(Self::is_data),
            _ => false,
        }
    }

    pub fn tells_of_versions(&self) -> bool {
        match self {
            Self::Undecided | Self::VersionText(_) | Self::Version(..) => true,
            Self::Bool(_, premises) => !premises.is_empty(),
            Self::Tuple(items) => items.iter().any(Self::tells_of_versions),
            _ => false,
        }
    }

    /// Either of two, where `test` is the kind of what chooses between them.
    pub fn either(self, other: &Self, test: &Self) -> Self {
        if self == *other {
            return self;
        }
        match Self::made_from([&self, other, test]) {
            Self::Data if !test.is_data() || [&self, other].contains(&&Self::Unknown) => {
                Self::Unknown
            }
            kind => kind,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::None => Some(false),
            Self::Bool(holds, _) => Some(*holds),
            Self::Int(number) => Some(*number != 0),
            Self::Str(text) => Some(!text.is_empty()),
            Self::Object
            | Self::Module(_)
            | Self::Function(_)
            | Self::Class(_)
            | Self::VersionText(_)
            | Self::Version(..) => Some(true),
            _ => None,
        }
    }

    /// The class of an object, or a class itself.
    pub fn class(&self) -> Option<&Rc<Class>> {
        match self {
            Self::Class(class) | Self::Instance(class) => Some(class),
            _ => None,
        }
    }

    /// `c` for the standard library's `a.b.c`, and for its backport in typing-extensions.
    pub fn standard_name(&self) -> Option<&str> {
        match self {
            Self::Outside(name) => name.rsplit('.').next(),
            Self::Alias(alias) if alias.module == "typing_extensions" => {
                alias.path.last().map(Text::as_str)
            }
            _ => None,
        }
    }

    /// Tells apart the values that may lead a function to other code.
    pub fn fingerprint(&self, state: &mut impl Hasher) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Bool(holds, _) => holds.hash(state),
            Self::Int(number) => number.hash(state),
            Self::Str(text) | Self::Outside(text) => text.hash(state),
            Self::Keywords(names) => names.hash(state),
            Self::Module(id) => id.hash(state),
            Self::Function(function) => function.place.hash(state),
            Self::Class(class) | Self::Instance(class) => class.place.hash(state),
            _ => {}
        }
    }

    pub fn premises(&self) -> &[Premise] {
        if let Self::Bool(_, premises) = self {
            premises
        } else {
            &[]
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// Whether a condition could turn on it.
    pub fn is_constant(&self) -> bool {
        matches!(
            self,
            Self::None | Self::Bool(..) | Self::Int(_) | Self::Str(_) | Self::Tuple(_)
        )
    }

    pub fn joined(self, other: Self) -> Self {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) if a.len() + b.len() <= 256 => Self::Str(a + &b),
            (Self::Table(a), Self::Table(b)) if a.len() + b.len() <= 1 << 14 => {
                Self::Table([a, b].concat().into())
            }
            (a, b) => Self::made_from([&a, &b]),
        }
    }

    pub fn compare(&self, comparison: Comparison, other: &Self) -> Self {
        let holds = |order: Ordering| match comparison {
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Equal | Comparison::In => order.is_eq(),
        };
        let known = |answer: Option<bool>| {
            answer.map_or_else(|| Self::made_from([self, other]), Self::from)
        };
        match (self, comparison, other) {
            (_, Comparison::In, _) => known(other.contains(self)),
            (Self::Version(a, of_a), _, Self::Version(b, of_b)) => {
                let is_met = holds(a.cmp(b));
                let premise =
                    match (of_a, of_b) {
                        (Some(package), None) => premise(comparison, is_met, b, false)
                            .map(|versions| (*package, versions)),
                        (None, Some(package)) => premise(comparison, is_met, a, true)
                            .map(|versions| (*package, versions)),
                        _ => None,
                    };
                Self::Bool(is_met, Vec::from_iter(premise))
            }
            (Self::None, Comparison::Equal, value) | (value, Comparison::Equal, Self::None) => {
                known(value.truth().map(|_| *value == Self::None))
            }
            _ => known(self.order(other).map(holds)),
        }
    }

    /// The strings that a loop over it would take.
    pub fn strings(&self) -> Option<Rc<[Text]>> {
        match self {
            Self::Table(strings) => Some(strings.clone()),
            Self::Dictionary(entries) => Some(entries.iter().map(|(key, _)| key.clone()).collect()),
            Self::Tuple(items) => items
                .iter()
                .map(|item| item.as_str().map(Text::from))
                .collect(),
            _ => None,
        }
    }

    pub fn contains(&self, item: &Self) -> Option<bool> {
        match self {
            Self::Dictionary(entries) => item
                .as_str()
                .map(|item| entries.iter().any(|(key, _)| key == item)),
            Self::Table(strings) => item
                .as_str()
                .map(|item| strings.iter().any(|string| string == item)),
            Self::Str(text) => item.as_str().map(|part| text.contains(part)),
            Self::Tuple(items) => items.iter().try_fold(false, |is_in, other| {
                Some(is_in | item.order(other)?.is_eq())
            }),
            _ => None,
        }
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Str(a), Self::Str(b)) => Some(a.cmp(b)),
            (Self::Bool(a, _), Self::Bool(b, _)) => Some(a.cmp(b)),
            (Self::Tuple(a), Self::Tuple(b)) => {
                let first_difference = a
                    .iter()
                    .zip(b.iter())
                    .map(|(a, b)| a.order(b))
                    .find(|order| *order != Some(Ordering::Equal));
                first_difference.unwrap_or(Some(a.len().cmp(&b.len())))
            }
            _ => None,
        }
    }
}

fn premise(
    comparison: Comparison,
    is_met: bool,
    literal: &Version,
    is_literal_first: bool,
) -> Option<Specifier> {
    let [if_met, if_not] = match (comparison, is_literal_first) {
        (Comparison::Less, false) => ["<", ">="],
        (Comparison::Less, true) => [">", "<="],
        (Comparison::LessOrEqual, false) => ["<=", ">"],
        (Comparison::LessOrEqual, true) => [">=", "<"],
        (Comparison::Equal | Comparison::In, _) => ["==", "!="],
    };
    format!("{}{literal}", if is_met { if_met } else { if_not })
        .parse()
        .ok()
}

impl Function {
    /// For one of the standard library's.
    pub fn has_decorator(&self, name: &str) -> bool {
        let mut decorators = self.decorators.iter();
        decorators.any(|it| it.value.standard_name() == Some(name))
    }

    pub fn is_property(&self) -> bool {
        self.has_decorator("property") || self.has_decorator("cached_property")
    }
}

/// What one class defines itself.
pub struct Members {
    pub names: Names,
    /// Each with whether it has a default.
    pub fields: Vec<(Text, bool)>,
    pub instances: Instances,
}
