//! What this machine's loader would find outside the environment's wheels.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::environment::Environment;
use super::libraries::read_library;
use crate::base::paths::normalize;
use crate::base::sync::Memo;
use crate::base::text;
use crate::model::facts::Library;
use crate::model::target::Arch;
use crate::sources::host;
use crate::stack::{Host, LoaderSettings};

pub struct Machine {
    settings: LoaderSettings,
    arch: Arch,
    cached: HashMap<String, Vec<String>>,
    libraries: Memo<String, Option<Arc<Library>>>,
}

impl Machine {
    pub fn new(environment: &Environment, arch: Arch) -> Self {
        // conda's interpreter has an RPATH to this folder, which serves all that it loads.
        let program_rpath =
            Vec::from_iter(environment.is_conda().then(|| conda_folder(environment)));
        Self::around(&environment.site_packages, program_rpath, arch)
    }

    /// For an environment that need not be there yet.
    pub fn around(site_packages: &Path, program_rpath: Vec<String>, arch: Arch) -> Self {
        let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
        let mut machine = Self {
            settings: LoaderSettings {
                site_packages: normalize(&site_packages.to_string_lossy()),
                program_rpath,
                library_path: host::library_path()
                    .iter()
                    .filter_map(|folder| absolute(folder))
                    .collect(),
                hwcaps: host::hwcaps(),
                preloaded: Vec::new(),
            },
            arch,
            cached: parse_cache(&std::fs::read("/etc/ld.so.cache").unwrap_or_default()),
            libraries: Memo::default(),
        };
        let place = |name: &str| {
            if name.contains('/') {
                absolute(Path::new(name))
            } else {
                machine.system_path(name)
            }
        };
        machine.settings.preloaded = preloaded
            .split([':', ' '])
            .filter(|name| !name.is_empty())
            .filter_map(place)
            .collect();
        machine
    }

    /// Where the loader would find a library for one that has no search path of its own.
    pub fn find(&self, soname: &str) -> Option<String> {
        let mut on_path = self
            .settings
            .library_path
            .iter()
            .map(|folder| format!("{folder}/{soname}"));
        on_path
            .find(|path| Path::new(path).exists())
            .or_else(|| self.system_path(soname))
    }

    /// The names that the loader would find with no search path of a library's own.
    pub fn sonames(&self) -> impl Iterator<Item = String> {
        let on_path = self
            .settings
            .library_path
            .iter()
            .flat_map(|folder| crate::sources::files::children(Path::new(folder)));
        on_path
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .chain(self.cached.keys().cloned())
    }
}

fn conda_folder(environment: &Environment) -> String {
    normalize(&environment.prefix.join("lib").to_string_lossy())
}

impl Host for Machine {
    fn settings(&self) -> &LoaderSettings {
        &self.settings
    }

    fn library_at(&self, path: &str) -> Option<Arc<Library>> {
        self.libraries.get(&path.to_owned(), || {
            let library = read_library(Path::new(path)).ok()??;
            (Arch::from_elf_machine(library.machine) == Some(self.arch)).then(|| Arc::new(library))
        })
    }

    fn system_path(&self, soname: &str) -> Option<String> {
        let triple = format!("{}-linux-gnu", self.arch.name());
        let defaults = [
            &format!("/lib/{triple}"),
            &format!("/usr/lib/{triple}"),
            "/lib64",
            "/usr/lib64",
            "/lib",
            "/usr/lib",
        ];
        let within = |folder: &str| self.settings.places_in(folder, soname);
        // What the interpreter has loaded from its own folder serves a library with a RUNPATH too.
        let own = self
            .settings
            .program_rpath
            .iter()
            .flat_map(|folder| within(folder));
        let rank = |path: &String| match path.split_once("/glibc-hwcaps/") {
            Some((_, rest)) => self
                .settings
                .hwcaps
                .iter()
                .position(|level| level == text::folder(rest)),
            None => Some(usize::MAX),
        };
        let mut cached: Vec<_> = self
            .cached
            .get(soname)
            .into_iter()
            .flatten()
            .filter_map(|path| Some((rank(path)?, normalize(path))))
            .collect();
        cached.sort_by_key(|(rank, _)| *rank);
        own.chain(cached.into_iter().map(|(_, path)| path))
            .chain(defaults.into_iter().flat_map(within))
            .find(|path| self.library_at(path).is_some())
    }

    /// A file of that name which cannot be read here may yet be one that the loader takes.
    fn is_known_to_lack(&self, soname: &str) -> bool {
        let on_path = self
            .settings
            .library_path
            .iter()
            .map(|folder| Path::new(folder).join(soname));
        let in_cache = self
            .cached
            .get(soname)
            .into_iter()
            .flatten()
            .map(PathBuf::from);
        !on_path
            .chain(in_cache)
            .any(|path| path.is_file() && read_library(&path).is_err())
    }

    fn may_have_on_a_path(&self, _: &str) -> bool {
        true
    }
}

fn absolute(path: &Path) -> Option<String> {
    Some(normalize(
        &path
            .canonicalize()
            .or_else(|_| std::path::absolute(path))
            .ok()?
            .to_string_lossy(),
    ))
}

/// The paths that `ld.so.cache` lists for each soname, in its order.
fn parse_cache(file: &[u8]) -> HashMap<String, Vec<String>> {
    const HEADER_BYTES: usize = 48;
    const ENTRY_BYTES: usize = 24;
    // Older systems put a table in the previous format first.
    let cache =
        memchr::memmem::find(file, b"glibc-ld.so.cache1.1").map_or(&[][..], |start| &file[start..]);
    let word = |at: usize| Some(u32::from_ne_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at: usize| {
        Some(
            std::ffi::CStr::from_bytes_until_nul(cache.get(word(at)?..)?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    let mut paths: HashMap<String, Vec<String>> = HashMap::new();
    for (soname, path) in (0..word(20).unwrap_or(0))
        .map(|index| HEADER_BYTES + index * ENTRY_BYTES)
        .map_while(|entry| text(entry + 4).zip(text(entry + 8)))
    {
        paths.entry(soname).or_default().push(path);
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_reads_as_ldconfig_prints_it() {
        let printed =
            crate::sources::host::output_of(std::process::Command::new("/sbin/ldconfig").arg("-p"))
                .unwrap();
        let parsed = parse_cache(&std::fs::read("/etc/ld.so.cache").unwrap());
        let listed: Vec<_> = printed
            .lines()
            .filter_map(|line| Some((line.split_whitespace().next()?, line.split_once(" => ")?.1)))
            .collect();
        assert_eq!(parsed.values().map(Vec::len).sum::<usize>(), listed.len());
        assert!(
            listed
                .iter()
                .all(|(soname, path)| parsed[*soname].iter().any(|known| known == path))
        );
    }
}
