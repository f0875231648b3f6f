//! A base image whose torch is on no index, and whose CUDA is in no wheel.

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

const TORCH: &str = "2.9.0a0+nv25.9";

/// `image` is its environment, and `toolkit` its CUDA.
fn recorded(index: &Index, packages: &str) -> Project {
    let project = Project::new(index, "");
    let torch = torch_with(TORCH, &c10(OLD).needs("libcudart.so.12"))
        .requires("helper==9")
        .requires("absent");
    let optional = Library::new("_more.abi3.so").needs("libcudart.so.11");
    project.write(
        "toolkit/libcudart.so.12",
        Library::new("libcudart.so.12")
            .defines("cudaMalloc")
            .build(),
    );
    project.write(
        "toolkit/libcublas.so.12",
        Library::new("libcublas.so.12").defines("cublasOld").build(),
    );
    project.install(&[
        torch,
        plain("helper", "1").library("helper", &optional),
        plain("unused", "1"),
    ]);
    let toolkit = project.path("toolkit").display().to_string();
    project
        .shell(&format!(
            "mv .venv image; LD_LIBRARY_PATH={toolkit} $SL record image"
        ))
        .exits(0)
        .says("3 packages");
    project.manifest("base = 'stack.base'", packages);
    project.env("LD_LIBRARY_PATH", &toolkit)
}

fn kernel_using(version: &str, line_type: &str, function: &str) -> Wheel {
    let module = ops("common_ops.abi3.so", line_type)
        .needs("libcudart.so.12 libcublas.so.12")
        .imports(function);
    Wheel::new("sgl-kernel", version)
        .loads("import torch", &module)
        .requires("torch")
}

#[test]
fn an_extension_is_locked_against_the_image_and_imports_in_it() {
    let kernels = [
        kernel_using("1", OLD, "cublasOld"),
        kernel_using("2", OLD, "cublasNew"),
        kernel_using("3", NEW, "cublasOld"),
    ];
    let index = Index::new(kernels.iter().chain(&[
        torch("2.10.0", NEW),
        cuda_runtime("12.8"),
        plain("helper", "9"),
    ]));
    let project = recorded(&index, "sgl-kernel = '*'");
    assert_eq!(
        project.solve(),
        format!("helper==1 sgl-kernel==1 torch=={TORCH}")
    );
    assert_eq!(project.lock()["target"][0]["cuda"], "12");
    project.run("sync").exits(1).says(&format!(
        "lacks helper 1 (it has none), torch {TORCH} (it has none)"
    ));
    for install in [
        "$SL sync",
        "INSTALLER=pip $SL sync",
        "$SL export -o install.sh; PYTHON=image/bin/python sh install.sh",
    ] {
        project
            .shell(&format!(
                "rm -rf .venv; export PATH=$PWD/image/bin:$PATH; {install}"
            ))
            .exits(0)
            .says("Imported torch sgl_kernel");
        assert_eq!(project.installed(), "sgl_kernel");
        project.run("check --env .venv --deep --online").exits(0);
    }
    project
        .run("doctor --offline")
        .exits(1)
        .says("libcudart.so.11")
        .never_says("sgl-kernel");

    // A copy of its own would hide the image's.
    project
        .install([&torch("2.10.0", NEW)])
        .run("check --env .venv")
        .exits(1)
        .says("torch 2.10.0 is installed");
    project
        .shell("PATH=$PWD/image/bin:$PATH $SL sync")
        .exits(0)
        .says("Removing torch 2.10.0");
    project.import("sgl_kernel").exits(0);

    project
        .shell(
            "uv pip install --python image --no-deps helper==9; PATH=$PWD/image/bin:$PATH $SL sync",
        )
        .exits(1)
        .says("helper 1 (it has 9)");
}

#[test]
fn a_package_of_the_image_stays_unless_it_is_left_out_of_the_record() {
    let index = Index::new(&[plain("helper", "9")]);
    let project = recorded(&index, "helper = '>=2'");
    project
        .run("lock")
        .exits(1)
        .says("only helper 1 is available")
        .says("record --without NAME");
    project.run("record image --without helper").exits(0);
    project
        .shell("PYTHON=image/bin/python $SL run python -c 'import helper, unused; print(helper.version)'")
        .exits(0)
        .says("9\n");
    project.run("record image").exits(0);
    project
        .run("check")
        .exits(1)
        .says("what `stack.base` says of itself");
    project
        .run("record image -o stack.toml")
        .exits(2)
        .says("would overwrite stack.toml");
    project
        .write("stack.base", "version = 1")
        .run("lock")
        .exits(2)
        .says("not a whole record");
    project
        .write("stack.base", "version = 99")
        .run("lock")
        .exits(2)
        .says("upgrade stacklock");
}
