//! Version constraints.

use std::fmt;
use std::str::FromStr;

use uv_pep440::{Operator, Version, VersionSpecifier, VersionSpecifiers};

use crate::base::text::{self, written_as_string};

/// Version constraints as people write them: `*` is any version, and a bare version means `==`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Specifier(VersionSpecifiers);

impl Specifier {
    /// In one order, so that equal constraints compare and print alike.
    pub(super) fn of(mut parts: Vec<VersionSpecifier>) -> Self {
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

    pub fn other_than(version: &Version) -> Self {
        Self(VersionSpecifier::not_equals_version(version.clone().without_local()).into())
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
        Self::all([self, other])
    }

    pub fn all<'a>(limits: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::of(
            limits
                .into_iter()
                .flat_map(|limit| limit.0.iter())
                .cloned()
                .collect(),
        )
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.contains(version)
    }

    /// Whether some patch release of a series such as 3.12 fits.
    pub fn allows_series(&self, series: &[u64]) -> bool {
        (0..40).any(|patch| self.contains(&Version::new(series.iter().copied().chain([patch]))))
    }

    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_pin(&self) -> bool {
        self.pinned_version().is_some()
    }

    pub fn pinned_version(&self) -> Option<&Version> {
        self.0
            .iter()
            .find(|part| matches!(part.operator(), Operator::Equal | Operator::ExactEqual))
            .map(|part| part.version())
    }

    /// Whether the two differ at most in trailing zeros that do not count, as `>=1` and `>=1.0` do.
    pub fn means_the_same(&self, other: &Self) -> bool {
        let length_counts = |part: &VersionSpecifier| {
            part.operator().is_star() || *part.operator() == Operator::TildeEqual
        };
        let same_length = |(a, b): (&VersionSpecifier, &VersionSpecifier)| {
            !length_counts(a) || a.version().release().len() == b.version().release().len()
        };
        self == other && self.0.iter().zip(other.0.iter()).all(same_length)
    }

    pub fn names_prerelease(&self) -> bool {
        self.0
            .iter()
            .any(|part| part.any_prerelease() && *part.operator() != Operator::NotEqual)
    }

    /// `torch>=2.9`, or `torch` when any version will do.
    pub fn after(&self, name: impl fmt::Display) -> String {
        if self.is_any() {
            name.to_string()
        } else {
            format!("{name}{self}")
        }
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
        for part in written
            .split(',')
            .map(str::trim)
            .filter(|part| !matches!(*part, "" | "*"))
        {
            let is_bare = part
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit());
            let spelled = if is_bare {
                format!("=={part}")
            } else {
                part.to_owned()
            };
            parts.push(VersionSpecifier::from_str(&spelled).map_err(|_| {
                format!("`{part}` is not a version constraint; write one like \"2.9.1\", \">=2.9, <2.11\" or \"*\"")
            })?);
        }
        Ok(Self::of(parts))
    }
}

impl fmt::Display for Specifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_any() {
            f.write_str("*")
        } else {
            f.write_str(&text::join(self.0.iter(), ","))
        }
    }
}

written_as_string!(Specifier, { "type": "string", "examples": [">=2.9, <2.11", "0.3.21", "*"] });
