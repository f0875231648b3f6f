//! The settings that were found, whichever installer they are for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::restrictions::{Keys, Restrictions};
use crate::base::error::{Error, Result};
use crate::formats::foreign::uv::IndexStrategy;
use crate::model::location::Location;
use crate::sources::net::Connection;

#[derive(Default)]
pub struct InstallerSettings {
    /// The first that is named to be the default counts. The others keep their order.
    pub indexes: Vec<ConfiguredIndex>,
    /// The setting that allows nothing but flat indexes.
    pub no_index: Option<String>,
    pub index_strategy: Option<IndexStrategy>,
    /// pip's, where uv is the installer.
    pub unused: Vec<ConfiguredIndex>,
    pub connection: Connection,
    pub restrictions: Restrictions,
    pub uses_pip: bool,
    /// What the files say of reaching an index and of the installer's cache, as the variables that say the same.
    pub passed_on: BTreeMap<String, String>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// It matters only once an index is needed.
    pub fault: Option<Error>,
}

#[derive(Clone)]
pub struct ConfiguredIndex {
    pub name: Option<String>,
    pub location: Location,
    /// Where a relative path starts.
    pub base: PathBuf,
    pub role: Role,
    pub is_flat: bool,
    /// The file or variable that names it.
    pub origin: String,
    pub is_pips: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Default,
    Extra,
    /// It serves only the packages that name it, so only its credentials matter here.
    Explicit,
}

/// One file, or one variable.
pub(super) struct Origin {
    pub name: String,
    pub base: PathBuf,
    pub is_pips: bool,
}

impl InstallerSettings {
    /// uv also takes `name=address`.
    pub(super) fn add(&mut self, origin: &Origin, written: &str, role: Role, is_flat: bool) {
        let named = written
            .split_once('=')
            .filter(|(name, _)| !name.contains([':', '/']));
        let (name, address) = named.map_or((None, written), |(name, address)| {
            (Some(name.to_owned()), address)
        });
        match address.parse() {
            Ok(location) => self.indexes.push(ConfiguredIndex {
                name,
                location,
                base: origin.base.clone(),
                role,
                is_flat,
                origin: origin.name.clone(),
                is_pips: origin.is_pips,
            }),
            Err(cause) => self.fail(Error::input(cause).context(&origin.name)),
        }
    }

    pub(super) fn restrict(&mut self, keys: Keys, origin: &str) {
        if let Err(error) = self.restrictions.add(keys, origin) {
            self.fault.get_or_insert(
                error.with_hint("correct that setting, since it limits what may be installed"),
            );
        }
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.fault.get_or_insert(
            error.with_hint("correct that setting, since it may name the index to use"),
        );
    }

    /// Whether later indexes count for a package that an earlier one has.
    pub fn merges_indexes(&self) -> bool {
        self.index_strategy.unwrap_or_default() != IndexStrategy::FirstIndex
    }

    pub fn unless_faulty(&self) -> Result<&Self> {
        self.fault.clone().map_or(Ok(self), Err)
    }
}

impl Origin {
    pub(super) fn variable(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            base: ".".into(),
            is_pips: name.starts_with("PIP_"),
        }
    }
}
