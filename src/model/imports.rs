//! What one package's Python code needs of another's. Locks store these types, so their serialized form may only grow.

use std::collections::BTreeSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::python::{Module, Text};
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

impl Want {
    /// Whether a stack may well work without it, so that it only moves the two packages that it is about.
    pub fn is_preference(&self) -> bool {
        matches!(
            self,
            Self::Header(_) | Self::CythonFunction { .. } | Self::Compiler { .. }
        )
    }
}

/// What becomes of an import that would fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Default)]
pub struct Starts {
    pub check: Check,
    pub packages: Vec<PackageName>,
    /// Those among `packages` that seem to have come with another's extra, and not by the user's wish.
    pub of_extras: BTreeSet<PackageName>,
    pub modules: Vec<String>,
    pub sources: Arc<Vec<OwnSource>>,
}

impl Starts {
    pub fn is_asked_for(&self, name: &PackageName) -> bool {
        self.packages.contains(name) && !self.of_extras.contains(name)
    }
}

/// A file of the user's own.
#[derive(Clone)]
pub struct OwnSource {
    pub path: String,
    pub module: Arc<Module>,
    /// The top-level modules that it would find in the project.
    pub neighbours: Arc<BTreeSet<Text>>,
}
