//! Which Python project provides a library or a namespace, and what projects need without saying so.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::base::text::{self, matches_prefix_pattern, stem};
use crate::model::tool::Tool;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Projects {
    frameworks: Vec<Framework>,
    cuda_libraries: Vec<CudaLibrary>,
    families: Vec<Vec<String>>,
    pub compiler_parts: Vec<String>,
    pub compiler_headers: Vec<String>,
    kernel_compilers: Vec<KernelCompiler>,
    dlopens: Vec<Dlopen>,
    minor_checkers: BTreeMap<String, String>,
    never_newer: BTreeMap<String, String>,
    preinstalled: BTreeMap<String, String>,
    recorded_flags: BTreeMap<String, String>,
    aliases: BTreeMap<String, String>,
    successors: BTreeMap<String, String>,
    main_libraries: Vec<String>,
    dispensable_libraries: Vec<String>,
}

/// A project that extensions link to, and that loads its own libraries when it is imported.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Framework {
    project: String,
    sonames: Vec<String>,
    #[serde(default)]
    global: Vec<String>,
    namespaces: Vec<String>,
    prefixes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct CudaLibrary {
    project: String,
    stems: Vec<String>,
    #[serde(default)]
    numbered_like_cuda: bool,
    #[serde(default)]
    cuda_by_number: BTreeMap<String, u32>,
    #[serde(default)]
    always_suffixed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Dlopen {
    project: String,
    stand_in: String,
    from: String,
    below: Option<String>,
    sonames: Vec<String>,
}

/// The CUDA releases whose nvcc will do for these capabilities.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompilerRange {
    pub sm: Vec<u32>,
    pub from: [u32; 2],
    pub below: Option<[u32; 2]>,
}

/// Projects that compile kernels on first use.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct KernelCompiler {
    projects: Vec<String>,
    pub needs: Vec<Tool>,
    #[serde(default)]
    prebuilt_in: Vec<String>,
    /// GPUs for which it asks more than that nvcc knows them.
    #[serde(default)]
    pub newer_nvcc: Vec<CompilerRange>,
}

impl KernelCompiler {
    pub fn is_prebuilt_in(&self, project: &str) -> bool {
        let mut patterns = self.prebuilt_in.iter();
        patterns.any(|pattern| matches_prefix_pattern(pattern, project))
    }

    /// The companion to name to someone who has no compiler.
    pub fn alternative(&self) -> Option<&str> {
        Some(self.prebuilt_in.first()?.trim_end_matches('*'))
    }
}

/// The known source of a library or a symbol, by its place in its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Framework(usize),
    Cuda(usize),
}

impl Owner {
    pub fn is_framework(self) -> bool {
        matches!(self, Self::Framework(_))
    }
}

impl Projects {
    /// The owner that a project is.
    pub fn as_owner(&self, project: &str) -> Option<Owner> {
        let base = without_cuda_suffix(project);
        let framework = self
            .frameworks
            .iter()
            .position(|framework| framework.project == project);
        let library = || {
            self.cuda_libraries
                .iter()
                .position(|library| library.project == base)
        };
        framework
            .map(Owner::Framework)
            .or_else(|| library().map(Owner::Cuda))
    }

    /// The project to install under this CUDA major. NVIDIA's wheels begin with CUDA 11.
    pub fn project_of(&self, owner: Owner, cuda_major: Option<u32>) -> Option<String> {
        match (owner, cuda_major) {
            (Owner::Framework(at), _) => Some(self.frameworks[at].project.clone()),
            (Owner::Cuda(at), Some(13..)) if !self.cuda_libraries[at].always_suffixed => {
                Some(self.cuda_libraries[at].project.clone())
            }
            (Owner::Cuda(at), Some(major @ 11..)) => {
                Some(format!("{}-cu{major}", self.cuda_libraries[at].project))
            }
            (Owner::Cuda(_), _) => None,
        }
    }

    pub fn is_framework(&self, project: &str) -> bool {
        self.as_owner(project).is_some_and(Owner::is_framework)
    }

    pub fn is_cuda_library(&self, project: &str) -> bool {
        matches!(self.as_owner(project), Some(Owner::Cuda(_)))
    }

    /// Whether a framework opens this file with `RTLD_GLOBAL` when it is imported.
    pub fn is_opened_globally(&self, file_name: &str) -> bool {
        self.frameworks
            .iter()
            .flat_map(|framework| &framework.global)
            .any(|known| known == file_name)
    }

