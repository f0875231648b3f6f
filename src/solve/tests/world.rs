//! Generated indexes, held in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use crate::base::error::Result;
use crate::base::pep::{Metadata, PackageName, Requirement, Version};
use crate::base::text;
use crate::check::Releases;
use crate::model::device::{Certainty, Coverage};
use crate::model::facts::{Exports, Import, InstalledFile, Library, LibraryFile, WheelFacts};
use crate::model::index_file::IndexFile;
use crate::model::release::{Candidate, Listing, MetadataOutcome};
use crate::solve::{Catalog, Request};
use crate::stack::Analysis;

/// Each may require those after it, up to the known providers.
pub const NAMES: [&str; 10] = [
    "app",
    "server",
    "kernels",
    "vision",
    "xfer-cu12",
    "xfer-cu13",
    "helper",
    "helper-libs",
    "torch",
    "nvidia-nccl-cu12",
];
const TORCH_SYMBOLS: [&str; 3] = ["torch_a", "torch_b", "torch_c"];

pub struct Release {
    pub candidate: Arc<Candidate>,
    pub metadata: Arc<Metadata>,
    pub analysis: Arc<Analysis>,
}

#[derive(Default)]
pub struct World(pub BTreeMap<PackageName, Vec<Release>>);

impl World {
    pub fn release(&self, candidate: &Candidate) -> &Release {
        self.0[&candidate.name]
            .iter()
            .find(|release| release.candidate.version == candidate.version)
            .unwrap()
    }

    pub fn publish(
        &mut self,
        request: &Request,
        pin: &str,
        requires: Vec<Requirement>,
        libraries: Vec<LibraryFile>,
        crc32: u32,
    ) {
        let (name, version) = pin.split_once("==").unwrap();
        let (name, version): (PackageName, Version) =
            (name.parse().unwrap(), version.parse().unwrap());
        let mut files: Vec<_> = libraries
            .iter()
            .map(|file| InstalledFile {
                path: file.path.clone(),
                crc32,
            })
            .collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let facts = Arc::new(WheelFacts {
            files,
            libraries,
            ..WheelFacts::default()
        });
        let file = IndexFile {
            filename: format!("{name}-{version}.whl"),
            size: Some(1),
            ..IndexFile::default()
        };
        self.0.entry(name.clone()).or_default().push(Release {
            analysis: Arc::new(Analysis::new(
                facts,
                (&name, &version, &requires),
                &request.target,
                &request.knowledge,
                &[],
            )),
            candidate: Arc::new(Candidate {
                given: None,
                name: name.clone(),
                version: version.clone(),
                index: String::new(),
                file: Arc::new(file),
            }),
            metadata: Arc::new(Metadata {
                extras: vec!["gpu".parse().unwrap()],
                ..Metadata::new(name, version, requires)
            }),
        });
    }

    pub fn generate(random: &mut Rng, request: &Request) -> Self {
        let mut world = Self::default();
        for (at, name) in NAMES.into_iter().enumerate() {
            for version in 1..=if name.starts_with("xfer") { 2 } else { 3 } {
                let (requires, libraries) = (dependencies(random, at), libraries(random, name));
                world.publish(
                    request,
                    &format!("{name}=={version}"),
                    requires,
                    libraries,
                    random.u32(..3),
                );
            }
        }
        for (pin, path) in [
            ("nvidia-cuda-runtime-cu12==12.8", "cu12/libcudart.so.12"),
            ("nvidia-cuda-runtime==13.0", "cu13/libcudart.so.13"),
        ] {
            world.publish(
                request,
                pin,
                Vec::new(),
                vec![library(path, &[], &[], &[])],
                0,
            );
        }
        world
    }
}

impl Catalog for World {}

impl Releases for World {
    fn listing(&self, name: &PackageName) -> Result<Arc<Listing>> {
        let candidates = self
            .0
            .get(name)
            .into_iter()
            .flatten()
            .map(|release| release.candidate.clone())
            .collect();
        Ok(Arc::new(Listing {
            candidates,
            ..Listing::default()
        }))
    }

