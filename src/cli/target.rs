//! The flags of commands that also work without a manifest.

use crate::model::target::{CudaConstraint, Driver, Gpu, Os, Platform, Python, Rocm};
use crate::ops::target::TargetOverrides;

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The Python version, such as 3.12
    #[arg(long)]
    python: Option<Python>,
    /// CPU and glibc, such as x86_64-manylinux_2_35
    #[arg(long)]
    platform: Option<Platform>,
    /// A distribution, such as ubuntu-22.04
    #[arg(long)]
    os: Option<Os>,
    /// CUDA versions, such as 12, ">=12.8, <14" or none
    #[arg(long)]
    cuda: Option<CudaConstraint>,
    /// The ROCm version, such as 6.4
    #[arg(long)]
    rocm: Option<Rocm>,
    /// A GPU, such as H100, sm_120 or gfx942; may be repeated
    #[arg(long = "gpu", value_name = "GPU")]
    gpus: Vec<Gpu>,
    /// The NVIDIA driver, such as 580
    #[arg(long)]
    driver: Option<Driver>,
}

impl TargetArgs {
    pub fn overrides(&self) -> TargetOverrides {
        TargetOverrides {
            python: self.python,
            platform: self.platform,
            os: self.os,
            cuda: self.cuda.clone(),
            rocm: self.rocm,
            gpus: self.gpus.clone(),
            driver: self.driver,
        }
    }
}
