//! Requirements.

use std::fmt;
use std::str::FromStr;

use uv_normalize::{ExtraName, GroupName, PackageName};
use uv_pep508::{MarkerEnvironment, MarkerTree, VersionOrUrl};
use uv_pypi_types::{LenientRequirement, VerbatimParsedUrl};

use super::marker_limits::is_within_limits;
use super::specifier::Specifier;
use crate::base::text::{self, written_as_string};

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
    /// Whether it applies without an extra, or with any one of `extras`.
    pub fn applies_under(&self, markers: &MarkerEnvironment, extras: &[ExtraName]) -> bool {
        self.applies(markers, None)
            || extras
                .iter()
                .any(|extra| self.applies(markers, Some(extra)))
    }

    pub fn new(name: PackageName, specifier: Specifier) -> Self {
        Self {
            name,
            extras: Vec::new(),
            specifier,
            is_url: false,
            is_overridden: false,
            marker: MarkerTree::TRUE,
        }
    }

    /// Whether the package itself holds `name` to one version.
    pub fn pins(&self, name: &PackageName) -> bool {
        self.name == *name && self.specifier.is_pin() && !self.is_overridden
    }

    /// The package, and each of its extras that this turns on.
    pub fn parts(&self) -> impl Iterator<Item = (PackageName, Option<ExtraName>)> {
        [None]
            .into_iter()
            .chain(self.extras.iter().cloned().map(Some))
            .map(|extra| (self.name.clone(), extra))
    }

    pub(super) fn mentions(&self, extra: &ExtraName) -> bool {
        self.marker.simplify_extras(std::slice::from_ref(extra)) != self.marker
    }

    pub fn has_marker_of(&self, other: &Self) -> bool {
        self.marker == other.marker
    }

    /// The one extra that it is listed under.
    pub fn extra(&self) -> Option<ExtraName> {
        self.marker
            .top_level_extra_name()
            .map(|name| name.into_owned())
    }

    pub fn is_for_an_extra(&self) -> bool {
        self.marker.without_extras() != self.marker
    }

    /// What its marker tests besides extras.
    pub fn machine_marker(&self) -> Option<MarkerTree> {
        Some(self.marker.simplify_extras_with(|_| true)).filter(|marker| !marker.is_true())
    }

    /// With only the extra that it is listed under left of its marker.
    pub fn for_any_machine(&self) -> Self {
        let of_extra = self.marker.top_level_extra();
        Self {
            marker: of_extra.map_or(MarkerTree::TRUE, MarkerTree::expression),
            ..self.clone()
        }
    }

    pub fn without_marker(&self) -> Self {
        Self {
            marker: MarkerTree::TRUE,
            ..self.clone()
        }
    }

    pub fn applies(&self, environment: &MarkerEnvironment, extra: Option<&ExtraName>) -> bool {
        self.marker
            .evaluate(environment, extra.map_or(&[], std::slice::from_ref))
    }

    /// For markers of lock files, which see several extras and groups at once.
    pub fn applies_with(
        &self,
        environment: &MarkerEnvironment,
        extras: &[ExtraName],
        groups: &[ExtraName],
    ) -> bool {
        let groups: Vec<GroupName> = groups
            .iter()
            .filter_map(|group| group.as_str().parse().ok())
            .collect();
        self.marker
            .simplify_extras(extras)
            .evaluate_pep751(environment, extras, &groups)
    }

    pub(super) fn from_uv(parsed: uv_pep508::Requirement<VerbatimParsedUrl>) -> Self {
        let (specifier, is_url) = match parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(parts)) => {
                (Specifier::of(parts.into_iter().collect()), false)
            }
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
            Err(_) => Err(format!(
                "`{written}` is not a requirement; write one like `torch>=2.9`"
            )),
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extras = if self.extras.is_empty() {
            String::new()
        } else {
            format!("[{}]", text::join(&self.extras, ","))
        };
        f.write_str(&self.specifier.after(format_args!("{}{extras}", self.name)))?;
        if self.is_url {
            // A stand-in, so that the text reads back as a URL requirement.
            f.write_str(" @ https://url.invalid/ ")?;
        }
        self.marker
            .contents()
            .map_or(Ok(()), |marker| write!(f, "; {marker}"))
    }
}

written_as_string!(Requirement, { "type": "string", "examples": ["torch>=2.9"] });
