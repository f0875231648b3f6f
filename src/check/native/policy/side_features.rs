//! Libraries of NVIDIA's that only a corner of a package needs.

use std::collections::{BTreeMap, BTreeSet};

use super::trial::LoadResult;
use crate::base::pep::PackageName;
use crate::check::native::plan::{LibraryId, Loading, StackIndex, Supply};
use crate::stack::{Analysis, Group};

/// A library serves a side feature if at most one in so many of a wheel's modules needs it.
const MODULES_FOR_EACH_OF_A_SIDE_FEATURE: usize = 10;

/// The sonames of NVIDIA's that a wheel does not declare, and that only a few of its extension modules need.
///
/// Two of cupy's sixty modules need cuDNN 8. If torch brings cuDNN 9, those two do not load, and the rest of cupy works.
pub fn side_features(
    stack: &StackIndex<'_>,
    wheel: &Analysis,
    awake: &[(&Group, Loading, LoadResult)],
) -> BTreeSet<String> {
    let projects = &stack.context.knowledge.projects;
    let mut users: BTreeMap<&str, BTreeSet<LibraryId>> = BTreeMap::new();
    for (_, loading, _) in awake {
        for need in &loading.needs {
            if let Supply::NotShipped(provider) = need.supply
                && projects.is_cuda_library(stack.name(provider).as_str())
                && !stack.packages[loading.root.package].declares(stack.name(provider))
            {
                users.entry(&need.soname).or_default().insert(loading.root);
            }
        }
    }
    let is_side_module = |root: &LibraryId| {
        wheel.contents.profiles[root.at].is_module && !projects.is_main_library(stack.path(*root))
    };
    users.retain(|_, roots| {
        roots.len() * MODULES_FOR_EACH_OF_A_SIDE_FEATURE <= awake.len()
            && roots.iter().all(is_side_module)
    });
    users.into_keys().map(str::to_owned).collect()
}

/// Whether some package requires this one. If none does, it is there only for its libraries, and can be any release.
pub fn is_held_by_another(stack: &StackIndex<'_>, name: &PackageName) -> bool {
    stack.packages.iter().any(|other| other.declares(name))
}
