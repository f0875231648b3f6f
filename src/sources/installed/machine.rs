//! What this machine's loader would find outside the environment's wheels.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::environment::Environment;
use super::libraries::read_library;
use crate::base::error::Result;
use crate::link::{Analysis, Machine, Package, normalize, search_folders};
use crate::model::facts::{Library, LibraryFile, WheelFacts};
use crate::model::target::Arch;
use crate::sources::host;

pub fn inspect(environment: &Environment, packages: &[Package<'_>], arch: Arch) -> Result<Machine> {
    let site_packages = normalize(&environment.site_packages.to_string_lossy());
    let library_path: Vec<String> = host::library_path().iter().filter_map(|folder| absolute(folder)).collect();
    let cached = parse_cache(&std::fs::read("/etc/ld.so.cache").unwrap_or_default());
    let triple = format!("{}-linux-gnu", arch.name());
    let default_folders = [
        format!("/lib/{triple}"),
        format!("/usr/lib/{triple}"),
        "/lib64".into(),
        "/usr/lib64".into(),
        "/lib".into(),
        "/usr/lib".into(),
    ];
    // conda's interpreter has an RPATH to this folder, which serves all that it loads.
    let conda_folder = environment.is_conda().then(|| normalize(&environment.prefix.join("lib").to_string_lossy()));

    let in_wheels = packages.iter().filter_map(|package| package.analysis).flat_map(|wheel| &wheel.facts.libraries);
    let mut open: Vec<(String, Arc<Library>)> =
        in_wheels.map(|file| (normalize(&format!("{site_packages}/{}", file.path)), file.library.clone())).collect();
    let installed: HashSet<String> = open.iter().map(|(path, _)| path.clone()).collect();
    let (mut found, mut system) = (BTreeMap::<String, Option<Arc<Library>>>::new(), HashMap::new());
    let mut preloaded = Vec::new();
    for path in std::env::var("LD_PRELOAD").unwrap_or_default().split([':', ' ']).filter(|path| path.contains('/')) {
        let Some(path) = absolute(Path::new(path)) else { continue };
        let Ok(Some(library)) = read_library(Path::new(&path)).map(|library| library.map(Arc::new)) else { continue };
        preloaded.push(path.clone());
        if !installed.contains(&path) {
            found.insert(path.clone(), Some(library.clone()));
            open.push((path, library));
        }
    }
    while let Some((origin, library)) = open.pop() {
        // Whether `path` is a library for this CPU. A new one's own needs are followed in turn.
        let mut loads = |path: &String| {
            let read = || {
                Path::new(path)
                    .is_file()
                    .then(|| read_library(Path::new(path)).ok()?)
                    .flatten()
                    .filter(|library| Arch::from_elf_machine(library.machine) == Some(arch))
            };
            installed.contains(path)
                || found
                    .entry(path.clone())
                    .or_insert_with(|| {
                        read().map(Arc::new).inspect(|library| open.push((path.clone(), library.clone())))
                    })
                    .is_some()
        };
        let own_folders = search_folders(library.rpath.iter().chain(&library.runpath), &origin);
        for soname in &library.needed {
            let within = |folder: &String| format!("{folder}/{soname}");
            let mut by_path: Vec<String> = own_folders.iter().chain(&library_path).map(within).collect();
            by_path.extend(search_folders([soname], &origin));
            by_path.retain(&mut loads);
            if !system.contains_key(soname) {
                let mut candidates = conda_folder
                    .iter()
                    .map(within)
                    .chain(cached.get(soname).into_iter().flatten().map(|path| normalize(path)))
                    .chain(default_folders.iter().map(within));
                system.extend(candidates.find(&mut loads).map(|path| (soname.clone(), path)));
            }
        }
    }
    let libraries =
        found.into_iter().filter_map(|(path, library)| Some(LibraryFile { path, library: library? })).collect();
    Ok(Machine {
        site_packages,
        preloaded,
        library_path,
        system,
        libraries: Analysis::of_host(Arc::new(WheelFacts { libraries, ..WheelFacts::default() })),
    })
}

fn absolute(path: &Path) -> Option<String> {
    Some(normalize(&path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?.to_string_lossy()))
}

/// The paths that `ld.so.cache` lists for each soname, in its order.
fn parse_cache(file: &[u8]) -> HashMap<String, Vec<String>> {
    const HEADER_BYTES: usize = 48;
    const ENTRY_BYTES: usize = 24;
    // Older systems put a table in the previous format first.
    let cache = memchr::memmem::find(file, b"glibc-ld.so.cache1.1").map_or(&[][..], |start| &file[start..]);
    let word = |at: usize| Some(u32::from_ne_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at: usize| {
        Some(std::ffi::CStr::from_bytes_until_nul(cache.get(word(at)?..)?).ok()?.to_string_lossy().into_owned())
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
        let printed = crate::sources::host::output_of(std::process::Command::new("/sbin/ldconfig").arg("-p")).unwrap();
        let parsed = parse_cache(&std::fs::read("/etc/ld.so.cache").unwrap());
        let listed: Vec<_> = printed
            .lines()
            .filter_map(|line| Some((line.split_whitespace().next()?, line.split_once(" => ")?.1)))
            .collect();
        assert_eq!(parsed.values().map(Vec::len).sum::<usize>(), listed.len());
        assert!(listed.iter().all(|(soname, path)| parsed[*soname].iter().any(|known| known == path)));
    }
}
