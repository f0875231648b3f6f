//! The files of one project that a target could install.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use super::facts::WheelFacts;
use super::index_file::IndexFile;
use super::source::PackageSource;
use crate::base::pep::{
    Metadata, PackageName, SourceDistExtension, SourceDistFilename, Specifier, Version,
    WheelFilename,
};

/// One build of one version. The same file name on two indexes is two candidates.
#[derive(Debug)]
pub struct Candidate {
    pub name: PackageName,
    pub version: Version,
    /// The name of its index.
    pub index: String,
    pub file: Arc<IndexFile>,
    /// For a package from no index. `file` then only names it.
    pub given: Option<Box<Given>>,
}

#[derive(Debug)]
pub struct Given {
    pub source: PackageSource,
    pub metadata: Arc<Metadata>,
    pub facts: Arc<WheelFacts>,
}

impl Candidate {
    pub fn given(given: Given) -> Self {
        let (name, version) = (given.metadata.name.clone(), given.metadata.version.clone());
        // What is installed already has its files at hand, as a wheel does.
        let filename = if given.source.is_base() {
            format!("{name}.whl")
        } else {
            given.source.to_string()
        };
        let file = IndexFile {
            filename,
            url: format!("given:{name}"),
            ..IndexFile::default()
        };
        Self {
            name,
            version,
            index: String::new(),
            file: Arc::new(file),
            given: Some(Box::new(given)),
        }
    }

    pub fn satisfies(&self, specifier: &Specifier) -> bool {
        specifier.contains(&self.version)
            || self
                .given
                .as_ref()
                .is_some_and(|given| given.source.hides(&self.version))
    }
}

/// Why a version is not a candidate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exclusion {
    OtherPlatform,
    NeedsPython(String),
    /// Each of these three names the setting that rules it out.
    Banned(String),
    Undated(String),
    TooNew(String),
    Yanked,
    Prerelease,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// Ascending by version, and within one by how well the file's tags fit.
    pub candidates: Vec<Arc<Candidate>>,
    pub excluded: BTreeMap<Version, Exclusion>,
    /// The address of a page that listed nothing, and might be a fault.
    pub doubtful_page: Option<String>,
}

impl Listing {
    pub fn stable_releases_for_other_pythons(&self) -> Vec<Version> {
        let mut releases = Vec::new();
        for (version, why) in &self.excluded {
            if matches!(why, Exclusion::NeedsPython(_)) && !version.any_prerelease() {
                releases.push(version.clone());
            }
        }
        releases
    }

    /// The positions of the candidates that satisfy `specifier`, ascending.
    pub fn fitting<'a>(
        &'a self,
        specifier: &'a Specifier,
    ) -> impl DoubleEndedIterator<Item = usize> + 'a {
        let before = |test: &dyn Fn(&Version) -> bool| {
            self.candidates
                .partition_point(|candidate| test(&candidate.version.clone().without_local()))
        };
        // A single candidate may be one whose version is hidden.
        let pin = specifier
            .pinned_version()
            .filter(|_| self.candidates.len() > 1)
            .map(|pin| pin.clone().without_local());
        let near = pin.map_or(0..self.candidates.len(), |pin| {
            before(&|it| *it < pin)..before(&|it| *it <= pin)
        });
        near.filter(|at| self.candidates[*at].satisfies(specifier))
    }

    pub fn is_unknown(&self) -> bool {
        self.candidates.is_empty() && self.excluded.is_empty()
    }
}

/// A release's metadata, or what is wrong with it.
pub type MetadataOutcome = Result<Arc<Metadata>, String>;

/// The version that a wheel's or an sdist's name states, if the file is one of this project.
pub fn version_in_filename(name: &PackageName, filename: &str) -> Option<Version> {
    if filename.ends_with(".whl") {
        return WheelFilename::from_str(filename)
            .ok()
            .filter(|wheel| wheel.name == *name)
            .map(|wheel| wheel.version);
    }
    SourceDistFilename::parse(
        filename,
        SourceDistExtension::from_path(filename).ok()?,
        name,
    )
    .ok()
    .map(|sdist| sdist.version)
}

/// When to choose a pre-release. The names and their meanings are uv's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Prerelease {
    /// When no stable release fits.
    #[default]
    #[serde(alias = "if-necessary-or-explicit")]
    IfNecessary,
    /// Whenever it is the newest.
    Allow,
    /// When no stable release fits, and only for a package whose own requirement or constraint names a pre-release.
    Explicit,
    /// Never.
    Disallow,
}

/// Which end of the allowed releases is preferred. The names and their meanings are uv's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ResolutionMode {
    /// The newest.
    #[default]
    Highest,
    /// The oldest.
    Lowest,
    /// The oldest of the listed packages, and the newest of all others.
    LowestDirect,
}

impl FromStr for ResolutionMode {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        toml::Value::from(written)
            .try_into()
            .map_err(|_| "write highest, lowest or lowest-direct".to_owned())
    }
}
