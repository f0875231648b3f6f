//! Embedded facts about the ecosystem. They never say which versions go together.

mod embedded;
mod projects;
pub mod python;
mod system;

use std::sync::{Arc, LazyLock};

use embedded::parse;
pub use projects::{CompilerRange, KernelCompiler, Owner, Projects, outermost_namespace};
use serde::Deserialize;
pub use system::{Distribution, PackageManager, System, numbered_version};

/// The rules that the link check and the solver go by. They are given it, so a test can bring its own.
pub struct Knowledge {
    pub projects: Projects,
    pub system: System,
}

static BUILT_IN: LazyLock<Arc<Knowledge>> =
    LazyLock::new(|| Arc::new(Knowledge::with_more_projects("")));

impl Knowledge {
    pub fn built_in() -> Arc<Self> {
        BUILT_IN.clone()
    }

    /// `more` continues `projects.toml`.
    pub fn with_more_projects(more: &str) -> Self {
        let projects = parse(&format!("{}\n{more}", include_str!("projects.toml")));
        Self {
            projects,
            system: parse(include_str!("system.toml")),
        }
    }
}

pub fn projects() -> &'static Projects {
    &BUILT_IN.projects
}

pub fn system() -> &'static System {
    &BUILT_IN.system
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpus {
    pub capabilities: Vec<Capability>,
    pub amd: Vec<AmdArchitecture>,
    pub releases: Vec<CudaRelease>,
    pub compilers: Vec<CompilerRange>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AmdArchitecture {
    pub gfx: String,
    pub products: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Capability {
    pub sm: u32,
    pub products: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaRelease {
    pub cuda: [u32; 2],
    pub ptx: (u16, u16),
    pub driver: u32,
}

pub fn gpus() -> &'static Gpus {
    static DATA: LazyLock<Gpus> = LazyLock::new(|| parse(include_str!("gpus.toml")));
    &DATA
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Vendor {
    pub name: String,
    pub url: String,
    #[serde(default)]
    pub forbidden_means_absent: bool,
    pub routes: Vec<Route>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Route {
    pub projects: Vec<String>,
    pub folders: Vec<String>,
    #[serde(default)]
    pub also_default: bool,
    /// The vendor has one flat page for each of this project's series, in each folder.
    pub page_for_each: Option<String>,
}

pub fn vendors() -> &'static [Vendor] {
    #[derive(Deserialize)]
    struct Vendors {
        vendors: Vec<Vendor>,
    }
    static DATA: LazyLock<Vendors> = LazyLock::new(|| parse(include_str!("vendors.toml")));
    &DATA.vendors
}

impl Vendor {
    pub fn route(&self, project: &str) -> Option<&Route> {
        self.routes.iter().find(|route| {
            route
                .projects
                .iter()
                .any(|pattern| crate::base::text::matches_prefix_pattern(pattern, project))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_data_parses() {
        assert!(
            gpus()
                .releases
                .is_sorted_by_key(|release| (release.cuda, release.driver))
        );
        assert!(
            vendors()
                .iter()
                .any(|vendor| vendor.route("flashinfer-jit-cache-sm90a").is_some())
        );
        assert!(system().is_system_library("libstdc++.so.6"));
        assert!(projects().is_framework("torch"));
    }
}
