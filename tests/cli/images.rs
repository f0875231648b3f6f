//! `export -o Dockerfile`. The tests on real wheels run all of its steps, in a clean Debian.

use crate::support::fixtures::*;
use crate::support::{Index, Project, dockerfile};

#[test]
fn the_image_follows_the_target_and_has_what_the_lock_leaves_to_the_host() {
    let index = Index::new(&[
        cuda_torch("2.8", NEW, 12)
            .requires("nvidia-cuda-runtime-cu12")
            .requires("triton"),
        cuda_runtime("12.8"),
        plain("triton", "3"),
        plain("flashinfer-python", "1")
            .requires("torch")
            .requires("ninja"),
        plain("ninja", "1"),
        extension("numa", "1", |it| it.needs("libnuma.so.1")),
    ]);
    let project = Project::new(&index, "");
    let platform = format!("platform = '{}'", std::env::consts::ARCH);
    for (os, packages, expected) in [
        (
            "",
            "numa = '*'",
            &["=debian:12-slim", "python3-venv libnuma1 libstdc++6 \\"][..],
        ),
        (
            "os = 'rhel-9'",
            "torch = '*'\nnuma = '*'",
            &["=almalinux:9", "numactl-libs libstdc++ gcc python3-devel"],
        ),
        (
            "os = 'ubuntu-24.04'",
            "flashinfer-python = '*'",
            &["=nvidia/cuda:12.8.0-devel-ubuntu24.04", " g++ "],
        ),
    ] {
        project
            .manifest(&format!("{platform}\n{os}"), packages)
            .solve();
        project
            .run("export -o Dockerfile")
            .exits(0)
            .never_says("warning");
        let text = project.read("Dockerfile");
        for part in expected {
            assert!(text.contains(part), "{part}:\n{}", &text[..900]);
        }
        project.run("check --export Dockerfile").exits(0);
    }
    let debian = format!("{platform}\nos = 'debian-12'");
    project.manifest(&debian, "flashinfer-python = '*'").solve();
    project
        .run("export -o gpu.Dockerfile")
        .exits(0)
        .says("will lack the CUDA 12.8 toolkit");
}

#[test]
fn the_dependencies_are_installed_before_the_project_is_copied() {
    let index = with_setuptools(&[plain("lib", "1")]);
    let manifest = pyproject(
        "app",
        "dependencies = ['lib']\n[tool.setuptools]\npy-modules = ['app']",
    );
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project
        .write("context/pyproject.toml", manifest)
        .write("context/app.py", "import lib");
    project
        .shell("cd context; $SL lock; $SL export -o Dockerfile")
        .exits(0);
    let text = project.read("context/Dockerfile");
    assert!(!text.contains(&index.url()));

    let root = project.path("root").display().to_string();
    let steps = dockerfile::as_script(&text[text.find("WORKDIR").unwrap()..])
        .replace(" /app", &format!(" {root}/app"))
        .replace(">/app", &format!(">{root}/app"))
        .replace("/opt/venv", &format!("{root}/venv"));
    let (first, second) = steps.split_at(steps.find("cp -a \"$CONTEXT").unwrap());
    project.write("first.sh", first).write("second.sh", second);
    project
        .shell("sh -e first.sh; root/venv/bin/python -c 'import lib'")
        .exits(0);
    index.remove(&plain("lib", "1"));
    project
        .shell("export CONTEXT=$PWD/context; (cd root/app; sh -e ../../second.sh); root/venv/bin/python -c 'import app'")
        .exits(0);
}
