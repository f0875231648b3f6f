//! Nothing passes, or is preferred, because less of it could be checked.

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

fn kernel_for(label: &str, line_type: &str, sonames: &str) -> Wheel {
    Wheel::new("app", &format!("1+{label}")).loads(
        "import torch",
        &ops("_ext.abi3.so", line_type).needs(sonames),
    )
}

fn rocm_torch(version: &str, line_type: &str) -> Wheel {
    torch_with(version, &c10(line_type).needs("libamdhip64.so.6"))
}

#[test]
fn a_build_for_other_hardware_is_no_way_around_one_that_does_not_link() {
    let wheels = [
        cuda_torch("2", NEW, 12),
        cuda_runtime("12.8"),
        kernel_for("cu128", OLD, "libcudart.so.12"),
    ];
    let index = Index::new(
        wheels
            .iter()
            .chain(&[kernel_for("rocm6.4", NEW, "libamdhip64.so.6")]),
    );
    let project = Project::new(&index, "app = '*'");
    project
        .run("lock")
        .exits(1)
        .says("is built for ROCm 6")
        .says("one kind of accelerator");

    let plain = |version, module| Wheel::new("app", version).library("app", &module);
    let index = Index::new(
        wheels
            .iter()
            .chain(&[plain("1+cpu", Library::new("_ext.abi3.so"))]),
    );
    let project = Project::new(&index, "app = '*'");
    project
        .run("lock --strict")
        .exits(1)
        .says("app 1+cpu was chosen only because it is not built for CUDA");
}

#[test]
fn a_cpu_torch_does_not_replace_an_older_one_that_links() {
    let module = |name| Library::new(name).needs("libc10.so");
    let app = Wheel::new("app", "1").library("app", &module("ops_cpu.abi3.so"));
    let app = app.loads(
        "import torch",
        &ops("ops_cuda.abi3.so", OLD).needs("libcudart.so.12"),
    );
    let with_core = |wheel: Wheel| wheel.library("torch/lib", &Library::new("libc10.so"));
    let [old, new] = [("1+cu128", OLD), ("2+cu128", NEW)]
        .map(|(version, line_type)| with_core(cuda_torch(version, line_type, 12)));
    let wheels = [
        app,
        old,
        new,
        with_core(Wheel::new("torch", "2+cpu")),
        cuda_runtime("12.8"),
    ];
    let pins = lock_and_import(&wheels, "", "app = '*'\ntorch = '*'", "app");
    assert_eq!(pins, "app==1 nvidia-cuda-runtime-cu12==12.8 torch==1+cu128");
}

#[test]
fn a_rocm_stack_is_checked_like_any_other() {
    let wheels = [
        kernel_for("rocm6.4", OLD, "libamdhip64.so.6"),
        rocm_torch("1", OLD),
        rocm_torch("2", NEW),
    ];
    let index = Index::new(&wheels);
    let project = Project::new(&index, "app = '*'").env("LD_LIBRARY_PATH", "host");
    assert_eq!(project.solve(), "app==1+rocm6.4 torch==1");
    project.run("check --deep").exits(0);
    project.write(
        "host/libamdhip64.so.6",
        Library::new("libamdhip64.so.6").build(),
    );
    for (torch, code) in [(&wheels[1], 0), (&wheels[2], 1)] {
        project
            .install([&wheels[0], torch])
            .import("app")
            .exits(code);
        project.run("doctor --offline").exits(code);
    }
}

#[test]
fn a_library_that_a_dependency_dropped_is_not_the_hosts() {
    let app = extension("app", "1", |module| {
        module
            .needs("libio.so.3")
            .imports("load")
            .runpath("$ORIGIN/../base")
    });
    let base = |version, soname| {
        Wheel::new("base", version).library("base", &Library::new(soname).defines("load"))
    };
    let wheels = [
        app.requires("base"),
        base("1", "libio.so.3"),
        base("2", "liball.so"),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1 base==1"
    );
    // Without a release that had it, nothing says that it is not the host's.
    let index = Index::new([&wheels[0], &wheels[2]]);
    Project::new(&index, "app = '*'")
        .run("lock")
        .exits(0)
        .says("the host must supply libio.so.3");
}

#[test]
fn doctor_says_what_it_did_not_check() {
    let project = Project::empty();
    project.install(&[Wheel::new("pure", "1").file("pure.py", "")]);
    project
        .run("doctor --offline")
        .exits(0)
        .says("no library was found to check");
    project.install(&[
        extension("app", "1", |module| module),
        extension("bridge", "1", |module| module.imports("aoti_torch_x")),
    ]);
    let output = project
        .run("doctor --offline -v")
        .exits(0)
        .never_says("every needed symbol resolves");
    output.says("is for torch, which is not in the stack, so it was not checked");
}
