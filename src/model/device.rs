//! GPU code in libraries: which architectures it has, and whether a GPU can run any of it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::family::Family;
use crate::model::target::CudaVersion;
use crate::model::target::{Driver, Gpu};

/// zstd-compressed images came with CUDA 12.4.
const OLDEST_DRIVER_WITH_ZSTD: Driver = Driver(550);

/// The capabilities of Jetson's chips, which share no compiled code with the other GPUs of their major.
const TEGRA: [u32; 4] = [53, 62, 72, 87];
pub const JETSON_JOINS_SERVERS: CudaVersion = CudaVersion {
    major: 13,
    minor: 2,
};

/// One kind of compiled code in a fat binary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Code {
    pub form: Form,
    pub arch: u32,
    pub suffix: ArchSuffix,
    pub is_zstd: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Form {
    Cubin,
    Ptx {
        isa: (u16, u16),
    },
    /// Link-time IR, or a kind that is not understood. It might run anywhere.
    Other,
    /// For AMD's GPUs. With `ArchSuffix::Family`, `arch` is a generic target's number: 0x103 for `gfx10-3-generic`, 0 for SPIR-V.
    Amd,
}

impl Form {
    pub fn is_compiled(self) -> bool {
        matches!(self, Self::Cubin | Self::Amd)
    }
}

/// The suffix of an architecture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ArchSuffix {
    Plain,
    /// `a`: this capability only.
    Specific,
    /// `f`: this capability and later ones of its major.
    Family,
}

impl Code {
    pub fn family(self) -> Family {
        if self.form == Form::Amd {
            Family::Rocm
        } else {
            Family::Cuda
        }
    }

    pub fn fits(self, gpu: Gpu) -> bool {
        let gpu = match gpu {
            _ if gpu.family() != self.family() => return false,
            Gpu::Amd(gfx) => {
                return if self.suffix == ArchSuffix::Family {
                    is_in_generic(gfx, self.arch)
                } else {
                    gfx == self.arch
                };
            }
            Gpu::Nvidia(sm) => sm,
        };
        // Thor was renamed from 10.1 to 11.0.
        let [arch, gpu] = [self.arch, gpu].map(|sm| if sm == 101 { 110 } else { sm });
        match (self.form, self.suffix) {
            (Form::Other, _) => true,
            (_, ArchSuffix::Specific) => gpu == arch,
            (Form::Ptx { .. }, ArchSuffix::Plain) => gpu >= arch,
            _ if TEGRA.contains(&arch) || TEGRA.contains(&gpu) => gpu == arch,
            _ => gpu >= arch && gpu / 10 == arch / 10,
        }
    }

    /// Whether it fits a Jetson only with `JETSON_JOINS_SERVERS` or a later CUDA.
    pub fn fits_with_later_cuda(self, gpu: Gpu) -> bool {
        let is_of_its_major = |sm: u32| (sm / 10 * 10..sm).contains(&self.arch);
        self.form == Form::Cubin
            && self.suffix == ArchSuffix::Plain
            && matches!(gpu, Gpu::Nvidia(sm @ (72 | 87)) if is_of_its_major(sm))
    }

    pub fn runs_on(self, gpu: Gpu, driver: Option<Driver>) -> bool {
        let is_too_new = |driver: Driver| match self.form {
            Form::Ptx { isa } if driver.newest_ptx().is_some_and(|newest| isa > newest) => true,
            _ => self.is_zstd && driver < OLDEST_DRIVER_WITH_ZSTD,
        };
        self.fits(gpu) && !driver.is_some_and(is_too_new)
    }
}

fn is_in_generic(gfx: u32, generic: u32) -> bool {
    match generic {
        0 => true,
        9 => gfx >> 4 == 0x90 && ![0x908, 0x90a].contains(&gfx),
        0x94 => gfx >> 4 == 0x94 || gfx == 0x950,
        _ => gfx >> 4 == generic || gfx >> 8 == generic,
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.form == Form::Amd {
            return write!(
                f,
                "gfx{:x}{}",
                self.arch,
                if self.suffix == ArchSuffix::Family {
                    "-generic"
                } else {
                    ""
                }
            );
        }
        let suffix = match self.suffix {
            ArchSuffix::Plain => "",
            ArchSuffix::Specific => "a",
            ArchSuffix::Family => "f",
        };
        write!(f, "sm_{}{suffix}", self.arch)
    }
}

