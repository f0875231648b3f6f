//! What is known about a wheel's binaries. Facts hold for any target, so they can be cached.

mod exports;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use exports::{Export, Exports, SymbolKey};
use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::model::knowledge::numbered_version;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WheelFacts {
    pub size: u64,
    /// Every file, by its path from `site-packages`, sorted.
    pub files: Vec<InstalledFile>,
    pub libraries: Vec<LibraryFile>,
    /// ELF files that break their format, and how.
    pub unreadable: Vec<(String, String)>,
    /// A sketch costs a fraction of the bytes. Its files and symbols are exact, but a library may seem to need more
    /// than it does. That can rule a release out, and never proves one.
    pub is_sketch: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Depth {
    Sketch,
    Whole,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InstalledFile {
    pub path: String,
    pub crc32: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LibraryFile {
    pub path: String,
    pub library: Arc<Library>,
}

/// What the loader sees of one shared library.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Library {
    /// `e_machine`, or 0 for a 32-bit or big-endian file.
    pub machine: u16,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
    pub version_needs: Vec<VersionNeed>,
    pub imports: Vec<Import>,
    pub exports: Exports,
    pub wants_executable_stack: bool,
    /// Set only where it cost nothing to find out.
    pub lacks_device_code: bool,
    pub hints: Hints,
}

/// What the strings in a small library show.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hints {
    /// Libraries that it may open with `dlopen`.
    pub sonames: Vec<String>,
    pub assertions: Vec<Assertion>,
    /// The modules that it may take C functions from, and what may be the names of those.
    pub cython_modules: Vec<String>,
    pub cython_functions: Vec<String>,
}

/// An assertion that was compiled in from another package's header. Its line tells which release that was.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Assertion {
    pub header: String,
    pub line: u32,
    /// Without spaces.
    pub condition: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct VersionNeed {
    pub file: String,
    pub name: String,
    pub is_weak: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub name: String,
    /// A position in `version_needs`.
    pub version: Option<u16>,
    pub is_weak: bool,
}

impl VersionNeed {
    /// Raises `newest` to the newest of `needs` in each of the series `GLIBC`, `GLIBCXX`, `CXXABI` and `GCC`.
    pub fn keep_newest_of_system(needs: &[Self], newest: &mut BTreeMap<String, String>) {
        for name in needs
            .iter()
            .filter(|need| !need.is_weak)
            .map(|need| numbered_version(&need.name))
        {
            if let Some((series @ ("GLIBC" | "GLIBCXX" | "CXXABI" | "GCC"), number)) =
                name.rsplit_once('_')
                && number.chars().all(|c| c.is_ascii_digit() || c == '.')
                && newest
                    .get(series)
                    .is_none_or(|known| text::numbers(known) < text::numbers(number))
            {
                newest.insert(series.to_owned(), name.to_owned());
            }
        }
    }
}

impl Library {
    pub fn version_of(&self, import: &Import) -> Option<&VersionNeed> {
        self.version_needs.get(usize::from(import.version?))
    }

    pub fn strong_imports(&self) -> impl Iterator<Item = &Import> {
        self.imports.iter().filter(|import| !import.is_weak)
    }
}

impl WheelFacts {
    pub fn defines(&self, symbol: &str, version: Option<&str>) -> bool {
        let key = SymbolKey::new(symbol);
        self.libraries
            .iter()
            .any(|file| file.library.exports.defines(key, version))
    }

    pub fn file(&self, path: &str) -> Option<&InstalledFile> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|at| &self.files[at])
    }

    /// The module that `import` takes for this project, where its files make that plain.
    pub fn main_module(&self, project: &str) -> Option<String> {
        let is_identifier = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut modules: Vec<&str> = self
            .files
            .iter()
            .filter_map(|file| top_level_module(&file.path))
            .filter(is_identifier)
            .collect();
        modules.retain(|module| {
            ![
                "test",
                "tests",
                "docs",
                "examples",
                "benchmarks",
                "scripts",
                "setup",
                "nvidia",
            ]
            .contains(module)
        });
        modules.dedup();
        let project = project.replace('-', "_");
        let named_alike = modules
            .iter()
            .filter(|module| project.contains(&module.to_lowercase()))
            .max_by_key(|module| module.len());
        let size = |module: &&&str| {
            self.files
                .iter()
                .filter(|file| {
                    file.path
                        .strip_prefix(**module)
                        .is_some_and(|rest| rest.starts_with('/'))
                })
                .count()
        };
        let largest = || {
            modules
                .iter()
                .max_by_key(size)
                .filter(|module| modules.len() == 1 || size(module) > 0)
        };
        named_alike
            .or_else(largest)
            .map(|module| (*module).to_owned())
            .or_else(|| self.module_in_namespace(&project))
    }

    /// `google.protobuf`, which shares its top-level folder with other projects.
    fn module_in_namespace(&self, project: &str) -> Option<String> {
        let packages = self
            .files
            .iter()
            .filter_map(|file| file.path.strip_suffix("/__init__.py"));
        let is_named_alike = |path: &&str| {
            !path.starts_with("nvidia/")
                && path.contains('/')
                && project.ends_with(text::file_name(path))
        };
        let is_plain = |path: &&str| {
            path.chars()
                .all(|c| c.is_ascii_alphanumeric() || "_/".contains(c))
        };
        let shallowest = packages
            .clone()
            .map(|path| path.matches('/').count())
            .min()?;
        let mut outermost = packages.filter(|path| path.matches('/').count() == shallowest);
        outermost
            .find(|path| is_named_alike(path) && is_plain(path))
            .map(|path| path.replace('/', "."))
    }
}

pub fn top_level_module(path: &str) -> Option<&str> {
    match path.split_once('/') {
        Some((package, rest)) => {
            (rest.starts_with("__init__.") && !rest.ends_with(".pyi")).then_some(package)
        }
        None => (path.ends_with(".py") || path.ends_with(".abi3.so") || path.contains(".cpython-"))
            .then(|| crate::base::text::stem(path)),
    }
}

pub const NOT_ELF: &str = "it is no ELF library";

/// Whether a file is named as only an extension module is. Other `.so` files may be linker scripts.
pub fn is_module_name(path: &str) -> bool {
    path.ends_with(".abi3.so") || path.contains(".cpython-") && path.ends_with("-linux-gnu.so")
}

/// Whether a file is named like a shared library: `x.so`, `x.so.1.2`.
pub fn is_library_name(path: &str) -> bool {
    let name = text::file_name(path);
    name.ends_with(".so")
        || name
            .rsplit_once(".so.")
            .is_some_and(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()))
}
