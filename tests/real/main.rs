//! stacklock on the real wheels of PyPI. `scripts/test-real.sh` runs these.

#[path = "../support/mod.rs"]
mod support;

use support::{Project, dockerfile, guide, tools};

fn copy_of(folder: &str) -> Project {
    let project = Project::online();
    project.write(
        "stack.toml",
        std::fs::read(tools::repository().join(folder).join("stack.toml")).unwrap(),
    );
    project
}

#[test]
#[ignore = "needs PyPI"]
fn the_committed_lock_is_what_a_cold_or_a_warm_solve_writes() {
    let (project, committed) = (
        copy_of(""),
        std::fs::read_to_string(tools::repository().join("stack.lock")).unwrap(),
    );
    let cold = project.run("lock --json").exits(0).json();
    assert_eq!(project.read("stack.lock"), committed);
    assert!(
        cold["stats"]["bytes_read"].as_f64().unwrap()
            < 0.04 * cold["stats"]["wheel_bytes"].as_f64().unwrap()
    );
    project
        .shell("rm stack.lock; $SL lock")
        .exits(0)
        .says("torch 2.9.1 was chosen over 2.10.0")
        .says("parameter 4");
    assert_eq!(project.read("stack.lock"), committed);
}

#[test]
#[ignore = "needs PyPI, and installs 9 GB"]
fn the_script_builds_an_environment_that_imports_and_doctor_agrees_with_the_loader() {
    let project = copy_of("").env("LD_LIBRARY_PATH", &std::env::var("STUB_DRIVER").unwrap());
    project
        .shell("$SL lock; $SL export -o install.sh; sh install.sh")
        .exits(0)
        .says("Imported torch flashinfer sgl_kernel");
    project.run("check --env .venv").exits(0);
    project.run("doctor").exits(0);
    project.shell("uv pip install torch==2.10.0").exits(0);
    project
        .import("torch, sgl_kernel")
        .exits(1)
        .says("c10_cuda_check_implementation");
    project
        .run("doctor")
        .exits(1)
        .says("c10_cuda_check_implementation")
        .says("torch==2.9.1");
}

#[test]
#[ignore = "needs PyPI"]
fn stacks_that_work_are_not_refused() {
    for example in ["sglang", "vllm", "two-targets"] {
        assert!(
            copy_of(&format!("examples/{example}"))
                .solve()
                .contains("torch==2.9.1"),
            "{example}"
        );
    }
    let project = Project::online();
    for (target, packages, pin) in [
        ("", "torch = '2.16.0'", "torch==2.16.0"),
        ("", "torch = '*'\ntorchtext = '0.18.0'", "torch==2.3.1"),
        ("", "torch = '2.9.1'\nxgboost = '<3.5'", "xgboost==3.3.0"),
        (
            "gpus = 'RTX PRO 6000'",
            "sgl-kernel = '0.3.21'",
            "torch==2.9.1",
        ),
    ] {
        let pins = project
            .manifest(&format!("python = '3.12'\n{target}"), packages)
            .solve();
        assert!(
            pins.split(' ').any(|locked| locked == pin),
            "{packages}: {pins}"
        );
    }
}

#[test]
#[ignore = "needs PyPI"]
fn stacks_that_cannot_load_are_refused_in_few_lines() {
    let project = Project::online();
    for (target, packages, cause) in [
        (
            "",
            "torch = '2.10.0'\nsgl-kernel = '>=0.0.2'",
            "does not link with torch 2.10.0",
        ),
        (
            "driver = 535",
            "torch = '2.7.1'\nsgl-kernel = '0.2.7'",
            "cuGreenCtx",
        ),
        (
            "platform = 'x86_64'\nos = 'ubuntu-20.04'",
            "vllm = '0.5.2'\n[[metadata]]\npackage = 'pyairports'\nrequires = []",
            "GLIBC_2.32",
        ),
        (
            "platform = 'x86_64'\nos = 'debian-13'",
            "ctranslate2 = '4.5.0'",
            "executable stack",
        ),
    ] {
        let refusal = project
            .manifest(&format!("python = '3.11'\n{target}"), packages)
            .run("lock")
            .exits(1)
            .says(cause);
        assert!(refusal.stderr.lines().count() < 25, "{}", refusal.stderr);
    }
}

