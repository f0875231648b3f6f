//! Python packaging types. uv's crates are unstable, so they enter the project only here.

mod marker;
mod marker_limits;
mod metadata;
mod requirement;
mod specifier;

use std::str::FromStr;

pub use marker::marker_holds;
pub use metadata::{Metadata, Origin, Source};
pub use requirement::Requirement;
pub use specifier::Specifier;
pub use uv_distribution_filename::{
    BuildTag, SourceDistExtension, SourceDistFilename, WheelFilename,
};
pub use uv_normalize::{ExtraName, PackageName};
pub use uv_pep440::Version;
use uv_pep440::{Operator, VersionSpecifiers};
pub use uv_pep508::{MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};
pub use uv_platform_tags::{self as tags, TagCompatibility, TagPriority, Tags};
use uv_pypi_types::LenientVersionSpecifiers;

/// Whether `python` is new enough. Upper bounds are ignored, as uv ignores them: they would push a
/// solve back to old releases that merely lack the bound.
pub fn python_is_new_enough(requires_python: &str, python: &Version) -> bool {
    let Ok(parts) =
        LenientVersionSpecifiers::from_str(requires_python).map(VersionSpecifiers::from)
    else {
        return true;
    };
    parts.iter().all(|part| match part.operator() {
        Operator::LessThan
        | Operator::LessThanEqual
        | Operator::NotEqual
        | Operator::NotEqualStar => true,
        _ => part.contains(python) || python > part.version(),
    })
}

/// As pip has it, with upper bounds.
pub fn python_is_allowed(requires_python: &str, python: &Version) -> bool {
    VersionSpecifiers::from_str(requires_python)
        .ok()
        .is_none_or(|range| range.contains(python))
}

/// Whether two versions differ at most in their local labels.
pub fn same_release(a: &Version, b: &Version) -> bool {
    a.clone().without_local() == b.clone().without_local()
}

pub fn package_name(written: &str) -> Result<PackageName, String> {
    PackageName::from_str(written.trim())
        .ok()
        .filter(|name| !name.as_str().is_empty())
        .ok_or_else(|| {
            format!("`{written}` is not a package name; use letters, digits, `-`, `_` and `.`")
        })
}
