//! Exports and the wheelhouse, judged by pip, uv, shellcheck and the loader.

use std::time::Duration;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, Wheel, sha256};

/// The pair, with a kernel whose METADATA lacks its file name's local version.
fn locked() -> (Index, Project) {
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0", NEW),
        kernel("0.3.21", OLD).renamed("cu130"),
    ]);
    let project = Project::new(&index, PAIR);
    project.solve();
    project.run("export -o install.sh").exits(0);
    (index, project)
}

#[test]
fn every_format_installs_through_pip_and_uv() {
    let (_index, project) = locked();
    let hashed = "--no-deps --require-hashes -r requirements.txt";
    project
        .shell("$SL export -o requirements.txt; $SL export -o pylock.toml; shellcheck install.sh")
        .exits(0);
    let validate = "import tomllib, packaging.pylock as p; p.Pylock.from_dict(tomllib.load(open('pylock.toml', 'rb')))";
    project.shell(&format!("python -c \"{validate}\"")).exits(0);
    for install in [
        "INSTALLER=uv sh install.sh".to_owned(),
        "INSTALLER=pip sh install.sh".to_owned(),
        format!("uv venv --python python3; uv pip install {hashed}"),
        format!("uv venv --python python3; pip --python .venv/bin/python install {hashed}"),
        "uv venv --python python3; uv pip install -r pylock.toml".to_owned(),
        "uv venv --python python3; pip --python .venv/bin/python install --no-deps -r pylock.toml"
            .to_owned(),
    ] {
        project.shell(&format!("rm -rf .venv; {install}")).exits(0);
        project.import("sgl_kernel").exits(0);
        project.run("check --env .venv").exits(0);
    }
}

#[test]
fn exports_are_deterministic_and_need_a_fresh_lock() {
    let (_index, project) = locked();
    for format in ["sh", "requirements", "pylock"] {
        let export = || {
            project
                .forget_cache()
                .run(&format!("export --format {format}"))
                .exits(0)
                .stdout
        };
        assert_eq!(export(), export());
    }
    project
        .run("export -o stack.lock")
        .exits(2)
        .says("overwrite");
    project
        .replace("stack.toml", "<2.11", "<2.12")
        .run("export")
        .exits(1)
        .says("stacklock lock");
}

#[test]
fn the_script_runs_twice_and_a_failure_keeps_the_old_environment() {
    let (index, project) = locked();
    project
        .shell("sh install.sh 'my env'")
        .exits(0)
        .says("Imported torch sgl_kernel");
    project
        .shell("sh <install.sh -s 'my env'")
        .exits(0)
        .says("up to date");

    let keeps_the_environment = |cause: &str| {
        let output =
            project.shell("$SL export -o install.sh; UV_NO_CACHE=1 sh install.sh 'my env'");
        assert_ne!(output.says(cause).says("is as it was before").code, Some(0));
        project
            .shell("'my env/bin/python' -c 'import sgl_kernel'; ! ls -d *stacklock-*")
            .exits(0);
    };
    index.publish(&Wheel::new("broken", "1").file("broken/__init__.py", "raise SystemError"));
    project
        .manifest("", &format!("{PAIR}\nbroken = '*'"))
        .solve();
    keeps_the_environment("the import test failed");
    index.publish(&Wheel::new("broken", "1").file("broken/__init__.py", ""));
    keeps_the_environment("Hash mismatch");
}

#[test]
fn the_script_replaces_nothing_but_an_environment() {
    let (_index, project) = locked();
    project
        .write("work/notes.txt", "mine")
        .shell("sh install.sh work")
        .exits(1)
        .says("not a virtual environment");
    project
        .install([])
        .write(".venv/notes.txt", "mine")
        .shell("sh install.sh")
        .exits(1)
        .says("notes.txt");
    assert_eq!(
        project.read("work/notes.txt") + &project.read(".venv/notes.txt"),
        "minemine"
    );
}

