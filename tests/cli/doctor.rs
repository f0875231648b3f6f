//! `doctor` on failures reported in public, in small form. The real loader judges each.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel, tools};

#[track_caller]
fn assert_sound(project: &Project, module: &str) {
    project.import(module).exits(0);
    project
        .run("doctor --offline")
        .exits(0)
        .says("every needed symbol resolves");
}

#[test]
fn it_names_the_symbol_and_proposes_a_change_that_mends_it() {
    let index = broken_pair();
    index.publish(&torch("2.8.0", OLD));
    let project = Project::new(&index, "");
    project
        .install(&[torch("2.10.0", NEW), kernel("0.3.21", OLD)])
        .import("sgl_kernel")
        .exits(1);
    project
        .run("doctor --offline")
        .exits(1)
        .says("parameter 4 changed type");
    assert!(index.server.take_log().is_empty());
    let report = project.run("doctor .venv/bin/python").exits(1).stdout;
    insta::assert_snapshot!(report);
    project
        .shell(&format!("uv {}", report.lines().last().unwrap()))
        .exits(0);
    assert_sound(&project, "sgl_kernel");
}

#[test]
fn a_system_toolkit_shadows_a_wheels_library() {
    let linker =
        |names| Library::new("libnvJitLink.so.12").defines_versioned("libnvJitLink.so.12", names);
    let (old, new) = (
        linker("__nvJitLinkComplete_12_1"),
        linker("__nvJitLinkComplete_12_1 __nvJitLinkComplete_12_4"),
    );
    let sparse = Library::new("libcusparse.so.12")
        .links(&new)
        .imports("__nvJitLinkComplete_12_4");
    let project = Project::empty();
    project
        .write("toolkit/libnvJitLink.so.12", old.build())
        .install(&[
            torch_with(
                "2.5.1",
                &c10(OLD)
                    .needs(&sparse.soname)
                    .runpath("$ORIGIN/../../nvidia/cusparse/lib"),
            ),
            Wheel::new("nvidia-cusparse-cu12", "12.3").library(
                "nvidia/cusparse/lib",
                &sparse.runpath("$ORIGIN/../../nvjitlink/lib"),
            ),
            Wheel::new("nvidia-nvjitlink-cu12", "12.4.127").library("nvidia/nvjitlink/lib", &new),
        ]);
    assert_sound(&project, "torch");
    let project = project.env("LD_LIBRARY_PATH", "toolkit");
    project
        .import("torch")
        .exits(1)
        .says("__nvJitLinkComplete_12_4");
    let report = project
        .run("doctor --offline")
        .exits(1)
        .says("__nvJitLinkComplete_12_4");
    report
        .says("toolkit/libnvJitLink.so.12 in place of the copy in nvidia-nvjitlink-cu12 12.4.127");
}

#[test]
fn a_search_path_as_long_as_bazels_is_followed_to_its_end() {
    let folders: String = (0..2000)
        .map(|at| format!("$ORIGIN/../solib/{at}:"))
        .collect();
    let helper = Library::new("libhelper.so");
    let app = extension("app", "1", |module| {
        module
            .links(&helper)
            .runpath(&format!("{folders}$ORIGIN/lib"))
    });
    let project = Project::empty();
    project.install(&[app.library("app/lib", &helper)]);
    assert_sound(&project, "app");
}

#[test]
fn one_wheel_overwrites_anothers_library() {
    let nccl = |name, version, names| {
        Wheel::new(name, version).library(
            "nvidia/nccl/lib",
            &Library::new("libnccl.so.2").defines(names),
        )
    };
    let c10 = c10(NEW)
        .needs("libnccl.so.2")
        .imports("ncclCommResume")
        .runpath("$ORIGIN/../../nvidia/nccl/lib");
    let project = Project::empty();
    project.install(&[
        torch_with("2.13.0", &c10),
        nccl("nvidia-nccl-cu13", "2.29", "ncclCommInit ncclCommResume"),
    ]);
    assert_sound(&project, "torch");
    project
        .install(&[nccl("nvidia-nccl-cu12", "2.21.5", "ncclCommInit")])
        .import("torch")
        .exits(1)
        .says("ncclCommResume");
    project
        .run("doctor --offline")
        .exits(1)
        .says("ncclCommResume")
        .says("was overwritten by nvidia-nccl-cu12 2.21.5");
}

