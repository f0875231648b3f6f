//! Packages that compile kernels on first use.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel, tools};

/// Builds and loads a module as FlashInfer does, with the real linker in the place of nvcc.
const BUILDS_A_KERNEL: &str = r#"
import ctypes, os, subprocess, torch
def build():
    home = os.environ["CUDA_HOME"]
    assert os.path.isfile(home + "/bin/nvcc") and os.path.isfile(home + "/include/cccl/cub.h")
    source = b'extern "C" void cudaMalloc(), cuInit(); void run() { cudaMalloc(); cuInit(); }'
    flags = [f"-L{home}/lib64", f"-L{home}/lib64/stubs", "-lcudart", "-lcuda"]
    subprocess.run(["c++", "-shared", "-fPIC", "-xc++", "-", "-o", "kernel.so", *flags], input=source, check=True)
    ctypes.CDLL("./kernel.so", os.RTLD_NOW)
"#;
const BUILD: &str = "python -c 'import flashinfer_python as it; it.build()'";
const PACKAGES: &str = "torch = '*'\nflashinfer-python = '*'";

fn wheels() -> Vec<Wheel> {
    let flashinfer = python("flashinfer-python", "1", BUILDS_A_KERNEL).requires("torch");
    let mut wheels = vec![
        cuda_torch("2.8", NEW, 12).requires("nvidia-cuda-runtime-cu12"),
        cuda_torch("2.9", NEW, 13)
            .requires("nvidia-cuda-runtime==13.0.*")
            .requires("nvidia-curand==10.4; extra == 'curand'"),
        plain("nvidia-curand", "10.4"),
        plain("nvidia-curand", "10.5"),
        cuda_runtime("12.8"),
        cuda_runtime("13.0"),
        flashinfer,
        plain("ninja", "1"),
        plain("triton", "3"),
        plain("server", "1").requires("flashinfer-python"),
        extension("flashinfer-jit-cache", "1", |it| it),
    ];
    for version in ["13.0.5", "13.1.5"] {
        let part = |name: &str, path: &str, text: &str| {
            Wheel::new(name, version).file(&format!("nvidia/cu13/{path}"), text)
        };
        wheels.extend([
            part("nvidia-cuda-nvcc", "bin/nvcc", "").requires("nvidia-nvvm"),
            part("nvidia-nvvm", "nvvm/bin/cicc", ""),
            part(
                "nvidia-cuda-crt",
                "include/crt/host_config.h",
                "#if __GNUC__ > 99\n",
            ),
            part("nvidia-cuda-cccl", "include/cccl/cub.h", ""),
        ]);
    }
    wheels
}

/// As in a container, the driver has no `libcuda.so`.
fn with_driver(project: Project) -> Project {
    let driver = Library::new("libcuda.so.1").defines("cuInit");
    project.write("driver/libcuda.so.1", driver.build());
    let folder = project.path("driver").display().to_string();
    project.env("LD_LIBRARY_PATH", &folder)
}

/// A `PATH` with every program but the compilers.
fn without_compilers(project: &Project) -> String {
    let link = "mkdir -p slim; for program in /usr/bin/*; do case ${program##*/} in \
        cc | c++ | gcc* | g++* | clang*) ;; *) echo $program;; esac; done | xargs ln -sf -t slim";
    project.shell(link).exits(0);
    format!("PATH={}/bin:$PWD/slim", tools::folder().display())
}

#[test]
fn the_locked_compiler_is_found_without_activation_after_either_installer() {
    let index = Index::new(&wheels());
    for install in ["$SL sync", "$SL export -o install.sh; sh install.sh"] {
        let project = with_driver(Project::new(&index, PACKAGES));
        project
            .run("lock")
            .exits(0)
            .says("so nvcc 13.0.5 was added (");
        for name in [
            "nvidia-cuda-nvcc",
            "nvidia-nvvm",
            "nvidia-cuda-crt",
            "nvidia-cuda-cccl",
        ] {
            assert_eq!(project.locked(name)["version"], "13.0.5");
        }
        assert_eq!(project.locked("nvidia-curand")["version"], "10.4");
        project.shell(install).exits(0);
        project.shell(&format!(".venv/bin/{BUILD}")).exits(0);
        project.shell(&format!("$SL run {BUILD}")).exits(0);
        project
            .shell("$SL run sh -c 'test -f $CUDA_HOME/bin/nvcc'")
            .exits(0);
        project.run("doctor .venv").exits(0).never_says("warning");
        project.run("check --deep").exits(0);

        let show = "python -c 'import os; print(os.environ.get(\"CUDA_HOME\"))'";
        for runner in [".venv/bin/", "$SL run "] {
            project
                .shell(&format!("CUDA_HOME=/mine {runner}{show}"))
                .says("/mine\n");
        }
        project
            .shell(&format!(
                "mv .venv moved; moved/bin/{BUILD}; mv moved .venv"
            ))
            .exits(0);

        project.manifest("", "torch = '*'").run("lock").exits(0);
        project.shell(install).exits(0).never_says("set aside");
        project.shell(&format!(".venv/bin/{show}")).says("None");
        assert_eq!(project.installed(), "nvidia_cuda_runtime torch");
    }
}

#[test]
fn no_compiler_is_locked_where_none_is_needed_or_none_would_do() {
    let index = Index::new(&wheels());
    let project = Project::new(&index, "");
    let prebuilt = format!("{PACKAGES}\nflashinfer-jit-cache = '*'");
    for (target, packages, note) in [
        (
            "cuda-toolkit = true",
            PACKAGES,
            "must supply the CUDA 13.0 toolkit",
        ),
        (
            "cuda = '12'",
            PACKAGES,
            "CUDA 12.8 toolkit; or add flashinfer-jit-cache",
        ),
        ("gpus = ['V100']", PACKAGES, "the host must supply the CUDA"),
        (
            "",
            &prebuilt,
            "needs no compiler, since flashinfer-jit-cache has its kernels",
        ),
    ] {
        project.shell("rm -f stack.lock").exits(0);
        project
            .manifest(target, packages)
            .run("lock --strict")
            .exits(0)
            .says(note);
        assert!(!project.pins().contains("nvcc"), "{target}");
    }
}

