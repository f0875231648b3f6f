//! CUDA versions, constraints on them, and the driver.

use std::fmt;
use std::str::FromStr;

use semver::VersionReq;

use crate::base::text::{self, written_as_string};
use crate::model::knowledge;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaVersion {
    pub major: u32,
    pub minor: u32,
}

impl CudaVersion {
    /// Every version the solver can choose, oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        (8..20).flat_map(|major| (0..20).map(move |minor| Self { major, minor }))
    }

    /// The CUDA named by a local version or folder: `cu128`, `cu12torch2.8`, `pt212cu130`, `cu.12.8`.
    /// The minor is absent from labels such as `cu12`.
    pub fn from_label(label: &str) -> Option<(u32, Option<u32>)> {
        label.match_indices("cu").find_map(|(at, _)| {
            let rest = label[at + 2..]
                .trim_start_matches("da")
                .trim_start_matches('.');
            let number = &rest[..rest
                .find(|c: char| !c.is_ascii_digit() && c != '.')
                .unwrap_or(rest.len())];
            match *text::numbers(number) {
                [joined @ 80..200, ..] => Some((joined / 10, Some(joined % 10))),
                [major @ 8..20, minor, ..] => Some((major, Some(minor))),
                [major @ 8..20] => Some((major, None)),
                _ => None,
            }
        })
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum CudaConstraint {
    /// Any version, or none if nothing needs it.
    #[default]
    Any,
    NoCuda,
    Within(VersionReq),
}

impl CudaConstraint {
    pub fn allows(&self, version: CudaVersion) -> bool {
        match self {
            Self::Any => true,
            Self::NoCuda => false,
            Self::Within(range) => range.matches(&semver::Version::new(
                version.major.into(),
                version.minor.into(),
                0,
            )),
        }
    }

    pub fn allows_no_cuda(&self) -> bool {
        !matches!(self, Self::Within(_))
    }

    pub fn is_any(&self) -> bool {
        *self == Self::Any
    }
}

impl FromStr for CudaConstraint {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let compact: String = written.to_lowercase().split_whitespace().collect();
        match compact.as_str() {
            "*" | "any" => return Ok(Self::Any),
            "none" | "cpu" => return Ok(Self::NoCuda),
            _ => {}
        }
        let parts: Option<Vec<String>> = compact
            .split(',')
            .filter(|part| !part.is_empty())
            .map(comparator)
            .collect();
        let mut range = parts.and_then(|parts| VersionReq::parse(&parts.join(",")).ok()).ok_or_else(|| {
            format!(
                "`{written}` is not a CUDA constraint; write one like \"12\", \"13.0\", \">=12.8, <14\" or \"none\""
            )
        })?;
        range
            .comparators
            .sort_by_key(|part| (part.major, part.minor, part.to_string()));
        let constraint = Self::Within(range);
        if CudaVersion::all().any(|version| constraint.allows(version)) {
            Ok(constraint)
        } else {
            Err(format!(
                "no CUDA version satisfies `{written}`; write one like \"12.8\" or \">=12.8, <14\""
            ))
        }
    }
}

/// One part of a constraint in `semver`'s spelling. CUDA is solved to its minor, so a patch is dropped.
fn comparator(part: &str) -> Option<String> {
    let number = part.trim_start_matches(['<', '>', '=', '~']);
    let operator = match &part[..part.len() - number.len()] {
        "" | "==" => "=",
        "~=" if number.matches('.').count() > 1 => "=",
        "~=" => "^",
        other => other,
    };
    let (major, minor) = if number.starts_with("cu") {
        CudaVersion::from_label(number)?
    } else {
        let parts = number
            .trim_end_matches(".*")
            .trim_end_matches(".x")
            .split('.')
            .map(|part| part.parse().ok());
        let parts: Vec<u32> = parts.collect::<Option<_>>()?;
        (parts[0], parts.get(1).copied())
    };
    Some(format!(
        "{operator}{major}{}",
        minor.map(|minor| format!(".{minor}")).unwrap_or_default()
    ))
}