    fn metadata(&self, candidate: &Candidate) -> Result<MetadataOutcome> {
        Ok(Ok(self.release(candidate).metadata.clone()))
    }

    fn analysis(&self, candidate: &Candidate) -> Result<Arc<Analysis>> {
        Ok(self.release(candidate).analysis.clone())
    }

    fn coverage(&self, _: &Candidate, _: &str, _: Certainty) -> Result<Coverage> {
        Ok(Coverage::default())
    }
}

pub fn library(path: &str, needed: &[&str], imports: &[&str], exports: &[&str]) -> LibraryFile {
    let exports: Vec<_> = exports.iter().map(|name| (name.as_bytes(), 1)).collect();
    let import = |name: &&str| Import {
        name: (*name).to_owned(),
        version: None,
        is_weak: false,
    };
    let library = Library {
        machine: if cfg!(target_arch = "aarch64") {
            object::elf::EM_AARCH64.0
        } else {
            object::elf::EM_X86_64.0
        },
        soname: Some(text::file_name(path).to_owned()),
        needed: needed.iter().map(|soname| (*soname).to_owned()).collect(),
        imports: imports.iter().map(import).collect(),
        exports: Exports::new(&exports, Vec::new()),
        ..Library::default()
    };
    LibraryFile {
        path: path.to_owned(),
        library: Arc::new(library),
    }
}

pub fn some<'a>(random: &mut Rng, all: &[&'a str], chance: f32) -> Vec<&'a str> {
    all.iter()
        .copied()
        .filter(|_| random.f32() < chance)
        .collect()
}

pub fn requirement(random: &mut Rng, name: &str, marker: &str) -> Requirement {
    let extra = if ["app", "server"].contains(&name) && random.bool() {
        "[gpu]"
    } else {
        ""
    };
    let operator = random.choice(["==", "==", ">=", "<=", "!="]).unwrap();
    let bound = if random.bool() {
        format!("{operator}{}", random.usize(1..=2))
    } else {
        String::new()
    };
    format!("{name}{extra}{bound}{marker}").parse().unwrap()
}

fn dependencies(random: &mut Rng, at: usize) -> Vec<Requirement> {
    let marker = |random: &mut Rng| {
        if at < 2 && random.u8(..3) == 0 {
            "; extra == 'gpu'"
        } else {
            ""
        }
    };
    let mut requires = Vec::new();
    for name in &NAMES[at + 1..] {
        if random.f32() < if name.starts_with("helper") { 0.4 } else { 0.2 } {
            let marker = marker(random);
            requires.push(requirement(random, name, marker));
        }
    }
    // Pins that may vouch.
    if at < 2 && random.u8(..3) == 0 {
        requires.retain(|wanted| !["kernels", "torch"].contains(&wanted.name.as_str()));
        requires.extend(["kernels", "torch"].map(|name| {
            format!("{name}=={}{}", random.usize(1..=3), marker(random))
                .parse()
                .unwrap()
        }));
    }
    requires
}

fn extension(random: &mut Rng, path: &str, runtime: &[&str]) -> LibraryFile {
    let mut imports = some(random, &TORCH_SYMBOLS, 0.35);
    let mut needed = [some(random, &["libc10.so"], 0.8), runtime.to_vec()].concat();
    for (soname, symbol, chance) in [
        ("libnccl.so.2", "ncclNew", 0.1),
        ("libhelper.so", "help", 0.35),
        ("libmpi.so.40", "mpi", 0.1),
    ] {
        if random.f32() < chance {
            needed.extend((random.u8(..8) > 0).then_some(soname));
            imports.push(symbol);
        }
    }
    library(path, &needed, &imports, &[])
}

