//! The loader against glibc's, on generated graphs of libraries that gcc builds.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use bytes::Bytes;
use fastrand::Rng;

use super::*;
use crate::base::{paths, text};
use crate::extract::elf::{self, Detail, Plain};
use crate::stack::LoaderSettings;
use crate::test_support::library::Library as Source;

const NAMES: [&str; 5] = ["liba.so", "libb.so", "libc1.so", "libd.so", "libe.so"];
const FOLDERS: [&str; 3] = ["one", "two", "three"];
const SYMBOLS: [&str; 4] = ["alpha", "beta", "gamma_ray", "delta"];
/// Compiling is the slow part, so this many graphs draw on one set of libraries.
const GRAPHS_PER_SET: u64 = 50;

/// Opens its arguments in turn, and prints what is then loaded, or the first error.
const OPENER: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *info, size_t size, void *data) { return puts(info->dlpi_name) < 0; }
int main(int count, char **words) {
    for (int at = 1; at < count; at++)
        if (!dlopen(words[at] + 1, RTLD_NOW | (words[at][0] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL)))
            return printf("error %d %s\n", at, dlerror()) < 0;
    return dl_iterate_phdr(show, 0);
}
"#;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LoadResult {
    Loads(Vec<String>),
    /// Each with the number of the call that fails.
    NotFound(usize),
    Unbound(usize),
}

struct Graph {
    files: BTreeMap<String, Arc<Library>>,
    settings: LoaderSettings,
    calls: Vec<(String, Mode)>,
}

impl Files for Graph {
    fn settings(&self) -> &LoaderSettings {
        &self.settings
    }

    fn library_at(&self, path: &str) -> Option<Arc<Library>> {
        self.files.get(path).cloned()
    }

    fn may_have(&self, file_name: &str) -> bool {
        NAMES.contains(&file_name)
    }

    fn program_defines(&self, _: &str) -> bool {
        false
    }

    fn last_resort(&self, _: &str, _: &str) -> Option<String> {
        None
    }
}

fn source(random: &mut Rng, name: &str) -> Source {
    // Gives it version tables, as any real library has. Without them, glibc's verdict varies by release.
    let mut library = Source::new(name)
        .code("extern \"C\" int getpid(); __attribute__((used)) static auto pid = &getpid;");
    let (mut versions, mut wanted) = (BTreeMap::<&str, Vec<&str>>::new(), Vec::new());
    let version = |random: &mut Rng| ["V1", "V1", "V2"][random.usize(..3)];
    for symbol in SYMBOLS {
        match random.u8(..12) {
            0..3 => library = library.defines(symbol),
            3 => library = library.defines_weakly(symbol),
            4 | 5 => versions.entry(version(random)).or_default().push(symbol),
            6 => library = library.imports_weakly(symbol),
            7 | 8 => library = library.imports(symbol),
            _ => continue,
        }
        wanted.extend((random.u8(..3) == 0).then_some(symbol));
    }
    for (version, symbols) in versions {
        library = library.defines_versioned(version, &symbols.join(" "));
    }
    for needed in NAMES.into_iter().filter(|needed| *needed != name) {
        if random.u8(..10) < 3 {
            // An import takes the version that it has in the library that is linked against.
            let stub = Source::new(needed);
            library = library.links(&wanted.pop().map_or(stub.clone(), |symbol| {
                stub.defines_versioned(version(random), symbol)
            }));
        }
    }
    let mut folders = FOLDERS.map(|folder| format!("$ORIGIN/../{folder}"));
    random.shuffle(&mut folders);
    let path = folders[..random.usize(1..=3)].join(":");
    library = match random.u8(..5) {
        0 => library,
        1 | 2 => library.runpath(&path),
        _ => library.rpath(&path),
    };
    // A renamed copy answers to another name than its file has.
    if random.u8(..8) == 0 {
        library.flag(&format!(
            "-Wl,-soname,{}",
            NAMES[random.usize(..NAMES.len())]
        ))
    } else {
        library
    }
}

/// A library's bytes and its facts. Graphs share the facts, as stacks do.
type Build = (Bytes, Arc<Library>);

fn build(source: &Source) -> Build {
    let bytes = Bytes::from(source.build());
    let library = elf::read_library(&mut Plain(&bytes), &source.soname, Detail::Exact);
    (bytes, Arc::new(library.unwrap().unwrap()))
}

