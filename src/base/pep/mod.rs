//! Python packaging types. uv's crates are unstable, so they enter the project only here.

mod marker_limits;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
pub use uv_distribution_filename::{BuildTag, SourceDistExtension, SourceDistFilename, WheelFilename};
pub use uv_normalize::{ExtraName, PackageName};
pub use uv_pep440::{Operator, Version, VersionSpecifier, VersionSpecifiers};
pub use uv_pep508::{MarkerEnvironment, MarkerEnvironmentBuilder};
use uv_pep508::{MarkerTree, VersionOrUrl};
pub use uv_platform_tags::{self as tags, TagCompatibility, TagPriority, Tags};
use uv_pypi_types::{
    LenientRequirement, LenientVersionSpecifiers, PyProjectToml, ResolutionMetadata, VerbatimParsedUrl,
};

use marker_limits::{are_headers_within_limits, is_within_limits};

use crate::base::text::{self, written_as_string};

/// Version constraints as people write them: `*` is any version, and a bare version means `==`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Specifier(VersionSpecifiers);

impl Specifier {
    /// In one order, so that equal constraints compare and print alike.
    fn of(mut parts: Vec<VersionSpecifier>) -> Self {
        parts.sort_by(|a, b| (a.version(), a.operator()).cmp(&(b.version(), b.operator())));
        parts.dedup_by(|a, b| a == b && a.to_string() == b.to_string());
        Self(parts.into_iter().collect())
    }

    pub fn exactly(version: &Version) -> Self {
        Self(VersionSpecifier::equals_version(version.clone()).into())
    }

    /// Any build of that release.
    pub fn release_of(version: &Version) -> Self {
        Self::exactly(&version.clone().without_local())
    }

    /// Unlike `==`, this tells `2.9.1` from `2.9.1+cu130`.
    pub fn identical(version: &Version) -> Self {
        VersionSpecifier::from_version(Operator::ExactEqual, version.clone())
            .map_or(Self::exactly(version), |part| Self(part.into()))
    }

    pub fn newer_than(version: &Version) -> Self {
        Self(VersionSpecifier::greater_than_version(version.clone().without_local()).into())
    }

    pub fn older_than(version: &Version) -> Self {
        Self(VersionSpecifier::less_than_version(version.clone().without_local()).into())
    }

    pub fn at_least(version: &Version) -> Self {
        Self(VersionSpecifier::greater_than_equal_version(version.clone().without_local()).into())
    }

    pub fn at_most(version: &Version) -> Self {
        Self(VersionSpecifier::less_than_equal_version(version.clone().without_local()).into())
    }

    pub fn and(&self, other: &Self) -> Self {
        Self::of(self.0.iter().chain(other.0.iter()).cloned().collect())
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.contains(version)
    }

    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_pin(&self) -> bool {
        self.0.iter().any(|part| matches!(part.operator(), Operator::Equal | Operator::ExactEqual))
    }

    /// Whether the two differ at most in trailing zeros that do not count, as `>=1` and `>=1.0` do.
    pub fn means_the_same(&self, other: &Self) -> bool {
        let length_counts =
            |part: &VersionSpecifier| part.operator().is_star() || *part.operator() == Operator::TildeEqual;
        let same_length = |(a, b): (&VersionSpecifier, &VersionSpecifier)| {
            !length_counts(a) || a.version().release().len() == b.version().release().len()
        };
        self == other && self.0.iter().zip(other.0.iter()).all(same_length)
    }

    pub fn names_prerelease(&self) -> bool {
        self.0.iter().any(|part| part.any_prerelease() && *part.operator() != Operator::NotEqual)
    }

    /// `torch>=2.9`, or `torch` when any version will do.
    pub fn after(&self, name: impl fmt::Display) -> String {
        if self.is_any() { name.to_string() } else { format!("{name}{self}") }
    }
}

impl Default for Specifier {
    fn default() -> Self {
        Self(VersionSpecifiers::empty())
    }
}

impl FromStr for Specifier {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        for part in written.split(',').map(str::trim).filter(|part| !matches!(*part, "" | "*")) {
            let is_bare = part.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
            let spelled = if is_bare { format!("=={part}") } else { part.to_owned() };
            parts.push(VersionSpecifier::from_str(&spelled).map_err(|_| {
                format!("`{part}` is not a version constraint; write one like \"2.9.1\", \">=2.9, <2.11\" or \"*\"")
            })?);
        }
        Ok(Self::of(parts))
    }
}

impl fmt::Display for Specifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_any() { f.write_str("*") } else { f.write_str(&text::join(self.0.iter(), ",")) }
    }
}

written_as_string!(Specifier, { "type": "string", "examples": [">=2.9, <2.11", "0.3.21", "*"] });

/// One PEP 508 requirement.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub name: PackageName,
    pub extras: Vec<ExtraName>,
    pub specifier: Specifier,
    /// The address itself is dropped: uv's parser expands `${VAR}` in it.
    pub is_url: bool,
    /// `specifier` is the user's, and not what the package asked for.
    pub is_overridden: bool,
    marker: MarkerTree,
}

impl Requirement {
    pub fn new(name: PackageName, specifier: Specifier) -> Self {
        Self { name, extras: Vec::new(), specifier, is_url: false, is_overridden: false, marker: MarkerTree::TRUE }
    }

