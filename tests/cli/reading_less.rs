//! What is left unread, and that the answer is the same for it.

use std::io::{BufRead, BufReader};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel, tools};

const BULK: usize = 6 << 20;

/// As in torch, `.dynamic` lies far from both ends of the library, which needs another of the wheel's.
fn deep(library: Library) -> Library {
    let behind = r#"asm(".section .behind,\"\",@progbits\n.incbin \"padding\"\n.text");"#;
    library
        .needs("libhelper.so")
        .runpath("$ORIGIN")
        .padded(BULK / 2)
        .code(behind)
}

fn torch_around(version: &str, c10: Library) -> Wheel {
    torch_with(version, &deep(c10)).library("torch/lib", &Library::new("libhelper.so"))
}

#[test]
fn a_torch_that_lacks_a_symbol_is_ruled_out_from_a_fraction_of_its_bytes() {
    let wheels = [
        torch_around("2.9.1", c10(OLD)),
        torch_around("2.10.0", c10(NEW)),
        kernel("0.3.21", OLD),
    ];
    let index = Index::new(&wheels);
    let project = Project::new(&index, PAIR);
    project
        .run("lock")
        .exits(0)
        .says("parameter 4 changed type");
    assert_eq!(project.pins(), "sgl-kernel==0.3.21 torch==2.9.1");
    assert!(index.take_bytes_of("torch-2.10.0") < wheels[1].build().len() / 4);
    project
        .run("lock --upgrade --offline")
        .exits(0)
        .says("parameter 4 changed type");
}

#[test]
fn a_name_that_patchelf_left_behind_is_no_need() {
    let project = Project::empty();
    project.write("lib.so", deep(c10(OLD).needs("libcudart.so.13")).build());
    project
        .shell("patchelf --remove-needed libcudart.so.13 lib.so; grep -q libcudart.so.13 lib.so")
        .exits(0);
    let torch = Wheel::new("torch", "2.9.1")
        .file(
            "torch/lib/libc10_cuda.so",
            std::fs::read(project.path("lib.so")).unwrap(),
        )
        .library("torch/lib", &Library::new("libhelper.so"))
        .loads(
            "",
            &Library::new("_C.abi3.so")
                .needs("libc10_cuda.so")
                .runpath("$ORIGIN/lib"),
        );
    let pins = lock_and_import(
        &[torch, kernel("0.3.21", OLD)],
        "cuda = '12'",
        PAIR,
        "sgl_kernel",
    );
    assert_eq!(pins, "sgl-kernel==0.3.21 torch==2.9.1");
}

fn torch_for(version: &str, arch: u32) -> Wheel {
    let flags = format!("-gencode;arch=compute_{arch},code=sm_{arch}");
    let mut kernels = tools::device_library(&flags.replace(';', " "));
    kernels.extend(Library::new("libbulk.so").padded(BULK).build());
    Wheel::new("torch", version)
        .file("torch/lib/libtorch_cuda.so", kernels)
        .file(
            "torch/include/ATen/cuda/CUDAConfig.h",
            format!("#define NVCC_FLAGS_EXTRA \"{flags}\"\n"),
        )
        .loads(
            "",
            &Library::new("_C.abi3.so")
                .needs("libtorch_cuda.so")
                .runpath("$ORIGIN/lib"),
        )
}

#[test]
fn the_flags_that_torch_records_spare_reading_its_kernels() {
    let wheels = [
        torch_for("2.4.0", 80),
        torch_for("2.5.1", 90),
        torch_for("2.7.0", 120),
    ];
    let index = Index::new(&wheels);
    let project = Project::new(&index, "");
    let refusal = project
        .manifest("gpus = ['RTX 5090']", "torch = '2.5.1'")
        .run("lock")
        .exits(1);
    refusal
        .says("no code for sm_120 (it has sm_90; no PTX)")
        .says("allow torch 2.7.0");
    let log = index.server.take_log();
    let bytes_of = |name: &str| {
        log.iter()
            .filter(|(it, _)| it.path.contains(name))
            .map(|(_, size)| size)
            .sum::<usize>()
    };
    assert!(bytes_of("torch-2.5.1") < BULK / 4);
    assert_eq!(
        bytes_of("torch-2.4.0"),
        0,
        "an older release will not have a newer GPU"
    );
}

/// The first line on stderr that holds `words`, while requests for `path` get no answer.
fn said_while_waiting_for(path: &'static str, packages: &str, words: &str) -> Option<String> {
    let (index, (answer, answered)) = (broken_pair(), mpsc::channel::<()>());
    let answered = Mutex::new(answered);
    index.tamper(move |request, reply| {
        let _ = request.path.contains(path).then(|| {
            answered
                .lock()
                .unwrap()
                .recv_timeout(Duration::from_secs(25))
        });
        reply
    });
    let project = Project::new(&index, packages).env("STACKLOCK_HTTP_RETRIES", "0");
    let mut process = project.stacklock("lock").spawn().unwrap();
    let line = BufReader::new(process.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok)
        .find(|it| it.contains(words));
    let is_waiting = process.try_wait().unwrap().is_none();
    drop(answer);
    process.wait().unwrap();
    line.filter(|_| is_waiting)
}

#[test]
fn a_refusal_is_told_before_its_fix_is_found() {
    let line = said_while_waiting_for(
        "torch-2.9.1",
        "torch = '2.10.0'\nsgl-kernel = '*'",
        "error:",
    );
    assert_eq!(line.as_deref(), Some("error: no versions link together"));
}

#[test]
fn long_work_shows_in_a_log() {
    assert!(
        said_while_waiting_for("torch-2.9.1", PAIR, "Resolving for")
            .unwrap()
            .contains("fetched")
    );
}

#[test]
fn the_last_release_with_a_name_is_found_wherever_it_is() {
    let minors = |major| (0..8).map(move |minor| format!("{major}.{minor}"));
    let versions = Vec::from_iter(minors(1).chain(["1.7.1".to_owned()]).chain(minors(2)));
    for (last, expected) in versions.iter().enumerate().take(versions.len() - 1) {
        let hub = |(at, version): (usize, &String)| {
            python("hub", version, if at <= last { "old = 1" } else { "" })
        };
        let app = python("app", "1", "from hub import old").requires("hub");
        let index = Index::new(&Vec::from_iter(
            versions.iter().enumerate().map(hub).chain([app]),
        ));
        let project = Project::new(&index, "app = '*'");
        project.run("lock").exits(0);
        assert_eq!(project.pins(), format!("app==1 hub=={expected}"));
    }
}

#[test]
fn modules_come_in_stretches_and_none_comes_twice() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut wheel = python(
        "big",
        "1",
        &String::from_iter((0..400).map(|at| format!("from . import part{at}\n"))),
    );
    for at in 0..400 {
        let noise = String::from_iter((0..8000).map(|_| random.alphanumeric()));
        wheel = wheel.file(&format!("big/part{at}.py"), format!("key = '{noise}'"));
    }
    let index = Index::new([&wheel]);
    Project::new(&index, "big = '*'").run("lock").exits(0);
    let log = index.server.take_log();
    let (requests, bytes) = (log.len(), log.iter().map(|(_, size)| size).sum::<usize>());
    assert!(
        requests < 40 && bytes < wheel.build().len() * 11 / 10,
        "{requests} requests, {bytes} bytes"
    );
}
