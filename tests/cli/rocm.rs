//! AMD's GPUs as a target. Clang builds the device code.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::tools::hip_library;
use crate::support::{Index, Project, Wheel};

fn kernels(version: &str, flags: &str) -> Wheel {
    Wheel::new("kernels", version).file("kernels/_C.abi3.so", hip_library(flags))
}

fn rocm_torch(version: &str, major: u32) -> Wheel {
    let runtime = crate::support::Library::new(&format!("libamdhip64.so.{major}"));
    torch_with(version, &c10(OLD).links(&runtime).runpath("$ORIGIN")).library("torch/lib", &runtime)
}

#[test]
fn gpus_are_checked_against_plain_and_compressed_bundles() {
    let index = Index::new(&[
        kernels("1", "--offload-arch=gfx90a:xnack- --offload-arch=gfx1100"),
        kernels("2", "--offload-arch=gfx942 --offload-compress"),
    ]);
    let project = Project::new(&index, "");
    for (gpu, version) in [("MI300X", 2), ("gfx90a", 1), ("Radeon RX 7900 XTX", 1)] {
        let solved = project
            .manifest(&format!("rocm = '6.4'\ngpus = '{gpu}'"), "kernels = '*'")
            .solve();
        assert_eq!(solved, format!("kernels=={version}"), "{gpu}");
    }
    project.manifest("rocm = '6.4'\ngpus = 'gfx1201'", "kernels = '2'");
    project
        .run("lock")
        .exits(1)
        .says("has no code for gfx1201 (it has gfx942)");
    project
        .manifest("rocm = '6.4'\ngpus = 'H100'", "kernels = '2'")
        .run("lock")
        .exits(2);
}

#[test]
fn a_stack_has_one_rocm_major() {
    let needing = |version, major| {
        extension("ops", version, |module| {
            module.needs(&format!("libamdhip64.so.{major}"))
        })
    };
    let index = Index::new(&[
        rocm_torch("2.9.1+rocm6.4", 6),
        needing("1", 6),
        needing("2", 7),
    ]);
    let project = Project::new(&index, "");
    assert_eq!(
        project
            .manifest("rocm = '*'", "torch = '*'\nops = '*'")
            .solve(),
        "ops==1 torch==2.9.1+rocm6.4"
    );
    project
        .manifest("rocm = '7'", "torch = '*'")
        .run("lock")
        .exits(1)
        .says("ROCm");
}

#[test]
fn one_lock_holds_a_cuda_a_rocm_and_a_cpu_target() {
    let (pypi, vendor) = (Index::new(&[cuda_runtime("12.8.90")]), Index::new([]));
    for (folder, wheel) in [
        ("cpu", torch("2.9.1+cpu", OLD)),
        ("cu128", cuda_torch("2.9.1+cu128", OLD, 12)),
        ("rocm6.4", rocm_torch("2.9.1+rocm6.4", 6)),
        ("rocm7.0", rocm_torch("2.9.1+rocm7.0", 7)),
    ] {
        vendor.anchors(
            &format!("/whl/{folder}/torch/"),
            [vendor.host(&wheel).replace('+', "%2B")],
        );
    }
    let (python, cpu) = (
        crate::support::tools::python_series(),
        std::env::consts::ARCH,
    );
    let targets = [
        ("amd", "rocm = '6.4'"),
        ("cpu", "cuda = 'none'"),
        ("nvidia", "cuda = '12.8'"),
    ]
    .map(|(name, line)| {
        format!("[targets.{name}]\npython = '{python}'\nplatform = '{cpu}'\n{line}\n")
    });
    let rest = format!(
        "[resolve]\nvendor-indexes = ['pytorch']\nmirrors.pytorch = '{}'",
        vendor.server.url("/whl")
    );
    let project = Project::new(&pypi, "");
    project.write(
        "stack.toml",
        format!("{}[packages]\ntorch = '*'\n{rest}", targets.concat()),
    );
    assert_eq!(
        project.solve(),
        "nvidia-cuda-runtime-cu12==12.8.90 torch==2.9.1+cpu torch==2.9.1+cu128 torch==2.9.1+rocm6.4"
    );
    assert_eq!(project.lock()["target"][0]["rocm"], json!("6.4"));
    project.run("check --deep").exits(0);
    let installed = project
        .shell("$SL export --target amd -o install.sh; sh install.sh")
        .exits(0)
        .says("Imported torch");
    assert_eq!(
        installed.stderr.contains("/dev/kfd"),
        !std::path::Path::new("/dev/kfd").exists()
    );
}

#[test]
fn doctor_asks_rocm_for_the_gpus() {
    let project = Project::empty();
    let uses_rocm = extension("ops", "1", |module| {
        module
            .needs("libamdhip64.so.6")
            .runpath("$ORIGIN/../torch/lib")
    });
    project.install(&[
        rocm_torch("2.9.1+rocm6.4", 6),
        uses_rocm,
        kernels("1", "--offload-arch=gfx942"),
    ]);
    for (gpu, code) in [("gfx942", 0), ("gfx1100", 1)] {
        project.write(
            "fake/rocm_agent_enumerator",
            format!("#!/bin/sh\necho gfx000\necho {gpu}\n"),
        );
        project
            .shell("chmod +x fake/*; PATH=$PWD/fake:$PATH $SL doctor --offline")
            .exits(code);
    }
}
