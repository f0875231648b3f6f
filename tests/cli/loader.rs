//! The link check against the real `dlopen`, on generated libraries.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::fixtures::extension;
use crate::support::{Index, Library, Project, Wheel};

const SYMBOLS: [&str; 4] = ["alpha", "beta", "gamma_ray", "delta"];

/// A library that gives each of `symbols` a random form. With `whole`, none is left out or hidden.
fn provider(random: &mut Rng, soname: &str, symbols: &[&str], whole: bool) -> Library {
    let mut library = Library::new(soname);
    let is_versioned = random.bool();
    let mut by_version = [Vec::new(), Vec::new()];
    for symbol in symbols {
        library = match random.u8(if whole { 2..12 } else { 0..12 }) {
            0 => library,
            1 => library.code(&format!(
                "extern \"C\" __attribute__((visibility(\"hidden\"))) void {symbol}() {{}}"
            )),
            2 => library.code(&format!(
                "extern \"C\" __attribute__((weak)) void {symbol}() {{}}"
            )),
            form if is_versioned => {
                by_version[usize::from(form == 3)].push(*symbol);
                library
            }
            _ => library.defines(symbol),
        };
    }
    for (version, names) in ["V1", "V2"]
        .into_iter()
        .zip(by_version)
        .filter(|(_, names)| !names.is_empty())
    {
        library = library.defines_versioned(version, &names.join(" "));
    }
    // Gives it version tables, as any real library has. Without them, glibc's verdict varies by release.
    let library = library.code("#include <unistd.h>\nint process() { return getpid(); }");
    library.flag(
        random
            .choice([
                "-Wl,--hash-style=gnu",
                "-Wl,--hash-style=sysv",
                "-Wl,--hash-style=both",
            ])
            .unwrap(),
    )
}

/// A module that was linked against one release of two libraries, and another release of them.
fn generate(seed: u64) -> [Wheel; 2] {
    let random = &mut Rng::with_seed(seed);
    let split = random.usize(1..SYMBOLS.len());
    let release = |random: &mut Rng, whole| {
        let inner = provider(random, "libinner.so", &SYMBOLS[split..], whole);
        let outer = provider(random, "libouter.so", &SYMBOLS[..split], whole)
            .links(&inner)
            .runpath("$ORIGIN");
        (outer, inner)
    };
    let (built_against, installed) = (release(random, true), release(random, false));
    let user = extension("user", "1", |mut module| {
        module = module
            .links(&built_against.0)
            .runpath("$ORIGIN/../base/lib");
        if random.bool() {
            module = module.links(&built_against.1);
        }
        SYMBOLS
            .iter()
            .fold(module, |module, symbol| match random.u8(..4) {
                0 => module.imports_weakly(symbol),
                1 => module,
                _ => module.imports(symbol),
            })
    });
    [
        user.requires("base"),
        Wheel::new("base", "1")
            .library("base/lib", &installed.0)
            .library("base/lib", &installed.1),
    ]
}

#[test]
fn lock_and_doctor_agree_with_dlopen() {
    let mut verdicts = BTreeSet::new();
    for seed in 0..60 {
        let wheels = generate(seed);
        let index = Index::new(&wheels);
        let project = Project::new(&index, "user = '*'");
        let loaded = project.install(&wheels).import("user");
        for command in ["lock", "doctor --offline"] {
            let judged = project.run(command);
            assert_eq!(
                judged.code,
                loaded.code,
                "seed {seed}: {command}\n{}{}",
                judged.all(),
                loaded.all()
            );
        }
        verdicts
            .insert(["undefined symbol", "version `"].map(|cause| loaded.stderr.contains(cause)));
    }
    assert_eq!(
        verdicts.len(),
        3,
        "the seeds must cover loading, a missing symbol and a missing version"
    );
}
