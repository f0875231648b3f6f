//! What one package's Python code needs of another's. Locks store these types, so their serialized form may only grow.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::own_code::OwnCode;
use crate::base::pep::{PackageName, Specifier};
use crate::model::facts::Assertion;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Want {
    Module {
        module: String,
    },
    Name {
        module: String,
        name: String,
    },
    /// `from module import *` must bring it.
    Starred {
        module: String,
        name: String,
    },
    /// `name` is `Class.member`.
    Member {
        module: String,
        name: String,
    },
    /// A function, a class or `Class.method` must take these arguments.
    Call {
        module: String,
        name: String,
        shape: CallShape,
    },
    /// `Class.method` is called with arguments that a subclass's own does not take.
    Override {
        module: String,
        name: String,
        shape: CallShape,
    },
    /// `Class.method` is abstract, and a subclass does not define it.
    Abstract {
        module: String,
        name: String,
    },
    /// A module of the consumer's own raises when it is imported.
    Importable {
        module: String,
    },
    /// A module or a name of the standard library.
    Standard {
        name: String,
    },
    /// Syntax that came with the Python series `since`.
    Syntax {
        feature: String,
        since: String,
    },
    #[serde(rename = "numpy-1")]
    NumPy1,
    /// It raises beside these versions.
    OtherVersion {
        refused: Specifier,
    },
    /// It raises beside a build for another CUDA version.
    SameCuda {
        cuda: String,
    },
    /// It was compiled against a release whose header has this line.
    Header(Assertion),
    /// A C function that one Cython module takes from another.
    CythonFunction {
        module: String,
        name: String,
    },
    /// What is compiled at run time takes a compiler of the runtime's version.
    Compiler {
        cuda: String,
    },
}

/// Which arguments a call passes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct CallShape {
    pub positional: usize,
    pub keywords: Vec<String>,
    /// Whether it may pass more.
    pub is_partial: bool,
    /// Whether a method is called on its class, and not on an object.
    pub is_on_class: bool,
}

impl Want {
    /// The dotted name of what is wanted, if it is Python's.
    pub fn path(&self) -> Option<String> {
        match self {
            Self::Module { module: path } | Self::Standard { name: path } => Some(path.clone()),
            Self::Name { module, name }
            | Self::Starred { module, name }
            | Self::Member { module, name }
            | Self::Call { module, name, .. }
            | Self::Override { module, name, .. }
            | Self::Abstract { module, name } => Some(format!("{module}.{name}")),
            _ => None,
        }
    }

    pub fn shape(&self) -> Option<&CallShape> {
        match self {
            Self::Call { shape, .. } | Self::Override { shape, .. } => Some(shape),
            _ => None,
        }
    }

    /// Whether a stack may well work without it, so that it only moves the two packages that it is about.
    pub fn is_preference(&self) -> bool {
        matches!(
            self,
            Self::Header(_) | Self::CythonFunction { .. } | Self::Compiler { .. }
        )
    }
}

/// What becomes of an import that would fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// The solver avoids it.
    #[default]
    Error,
    /// It is only told of.
    Warn,
    /// No Python source is read.
    Off,
}

/// Where the walk over imports begins.
#[derive(Clone, Default, Hash)]
pub struct Starts {
    pub check: Check,
    pub packages: Vec<PackageName>,
    /// Those among `packages` that seem to have come with another's extra, and not by the user's wish.
    pub of_extras: BTreeSet<PackageName>,
    pub modules: Vec<String>,
    pub own: Arc<OwnCode>,
}

impl Starts {
    pub fn is_asked_for(&self, name: &PackageName) -> bool {
        self.packages.contains(name) && !self.of_extras.contains(name)
    }
}
