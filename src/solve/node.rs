//! What PubGrub takes for a package.

use std::fmt;

use crate::base::pep::{ExtraName, MarkerTree, PackageName};

/// Anything that PubGrub chooses a version for.
///
/// `vllm[audio]` is three nodes: the package, its extra, and a proxy that gives both the same candidate. The rest are no
/// packages at all, and `explain` keeps them from the user.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Node {
    Root,
    Package(PackageName),
    Extra(PackageName, ExtraName),
    /// Stands for a requirement with an extra or a marker. A marker needs none here, but has one in uv, where that
    /// changes how conflicts are counted.
    Proxy(PackageName, Option<ExtraName>, Option<MarkerTree>),
    /// Its versions are positions in `Accelerator::options`.
    Accelerator,
    /// Packages that must have one version, by their position in the knowledge. Each depends on its own version of this.
    Family(usize),
    /// By its position among the lessons.
    Lesson(usize),
}

impl Node {
    pub fn name(&self) -> Option<&PackageName> {
        match self {
            Self::Package(name) | Self::Extra(name, _) | Self::Proxy(name, ..) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