/// The code seen in one library so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub code: BTreeSet<Code>,
    /// What is, or may be, input of the device linker. That can list code which the linked result lacks.
    pub unlinked: BTreeSet<Code>,
    /// Whether the whole library was seen. Only then does absence mean anything.
    pub is_complete: bool,
    /// Whether samples from all over it showed the same code, so that the rest hardly has any other.
    pub is_uniform: bool,
}

/// How sure it must be that a library lacks code for a GPU. Proof takes all of its bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Certainty {
    Likely,
    Proven,
}

impl Coverage {
    pub fn serves(&self, gpu: Gpu, driver: Option<Driver>) -> bool {
        self.code.iter().any(|code| code.runs_on(gpu, driver))
    }

    /// Why nothing here serves.
    pub fn unusable_on(&self, gpu: Gpu, driver: Option<Driver>) -> Unusable {
        let is_too_new = |isa| {
            driver
                .and_then(Driver::newest_ptx)
                .is_some_and(|newest| isa > newest)
        };
        match self
            .code
            .iter()
            .rfind(|code| code.fits(gpu) && driver.is_some())
            .map(|code| code.form)
        {
            Some(Form::Ptx { isa }) if is_too_new(isa) => Unusable::NewerPtx {
                isa: format!("{}.{}", isa.0, isa.1),
            },
            Some(_) => Unusable::NewerCompression,
            None => Unusable::OtherGpus {
                cubins: self.architectures(Form::is_compiled),
                ptx: self.architectures(|form| !form.is_compiled()),
            },
        }
    }

    /// The distinct architectures of the code that `is_wanted` picks, in order.
    pub fn architectures(&self, is_wanted: impl Fn(Form) -> bool) -> Vec<String> {
        let mut wanted: Vec<&Code> = self
            .code
            .iter()
            .filter(|code| is_wanted(code.form))
            .collect();
        wanted.sort_by_key(|code| (code.arch, code.suffix));
        let mut names: Vec<String> = wanted.iter().map(ToString::to_string).collect();
        names.dedup();
        names
    }
}

/// What a library has in place of code that a GPU can run.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Unusable {
    NewerPtx {
        isa: String,
    },
    NewerCompression,
    OtherGpus {
        cubins: Vec<String>,
        ptx: Vec<String>,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn which_gpus_run_which_code() {
        let served = |form, arch, suffix| {
            [75, 80, 86, 90, 100, 103, 120]
                .into_iter()
                .filter(|gpu| {
                    Code {
                        form,
                        arch,
                        suffix,
                        is_zstd: false,
                    }
                    .fits(Gpu::Nvidia(*gpu))
                })
                .collect::<Vec<_>>()
        };
        let ptx = Form::Ptx { isa: (8, 7) };
        assert_eq!(served(Form::Cubin, 80, ArchSuffix::Plain), [80, 86]);
        assert_eq!(served(Form::Cubin, 100, ArchSuffix::Specific), [100]);
        assert_eq!(served(Form::Cubin, 100, ArchSuffix::Family), [100, 103]);
        assert_eq!(served(ptx, 90, ArchSuffix::Plain), [90, 100, 103, 120]);
        assert_eq!(served(ptx, 90, ArchSuffix::Specific), [90]);
        assert_eq!(served(ptx, 100, ArchSuffix::Family), [100, 103]);
    }

    #[test]
    fn the_driver_limits_ptx_and_compression() {
        let ptx = Code {
            form: Form::Ptx { isa: (8, 7) },
            arch: 80,
            suffix: ArchSuffix::Plain,
            is_zstd: false,
        };
        assert!(
            ptx.runs_on(Gpu::Nvidia(90), Some(Driver(570)))
                && !ptx.runs_on(Gpu::Nvidia(90), Some(Driver(565)))
        );
        let packed = Code {
            form: Form::Cubin,
            is_zstd: true,
            ..ptx
        };
        assert!(
            packed.runs_on(Gpu::Nvidia(80), Some(Driver(550)))
                && !packed.runs_on(Gpu::Nvidia(80), Some(Driver(535)))
        );
    }
}
