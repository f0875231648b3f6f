//! CPU, C library and interpreter.

use std::fmt;
use std::str::FromStr;

use object::elf;

use crate::base::pep::Specifier;
use crate::base::pep::Version;
use crate::base::text::{self, written_as_string};
use crate::model::knowledge;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Aarch64,
}

impl Arch {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    pub fn from_elf_machine(machine: u16) -> Option<Self> {
        [
            (elf::EM_X86_64, Self::X86_64),
            (elf::EM_AARCH64, Self::Aarch64),
        ]
        .into_iter()
        .find_map(|(known, arch)| (known.0 == machine).then_some(arch))
    }

    pub fn this_machine() -> Option<Self> {
        Self::from_name(std::env::consts::ARCH)
    }

    fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" | "amd64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            _ => None,
        }
    }
}

/// A CPU and a glibc, in uv's spelling: `x86_64-manylinux_2_35`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Platform {
    pub arch: Arch,
    pub glibc_minor: u16,
}

impl Platform {
    /// What uv assumes for a Linux platform that names no glibc.
    pub const DEFAULT_GLIBC_MINOR: u16 = 28;
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let lower = written.trim().to_lowercase().replace("x86-64", "x86_64");
        let parse = || {
            let names = ["x86_64", "amd64", "aarch64", "arm64"];
            let name = names
                .into_iter()
                .find(|name| lower.starts_with(name) || lower.ends_with(name));
            let system = lower.replacen(name.unwrap_or_default(), "", 1);
            let glibc_minor = match system.trim_matches(['-', '_']) {
                "" | "linux" | "unknown-linux-gnu" if !lower.is_empty() => {
                    Self::DEFAULT_GLIBC_MINOR
                }
                "manylinux2014" => 17,
                other => other
                    .strip_prefix("manylinux_2_")?
                    .parse()
                    .ok()
                    .filter(|minor| (5..100).contains(minor))?,
            };
            Some(Self {
                arch: Arch::from_name(name.unwrap_or("x86_64"))?,
                glibc_minor,
            })
        };
        parse().ok_or_else(|| {
            format!("`{written}` is not a glibc Linux platform; write one like \"x86_64-manylinux_2_35\" or \"aarch64-manylinux_2_28\"")
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-manylinux_2_{}", self.arch.name(), self.glibc_minor)
    }
}

written_as_string!(Platform, { "type": "string", "examples": ["x86_64-manylinux_2_35", "aarch64-manylinux_2_28"] });

/// The newest symbol versions that the system's C and C++ libraries define.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SystemVersions {
    pub glibc_minor: u16,
    /// `GLIBCXX_`, `CXXABI_` and `GCC_`. A bare platform does not say which libstdc++ it has.
    pub cxx: Vec<String>,
}

impl SystemVersions {
    pub fn for_glibc(glibc_minor: u16) -> Self {
        Self {
            glibc_minor,
            cxx: Vec::new(),
        }
    }

    /// The newest version in the series of `needed` (such as `GLIBC_2.32`), if that is too old.
    pub fn falls_short_of(&self, needed: &str) -> Option<String> {
        let (series, number) = knowledge::numbered_version(needed).rsplit_once('_')?;
        let newest = match series {
            "GLIBC" => format!("GLIBC_2.{}", self.glibc_minor),
            _ => self
                .cxx
                .iter()
                .find(|known| {
                    known
                        .rsplit_once('_')
                        .is_some_and(|(name, _)| name == series)
                })?
                .clone(),
        };
        (number.starts_with(|c: char| c.is_ascii_digit())
            && text::numbers(number) > text::numbers(&newest))
        .then_some(newest)
    }
}

/// A distribution release, which stands for its glibc and libstdc++.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Os(&'static knowledge::Distribution);

impl Os {
    pub fn distribution(self) -> &'static knowledge::Distribution {
        self.0
    }

    pub fn system(self) -> SystemVersions {
        SystemVersions {
            glibc_minor: self.0.glibc_minor,
            cxx: self.0.cxx.clone(),
        }
    }
}

