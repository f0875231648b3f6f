//! Which versions of one package link with which of another.

use super::refusal::Refusal;
use crate::base::pep::{PackageName, Version};

pub struct Matrix {
    /// The first package's versions are the rows, and the second's the columns. Both are newest first.
    pub axes: [Axis; 2],
    pub cells: Vec<Vec<Cell>>,
}

pub struct Axis {
    pub name: PackageName,
    pub versions: Vec<Version>,
    /// Older versions that matched, and were left out.
    pub omitted: usize,
}

pub struct Cell {
    pub verdict: Compatibility,
    /// Whether the row's metadata allows the column. `None` if it does not mention that package.
    pub is_declared: Option<bool>,
}

pub enum Compatibility {
    Links,
    /// It links, as far as can be told: some of the first package's binaries or symbols were not judged.
    Unproven,
    /// Nothing fails, and neither uses the other's libraries.
    Unrelated,
    Fails(Refusal),
}

impl Matrix {
    /// An old release that has nothing to link does not make up for newer ones that fail.
    pub fn any_holds(&self) -> bool {
        let links =
            |cell: &Cell| matches!(cell.verdict, Compatibility::Links | Compatibility::Unproven);
        self.cells.iter().flatten().any(links)
            || self.cells.iter().take(1).flatten().any(Cell::holds)
    }
}

impl Cell {
    pub fn holds(&self) -> bool {
        !matches!(self.verdict, Compatibility::Fails(_))
    }

    /// Whether metadata and binaries say different things.
    pub fn disagrees(&self) -> bool {
        !matches!(self.verdict, Compatibility::Unrelated)
            && self
                .is_declared
                .is_some_and(|declared| declared != self.holds())
    }
}