    pub fn is_cuda_runtime(&self, project: &str) -> bool {
        without_cuda_suffix(project) == "nvidia-cuda-runtime"
    }

    pub fn is_compiler_part(&self, project: &str) -> bool {
        self.compiler_parts.iter().any(|known| known == project)
    }

    /// Whether it is among the wheels that make up a compiler.
    pub fn is_of_toolkit(&self, project: &str) -> bool {
        self.is_compiler_part(project) || self.compiler_headers.iter().any(|it| it == project)
    }

    pub fn kernel_compiler(&self, project: &str) -> Option<&KernelCompiler> {
        self.kernel_compilers.iter().find(|rule| {
            let mut patterns = rule.projects.iter();
            patterns.any(|pattern| matches_prefix_pattern(pattern, project))
        })
    }

    /// Whether a project has builds for GPUs, as well as for the CPU alone.
    pub fn has_gpu_builds(&self, project: &str) -> bool {
        self.frameworks.iter().any(|known| {
            known.project == project && known.sonames.iter().any(|soname| soname.contains("cuda"))
        })
    }

    pub fn is_provider(&self, project: &str) -> bool {
        self.as_owner(project).is_some()
    }

    pub fn owner_of_soname(&self, soname: &str) -> Option<Owner> {
        let ships = |framework: &Framework| framework.sonames.iter().any(|known| known == soname);
        let framework = self.frameworks.iter().position(ships);
        framework
            .map(Owner::Framework)
            .or_else(|| self.cuda_library(soname).map(|(at, _)| Owner::Cuda(at)))
    }

    pub fn owner_of_symbol(&self, symbol: &str) -> Option<Owner> {
        let namespace = outermost_namespace(symbol);
        let has_prefix =
            |prefixes: &[String]| prefixes.iter().any(|prefix| symbol.starts_with(prefix));
        let framework = self.frameworks.iter().position(|framework| {
            has_prefix(&framework.prefixes)
                || framework
                    .namespaces
                    .iter()
                    .any(|known| Some(known.as_str()) == namespace)
        });
        let is_named_after = |stem: &String| {
            let rest = symbol.strip_prefix(stem.trim_start_matches("lib").trim_end_matches('*'));
            rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
        };
        let has_it = |library: &CudaLibrary| library.stems.iter().any(is_named_after);
        let library = || {
            symbol
                .starts_with(['c', 'n'])
                .then(|| self.cuda_libraries.iter().rposition(has_it))?
        };
        framework
            .map(Owner::Framework)
            .or_else(|| library().map(Owner::Cuda))
    }

    /// The CUDA major that a soname belongs to, where its number tells.
    pub fn cuda_major_of(&self, soname: &str) -> Option<u32> {
        let (library, number) = self
            .cuda_library(soname)
            .map(|(at, number)| (&self.cuda_libraries[at], number))?;
        if library.numbered_like_cuda {
            Some(number)
        } else {
            library.cuda_by_number.get(&number.to_string()).copied()
        }
    }

    /// A vendored copy such as `libcudart.e8e8b82a.so.12` is not a CUDA library by this measure.
    fn cuda_library(&self, soname: &str) -> Option<(usize, u32)> {
        let (name, version) = soname.split_once(".so.")?;
        let at = self.cuda_libraries.iter().position(|library| {
            library
                .stems
                .iter()
                .any(|known| matches_prefix_pattern(known, name))
        })?;
        let is_renamed = name.contains(['.', '-'])
            && !self.cuda_libraries[at]
                .stems
                .iter()
                .any(|known| known == name);
        Some((at, *text::numbers(version).first().filter(|_| !is_renamed)?))
    }

    /// The family whose members must all have one public version.
    pub fn family(&self, project: &str) -> Option<usize> {
        self.families.iter().position(|members| {
            members
                .iter()
                .any(|pattern| matches_prefix_pattern(pattern, project))
        })
    }

    /// Libraries that a release opens at run time, each after a function that the library which opens it defines.
    pub fn dlopened_by(&self, project: &str, version: &str) -> Vec<(&str, &str)> {
        let version = text::numbers(version);
        let applies = |need: &&Dlopen| {
            need.project == project
                && version >= text::numbers(&need.from)
                && need
                    .below
                    .as_ref()
                    .is_none_or(|below| version < text::numbers(below))
        };
        self.dlopens
            .iter()
            .filter(applies)
            .flat_map(|need| {
                need.sonames
                    .iter()
                    .map(|soname| (need.stand_in.as_str(), soname.as_str()))
            })
            .collect()
    }