#[test]
#[ignore = "needs PyPI"]
fn old_releases_that_uv_breaks_are_locked_so_that_they_import() {
    for (package, module, cause) in [
        ("gradio = '4.19.2'", "gradio", "HfFolder"),
        ("h5py = '3.10.0'", "h5py", "NumPy 1"),
        ("wandb = '0.16.3'", "wandb", "setuptools"),
        ("zarr = '2.18.4'", "zarr", "cbuffer_sizes"),
    ] {
        let project = Project::online();
        project
            .manifest("python = '3.12'", package)
            .run("lock")
            .exits(0)
            .says(cause);
        project
            .shell("$SL export -o install.sh; sh install.sh")
            .exits(0)
            .says(&format!("Imported {module}"));
    }
}

#[test]
#[ignore = "needs PyPI, and installs 9 GB"]
fn the_guides_hold_on_the_real_packages() {
    guide::ALL
        .iter()
        .for_each(|name| guide::follow(name, &Project::online(), "3.12"));
}

#[test]
#[ignore = "needs PyPI, and installs 9 GB"]
fn the_examples_of_other_frameworks_install_and_import() {
    for example in ["tensorflow", "jax", "rapids", "onnxruntime"] {
        let project = copy_of(&format!("examples/{example}"))
            .env("LD_LIBRARY_PATH", &std::env::var("STUB_DRIVER").unwrap());
        project.run("sync").exits(0).says("Imported");
        project.run("doctor .venv").exits(0);
    }
}

#[test]
#[ignore = "needs PyPI, and installs 7 GB"]
fn flashinfer_and_triton_compile_kernels_with_no_toolkit_on_the_machine() {
    let mut project = Project::online()
        .env("LD_LIBRARY_PATH", &std::env::var("STUB_DRIVER").unwrap())
        .env("FLASHINFER_CUDA_ARCH_LIST", "9.0a");
    for cache in ["FLASHINFER_WORKSPACE_BASE", "TRITON_HOME"] {
        let folder = project.path("built").display().to_string();
        project = project.env(cache, &folder);
    }
    project
        .manifest(
            "python = '3.12'\ncuda = '13'\ngpus = ['H100']",
            "torch = '*'\nflashinfer-python = '*'",
        )
        .write("kernels.py", include_str!("kernels.py"))
        .solve();
    for line in [
        "$SL export -o install.sh; sh install.sh env; env/bin/python kernels.py",
        "rm -r built env; $SL sync; $SL run kernels.py; $SL doctor .venv",
    ] {
        project
            .shell(line)
            .exits(0)
            .says("FlashInfer built True")
            .says("Triton built True");
    }
}

#[test]
#[ignore = "needs PyPI, Debian's packages, debootstrap and root"]
fn the_steps_of_a_dockerfile_work_in_a_clean_debian() {
    let project = Project::online();
    let manifest = "[build-system]\nrequires = ['setuptools']\n\
        [project]\nname = 'app'\nversion = '1'\ndependencies = ['opencv-python']\n\
        [tool.stacklock.target]\npython = '3.11'\nos = 'debian-12'";
    project
        .write("context/pyproject.toml", manifest)
        .write("context/app.py", "import cv2");
    project
        .shell("cd context; $SL lock; $SL export -o Dockerfile")
        .exits(0);
    let steps = dockerfile::as_script(&project.read("context/Dockerfile"));
    project
        .shell("debootstrap --variant=minbase bookworm root; cp -r context root/")
        .exits(0);
    project.write(
        "root/steps.sh",
        format!("{steps}cd /; python -c 'import app'"),
    );
    // It reaches the indexes as this machine does.
    let settings = "cp /etc/resolv.conf /etc/hosts root/etc/; cp /etc/ssl/certs/ca-certificates.crt root/own.crt";
    let variables = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin SSL_CERT_FILE=/own.crt PIP_CERT=/own.crt CONTEXT=/context";
    project
        .shell(&format!(
            "{settings}; chroot root env -i {variables} sh -e /steps.sh"
        ))
        .exits(0);
}
