//! The tools that compiling a kernel takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The wheel that has nvcc. It begins with CUDA 13: the one for CUDA 12 holds only `ptxas`.
pub const NVCC_WHEEL: &str = "nvidia-cuda-nvcc";
pub const NINJA_WHEEL: &str = "ninja";

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    /// NVIDIA's compiler, with the CUDA runtime's headers and libraries, and a `libcuda.so` to link against.
    Nvcc,
    CCompiler,
    CxxCompiler,
    PythonHeaders,
    Ninja,
}

impl Tool {
    pub const ALL: [Self; 5] = [
        Self::Nvcc,
        Self::CCompiler,
        Self::CxxCompiler,
        Self::PythonHeaders,
        Self::Ninja,
    ];

    /// As a lock spells it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Nvcc => "nvcc",
            Self::CCompiler => "c-compiler",
            Self::CxxCompiler => "cxx-compiler",
            Self::PythonHeaders => "python-headers",
            Self::Ninja => "ninja",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvcc => "nvcc",
            Self::CCompiler => "a C compiler",
            Self::CxxCompiler => "a C++ compiler",
            Self::PythonHeaders => "Python's headers",
            Self::Ninja => "ninja",
        }
    }

    /// The wheel that can bring it, so that the machine need not.
    pub fn wheel(self) -> Option<&'static str> {
        match self {
            Self::Nvcc => Some(NVCC_WHEEL),
            Self::Ninja => Some(NINJA_WHEEL),
            Self::CCompiler | Self::CxxCompiler | Self::PythonHeaders => None,
        }
    }
}