    /// Whether a release refuses to run beside a torch for another CUDA minor.
    pub fn checks_cuda_minor(&self, project: &str, release: &[u64]) -> bool {
        let is_before = |end: &String| {
            release
                .iter()
                .copied()
                .lt(text::numbers(end).into_iter().map(u64::from))
        };
        self.minor_checkers.get(project).is_some_and(is_before)
    }

    /// The project whose version must not be above this one's.
    pub fn never_newer_than(&self, project: &str) -> Option<&str> {
        self.never_newer.get(project).map(String::as_str)
    }

    pub fn preinstalled_with(&self, module: &str) -> Option<&str> {
        self.preinstalled.get(module).map(String::as_str)
    }

    /// The path of the file that tells which GPUs this library was compiled for.
    pub fn record_of_flags(&self, library: &str) -> Option<&str> {
        self.recorded_flags.get(library).map(String::as_str)
    }

    pub fn alias(&self, project: &str) -> Option<&str> {
        self.aliases.get(project).map(String::as_str)
    }

    pub fn successor(&self, project: &str) -> Option<&str> {
        self.successors.get(project).map(String::as_str)
    }

    pub fn is_dispensable(&self, file_name: &str) -> bool {
        self.dispensable_libraries
            .iter()
            .any(|pattern| matches_prefix_pattern(pattern, file_name))
    }

    /// Whether these are one project's builds for two CUDA majors, like `nixl-cu12` and `nixl-cu13`.
    pub fn are_twins(&self, a: &str, b: &str) -> bool {
        a != b
            && self.may_have_twin(a)
            && self.may_have_twin(b)
            && without_cuda_suffix(a) == without_cuda_suffix(b)
    }

    pub fn may_have_twin(&self, project: &str) -> bool {
        without_cuda_suffix(project) != project && !self.is_cuda_library(project)
    }

    pub fn is_main_library(&self, path: &str) -> bool {
        self.main_libraries
            .iter()
            .any(|known| known == stem(text::file_name(path)))
    }
}

fn without_cuda_suffix(project: &str) -> &str {
    let before_number = project.trim_end_matches(|c: char| c.is_ascii_digit());
    before_number
        .strip_suffix("-cu")
        .filter(|_| before_number != project)
        .unwrap_or(project)
}

/// `c10` for a mangled name in `c10::`, be it a function, a vtable, type information or a thunk.
pub fn outermost_namespace(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (special, nested) = rest.split_once('N')?;
    if !special.is_empty() && !special.starts_with(['T', 'G', 'Z'])
        || special.len() > 2 && !special.ends_with('_')
    {
        return None;
    }
    let nested = nested.trim_start_matches(['r', 'V', 'K', 'R', 'O']);
    let digits = nested.find(|c: char| !c.is_ascii_digit())?;
    nested.get(digits..digits.checked_add(nested[..digits].parse().ok()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::knowledge::projects;

    #[test]
    fn namespaces_of_mangled_names() {
        for (symbol, namespace) in [
            ("_ZN3c104cuda9SetDeviceEab", Some("c10")),
            ("_ZNK2at6Tensor4itemEv", Some("at")),
            ("_ZNR5torch7Library4_defEv", Some("torch")),
            ("_ZTVN5torch8autograd4NodeE", Some("torch")),
            ("_ZThn8_N3c103FooD1Ev", Some("c10")),
            ("_Z3fooN3c106TensorE", None),
            ("_ZNSt6vectorIN2at6TensorEE5clearEv", None),
        ] {
            assert_eq!(outermost_namespace(symbol), namespace, "{symbol}");
        }
    }

    #[test]
    fn sonames_name_their_project_and_major() {
        let project = |soname, cuda| {
            projects()
                .owner_of_soname(soname)
                .and_then(|owner| projects().project_of(owner, cuda))
        };
        assert_eq!(
            project("libcudart.so.12", Some(12)).unwrap(),
            "nvidia-cuda-runtime-cu12"
        );
        assert_eq!(
            project("libcudart.so.13", Some(13)).unwrap(),
            "nvidia-cuda-runtime"
        );
        assert_eq!(
            project("libnccl.so.2", Some(13)).unwrap(),
            "nvidia-nccl-cu13"
        );
        assert_eq!(project("libcudart.e8e8b82a.so.12", Some(12)), None);
        assert_eq!(project("libcudnn-463fd6d5.so.9.1.0", Some(12)), None);
        assert_eq!(projects().cuda_major_of("libcufft.so.11"), Some(12));
        assert_eq!(projects().cuda_major_of("libcurand.so.10"), None);
    }
}
