//! What a release says of itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uv_normalize::{ExtraName, PackageName};
use uv_pep440::Version;
use uv_pypi_types::{PyProjectToml, ResolutionMetadata};

use super::marker_limits::{are_headers_within_limits, is_within_limits};
use super::requirement::Requirement;

/// What the solver needs from a `METADATA` file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Metadata {
    pub name: PackageName,
    pub version: Version,
    pub requires: Vec<Requirement>,
    pub requires_python: Option<String>,
    pub extras: Vec<ExtraName>,
    /// Absent for a wheel.
    pub source: Option<Source>,
    /// Whether a requirement had to be mended to be read, as `>=2.1.*` has.
    pub is_sloppy: bool,
}

impl Metadata {
    pub fn new(name: PackageName, version: Version, requires: Vec<Requirement>) -> Self {
        Self {
            name,
            version,
            requires,
            requires_python: None,
            extras: Vec::new(),
            source: None,
            is_sloppy: false,
        }
    }

    /// Whether its dependencies are unknown, and `requires` is empty for that reason.
    pub fn needs_build(&self) -> bool {
        self.source
            .as_ref()
            .is_some_and(|source| source.origin.is_none())
    }

    /// Old tools wrote an extra's requirements without naming the extra in a header.
    pub fn has_extra(&self, extra: &ExtraName) -> bool {
        self.extras.contains(extra) || self.requires.iter().any(|wanted| wanted.mentions(extra))
    }

    pub fn parse(contents: &[u8]) -> Result<Self, String> {
        if !are_headers_within_limits(contents) {
            return Err("its METADATA has a marker that is too involved".to_owned());
        }
        // uv's message may quote an expanded URL, so it is not passed on.
        ResolutionMetadata::parse_metadata(contents)
            .map(|parsed| Self {
                is_sloppy: has_sloppy_requirement(contents),
                ..Self::from_uv(parsed)
            })
            .map_err(|_| "its METADATA is not valid".to_owned())
    }

    /// An sdist's `PKG-INFO`, if it promises that a build gives the same dependencies.
    pub fn from_pkg_info(contents: &[u8]) -> Option<Self> {
        are_headers_within_limits(contents).then(|| {
            ResolutionMetadata::parse_pkg_info(contents)
                .map(Self::from_uv)
                .ok()
        })?
    }

    /// A `pyproject.toml`, if its dependencies are static.
    pub fn from_pyproject(contents: &str, version: &Version) -> Option<Self> {
        let project = contents.parse::<toml::Table>().ok()?.remove("project")?;
        let extras = project
            .get("optional-dependencies")
            .and_then(toml::Value::as_table)
            .into_iter()
            .flat_map(toml::Table::values);
        let lists = extras
            .chain(project.get("dependencies"))
            .filter_map(toml::Value::as_array);
        if !lists
            .flatten()
            .filter_map(toml::Value::as_str)
            .all(is_within_limits)
        {
            return None;
        }
        let pyproject = PyProjectToml::from_toml(contents, "pyproject.toml").ok()?;
        ResolutionMetadata::parse_pyproject_toml(pyproject, Some(version))
            .map(Self::from_uv)
            .ok()
    }

    fn from_uv(parsed: ResolutionMetadata) -> Self {
        Self {
            name: parsed.name,
            version: parsed.version,
            requires: parsed
                .requires_dist
                .into_iter()
                .map(Requirement::from_uv)
                .collect(),
            requires_python: parsed.requires_python.map(|parts| parts.to_string()),
            extras: parsed.provides_extra.into(),
            source: None,
            is_sloppy: false,
        }
    }
}

fn has_sloppy_requirement(contents: &[u8]) -> bool {
    let headers = contents
        .split(|byte| *byte == b'\n')
        .take_while(|line| !line.trim_ascii().is_empty());
    let requirements =
        headers.filter_map(|line| std::str::from_utf8(line.strip_prefix(b"Requires-Dist:")?).ok());
    let limits = requirements
        .filter(|line| !line.contains('@'))
        .filter_map(|line| {
            let line = line.split(';').next()?;
            Some(
                line[line.find(['<', '>', '=', '!', '~'])?..]
                    .trim()
                    .trim_end_matches([')', ',']),
            )
        });
    limits
        .into_iter()
        .any(|limit| limit.parse::<uv_pep440::VersionSpecifiers>().is_err())
}

/// What a source archive adds to its metadata.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Source {
    /// `None` if only a build could tell the dependencies.
    pub origin: Option<Origin>,
    pub build_requires: Vec<Requirement>,
    pub backend: String,
    /// Folders of the archive in which the back end lies.
    pub backend_path: Vec<String>,
}

/// Where a source archive's dependencies were read.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Origin {
    #[serde(rename = "PKG-INFO")]
    PkgInfo,
    #[serde(rename = "pyproject.toml")]
    Pyproject,
    #[serde(rename = "egg-info")]
    EggInfo,
    #[serde(rename = "setup.cfg")]
    SetupCfg,
    #[serde(rename = "setup.py")]
    SetupPy,
    #[serde(rename = "stack.toml")]
    Manifest,
    #[serde(rename = "build")]
    Build,
}
