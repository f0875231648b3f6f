//! The solver against brute force, on generated indexes.

use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::link::Context;
use crate::model::device::Coverage;
use crate::model::facts::{Exports, Import, InstalledFile, Library, LibraryFile, WheelFacts};
use crate::model::index_file::IndexFile;
use crate::model::knowledge::projects;
use crate::model::release::{Listing, MetadataOutcome};

const NAMES: [&str; 6] = ["app", "kernels", "vision", "helper", "torch", "nvidia-nccl-cu12"];
const RELEASES: usize = 3;
const TORCH_SYMBOLS: [&str; 3] = ["torch_a", "torch_b", "torch_c"];

struct Release {
    candidate: Arc<Candidate>,
    metadata: Arc<Metadata>,
    analysis: Arc<Analysis>,
}

struct World(HashMap<PackageName, Vec<Release>>);

impl World {
    fn release(&self, candidate: &Candidate) -> &Release {
        self.0[&candidate.name].iter().find(|release| release.candidate.version == candidate.version).unwrap()
    }
}

impl Catalog for World {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        let candidates = self.0.get(name).into_iter().flatten().map(|release| release.candidate.clone()).collect();
        Ok(Arc::new(Listing { candidates, ..Listing::default() }))
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        Ok(Ok(self.release(candidate).metadata.clone()))
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        Ok(self.release(candidate).analysis.clone())
    }

    fn coverage(&self, _: &Candidate, _: &str) -> Result<Coverage> {
        Ok(Coverage::default())
    }
}

fn library(path: &str, needed: &[&str], imports: &[&str], exports: &[&str]) -> LibraryFile {
    let exports: Vec<_> = exports.iter().map(|name| (name.as_bytes(), 1)).collect();
    let import = |name: &&str| Import { name: (*name).to_owned(), version: None, is_weak: false };
    let library = Library {
        machine: if cfg!(target_arch = "aarch64") { object::elf::EM_AARCH64.0 } else { object::elf::EM_X86_64.0 },
        needed: needed.iter().map(|soname| (*soname).to_owned()).collect(),
        imports: imports.iter().map(import).collect(),
        exports: Exports::new(&exports, Vec::new()),
        ..Library::default()
    };
    LibraryFile { path: path.to_owned(), library: Arc::new(library) }
}

fn some<'a>(random: &mut Rng, all: &[&'a str], chance: f32) -> Vec<&'a str> {
    all.iter().copied().filter(|_| random.f32() < chance).collect()
}

fn libraries(random: &mut Rng, name: &str) -> Vec<LibraryFile> {
    let extension = |random: &mut Rng, file: &str| {
        let mut imports = some(random, &TORCH_SYMBOLS, 0.4);
        let mut needed = some(random, &["libc10.so"], 0.8);
        for (soname, symbol) in [("libnccl.so.2", "ncclNew"), ("libhelper.so", "help")] {
            if random.f32() < 0.25 {
                needed.push(soname);
                imports.push(symbol);
            }
        }
        library(&format!("{name}/{file}"), &needed, &imports, &[])
    };
    match name {
        "torch" => {
            let file = if random.f32() < 0.9 { "torch/lib/libc10.so" } else { "torch/lib/libtorch.so" };
            vec![library(file, &[], &[], &some(random, &TORCH_SYMBOLS, 0.6))]
        }
        "helper" => vec![library("helper/libhelper.so", &[], &[], &some(random, &["help", "torch_a"], 0.5))],
        "nvidia-nccl-cu12" => vec![library("nvidia/libnccl.so.2", &[], &[], &some(random, &["ncclNew"], 0.5))],
        "app" => Vec::new(),
        _ => match random.u8(..8) {
            0 => vec![extension(random, "ops_torch28.abi3.so"), extension(random, "ops_torch29.abi3.so")],
            1 => vec![
                library("nvidia/libnccl.so.2", &[], &[], &[]),
                library(&format!("{name}/ops.abi3.so"), &[], &[], &[]),
            ],
            _ => vec![extension(random, "ops.abi3.so")],
        },
    }
}

fn requirement(random: &mut Rng, name: &str) -> Requirement {
    let operator = random.choice(["==", "==", ">=", "<=", "!="]).unwrap();
    let bound = if random.bool() { format!("{operator}{}", random.usize(1..=RELEASES)) } else { String::new() };
    format!("{name}{bound}").parse().unwrap()
}

fn generate(random: &mut Rng, target: &Target) -> World {
    let mut world = World(HashMap::new());
    for (at, project) in NAMES.into_iter().enumerate() {
        let name: PackageName = project.parse().unwrap();
        for number in 1..=RELEASES {
            let (name, version) = (name.clone(), Version::new([number as u64]));
            let requires = some(random, &NAMES[at + 1..], 0.35).iter().map(|name| requirement(random, name)).collect();
            let libraries = libraries(random, project);
            let installed = |file: &LibraryFile| InstalledFile { path: file.path.clone(), crc32: random.u32(..3) };
            let mut files: Vec<_> = libraries.iter().map(installed).collect();
            files.sort_by(|a, b| a.path.cmp(&b.path));
            let facts = Arc::new(WheelFacts { files, libraries, ..WheelFacts::default() });
            let file = IndexFile { filename: format!("{name}-{version}.whl"), ..IndexFile::default() };
            world.0.entry(name.clone()).or_default().push(Release {
                analysis: Arc::new(Analysis::new(facts, &name, &version, target, &[])),
                candidate: Arc::new(Candidate {
                    name: name.clone(),
                    version: version.clone(),
                    index: String::new(),
                    file,
                }),
                metadata: Arc::new(Metadata { name, version, requires, requires_python: None, extras: Vec::new() }),
            });
        }
    }
    world
}