    /// Whether the package itself holds `name` to one version.
    pub fn pins(&self, name: &PackageName) -> bool {
        self.name == *name && self.specifier.is_pin() && !self.is_overridden
    }

    /// The package, and each of its extras that this turns on.
    pub fn parts(&self) -> impl Iterator<Item = (PackageName, Option<ExtraName>)> {
        [None].into_iter().chain(self.extras.iter().cloned().map(Some)).map(|extra| (self.name.clone(), extra))
    }

    pub fn without_marker(&self) -> Self {
        Self { marker: MarkerTree::TRUE, ..self.clone() }
    }

    pub fn applies(&self, environment: &MarkerEnvironment, extra: Option<&ExtraName>) -> bool {
        self.marker.evaluate(environment, extra.map_or(&[], std::slice::from_ref))
    }

    fn from_uv(parsed: uv_pep508::Requirement<VerbatimParsedUrl>) -> Self {
        let (specifier, is_url) = match parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(parts)) => (Specifier::of(parts.into_iter().collect()), false),
            Some(VersionOrUrl::Url(_)) => (Specifier::default(), true),
            None => (Specifier::default(), false),
        };
        Self {
            name: parsed.name,
            extras: parsed.extras.into(),
            specifier,
            is_url,
            is_overridden: false,
            marker: parsed.marker,
        }
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        if !is_within_limits(written) {
            return Err("the requirement's marker is too involved; simplify it".to_owned());
        }
        match LenientRequirement::<VerbatimParsedUrl>::from_str(written) {
            Ok(parsed) => Ok(Self::from_uv(parsed.into())),
            Err(_) => Err(format!("`{written}` is not a requirement; write one like `torch>=2.9`")),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extras =
            if self.extras.is_empty() { String::new() } else { format!("[{}]", text::join(&self.extras, ",")) };
        f.write_str(&self.specifier.after(format_args!("{}{extras}", self.name)))?;
        if self.is_url {
            // A stand-in, so that the text reads back as a URL requirement.
            f.write_str(" @ https://url.invalid/ ")?;
        }
        self.marker.contents().map_or(Ok(()), |marker| write!(f, "; {marker}"))
    }
}

written_as_string!(Requirement, { "type": "string", "examples": ["torch>=2.9"] });

/// What the solver needs from a `METADATA` file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Metadata {
    pub name: PackageName,
    pub version: Version,
    pub requires: Vec<Requirement>,
    pub requires_python: Option<String>,
    pub extras: Vec<ExtraName>,
}

impl Metadata {
    pub fn parse(contents: &[u8]) -> Result<Self, String> {
        if !are_headers_within_limits(contents) {
            return Err("its METADATA has a marker that is too involved".to_owned());
        }
        // uv's message may quote an expanded URL, so it is not passed on.
        ResolutionMetadata::parse_metadata(contents)
            .map(Self::from_uv)
            .map_err(|_| "its METADATA is not valid".to_owned())
    }

    /// An sdist's `PKG-INFO`, if it promises that a build gives the same dependencies.
    pub fn from_pkg_info(contents: &[u8]) -> Option<Self> {
        are_headers_within_limits(contents)
            .then(|| ResolutionMetadata::parse_pkg_info(contents).map(Self::from_uv).ok())?
    }

    /// A `pyproject.toml`, if its dependencies are static.
    pub fn from_pyproject(contents: &str, version: &Version) -> Option<Self> {
        let project = contents.parse::<toml::Table>().ok()?.remove("project")?;
        let extras = project
            .get("optional-dependencies")
            .and_then(toml::Value::as_table)
            .into_iter()
            .flat_map(toml::Table::values);
        let lists = extras.chain(project.get("dependencies")).filter_map(toml::Value::as_array);
        if !lists.flatten().filter_map(toml::Value::as_str).all(is_within_limits) {
            return None;
        }
        let pyproject = PyProjectToml::from_toml(contents, "pyproject.toml").ok()?;
        ResolutionMetadata::parse_pyproject_toml(pyproject, Some(version)).map(Self::from_uv).ok()
    }

    fn from_uv(parsed: ResolutionMetadata) -> Self {
        Self {
            name: parsed.name,
            version: parsed.version,
            requires: parsed.requires_dist.into_iter().map(Requirement::from_uv).collect(),
            requires_python: parsed.requires_python.map(|parts| parts.to_string()),
            extras: parsed.provides_extra.into(),
        }
    }
}

/// Whether `python` is new enough. Upper bounds are ignored, as uv ignores them: they would push a
/// solve back to old releases that merely lack the bound.
pub fn python_is_new_enough(requires_python: &str, python: &Version) -> bool {
    let Ok(parts) = LenientVersionSpecifiers::from_str(requires_python).map(VersionSpecifiers::from) else {
        return true;
    };
    parts.iter().all(|part| match part.operator() {
        Operator::LessThan | Operator::LessThanEqual | Operator::NotEqual | Operator::NotEqualStar => true,
        _ => part.contains(python) || python > part.version(),
    })
}

/// Whether two versions differ at most in their local labels.
pub fn same_release(a: &Version, b: &Version) -> bool {
    a.clone().without_local() == b.clone().without_local()
}

pub fn package_name(written: &str) -> Result<PackageName, String> {
    PackageName::from_str(written.trim())
        .ok()
        .filter(|name| !name.as_str().is_empty())
        .ok_or_else(|| format!("`{written}` is not a package name; use letters, digits, `-`, `_` and `.`"))
}
