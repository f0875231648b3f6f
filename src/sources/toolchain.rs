//! The compilers on this machine, looked for where the packages that run them look.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::files;
use super::host::output_of;
use super::settings::{on_path, variable};
use crate::base::text;
use crate::model::target::{CudaVersion, Python};
use crate::model::toolchain::Tool;

/// A folder with nvcc, and with the headers that it needs.
pub struct Toolkit {
    pub home: PathBuf,
    pub release: Option<CudaVersion>,
}

impl Toolkit {
    /// The folder that the user has named. It counts even if it has no nvcc.
    pub fn named() -> Option<PathBuf> {
        let own = variable("STACKLOCK_CUDA_HOME");
        let named = variable("CUDA_HOME").filter(|home| Some(home) != own.as_ref());
        named.or_else(|| variable("CUDA_PATH")).map(PathBuf::from)
    }

    pub fn of_machine() -> Option<Self> {
        let of_program = || Some(on_path("nvcc")?.parent()?.parent()?.to_owned());
        let home = Self::named()
            .or_else(of_program)
            .unwrap_or("/usr/local/cuda".into());
        let nvcc = home.join("bin/nvcc");
        if !nvcc.is_file() {
            return None;
        }
        let about = output_of(Command::new(nvcc).arg("--version")).unwrap_or_default();
        let release = about.split_once("release ").and_then(|(_, rest)| {
            match *text::numbers(rest.split(',').next()?) {
                [major, minor, ..] => Some(CudaVersion { major, minor }),
                _ => None,
            }
        });
        Some(Self { home, release })
    }

    /// The newest major version of gcc that its headers do not refuse.
    pub fn newest_gcc(&self) -> Option<u32> {
        let header = files::read_text(&self.home.join("include/crt/host_config.h")).ok()?;
        let mut lines = header.lines();
        let limit = lines.find_map(|line| line.strip_prefix("#if __GNUC__ > "))?;
        limit.split_whitespace().next()?.parse().ok()
    }
}

/// The major version of the gcc that nvcc would run.
pub fn gcc_for_nvcc() -> Option<u32> {
    let program = variable("NVCC_CCBIN").or_else(|| variable("CC"));
    let program = program.unwrap_or("gcc".to_owned());
    let version = output_of(Command::new(program).arg("-dumpfullversion"))?;
    text::numbers(&version).first().copied()
}

/// `interpreter` is the one that would include Python's headers.
pub fn has(tool: Tool, interpreter: &Path, python: Python) -> bool {
    match tool {
        Tool::Nvcc => Toolkit::of_machine().is_some(),
        Tool::CCompiler => has_program("CC", &["gcc", "clang"]),
        Tool::CxxCompiler => has_program("CXX", &["c++", "g++"]),
        Tool::Ninja => on_path("ninja").is_some(),
        Tool::PythonHeaders => {
            let header = format!("../../include/python{}/Python.h", python.series());
            path_clean::clean(files::real_path(interpreter).join(header)).is_file()
        }
    }
}

fn has_program(named_by: &str, usual: &[&str]) -> bool {
    let is_there =
        |name: &str| on_path(name).is_some() || name.contains('/') && Path::new(name).is_file();
    match variable(named_by) {
        Some(command) => command.split_whitespace().next().is_some_and(is_there),
        None => usual.iter().copied().any(is_there),
    }
}