#[test]
fn the_host_is_checked_before_anything_is_downloaded() {
    let needy = extension("app", "1", |module| {
        module.needs("libabsent.so.1 libcudart.so.13")
    });
    let index = Index::new(&[
        needy.tag(&format!(
            "py3-none-manylinux_2_30_{}",
            std::env::consts::ARCH
        )),
        cuda_runtime("13.0"),
    ]);
    let project = Project::new(&index, "app = '*'");
    project.shell("$SL lock; $SL export -o install.sh").exits(0);
    index.server.take_log();
    for (program, answer) in [
        ("nvidia-smi", "575.57.08"),
        ("getconf", "glibc 2.28"),
        ("uname", "riscv64"),
    ] {
        project.write(
            &format!("fake/{program}"),
            format!("#!/bin/sh\necho {answer}\n"),
        );
    }
    let output = project
        .shell("chmod +x fake/*; PATH=$PWD/fake:$PATH sh install.sh")
        .exits(1);
    let output = output
        .says("lacks libabsent.so.1: find its package with")
        .says("driver 580 or later");
    output.says("glibc 2.30 or later").says("riscv64");
    project
        .shell("PYTHON=/bin/true sh install.sh --skip-host-checks")
        .exits(1)
        .says("the stack needs Python");
    assert!(index.server.take_log().is_empty() && !project.path(".venv").exists());
    project
        .shell("sh install.sh --skip-host-checks")
        .exits(0)
        .never_says("Imported");
}

#[test]
fn a_library_path_takes_effect_without_activation() {
    let needy = crate::support::Library::new("_ext.abi3.so").needs("libcudart.so.13");
    let in_namespace = Wheel::new("app", "1")
        .loads("", &needy)
        .library("space/ops", &needy);
    let opener = "import ctypes; ctypes.CDLL(__path__[0] + '/_ext.abi3.so')";
    let wheels = [
        in_namespace.file("space/ops/__init__.py", opener),
        cuda_runtime("13.0"),
    ];
    let index = Index::new(&wheels);
    let project = Project::new(&index, "app = '*'");
    project
        .shell("$SL lock; $SL export -o install.sh; shellcheck install.sh; sh install.sh")
        .exits(0);
    project.import("app").exits(0);
    project.import("space.ops").exits(0);
    project
        .run("doctor --offline")
        .exits(0)
        .never_says("warning");
    project
        .shell("rm .venv/lib/*/site-packages/_stacklock_preload.pth")
        .exits(0);
    project.import("app").exits(1).says("libcudart.so.13");
}

#[test]
fn text_from_an_index_or_a_wheel_stays_text() {
    let soname = "lib'$(touch${IFS}ran)`touch${IFS}ran`\".so";
    let wheel = extension("app", "1", |module| module.needs(soname)).renamed("x");
    let index = Index::new([]);
    let query = "?ref=$(touch ran);b=`touch ran`&raw=${HOME}%0A--index-url 'x'\n!END\ntouch ran\\";
    index.anchors("/simple/app/", [format!("{}{query}", index.host(&wheel))]);
    let project = Project::new(&index, "app = '*'");
    project
        .shell("$SL lock; $SL export -o install.sh; sh install.sh")
        .exits(1)
        .says(soname);
    project.shell("sh install.sh --skip-host-checks").exits(0);
    assert!(!project.path("ran").exists());
    let requirements = project.run("export --format requirements").exits(0).stdout;
    assert_eq!(
        requirements
            .lines()
            .filter(|line| !line.starts_with('#'))
            .count(),
        2,
        "{requirements}"
    );
    assert!(
        index
            .server
            .take_log()
            .iter()
            .all(|(request, _)| !request.path.contains("/home"))
    );
}

#[test]
fn the_script_installs_from_a_wheelhouse_with_no_network() {
    let (index, project) = locked();
    project
        .run("download wheels")
        .exits(0)
        .says("2 files verified");
    index.tamper(|_, _| Reply::status(500));
    index.server.take_log();
    project
        .run("download wheels")
        .exits(0)
        .says("2 already there");
    for installer in ["uv", "pip"] {
        project
            .shell(&format!(
                "rm -rf .venv; INSTALLER={installer} sh install.sh --wheelhouse wheels"
            ))
            .exits(0);
    }
    assert!(index.server.take_log().is_empty());
}

#[test]
fn a_download_resumes_and_keeps_only_verified_files() {
    let (index, project) = locked();
    let (wheel, bytes) = (torch("2.9.1", OLD), torch("2.9.1", OLD).build());
    project.write(&format!("wheels/.{}.part", sha256(&bytes)), &bytes[..1000]);
    index.tamper_with_ranges(|request, reply| Reply {
        cut: request.is_for_wheel().then_some((700, Duration::ZERO)),
        ..reply.ranged(request)
    });
    index.server.take_log();
    project.run("download wheels").exits(0);
    let first = index
        .server
        .take_log()
        .into_iter()
        .find(|(request, _)| request.path.contains("torch-"))
        .unwrap()
        .0;
    assert_eq!(first.header("range"), Some("bytes=1000-"));
    assert_eq!(
        std::fs::read(project.path("wheels").join(wheel.filename())).unwrap(),
        bytes
    );

    index.publish(&wheel.file("torch/more.py", ""));
    project
        .run("download other")
        .exits(1)
        .says("does not have the locked sha256");
    assert_eq!(
        project.shell("ls -A other | grep -vc sgl_kernel").stdout,
        "0\n"
    );
}

