//! The record of a base image: its packages, and what their libraries offer to others.
//!
//! It is TOML, so that a diff shows which packages changed. Symbols are packed for each package on
//! its own, and unpacked only for those that a stack uses.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::pep::{ExtraName, Metadata, PackageName, Requirement, Version};
use crate::model::facts::{Exports, InstalledFile, Library, LibraryFile, WheelFacts};
use crate::model::target::{Platform, Python};

const FORMAT_VERSION: u32 = 1;
const HEADER: &str = "# Written by `stacklock record`. Do not edit.\n";

/// Leads from an environment's `site-packages` to the image's, which no `$ORIGIN` does by chance.
pub const ROUTE: &str = "../base/";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    version: u32,
    pub python: Python,
    pub platform: Platform,
    /// The release of its nvcc, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cuda_toolkit: Option<String>,
    host_libraries: Packed,
    #[serde(default)]
    pub packages: BTreeMap<PackageName, RecordedPackage>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedPackage {
    pub version: Version,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extras: Vec<ExtraName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requires: Vec<Requirement>,
    facts: Packed,
}

/// JSON, compressed with zstd, in base64.
#[derive(Serialize, Deserialize)]
struct Packed(String);

#[derive(Serialize, Deserialize)]
struct RecordedFacts {
    modules: Vec<String>,
    libraries: Vec<RecordedLibrary>,
}

/// What a library needs of others is left out, since nothing in the image can change.
#[derive(Serialize, Deserialize)]
pub struct RecordedLibrary {
    path: String,
    machine: u16,
    soname: Option<String>,
    pub needed: Vec<String>,
    rpath: Vec<String>,
    runpath: Vec<String>,
    /// Each with its entry from `.gnu.version`.
    pub exports: Vec<(String, u16)>,
    versions: Vec<String>,
}

impl Record {
    /// The paths of `host_libraries` are their sonames.
    pub fn new(
        python: Python,
        platform: Platform,
        host_libraries: &[RecordedLibrary],
    ) -> Result<Self> {
        let host_libraries = Packed::new(&host_libraries)?;
        Ok(Self {
            version: FORMAT_VERSION,
            python,
            platform,
            cuda_toolkit: None,
            host_libraries,
            packages: BTreeMap::new(),
        })
    }

    pub fn is_one(source: &str) -> bool {
        source.starts_with(HEADER)
    }

    pub fn parse(source: &str) -> Result<Self> {
        let table: toml::Table = source.parse().map_err(|_| damaged())?;
        if table.get("version").and_then(toml::Value::as_integer) > Some(FORMAT_VERSION.into()) {
            return Err(Error::input("it has a newer format").with_hint("upgrade stacklock"));
        }
        Self::deserialize(table).map_err(|_| damaged())
    }

    pub fn render(&self) -> Result<String> {
        Ok(HEADER.to_owned()
            + &toml::to_string(self).map_err(|cause| Error::input(cause.to_string()))?)
    }

    pub fn host_libraries(&self) -> Result<BTreeMap<String, Arc<Library>>> {
        let recorded: Vec<RecordedLibrary> = self.host_libraries.unpack()?;
        Ok(recorded
            .into_iter()
            .map(|library| library.restore(""))
            .map(|file| (file.path, file.library))
            .collect())
    }

    /// The image is taken as it is, so its packages only lead to those of their dependencies that it has.
    pub fn package(&self, name: &PackageName) -> Result<Option<(Metadata, WheelFacts)>> {
        let Some(package) = self.packages.get(name) else {
            return Ok(None);
        };
        let is_of_use = |wanted: &&Requirement| {
            self.packages.contains_key(&wanted.name) || wanted.is_for_an_extra()
        };
        let mut requires: Vec<Requirement> =
            package.requires.iter().filter(is_of_use).cloned().collect();
        for wanted in requires
            .iter_mut()
            .filter(|wanted| self.packages.contains_key(&wanted.name))
        {
            (wanted.specifier, wanted.is_url) = (Default::default(), false);
        }
        let metadata = Metadata {
            extras: package.extras.clone(),
            ..Metadata::new(name.clone(), package.version.clone(), requires)
        };
        let RecordedFacts {
            mut modules,
            libraries,
        } = package.facts.unpack()?;
        modules.sort();
        let facts = WheelFacts {
            files: modules
                .into_iter()
                .map(|path| InstalledFile { path, crc32: 0 })
                .collect(),
            libraries: libraries
                .into_iter()
                .map(|library| library.restore(ROUTE))
                .collect(),
            ..WheelFacts::default()
        };
        Ok(Some((metadata, facts)))
    }
}

impl RecordedPackage {
    /// `modules` are the paths of its top-level modules.
    pub fn new(
        metadata: &Metadata,
        modules: Vec<String>,
        libraries: Vec<RecordedLibrary>,
    ) -> Result<Self> {
        let Metadata {
            version,
            extras,
            requires,
            ..
        } = metadata.clone();
        Ok(Self {
            version,
            extras,
            requires,
            facts: Packed::new(&RecordedFacts { modules, libraries })?,
        })
    }
}

impl RecordedLibrary {
    pub fn new(path: &str, library: &Library) -> Self {
        let (exports, versions) = library.exports.parts();
        Self {
            path: path.to_owned(),
            machine: library.machine,
            soname: library.soname.clone(),
            needed: library.needed.clone(),
            rpath: library.rpath.clone(),
            runpath: library.runpath.clone(),
            exports,
            versions,
        }
    }

    fn restore(self, route: &str) -> LibraryFile {
        let Self {
            path,
            machine,
            soname,
            needed,
            rpath,
            runpath,
            exports,
            versions,
        } = self;
        let symbols: Vec<(&[u8], u16)> = exports
            .iter()
            .map(|(name, entry)| (name.as_bytes(), *entry))
            .collect();
        let exports = Exports::new(&symbols, versions);
        let library = Library {
            machine,
            soname,
            needed,
            rpath,
            runpath,
            exports,
            lacks_device_code: true,
            ..Library::default()
        };
        LibraryFile {
            path: format!("{route}{path}"),
            library: Arc::new(library),
        }
    }
}

impl Packed {
    fn new(value: &impl Serialize) -> Result<Self> {
        let pack = || zstd::encode_all(serde_json::to_vec(value)?.as_slice(), 12);
        pack()
            .map(|bytes| Self(STANDARD.encode(bytes)))
            .map_err(|cause| Error::input(cause.to_string()))
    }

    fn unpack<T: DeserializeOwned>(&self) -> Result<T> {
        let (bytes, mut json) = (STANDARD.decode(&self.0).map_err(|_| damaged())?, Vec::new());
        let unpacked = zstd::Decoder::new(bytes.as_slice())
            .and_then(|it| it.take(2 * limits::TABLE_BYTES).read_to_end(&mut json));
        unpacked
            .ok()
            .and_then(|_| serde_json::from_slice(&json).ok())
            .ok_or_else(damaged)
    }
}

fn damaged() -> Error {
    Error::input("it is not a whole record of a base image")
        .with_hint("run `stacklock record` in the image again")
}
