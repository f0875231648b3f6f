//! Finishes a lock whose entries are all there.

use super::checksum::Checksums;
use super::types::Lock;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;

impl Lock {
    /// Marks the packages that the solver has added for no one user, so that they do not count as left over.
    pub fn with_inferred_marked(mut self) -> Self {
        let unneeded = self.targets.iter().flat_map(|target| self.unneeded(target));
        let names: Vec<PackageName> = unneeded.map(|package| package.name.clone()).collect();
        for package in &mut self.packages {
            package.inferred |= names.contains(&package.name);
        }
        self
    }

    /// Gives each entry its checksum.
    pub fn seal(mut self) -> Result<Self> {
        let table = toml::Table::try_from(&self).map_err(cannot_write)?;
        let checksums = Checksums::of(&serde_json::to_value(table).map_err(cannot_write)?);
        for (target, checksum) in self.targets.iter_mut().zip(checksums.targets) {
            target.checksum = checksum;
        }
        for (package, checksum) in self.packages.iter_mut().zip(checksums.packages) {
            package.checksum = checksum;
        }
        Ok(self)
    }
}

pub fn cannot_write(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot write the lock as TOML: {cause}"))
}