fn libraries(random: &mut Rng, name: &str) -> Vec<LibraryFile> {
    let runtime = |random: &mut Rng| {
        some(random, &["libcudart.so.12", "libcudart.so.13"], 0.2)
            .into_iter()
            .take(1)
            .collect::<Vec<_>>()
    };
    let helper = |random: &mut Rng, file: &str, needed: &[&str]| {
        library(
            &format!("{name}/{file}"),
            needed,
            &some(random, &["torch_b"], 0.1),
            &some(random, &["help", "help", "torch_a"], 0.35),
        )
    };
    let in_wheel = |file: &str| format!("{name}/{file}");
    match (name, random.u8(..10)) {
        ("app" | "server", _) | ("helper" | "helper-libs", 0) => Vec::new(),
        ("torch", form) => {
            let (file, needed) = (
                if form == 0 {
                    "libtorch.so"
                } else {
                    "libc10.so"
                },
                runtime(random),
            );
            let needed = [needed, some(random, &["libpool.so"], 0.3)].concat();
            vec![
                library("torch/_C.abi3.so", &[file], &[], &[]),
                library(
                    &format!("torch/lib/{file}"),
                    &needed,
                    &[],
                    &some(random, &TORCH_SYMBOLS, 0.6),
                ),
                library(
                    "torch/lib/libpool.so",
                    &[],
                    &[],
                    &some(random, &["pool"], 0.5),
                ),
                library(
                    "torch/lib/libtest.so",
                    &[],
                    &[],
                    &some(random, &TORCH_SYMBOLS, 0.2),
                ),
            ]
        }
        ("nvidia-nccl-cu12", _) => vec![library(
            "nvidia/libnccl.so.2",
            &[],
            &[],
            &some(random, &["ncclNew"], 0.5),
        )],
        ("helper", 1..=3) => vec![helper(random, "libhelper.so", &["libhelper_core.so"])],
        ("helper-libs", 1..=6) => vec![helper(random, "libhelper_core.so", &[])],
        ("helper" | "helper-libs", _) => vec![helper(random, "libhelper.so", &[])],
        ("xfer-cu12", _) => vec![extension(
            random,
            &in_wheel("ops.abi3.so"),
            &["libcudart.so.12"],
        )],
        ("xfer-cu13", _) => vec![extension(
            random,
            &in_wheel("ops.abi3.so"),
            &["libcudart.so.13"],
        )],
        (_, 0) => ["ops_torch28.abi3.so", "ops_torch29.abi3.so"]
            .map(|file| extension(random, &in_wheel(file), &[]))
            .into(),
        (_, 1) => vec![
            extension(
                random,
                &in_wheel("ops_cuda12.abi3.so"),
                &["libcudart.so.12"],
            ),
            extension(
                random,
                &in_wheel("ops_cuda13.abi3.so"),
                &["libcudart.so.13"],
            ),
        ],
        (_, 2) => vec![
            extension(random, &in_wheel("ops_cpu.abi3.so"), &[]),
            extension(random, &in_wheel("ops_cuda.abi3.so"), &["libcudart.so.12"]),
        ],
        (_, 3) => vec![
            library("nvidia/libnccl.so.2", &[], &[], &[]),
            library(&in_wheel("ops.abi3.so"), &[], &[], &[]),
        ],
        (_, 4) => vec![
            library(
                &in_wheel("ops.abi3.so"),
                &["libc10.so", "libpool.so"],
                &["pool"],
                &[],
            ),
            library(
                &in_wheel("libpool.so"),
                &[],
                &[],
                &some(random, &["pool"], 0.5),
            ),
        ],
        _ => {
            let runtime = runtime(random);
            vec![extension(random, &in_wheel("ops.abi3.so"), &runtime)]
        }
    }
}

pub fn describe(
    Release {
        candidate,
        metadata,
        analysis,
    }: &Release,
) -> String {
    let library = |LibraryFile { path, library }: &LibraryFile| {
        let imports: Vec<_> = library.imports.iter().map(|import| &import.name).collect();
        let exports: Vec<_> = library
            .exports
            .containing("")
            .into_iter()
            .map(|export| export.name)
            .collect();
        format!(
            "\n  {path} needs {:?}, imports {imports:?}, exports {exports:?}",
            library.needed
        )
    };
    let libraries: String = analysis.facts().libraries.iter().map(library).collect();
    format!(
        "\n{} requires [{}]{libraries}",
        candidate.file.filename,
        text::join(&metadata.requires, ", ")
    )
}
