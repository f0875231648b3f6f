//! What a search can ask.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::pep::{PackageName, Version};

pub type Versions = BTreeMap<PackageName, Version>;

/// For some packages, the newest release that may be taken. All others stay as they are locked, as far as that allows.
pub type Holds = Versions;

/// Solves under some holds, and runs the user's command with the result.
pub trait Lab {
    /// Asking twice for the same versions costs one run.
    fn trial(&mut self, holds: &Holds, left: &Left) -> Result<Trial>;

    /// Those that could be installed, oldest first.
    fn releases(&self, name: &PackageName) -> Result<Vec<Version>>;
}

/// What is still to be told apart, for whoever is waiting.
pub enum Left {
    Nothing,
    /// Sets from the past.
    Days(usize),
    Packages(usize),
    Releases(PackageName, usize),
}

#[derive(Clone)]
pub struct Trial {
    /// Empty if the holds have no solution.
    pub versions: Versions,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Passes,
    Fails(Symptom),
    /// It could not be solved or installed, or the command has said that it cannot tell.
    Skipped,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Symptom {
    /// One line.
    pub error: String,
    /// The packages that the error and its traceback name, the likeliest first.
    pub suspects: Vec<PackageName>,
    /// What those depend on.
    pub neighbours: Vec<PackageName>,
}

impl Trial {
    pub fn passes(&self) -> bool {
        self.outcome == Outcome::Passes
    }

    pub fn symptom(&self) -> Symptom {
        match &self.outcome {
            Outcome::Fails(symptom) => symptom.clone(),
            Outcome::Passes | Outcome::Skipped => Symptom::default(),
        }
    }
}
