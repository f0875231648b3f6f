//! The machine that will run the stack.

mod cuda;
mod gpu;
mod platform;
mod python_request;
mod rocm;

pub use cuda::{CudaConstraint, CudaVersion, Driver};
pub use gpu::Gpu;
pub use platform::{Arch, Os, Platform, Python, SystemVersions};
pub use python_request::{NoRequest, PythonRequest};
pub use rocm::Rocm;

use super::facts::Library;
use crate::base::error::{Error, Result};
use crate::base::pep::{MarkerEnvironment, MarkerEnvironmentBuilder, Tags, tags};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Target {
    pub name: String,
    pub python: Python,
    pub arch: Arch,
    pub system: SystemVersions,
    pub cuda: CudaConstraint,
    /// With this, `cuda` allows none.
    pub rocm: Option<Rocm>,
    pub gpus: Vec<Gpu>,
    /// Whether the stack is meant to use those GPUs. One that was only found on the machine may be left idle.
    pub gpus_are_required: bool,
    pub driver: Option<Driver>,
    /// Whether the machine has NVIDIA's CUDA toolkit, and with it nvcc.
    pub has_toolkit: bool,
    /// What its base image has outside any package, by soname.
    pub libraries: Arc<BTreeMap<String, Arc<Library>>>,
}

impl Target {
    pub fn platform(&self) -> Platform {
        Platform {
            arch: self.arch,
            glibc_minor: self.system.glibc_minor,
        }
    }

    /// Whether both the `cuda` constraint and the driver permit this version.
    pub fn allows_cuda(&self, version: CudaVersion) -> bool {
        self.cuda.allows(version)
            && self
                .driver
                .is_none_or(|driver| driver.supports_cuda(version.major))
    }

    pub fn is_for_cpu(&self) -> bool {
        self.cuda == CudaConstraint::NoCuda && self.rocm.is_none()
    }

    pub fn cuda_versions(&self) -> impl Iterator<Item = CudaVersion> {
        CudaVersion::all().filter(|version| self.allows_cuda(*version))
    }

    pub fn tags(&self) -> Result<Tags> {
        let os = tags::Os::Manylinux {
            major: 2,
            minor: self.system.glibc_minor,
        };
        let arch = match self.arch {
            Arch::X86_64 => tags::Arch::X86_64,
            Arch::Aarch64 => tags::Arch::Aarch64,
        };
        let python = (3, self.python.minor);
        let options = tags::TagsOptions {
            manylinux_compatible: true,
            gil_disabled: self.python.free_threaded,
            ..Default::default()
        };
        Tags::from_env(
            tags::Platform::new(os, arch),
            python,
            "cpython",
            python,
            options,
        )
        .map_err(|cause| Error::input(format!("no wheel tags fit target `{}`: {cause}", self.name)))
    }

    pub fn markers(&self) -> Result<MarkerEnvironment> {
        let full_version = self.python.version().to_string();
        MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
            implementation_name: "cpython",
            implementation_version: &full_version,
            os_name: "posix",
            platform_machine: self.arch.name(),
            platform_python_implementation: "CPython",
            platform_release: "",
            platform_system: "Linux",
            platform_version: "",
            python_full_version: &full_version,
            python_version: &format!("3.{}", self.python.minor),
            sys_platform: "linux",
        })
        .map_err(|cause| {
            Error::input(format!(
                "bad Python version in target `{}`: {cause}",
                self.name
            ))
        })
    }

    #[cfg(test)]
    pub fn for_tests() -> Self {
        Self {
            name: "default".into(),
            python: "3.12".parse().unwrap(),
            arch: Arch::this_machine().unwrap(),
            system: SystemVersions::for_glibc(40),
            cuda: CudaConstraint::Any,
            rocm: None,
            gpus: Vec::new(),
            driver: None,
            gpus_are_required: true,
            has_toolkit: false,
            libraries: Arc::default(),
        }
    }
}
