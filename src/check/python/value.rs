//! As much of a Python value as is known.

use std::cmp::Ordering;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::pep::{Specifier, Version};
use crate::model::python::{Comparison, Text};
use crate::stack::PackageId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleId(pub usize);

pub type Names = FxHashMap<Text, Value>;

/// Versions of a package for which a comparison comes out as it did.
pub type Premise = (PackageId, Specifier);

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Unknown,
    /// Some object that is true.
    Object,
    None,
    Bool(bool, Vec<Premise>),
    Int(i64),
    Str(Text),
    Tuple(Rc<[Value]>),
    Table(Rc<[Text]>),
    Dictionary(Rc<[(Text, Value)]>),
    Module(ModuleId),
    Function(ModuleId, usize),
    /// A function that another has made, with the names that it sees there.
    Closure(ModuleId, usize, Rc<Names>),
    /// A module and a name in it, to be looked up on use.
    Alias(Rc<(Text, Text)>),
    /// Something that no package here has, by its dotted name: mostly from the standard library.
    Outside(Text),
    /// A package's version, as a string.
    VersionText(PackageId),
    /// A parsed version, with the package whose it is.
    Version(Version, Option<PackageId>),
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self::Bool(holds, Vec::new())
    }
}

impl Value {
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::None => Some(false),
            Self::Bool(holds, _) => Some(*holds),
            Self::Int(number) => Some(*number != 0),
            Self::Str(text) => Some(!text.is_empty()),
            Self::Object
            | Self::Module(_)
            | Self::Function(..)
            | Self::Closure(..)
            | Self::VersionText(_)
            | Self::Version(..) => Some(true),
            Self::Unknown
            | Self::Tuple(_)
            | Self::Table(_)
            | Self::Dictionary(_)
            | Self::Alias(_)
            | Self::Outside(_) => None,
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
            _ => Self::Unknown,
        }
    }

    pub fn compare(&self, comparison: Comparison, other: &Self) -> Self {
        let holds = |order: Ordering| match comparison {
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Equal | Comparison::In => order.is_eq(),
        };
        let known = |answer: Option<bool>| answer.map_or(Self::Unknown, Self::from);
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
            // A variable is taken to be unset.
            Self::Outside(name) if name == "os.environ" => Some(false),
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