#[test]
fn a_runtime_that_nothing_declares() {
    let wheel = extension("onnxruntime-gpu", "1.27.0", |module| {
        module.needs("libcudart.so.13")
    });
    let index = Index::new([&wheel, &cuda_runtime("13.0.96")]);
    let project = Project::new(&index, "");
    project
        .install([&wheel])
        .import("onnxruntime_gpu")
        .exits(1)
        .says("libcudart.so.13");
    let answer = project
        .run("doctor --json")
        .exits(1)
        .says("libcudart.so.13")
        .json();
    assert_eq!(
        answer["fix"],
        json!([{ "package": "nvidia-cuda-runtime", "version": "13.0.96" }])
    );
}

#[test]
fn a_host_library_that_a_slim_image_lacks() {
    // This machine may well have libnuma.so.1.
    let numa = Library::new("libnuma.so.0");
    let kernel = Wheel::new("sgl-kernel", "0.3.21")
        .loads("import torch", &ops("common_ops.abi3.so", OLD).links(&numa));
    let project = Project::empty();
    project
        .install(&[torch("2.9.1", OLD), kernel])
        .import("sgl_kernel")
        .exits(1)
        .says("libnuma.so.0");
    project
        .run("doctor --offline")
        .exits(1)
        .says("needs libnuma.so.0, which this machine lacks");
    project.write("host/libnuma.so.0", numa.build());
    assert_sound(&project.env("LD_LIBRARY_PATH", "host"), "sgl_kernel");
}

#[test]
fn files_that_are_gone_changed_or_left_behind() {
    let project = Project::empty();
    project.install(&[torch("2.9.1", OLD)]);
    let in_torch = |line: &str| {
        project
            .shell(&format!("cd .venv/lib/*/site-packages/torch; {line}"))
            .exits(0)
    };
    in_torch("cp lib/libc10_cuda.so lib/libold.so; echo >>__init__.py");
    project
        .run("doctor --offline")
        .exits(0)
        .says("libold.so is in no RECORD")
        .says("__init__.py is not the size");
    in_torch("rm lib/libc10_cuda.so");
    project.import("torch").exits(1);
    project
        .run("doctor --offline")
        .exits(1)
        .says("torch/lib/libc10_cuda.so is in its RECORD, and is gone");
}

#[test]
fn a_conda_environment_supplies_its_own_libraries() {
    let project = Project::empty().env("CONDA_PREFIX", "conda");
    project.run("doctor").exits(2).says("conda");
    let wheel = extension("app", "1", |module| module.needs("libfromconda.so.1"));
    project
        .shell(&format!(
            "python -m zipfile -e {} conda/lib/python3.12/site-packages",
            wheel.write_into(&project.path("home")).display()
        ))
        .exits(0);
    project.write(
        "conda/lib/libfromconda.so.1",
        Library::new("libfromconda.so.1").build(),
    );
    project
        .run("doctor --offline")
        .exits(1)
        .says("libfromconda.so.1");
    project
        .write("conda/conda-meta/history", "")
        .run("doctor --offline")
        .exits(0);
}

#[test]
fn providers_may_be_undeclared_or_in_another_folder() {
    let core = Wheel::new("core", "1").loads("", &Library::new("libcore.so").defines("old"));
    let user = Wheel::new("app", "1").loads(
        "import core",
        &Library::new("_ext.abi3.so")
            .needs("libcore.so")
            .imports("old"),
    );
    let project = Project::empty();
    project
        .install(&[torch("2.9.1", OLD)])
        .shell("mv .venv base")
        .exits(0);
    project.install(&[core, user, kernel("0.3.21", OLD)]);
    project
        .shell("site=$(echo .venv/lib/*/site-packages); echo $PWD/base/lib/*/site-packages >$site/base.pth")
        .exits(0);
    project.import("app, sgl_kernel").exits(0);
    project
        .run("doctor --offline")
        .exits(0)
        .says("every needed symbol resolves");
    project
        .install(&[kernel("0.4", NEW)])
        .run("doctor --offline")
        .exits(1)
        .says("torch 2.9.1 lacks");
}

#[test]
fn a_cut_library_fails_and_a_missing_record_is_pointed_out() {
    let project = Project::empty();
    project
        .install(&[extension("app", "1", |module| module)])
        .shell("truncate -s 100 .venv/lib/*/*/app/*.so")
        .exits(0);
    project.import("app").exits(1);
    project
        .run("doctor --offline")
        .exits(1)
        .says("_ext.abi3.so is not the size");
    project
        .shell("rm .venv/lib/*/*/*/RECORD; $SL doctor --offline")
        .exits(0)
        .says("its files were not checked");
}

