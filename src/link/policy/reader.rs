//! What the check reads of a package only when a verdict turns on it.

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::link::imports;
use crate::link::plan::{PackageId, Stack};
use crate::model::device::{Certainty, Coverage};
use crate::model::family::Family;

pub struct Reader<'a> {
    /// Finds enough of the GPU code in one of its libraries to judge it.
    pub scan: &'a (dyn Fn(PackageId, &str, Certainty) -> Result<Coverage> + Sync),
    pub python: &'a dyn Fn(PackageId) -> Result<imports::Package>,
}

impl Reader<'_> {
    pub(super) fn extensions_at_import(
        &self,
        stack: &Stack<'_>,
        id: PackageId,
        family: Option<Family>,
    ) -> Result<BTreeSet<String>> {
        let package = (self.python)(id)?;
        imports::extensions_at_import(
            &imports::Site::alone(&package, stack.context.target, stack.context.knowledge),
            family,
        )
    }
}
