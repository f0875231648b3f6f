//! One package's entry: which versions, and from where.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::values::{Name, Names, is_default};
use crate::base::pep::{ExtraName, PackageName, Specifier};
use crate::model::location::Location;
use crate::model::release::version_in_filename;
use crate::model::source::{Repository, Revision, Subdirectory};

pub type Packages = IndexMap<PackageName, PackageEntry>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PackageTable {
    #[serde(default, skip_serializing_if = "Specifier::is_any")]
    pub version: Specifier,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    #[schemars(with = "Names<String>")]
    pub extras: Names<ExtraName>,
    /// The one `[[index]]` to take this package from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<Name>,
    /// URLs or paths in place of an index: wheels to choose among, or a source archive.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub urls: Names<Location>,
    /// A git repository to build it from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<Repository>,
    /// The branch, tag or commit in `git`. Absent: its default branch.
    #[serde(
        default,
        alias = "branch",
        alias = "tag",
        skip_serializing_if = "Option::is_none"
    )]
    pub rev: Option<Revision>,
    /// The project's folder in `git`, or in a source archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<Subdirectory>,
    /// A project's folder to build it from, relative to this file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Location>,
    /// Install `path` so that edits take effect at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub editable: bool,
    /// The targets that get this package. Absent: all.
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub targets: Names<Name>,
}

/// A `[packages]` value: a table, or just its version.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PackageEntry(PackageTable);

impl From<Specifier> for PackageEntry {
    fn from(version: Specifier) -> Self {
        Self(PackageTable {
            version,
            ..PackageTable::default()
        })
    }
}

impl Deref for PackageEntry {
    type Target = PackageTable;
    fn deref(&self) -> &PackageTable {
        &self.0
    }
}

impl DerefMut for PackageEntry {
    fn deref_mut(&mut self) -> &mut PackageTable {
        &mut self.0
    }
}

impl Serialize for PackageEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if *self == self.version.clone().into() {
            self.version.serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for PackageEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct VersionOrTable;
        impl<'de> Visitor<'de> for VersionOrTable {
            type Value = PackageEntry;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a version constraint such as \">=2.9\", or a table")
            }
            fn visit_str<E: de::Error>(self, written: &str) -> Result<PackageEntry, E> {
                written
                    .parse::<Specifier>()
                    .map(Into::into)
                    .map_err(E::custom)
            }
            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<PackageEntry, A::Error> {
                PackageTable::deserialize(MapAccessDeserializer::new(table)).map(PackageEntry)
            }
        }
        deserializer.deserialize_any(VersionOrTable)
    }
}

impl JsonSchema for PackageEntry {
    fn schema_name() -> Cow<'static, str> {
        "PackageEntry".into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<Specifier>(), generator.subschema_for::<PackageTable>()] })
    }
}

impl PackageEntry {
    /// The keys that say where it comes from, if it has any.
    pub fn source(&self) -> Option<Self> {
        let source = PackageTable {
            version: Specifier::default(),
            extras: Names::default(),
            targets: Names::default(),
            ..self.0.clone()
        };
        (!is_default(&source)).then_some(Self(source))
    }

    /// The source archive that it names, if that is no release of `name`: its file name tells no version.
    pub fn archive(&self, name: &PackageName) -> Option<&Location> {
        let only = self.urls.0.first().filter(|_| self.urls.0.len() == 1)?;
        let filename = only.file_name();
        let is_release =
            self.subdirectory.is_none() && version_in_filename(name, &filename).is_some();
        (only.is_source_archive() && !is_release).then_some(only)
    }

    /// Replaces those keys.
    pub fn take_from(&mut self, source: &Self) {
        let PackageTable {
            version,
            extras,
            targets,
            ..
        } = std::mem::take(&mut self.0);
        self.0 = PackageTable {
            version,
            extras,
            targets,
            ..source.0.clone()
        };
    }

    /// Asks for what `other` does, too. Its source stays this one's, if this has one.
    pub fn combine(&mut self, other: &Self) {
        self.version = self.version.and(&other.version);
        self.extras.0.extend(other.extras.iter().cloned());
        if self.source().is_none() {
            self.take_from(other);
        }
    }
}

impl From<PackageTable> for PackageEntry {
    fn from(table: PackageTable) -> Self {
        Self(table)
    }
}