#[test]
fn a_toolkit_shadows_a_library_that_its_own_wheel_needs() {
    let light = |names| Library::new("libcublasLt.so.12").defines(names);
    let blas = Library::new("libcublas.so.12")
        .needs("libcublasLt.so.12")
        .imports("fresh")
        .runpath("$ORIGIN");
    let wheel = extension("app", "1", |module| {
        module.needs(&blas.soname).runpath("$ORIGIN")
    });
    let project = Project::empty();
    project.write("libcublasLt.so.12", light("old").build());
    project.install(&[wheel
        .library("app", &blas)
        .library("app", &light("old fresh"))]);
    assert_sound(&project, "app");
    // The empty entry is the current folder.
    let project = project.env("LD_LIBRARY_PATH", "/nowhere:");
    project
        .import("app")
        .exits(1)
        .says("undefined symbol: fresh");
    project
        .run("doctor --offline")
        .exits(1)
        .says("libcublasLt.so.12 lacks")
        .says("fresh");
    let own = project
        .shell("echo .venv/lib/*/*/app/libcublasLt.so.12")
        .stdout;
    assert_sound(&project.env("LD_PRELOAD", own.trim()), "app");
}

#[test]
fn a_fix_keeps_what_a_package_built_here_links_to() {
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0", NEW),
        kernel("1", NEW),
        kernel("2", OLD),
    ]);
    let mine = Wheel::new("mine", "1").loads("import torch", &ops("_ext.abi3.so", NEW));
    let project = Project::new(&index, "");
    project.install(&[torch("2.10.0", NEW), kernel("2", OLD), mine]);
    let fix = project.run("doctor --json").exits(1).json()["fix"].clone();
    assert_eq!(fix, json!([{ "package": "sgl-kernel", "version": "1" }]));
}

#[test]
fn libraries_that_no_record_lists_are_checked_where_python_would_load_them() {
    let stale = ops("_ext.abi3.so", OLD).build();
    let site = format!(".venv/lib/python{}/site-packages", tools::python_series());
    let metadata = "Metadata-Version: 2.1\nName: app\nVersion: 1\n";
    let fresh_project = || {
        let project = Project::empty();
        project.install(&[torch("2.10.0", NEW)]);
        project
    };

    let editable = fresh_project();
    let origin = json!({ "url": format!("file://{}", editable.path("work").display()), "dir_info": { "editable": true } });
    editable
        .write("work/src/app/_ext.abi3.so", &stale)
        .write(&format!("{site}/app-1.dist-info/METADATA"), metadata);
    editable.write(
        &format!("{site}/app-1.dist-info/direct_url.json"),
        origin.to_string(),
    );

    let egg = fresh_project();
    egg.write(&format!("{site}/app/_ext.abi3.so"), &stale)
        .write(&format!("{site}/app-1.egg-info/PKG-INFO"), metadata);

    let outranked = fresh_project();
    let tag = format!(
        "cpython-{}-{}-linux-gnu",
        tools::python_series().replace('.', ""),
        std::env::consts::ARCH
    );
    outranked
        .install(&[extension("app", "1", |module| module)])
        .write(&format!("{site}/app/_ext.{tag}.so"), &stale);

    for project in [editable, egg, outranked] {
        project
            .run("doctor --offline")
            .exits(1)
            .says("c10_cuda_check_implementation");
    }
}

#[test]
fn torch_may_be_on_pythonpath_and_a_namespace_may_lose_its_empty_init() {
    let project = Project::empty();
    project
        .install(&[torch("2.9.1", OLD)])
        .shell("mv .venv/lib/*/site-packages base")
        .exits(0);
    let namespace = Wheel::new("nvidia-a", "1")
        .file("nvidia/__init__.py", "")
        .file("nvidia/a.py", "");
    project.shell("rm -r .venv").exits(0);
    project
        .install(&[kernel("0.3.21", OLD), namespace])
        .shell("rm .venv/lib/*/*/nvidia/__init__.py")
        .exits(0);
    let project = project.env("PYTHONPATH", "base");
    project.import("sgl_kernel, nvidia.a").exits(0);
    project.run("doctor --offline").exits(0);
}

#[test]
fn the_driver_is_that_of_cuda_compat_and_a_failing_nvidia_smi_is_told() {
    let project = Project::empty();
    project.install(&[
        torch_with("2.13.0", &c10(NEW).needs("libcudart.so.13")),
        cuda_runtime("13.0.96"),
    ]);
    let with_smi = |script: &str, variables: &str| {
        project.write("bin/nvidia-smi", format!("#!/bin/sh\n{script}"));
        project.shell(&format!(
            "chmod +x bin/*; PATH=$PWD/bin:$PATH {variables} $SL doctor --offline"
        ))
    };
    with_smi("echo 'A100, 535.1, 8.0'", "")
        .exits(1)
        .says("this machine has 535");
    project
        .write("compat/libcuda.so.580.65.06", "")
        .shell("ln -s libcuda.so.580.65.06 compat/libcuda.so.1")
        .exits(0);
    with_smi("echo 'A100, 535.1, 8.0'", "LD_LIBRARY_PATH=compat").exits(0);
    with_smi("echo Driver/library version mismatch; exit 18", "")
        .exits(0)
        .says("warning: nvidia-smi fails (Driver/");
}