impl FromStr for Os {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let squeeze = |name: &str| name.to_lowercase().replace(['-', ' ', ':', '_'], "");
        let known = &knowledge::system().distributions;
        known
            .iter()
            .find(|os| {
                os.names
                    .iter()
                    .any(|name| squeeze(name) == squeeze(written))
            })
            .map(Self)
            .ok_or_else(|| {
                let names = text::join(known.iter().map(|os| &os.names[0]), ", ");
                format!(
                    "`{written}` is not a known distribution; use `platform`, or one of {names}"
                )
            })
    }
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.names[0])
    }
}

written_as_string!(Os, { "type": "string", "examples": ["ubuntu-22.04", "debian-12", "rhel-9"] });

/// A CPython 3 version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Python {
    pub minor: u8,
    pub patch: Option<u8>,
    pub free_threaded: bool,
}

impl Python {
    pub fn version(self) -> Version {
        Version::new([3, self.minor.into(), self.patch.unwrap_or(0).into()])
    }

    /// Without a patch release, any of its series will do.
    pub fn is_among(self, versions: &Specifier) -> bool {
        match self.patch {
            Some(_) => versions.contains(&self.version()),
            None => versions.allows_series(&[3, self.minor.into()]),
        }
    }

    /// `3.12` or `3.13t`, as in the interpreter's file name.
    pub fn series(self) -> String {
        Self {
            patch: None,
            ..self
        }
        .to_string()
    }
}

impl FromStr for Python {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let lower = written.to_lowercase();
        let number = lower
            .trim()
            .trim_start_matches("python")
            .trim_start_matches("==")
            .trim_end_matches(".*")
            .trim();
        let parts: Result<Vec<u8>, _> = number
            .trim_end_matches('t')
            .split('.')
            .map(str::parse)
            .collect();
        let free_threaded = number.ends_with('t');
        match parts.as_deref() {
            Ok([3, minor @ 6..=40, patch @ ..])
                if patch.len() < 2 && (*minor >= 13 || !free_threaded) =>
            {
                Ok(Self {
                    minor: *minor,
                    patch: patch.first().copied(),
                    free_threaded,
                })
            }
            _ => Err(format!(
                "`{written}` is not one Python version from 3.6 on; write one like \"3.12\""
            )),
        }
    }
}

impl fmt::Display for Python {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let patch = self
            .patch
            .map(|patch| format!(".{patch}"))
            .unwrap_or_default();
        write!(
            f,
            "3.{}{patch}{}",
            self.minor,
            if self.free_threaded { "t" } else { "" }
        )
    }
}

written_as_string!(Python, { "type": ["string", "number"], "examples": ["3.12"] });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn platform_spellings() {
        for (written, canonical) in [
            ("x86_64-manylinux_2_35", "x86_64-manylinux_2_35"),
            ("manylinux_2_31_aarch64", "aarch64-manylinux_2_31"),
            ("x86_64-manylinux2014", "x86_64-manylinux_2_17"),
            ("aarch64-unknown-linux-gnu", "aarch64-manylinux_2_28"),
            ("linux", "x86_64-manylinux_2_28"),
        ] {
            assert_eq!(written.parse::<Platform>().unwrap().to_string(), canonical);
        }
        for written in [
            "",
            "windows",
            "aarch64-apple-darwin",
            "x86_64-unknown-linux-musl",
        ] {
            assert!(written.parse::<Platform>().is_err(), "{written}");
        }
    }

    #[test]
    fn a_distribution_limits_libstdcxx_and_a_bare_platform_does_not() {
        let jammy = "Ubuntu 22.04".parse::<Os>().unwrap().system();
        assert_eq!(
            jammy.falls_short_of("GLIBCXX_3.4.32").as_deref(),
            Some("GLIBCXX_3.4.30")
        );
        assert_eq!(
            jammy.falls_short_of("GLIBC_2.38").as_deref(),
            Some("GLIBC_2.35")
        );
        for present in [
            "GLIBCXX_3.4.9",
            "GLIBC_2.2.5",
            "GLIBC_PRIVATE",
            "CXXABI_TM_1",
            "CXXABI_FLOAT128",
        ] {
            assert_eq!(jammy.falls_short_of(present), None, "{present}");
        }
        assert_eq!(
            SystemVersions::for_glibc(35).falls_short_of("GLIBCXX_3.4.32"),
            None
        );
    }
}