#[test]
fn kernels_that_only_an_extra_has_prebuilt_are_compiled_without_it() {
    let index = Index::new(&wheels());
    let packages = format!("{PACKAGES}\n[extras.fast]\nflashinfer-jit-cache = '*'");
    let project = with_driver(Project::new(&index, &packages));
    project.shell(&format!("$SL run {BUILD}")).exits(0);
    let path = without_compilers(&project);
    project
        .shell(&format!("{path} $SL sync --extra fast"))
        .exits(0);
}

#[test]
fn a_missing_host_compiler_is_told_before_anything_is_installed() {
    let index = Index::new(&wheels());
    let project = with_driver(Project::new(&index, &format!("{PACKAGES}\ntriton = '*'")));
    project.shell("$SL lock; $SL export -o install.sh").exits(0);
    let path = without_compilers(&project);
    let is_told = |command: &str| {
        project
            .shell(&format!("{path} {command}"))
            .exits(1)
            .says("error: this machine lacks a C++ compiler, without which flashinfer-python")
            .says("error: this machine lacks a C compiler, without which triton")
            .says("apt-get install g++, or dnf install gcc-c++");
    };
    is_told("sh install.sh");
    is_told("$SL sync");
    assert!(!project.path(".venv/lib").exists());
    project.run("sync").exits(0);
    is_told("$SL doctor .venv");

    // A package that only came along may never be called.
    project.manifest("", "server = '*'");
    for command in [
        "$SL sync",
        "$SL export -o install.sh; sh install.sh other",
        "$SL doctor .venv",
    ] {
        project
            .shell(&format!("export {path}; {command}"))
            .exits(0)
            .says("warning: this machine lacks a C++ compiler");
    }
}

#[test]
fn doctor_tells_of_an_nvcc_that_does_not_suit() {
    let index = Index::new(&wheels());
    let project = Project::new(&index, PACKAGES);
    project.run("sync").exits(0);
    let doctor = |release: &str, newest_gcc: u32| {
        project
            .write(
                "cuda/bin/nvcc",
                format!("#!/bin/sh\necho 'tools, release {release}, V{release}.1'"),
            )
            .write(
                "cuda/include/crt/host_config.h",
                format!("#if __GNUC__ > {newest_gcc}\n"),
            )
            .shell("chmod +x cuda/bin/nvcc; CUDA_HOME=$PWD/cuda $SL doctor .venv")
    };
    doctor("13.1", 99).exits(0);
    doctor("12.8", 99)
        .exits(1)
        .says("nvcc 12.8, and the environment uses CUDA 13");
    doctor("13.0", 4).exits(1).says("nvcc takes gcc up to 4");
    project
        .shell("CUDA_HOME=/absent $SL doctor .venv")
        .exits(1)
        .says("/absent/bin/nvcc");
    project
        .shell("rm -r .venv/lib/*/site-packages/_stacklock_cuda; $SL doctor .venv")
        .exits(1)
        .says("will not find the nvcc of nvidia-cuda-nvcc");
}

#[test]
fn a_wheel_of_cuda_sources_shows_by_itself_that_it_compiles() {
    let mut wheels = wheels();
    let sources = |name: &str, code: &str| {
        python(name, "1", code)
            .file(&format!("{name}/kernel.cu"), "")
            .requires("torch")
    };
    wheels.push(sources(
        "splat",
        "def draw():\n    from torch.utils.cpp_extension import load",
    ));
    wheels.push(sources("samples", ""));
    let index = Index::new(&wheels);
    let project = Project::new(&index, "splat = '*'\nsamples = '*'");
    assert!(
        project
            .solve()
            .contains("ninja==1 nvidia-cuda-cccl==13.0.5")
    );
    let needs = ["nvcc", "cxx-compiler", "python-headers", "ninja"];
    assert_eq!(
        project.lock()["target"][0]["compiles"],
        json!([{ "package": "splat", "needs": needs, "is-required": true }])
    );
}

#[test]
fn a_kernel_for_one_corner_of_a_package_asks_for_no_compiler() {
    let mut tuners = python("tuners", "1", "")
        .file("tuners/rare/kernel.cu", "")
        .file(
            "tuners/rare/layer.py",
            "def build():\n    from torch.utils.cpp_extension import load",
        )
        .requires("torch");
    for number in 0..20 {
        tuners = tuners.file(&format!("tuners/method{number}.py"), "");
    }
    let mut wheels = wheels();
    wheels.push(tuners);
    let index = Index::new(&wheels);
    let project = Project::new(&index, "tuners = '*'");
    let pins = project.solve();
    assert!(!pins.contains("nvcc") && !pins.contains("ninja"), "{pins}");
    assert_eq!(project.lock()["target"][0]["compiles"], json!(null));
}

#[test]
fn audit_warns_once_of_a_compiler_that_the_lock_lacks() {
    let index = Index::new(&wheels());
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    let pins = "torch==2.9\nnvidia-cuda-runtime==13.0\ntriton==3\n";
    project
        .write("requirements.txt", pins)
        .run("audit --strict")
        .exits(0);
    project.write("requirements.txt", format!("{pins}flashinfer-python==1\n"));
    let audit = project.run("audit").exits(0).says("the lock has no nvcc");
    assert_eq!(audit.all().matches("warning").count(), 1);
    project.run("audit --strict").exits(1);
}
