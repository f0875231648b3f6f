//! What the operating system, the interpreter and the driver supply.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use serde::Deserialize;

use super::embedded::listed;
use super::python;
use crate::base::text::{matches_prefix_pattern, stem};
use crate::model::family::Family;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct System {
    libraries: Vec<String>,
    symbol_prefixes: Vec<String>,
    accelerators: BTreeMap<Family, Vec<String>>,
    driver_libraries: Vec<String>,
    host_prefixes: BTreeMap<String, Vec<String>>,
    host_packages: BTreeMap<String, HostPackage>,
    pub distributions: Vec<Distribution>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HostPackage {
    apt: String,
    dnf: String,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Distribution {
    pub names: Vec<String>,
    pub glibc_minor: u16,
    pub cxx: Vec<String>,
    pub image: Option<String>,
    pub cuda_image: Option<String>,
    pub python: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PackageManager {
    Apt,
    Dnf,
}

impl Distribution {
    pub fn package_manager(&self) -> PackageManager {
        match self.names[0].split('-').next() {
            Some("debian" | "ubuntu") => PackageManager::Apt,
            _ => PackageManager::Dnf,
        }
    }
}

impl System {
    pub fn is_system_library(&self, soname: &str) -> bool {
        self.libraries
            .iter()
            .any(|known| matches_prefix_pattern(known, soname))
    }

    /// Whether the interpreter or the C and C++ runtime defines a symbol that is imported without a version.
    pub fn is_system_symbol(&self, symbol: &str) -> bool {
        static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
            listed(include_str!("system-symbols.txt"))
                .flat_map(str::split_whitespace)
                .collect()
        });
        self.symbol_prefixes
            .iter()
            .any(|prefix| symbol.starts_with(prefix))
            || NAMES.contains(symbol)
    }

    /// The oldest driver branch that may export a driver API function newer than CUDA 12.0.
    pub fn driver_that_added(&self, symbol: &str) -> Option<u32> {
        static ADDED: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
            let rows =
                listed(include_str!("driver-symbols.txt")).filter_map(|line| line.split_once(' '));
            rows.filter_map(|(driver, symbol)| Some((symbol, driver.parse().ok()?)))
                .collect()
        });
        ADDED.get(symbol).copied()
    }

    /// If `series` (such as `3.13t`) is known to lack `symbol`, the series that have it, oldest first.
    pub fn pythons_with(&self, symbol: &str, series: &str) -> Option<&'static [&'static str]> {
        python::only_in_others(symbol, series)
    }

    /// The hardware that a library which needs this soname is built for, going by its name alone.
    pub fn family_of(&self, soname: &str) -> Option<Family> {
        let has = |patterns: &Vec<String>| {
            patterns
                .iter()
                .any(|known| matches_prefix_pattern(known, stem(soname)))
        };
        self.accelerators
            .iter()
            .find(|(_, patterns)| has(patterns))
            .map(|(family, _)| *family)
    }

    /// Whether it comes with the driver or from the operating system's packages.
    pub fn is_known_host_library(&self, soname: &str) -> bool {
        self.is_driver_library(soname) || self.host_packages.contains_key(soname)
    }

    pub fn is_driver_library(&self, soname: &str) -> bool {
        self.driver_libraries.iter().any(|known| known == soname)
    }

    pub fn may_export(&self, soname: &str, symbol: &str) -> bool {
        self.host_prefixes
            .get(soname)
            .is_none_or(|prefixes| prefixes.iter().any(|prefix| symbol.starts_with(prefix)))
    }

    /// The system's packages for a host library or a tool, with spaces between them.
    pub fn packages_for(&self, need: &str, manager: PackageManager) -> Option<&str> {
        let packages = self.host_packages.get(need)?;
        Some(match manager {
            PackageManager::Apt => &packages.apt,
            PackageManager::Dnf => &packages.dnf,
        })
    }

    /// How a user gets a host library or a tool.
    pub fn how_to_install(&self, soname: &str) -> String {
        match self.host_packages.get(soname) {
            Some(HostPackage { apt, dnf }) => {
                format!("apt-get install {apt}, or dnf install {dnf}")
            }
            None if self.is_driver_library(soname) => {
                "install the NVIDIA driver, or start the container with --gpus all".to_owned()
            }
            None if self.family_of(soname) == Some(Family::Rocm) => {
                "install ROCm, or start from one of AMD's ROCm images".to_owned()
            }
            None => {
                format!("find its package with: apt-file search {soname}, or dnf provides {soname}")
            }
        }
    }
}

/// The release that a symbol version stands for. glibc names one after a feature.
pub fn numbered_version(name: &str) -> &str {
    if name == "GLIBC_ABI_DT_RELR" {
        "GLIBC_2.36"
    } else {
        name
    }
}