#[test]
fn an_editable_install_is_followed_to_wherever_it_redirects() {
    let index = with_setuptools(&[]);
    for (arguments, path, module) in [
        (
            "py_modules=['flash_cuda'], packages=['flash']",
            "flash_cuda.abi3.so",
            "flash_cuda",
        ),
        (
            "packages=['flash'], package_dir={'flash': 'code/impl'}",
            "code/impl/_ext.abi3.so",
            "flash._ext",
        ),
        (
            "packages=['flash'], package_dir={'': 'lib'}",
            "lib/flash/_ext.abi3.so",
            "flash._ext",
        ),
    ] {
        let project = Project::new(&index, "");
        project.write(
            "work/setup.py",
            format!("import setuptools; setuptools.setup(name='flash', version='1', {arguments})"),
        );
        for source in [
            "flash_cuda.py",
            "flash/__init__.py",
            "code/impl/__init__.py",
            "lib/flash/__init__.py",
        ] {
            project.write(&format!("work/{source}"), "");
        }
        project
            .install(&[torch("2.10.0", NEW)])
            .shell("uv pip install -e work; rm work/flash_cuda.py")
            .exits(0);
        project.write(&format!("work/{path}"), ops("_ext.abi3.so", OLD).build());
        project
            .import(&format!("torch, {module}"))
            .exits(1)
            .says("undefined symbol");
        project
            .run("doctor --offline")
            .exits(1)
            .says("c10_cuda_check_implementation");
    }
}

#[test]
fn a_library_that_the_import_needs_is_required_however_few_modules_need_it() {
    let module = |name: &str| Library::new(&format!("{name}.abi3.so"));
    let numpy = |code| {
        let wheel =
            python("numpy", "2", code).library("numpy", &module("core").needs("libgone.so.3"));
        wheel
            .library("numpy", &module("random"))
            .library("numpy", &module("fft"))
    };
    let project = Project::empty();
    project
        .install(&[numpy("from . import core")])
        .import("numpy")
        .exits(1)
        .says("libgone.so.3");
    project
        .run("doctor --offline")
        .exits(1)
        .says("libgone.so.3")
        .never_says("only some features");
    project.shell("rm -r .venv").exits(0);
    project
        .install(&[numpy("")])
        .run("doctor --offline")
        .exits(0)
        .says("only some features need it");
}

#[test]
fn a_private_copy_must_be_on_a_search_path_unless_the_package_opens_it() {
    const INIT: &str = "extern \"C\" { void *PyModuleDef_Init(void *); static void *definition[16] = {(void *)1}; \
        void *PyInit__ext() { definition[5] = (void *)\"_ext\"; return PyModuleDef_Init(definition); } }";
    let private = Library::new("libz-0123abcd.so.1");
    let by_hand = "import ctypes; ctypes.CDLL(__path__[0] + '/../app.libs/libz-0123abcd.so.1')";
    for (path, first, code) in [
        ("$ORIGIN/../app.libs", "", 0),
        ("$ORIGIN/../old.libs", "", 1),
        ("$ORIGIN", by_hand, 0),
    ] {
        let module = Library::new("_ext.abi3.so")
            .code(INIT)
            .links(&private)
            .runpath(path);
        let project = Project::empty();
        let app = python("app", "1", &format!("{first}\nfrom . import _ext"));
        project.install(&[app.library("app.libs", &private).library("app", &module)]);
        project.import("app").exits(code);
        project.run("doctor --offline").exits(code);
    }
}

#[test]
fn a_copy_that_is_tuned_for_the_cpu_comes_first() {
    let project = Project::empty().env("LD_LIBRARY_PATH", "host");
    project.install(&[extension("app", "1", |module| {
        module.needs("libmath.so.1").imports("fresh")
    })]);
    project.write(
        "host/libmath.so.1",
        Library::new("libmath.so.1").defines("fresh").build(),
    );
    assert_sound(&project, "app");
    project.write(
        "host/glibc-hwcaps/x86-64-v2/libmath.so.1",
        Library::new("libmath.so.1").defines("old").build(),
    );
    project
        .run("doctor --offline")
        .exits(project.import("app").code.unwrap());
}
