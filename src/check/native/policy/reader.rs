//! What the check reads of a package only when a verdict turns on it.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::check::native::plan::StackIndex;
use crate::check::python;
use crate::model::device::{Certainty, Coverage};
use crate::model::family::Family;
use crate::stack::PackageId;

pub struct Reader<'a> {
    /// Finds enough of the GPU code in one of its libraries to judge it.
    pub scan: &'a (dyn Fn(PackageId, &str, Certainty) -> Result<Coverage> + Sync),
    pub python: &'a dyn Fn(PackageId) -> Result<python::Package>,
}

impl Reader<'_> {
    pub(super) fn extensions_at_import(
        &self,
        stack: &StackIndex<'_>,
        id: PackageId,
        family: Option<Family>,
    ) -> Result<BTreeSet<String>> {
        let package = (self.python)(id)?;
        python::extensions_at_import(
            &python::Site::alone(&package, stack.context.target, stack.context.knowledge),
            family,
        )
    }
}