fn graph(random: &mut Rng, set: &[Vec<Build>], root: &Path) -> Graph {
    let mut files = BTreeMap::new();
    for folder in FOLDERS {
        std::fs::create_dir(root.join(folder)).unwrap();
        for (name, builds) in NAMES.iter().zip(set) {
            if random.u8(..4) > 0 {
                let (path, (bytes, library)) = (
                    root.join(folder).join(name),
                    &builds[random.usize(..builds.len())],
                );
                std::fs::write(&path, bytes).unwrap();
                files.insert(path.display().to_string(), library.clone());
            }
        }
    }
    let call = |random: &mut Rng| {
        (
            random.choice(files.keys()).unwrap().clone(),
            if random.bool() {
                Mode::Global
            } else {
                Mode::Local
            },
        )
    };
    let calls = (0..random.usize(1..=4)).map(|_| call(random)).collect();
    let library_path = Vec::from_iter(
        random
            .bool()
            .then(|| root.join(FOLDERS[random.usize(..3)]).display().to_string()),
    );
    Graph {
        files,
        settings: LoaderSettings {
            library_path,
            ..LoaderSettings::default()
        },
        calls,
    }
}

fn on_paper(graph: &Graph, earlier: &Bindings) -> LoadResult {
    let mut process = Process::default();
    for ((path, mode), number) in graph.calls.iter().zip(1..) {
        let opened = process.open(graph, path, *mode).unwrap();
        let new = || opened.scope.iter().copied().filter(|id| opened.is_new(*id));
        if new()
            .flat_map(|id| process.needs(id))
            .any(|(name, found)| NAMES.contains(&name) && found.object().is_none())
        {
            return LoadResult::NotFound(number);
        }
        if new()
            .flat_map(|id| process.unbound(graph, &opened, id, earlier))
            .next()
            .is_some()
        {
            return LoadResult::Unbound(number);
        }
    }
    LoadResult::Loads(
        process
            .objects
            .iter()
            .map(|object| object.path.clone())
            .collect(),
    )
}

fn for_real(graph: &Graph, opener: &Path) -> (LoadResult, String) {
    let calls = graph
        .calls
        .iter()
        .map(|(path, mode)| format!("{}{path}", if *mode == Mode::Global { 'g' } else { 'l' }));
    let library_path = graph
        .settings
        .library_path
        .iter()
        .map(|folder| ("LD_LIBRARY_PATH", folder));
    let output = Command::new(opener)
        .args(calls)
        .env_clear()
        .envs(library_path)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let said = String::from_utf8(output.stdout).unwrap();
    let result = match said
        .strip_prefix("error ")
        .map(|error| text::numbers(error)[0] as usize)
    {
        Some(number) if said.contains("cannot open shared object file") => {
            LoadResult::NotFound(number)
        }
        Some(number) => LoadResult::Unbound(number),
        None => LoadResult::Loads(
            said.lines()
                .map(paths::normalize)
                .filter(|path| graph.files.contains_key(path))
                .collect(),
        ),
    };
    (result, said)
}

#[test]
fn generated_graphs_load_as_glibc_loads_them() {
    let graphs: u64 = std::env::var("LOADER_GRAPHS").map_or(200, |count| count.parse().unwrap());
    let work = tempfile::tempdir().unwrap();
    std::fs::write(work.path().join("opener.c"), OPENER).unwrap();
    assert!(
        Command::new("gcc")
            .current_dir(&work)
            .args(["opener.c", "-o", "opener", "-ldl"])
            .status()
            .unwrap()
            .success()
    );
    let (mut set, mut seen) = (Vec::new(), BTreeMap::<&str, u64>::new());
    let earlier = Bindings::default();
    for seed in 0..graphs {
        let (random, root) = (
            &mut Rng::with_seed(seed),
            tempfile::tempdir_in(&work).unwrap(),
        );
        if seed % GRAPHS_PER_SET == 0 {
            set = NAMES
                .iter()
                .map(|name| (0..6).map(|_| build(&source(random, name))).collect())
                .collect();
        }
        let graph = graph(random, &set, root.path());
        let (real, said) = for_real(&graph, &work.path().join("opener"));
        assert_eq!(on_paper(&graph, &earlier), real, "seed {seed}: {said}");
        for kind in ["ld-linux", "cannot open", "undefined symbol", "version `"] {
            *seen.entry(kind).or_default() += u64::from(said.contains(kind));
        }
    }
    println!("{seen:?}");
    assert!(
        seen.values().all(|count| *count > graphs / 100),
        "each result must be common: {seen:?}"
    );
}