impl fmt::Display for CudaConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::NoCuda => f.write_str("none"),
            Self::Within(range) => {
                let parts = range
                    .comparators
                    .iter()
                    .map(|part| part.to_string().trim_start_matches('=').replace('^', "~="));
                f.write_str(&text::join(parts, ", "))
            }
        }
    }
}

written_as_string!(CudaConstraint, { "type": ["string", "number"], "examples": ["12", "13.0", ">=12.8, <14", "none"] });

/// An NVIDIA driver branch, such as 580.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Driver(pub u32);

impl Driver {
    /// The oldest driver for a CUDA major. Later minors run on it too.
    pub fn oldest_for_cuda(major: u32) -> Option<Self> {
        knowledge::gpus()
            .releases
            .iter()
            .find(|release| release.cuda[0] == major)
            .map(|release| Self(release.driver))
    }

    pub fn supports_cuda(self, major: u32) -> bool {
        let releases = &knowledge::gpus().releases;
        match Self::oldest_for_cuda(major) {
            Some(oldest) => self >= oldest,
            // Outside the table: older majors run everywhere, newer ones need a driver beyond it.
            None => {
                major < releases[0].cuda[0]
                    || releases.iter().all(|release| self.0 > release.driver)
            }
        }
    }

    /// The newest PTX ISA that this driver compiles, unless it is newer than the table.
    pub fn newest_ptx(self) -> Option<(u16, u16)> {
        let releases = &knowledge::gpus().releases;
        let newest = releases.iter().rfind(|release| release.driver <= self.0)?;
        releases
            .iter()
            .any(|release| release.driver >= self.0)
            .then_some(newest.ptx)
    }
}

impl FromStr for Driver {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let number = written.trim().trim_start_matches(['r', 'R']);
        let parts: Option<Vec<u32>> = number.split('.').map(|part| part.parse().ok()).collect();
        match parts.as_deref() {
            Some([branch @ 300..2000, ..]) => Ok(Self(*branch)),
            _ => Err(format!(
                "`{written}` is not a driver version; write nvidia-smi's \"Driver Version\", like \"580\" or \"580.65.06\""
            )),
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_string!(Driver, { "type": ["string", "number"], "examples": ["580", "580.65.06"] });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_are_canonical_and_read_back() {
        for (written, canonical) in [
            ("13", "13"),
            ("cu130", "13.0"),
            ("13.0.1", "13.0"),
            ("<14 , >= 12.8", ">=12.8, <14"),
            ("==12.*", "12"),
            ("~=12.4", "~=12.4"),
        ] {
            let constraint: CudaConstraint = written.parse().unwrap();
            assert_eq!(constraint.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(constraint));
        }
        for written in ["", "128", ">13, <12", "twelve"] {
            assert!(written.parse::<CudaConstraint>().is_err(), "{written}");
        }
    }

    #[test]
    fn every_vendor_label_grammar() {
        for (label, cuda) in [
            ("cu128", Some((12, Some(8)))),
            ("cu12torch2.9cxx11abitrue", Some((12, None))),
            ("cu124torch2.5", Some((12, Some(4)))),
            ("pt212cu130", Some((13, Some(0)))),
            ("g1a2b3c.cu130", Some((13, Some(0)))),
            ("cu.12.8.torch.2.11", Some((12, Some(8)))),
            ("cpu", None),
        ] {
            assert_eq!(CudaVersion::from_label(label), cuda, "{label}");
        }
    }

    #[test]
    fn a_driver_serves_every_minor_of_its_major() {
        assert!(Driver(525).supports_cuda(12) && Driver(575).supports_cuda(11));
        assert!(!Driver(575).supports_cuda(13) && !Driver(580).supports_cuda(14));
        assert_eq!(Driver(570).newest_ptx(), Some((8, 7)));
        assert_eq!(Driver(900).newest_ptx(), None);
    }
}