#[test]
fn neither_a_local_version_nor_a_projects_overrides_displace_the_locked_file() {
    let index = Index::new(&[
        Wheel::new("a", "1.0"),
        Wheel::new("a", "1.0+cu128"),
        Wheel::new("a", "2.0"),
    ]);
    let project = Project::new(&index, "");
    let named = format!(
        "[[index]]\nname = 'corp'\nurl = '{}'\ndefault = true",
        index.url()
    );
    assert_eq!(
        project
            .manifest("cuda = 'none'", &format!("a = '1.0'\n{named}"))
            .solve(),
        "a==1.0"
    );
    project.write(
        "pyproject.toml",
        "[tool.uv]\noverride-dependencies = ['a>=1']",
    );
    project.shell("$SL export -o install.sh; sh install.sh & sh install.sh; wait $!; $SL check --env .venv").exits(0);
}

#[test]
fn either_installer_gets_the_index_that_the_lock_used() {
    let (index, project) = locked();
    let (url, empty) = (index.url(), index.server.url("/elsewhere"));
    let install = |settings: &str| {
        project
            .shell(&format!(
                "unset UV_DEFAULT_INDEX PIP_INDEX_URL; rm -rf .venv; {settings} sh install.sh"
            ))
            .exits(0);
    };
    // The configured indexes keep a mistake on loopback.
    project.write("home/.config/uv/uv.toml", format!("index-url = '{empty}'"));
    project.write("pip.conf", format!("[global]\nindex-url = {empty}"));
    install(&format!("PIP_INDEX_URL={url}"));
    install(&format!(
        "UV_DEFAULT_INDEX=mirror={url} PIP_CONFIG_FILE=pip.conf INSTALLER=pip"
    ));
    project.write(
        "pyproject.toml",
        format!("[tool.uv]\noverride-dependencies = ['torch==2.10.0']\nindex-url = '{url}'"),
    );
    install("mkdir -p below; cp install.sh below; cd below;");
    project
        .shell(&format!(
            "rm pyproject.toml; $SL export --default-index {url} -o install.sh"
        ))
        .exits(0);
    install(&format!("UV_DEFAULT_INDEX={empty}"));
}

#[test]
fn the_script_is_not_led_to_a_labelled_build_that_appears_later() {
    let (index, project) = locked();
    index.publish(&torch("2.9.1+cu130", NEW));
    project.shell("sh install.sh").exits(0);
}

#[test]
fn the_import_test_starts_with_a_framework_that_is_only_a_dependency() {
    let wheel = Wheel::new("bare", "1").loads("", &ops("_ext.abi3.so", OLD));
    let index = Index::new(&[torch("2.9.1", OLD), wheel]);
    let project = Project::new(&index, "bare = '*'");
    project
        .shell("$SL lock; $SL export -o install.sh; sh install.sh")
        .exits(0)
        .says("Imported torch bare");
}

#[test]
fn the_script_rebuilds_an_environment_that_holds_its_uv_and_a_hidden_folder() {
    let index = Index::new(&[Wheel::new("app", "1").file("app-1.data/data/.app/settings", "")]);
    let project = Project::new(&index, "app = '*'");
    project
        .shell("$SL lock; $SL export -o install.sh; sh install.sh; test -d .venv/.app")
        .exits(0);
    let rebuild = "cp $(command -v uv) .venv/bin; rm -r .venv/lib/*/*/app-1*; PATH=$PWD/.venv/bin:$PATH sh install.sh";
    project.shell(rebuild).exits(0).says("Installed into");
    project
        .shell("touch .venv/.envrc; sh install.sh")
        .exits(0)
        .says("up to date");
}

#[test]
fn the_script_keeps_the_credentials_that_a_variable_has_for_its_index() {
    let (index, project) = locked();
    project
        .run(&format!(
            "export --default-index {} -o install.sh",
            index.url()
        ))
        .exits(0);
    index.tamper(|request, reply| {
        if request.header("authorization").is_some() {
            reply
        } else {
            Reply::status(401)
        }
    });
    project
        .shell(&format!(
            "UV_DEFAULT_INDEX={}/ sh install.sh",
            index.url().replace("://", "://me:pw@")
        ))
        .exits(0);
}