/// The link check's outcome, if the metadata holds and nothing fails.
fn check(stack: &[&Release], request: &Request) -> Option<Outcome> {
    let holds = |wanted: &Requirement| {
        stack.iter().any(|Release { candidate, .. }| {
            candidate.name == wanted.name && wanted.specifier.contains(&candidate.version)
        })
    };
    if !request.requirements.iter().chain(stack.iter().flat_map(|release| &release.metadata.requires)).all(holds) {
        return None;
    }
    let packages = stack.iter().map(|Release { candidate, metadata, analysis }| link::Package {
        name: &candidate.name,
        version: &candidate.version,
        analysis: Some(analysis),
        requires: &metadata.requires,
    });
    let context = Context { target: &request.target, cuda_major: Some(12), machine: None };
    Some(link::check(&packages.collect::<Vec<_>>(), context)).filter(|outcome| outcome.failures().next().is_none())
}

/// The part of `stack` that the request leads to, through declared and inferred dependencies.
fn reached<'a>(stack: &[&'a Release], request: &Request, outcome: &Outcome) -> Vec<&'a Release> {
    let position = |wanted: &Requirement| stack.iter().position(|release| release.candidate.name == wanted.name);
    let mut reached: BTreeSet<usize> = request.requirements.iter().filter_map(position).collect();
    for _ in stack {
        for at in reached.clone() {
            reached.extend(stack[at].metadata.requires.iter().filter_map(position));
            reached.extend(&outcome.packages[at].inferred);
        }
    }
    reached.into_iter().map(|at| stack[at]).collect()
}

/// It passes, and would not without the packages that nothing leads to.
fn is_sound(stack: &[&Release], request: &Request) -> bool {
    let needed = check(stack, request).map(|outcome| reached(stack, request, &outcome));
    needed.is_some_and(|needed| needed.len() == stack.len() || check(&needed, request).is_none())
}

/// A stack that the solver must not miss. It need not seek one that passes only because a symbol is left
/// to the host, a library is dormant, or a release vouches for a package that its others do not use.
fn is_proven(stack: &[&Release], request: &Request) -> bool {
    let libraries = stack.iter().flat_map(|release| &release.analysis.facts.libraries);
    let mut owners =
        libraries.flat_map(|file| &file.library.imports).filter_map(|import| projects().owner_of_symbol(&import.name));
    check(stack, request).is_some_and(|outcome| {
        owners.all(|owner| stack.iter().any(|release| owner.is(release.candidate.name.as_str())))
            && outcome.host_libraries.is_empty()
            && outcome.findings.iter().all(|finding| finding.excuse.is_none())
            && reached(stack, request, &outcome).len() == stack.len()
    })
}

fn brute_force<'a>(world: &'a World, request: &Request) -> Option<Vec<&'a Release>> {
    let mut projects: Vec<_> = world.0.iter().collect();
    projects.sort_by_key(|(name, _)| *name);
    let stack = |code: usize| -> Vec<&Release> {
        let digit = |at: u32| code / (RELEASES + 1).pow(at) % (RELEASES + 1);
        projects.iter().zip(0..).filter_map(|((_, releases), at)| releases.get(digit(at))).collect()
    };
    (0..(RELEASES + 1).pow(NAMES.len() as u32)).map(stack).find(|stack| is_proven(stack, request))
}

#[test]
fn the_solver_finds_a_stack_exactly_when_brute_force_does() {
    let target = Target { cuda: "12".parse().unwrap(), ..Target::for_tests() };
    let seeds = std::env::var("SOLVER_SEEDS").map_or(600, |count| count.parse().unwrap());
    let mut outcomes = [0; 3];
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let world = generate(random, &target);
        let mut request = Request::new(&target, Vec::new());
        request.requirements = some(random, &NAMES, 0.5).iter().map(|name| requirement(random, name)).collect();
        match Solver::new(&world).solve(&request).unwrap() {
            Ok(solution) => {
                let stack: Vec<_> = solution.packages.iter().map(|chosen| world.release(&chosen.candidate)).collect();
                assert!(is_sound(&stack, &request), "seed {seed}: this is no solution:{}", describe(&stack));
                outcomes[0] += 1;
            }
            Err(refusal) => {
                if let Some(missed) = brute_force(&world, &request) {
                    panic!(
                        "seed {seed} missed:{}\nbecause {}",
                        describe(&missed),
                        crate::report::explain(&refusal, &target)
                    );
                }
                outcomes[1 + usize::from(refusal.is_about_binaries())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count > seeds / 50), "each kind of answer must be common: {outcomes:?}");
}

fn describe(stack: &[&Release]) -> String {
    let library = |LibraryFile { path, library }: &LibraryFile| {
        let imports: Vec<_> = library.imports.iter().map(|import| &import.name).collect();
        let exports: Vec<_> = library.exports.containing("").into_iter().map(|export| export.name).collect();
        format!("\n  {path} needs {:?}, imports {imports:?}, exports {exports:?}", library.needed)
    };
    let release = |Release { candidate, metadata, analysis }: &&Release| {
        let libraries: String = analysis.facts.libraries.iter().map(library).collect();
        format!(
            "\n{} requires [{}]{libraries}",
            candidate.file.filename,
            crate::base::text::join(&metadata.requires, ", ")
        )
    };
    stack.iter().map(release).collect()
}
