//! One package of a stack.

use std::ops::{Index, IndexMut};

/// A package, by its position in the checked list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackageId(pub usize);

impl<T> Index<PackageId> for Vec<T> {
    type Output = T;
    fn index(&self, id: PackageId) -> &T {
        &self[id.0]
    }
}

impl<T> IndexMut<PackageId> for Vec<T> {
    fn index_mut(&mut self, id: PackageId) -> &mut T {
        &mut self[id.0]
    }
}
