//! Packages that come as source alone: their dependencies, and their build by the install script.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel, sdist, tools};

/// Without an egg-info among `files`, only a build can tell its dependencies.
fn publish(index: &Index, name: &str, version: &str, files: &[(&str, &str)]) {
    let pkg_info = format!("Metadata-Version: 1.1\nName: {name}\nVersion: {version}\n");
    let archive = sdist(
        &format!("{name}-{version}"),
        &[&[("PKG-INFO", pkg_info.as_str())], files].concat(),
    );
    index.publish_file(
        name,
        &format!("{name}-{version}.tar.gz"),
        archive,
        json!({}),
    );
}

fn named_torch(version: &str) -> Wheel {
    Wheel::new("torch", version).file("torch/__init__.py", format!("version = '{version}'"))
}

#[test]
fn dependencies_are_read_without_running_code_and_the_lock_says_where() {
    let index = Index::new(&[
        Wheel::new("dep", "1"),
        Wheel::new("more", "1"),
        Wheel::new("mixed", "1"),
    ]);
    let project = Project::new(
        &index,
        "egg = { extras = ['x'] }\ncfg = '*'\nmodern = '*'\nmixed = '*'",
    );
    let trap = format!("open({:?}, 'w')", project.path("ran"));
    let setup = ("setup.py", trap.as_str());
    publish(
        &index,
        "egg",
        "1",
        &[
            setup,
            (
                "src/egg.egg-info/requires.txt",
                "dep\n[x]\nmore\n[y]\nabsent",
            ),
        ],
    );
    publish(
        &index,
        "cfg",
        "1",
        &[setup, ("setup.cfg", "[options]\ninstall_requires = dep")],
    );
    publish(
        &index,
        "modern",
        "1",
        &[
            setup,
            (
                "pyproject.toml",
                "[project]\nname = 'modern'\nversion = '1'\ndependencies = ['dep']",
            ),
        ],
    );
    publish(
        &index,
        "mixed",
        "2",
        &[setup, ("mixed.egg-info/PKG-INFO", "")],
    );
    project
        .run("lock")
        .exits(0)
        .says("unproven: egg 1: egg-1.tar.gz is built at install time");
    assert_eq!(
        project.pins(),
        "cfg==1 dep==1 egg==1 mixed==2 modern==1 more==1"
    );
    let origins =
        ["egg", "cfg", "modern", "mixed"].map(|name| project.locked(name)["metadata-from"].clone());
    assert_eq!(
        json!(origins),
        json!(["egg-info", "setup.cfg", "pyproject.toml", "egg-info"])
    );
    assert!(!project.path("ran").exists());
    project
        .run("lock --upgrade")
        .exits(0)
        .never_says("unproven");
    project.run("lock -v").exits(0).says("unproven");
}

#[test]
fn all_that_need_a_build_are_named_in_one_run_and_can_be_asked_or_declared() {
    let index = with_setuptools(&[
        Wheel::new("dep", "1"),
        Wheel::new("app", "1").requires("inner"),
    ]);
    for name in ["inner", "outer"] {
        let code = format!(
            "import setuptools; setuptools.setup(name='{name}', version='1', install_requires=['d' + 'ep'])"
        );
        publish(&index, name, "1", &[("setup.py", &code)]);
    }
    let project = Project::new(&index, "app = '*'\nouter = '*'");
    project
        .run("lock")
        .exits(1)
        .says("inner 1 has no wheel")
        .says("outer 1 has no wheel")
        .says("--build-metadata");
    project.run("lock --build-metadata").exits(0);
    assert_eq!(
        (project.pins(), &project.locked("inner")["metadata-from"]),
        ("app==1 dep==1 inner==1 outer==1".into(), &json!("build"))
    );
    project
        .run("lock --upgrade --build-metadata")
        .exits(0)
        .never_says("another Python");
    project.replace("stack.toml", tools::python_series(), "3.30");
    project
        .run("lock --build-metadata")
        .exits(0)
        .says("dependencies of inner, outer are those for another Python");
    // The cache must not answer for a run that may not build.
    project.run("lock --upgrade").exits(1);
    project
        .forget_cache()
        .manifest("", "outer = '*'\n[resolve]\nbuild-metadata = true");
    project
        .shell(
            "mkdir only; ln -s \"$(command -v python3)\" only/; PATH=$PWD/only $SL lock --upgrade",
        )
        .exits(0);
    assert_eq!(project.pins(), "dep==1 outer==1");
    project.manifest("", "outer = '*'\n[[metadata]]\npackage = 'outer'\nrequires = ['app']\n[[metadata]]\npackage = 'inner'\nrequires = []");
    assert_eq!(project.solve(), "app==1 inner==1 outer==1");
}

#[test]
fn a_build_for_metadata_gets_torch_and_a_failing_one_shows_its_error() {
    let index = with_setuptools(&[named_torch("1"), named_torch("2")]);
    let code = "import os, setuptools, torch\nos.environ['FLAVOUR']\nsetuptools.setup(name='ext', version='1', install_requires=['torch==' + torch.version])";
    publish(&index, "ext", "1", &[("setup.py", code)]);
    let project = Project::new(&index, "ext = '*'\ntorch = '<2'");
    project
        .run("lock --build-metadata")
        .exits(2)
        .says("KeyError: 'FLAVOUR'")
        .says("[build.ext]");
    project
        .manifest("", "ext = '*'\ntorch = '<2'\n[build.ext]\nenv.FLAVOUR = 1")
        .run("lock --build-metadata")
        .exits(0);
    assert_eq!(
        project.locked("ext")["dependencies"],
        json!([{ "name": "torch", "version": "==1" }])
    );
}

#[test]
fn nothing_goes_back_to_do_without_a_build() {
    let index = Index::new(&[
        Wheel::new("app", "1"),
        Wheel::new("app", "2").requires("opaque"),
        Wheel::new("opaque", "0.1"),
    ]);
    publish(&index, "opaque", "9", &[("setup.py", "")]);
    for name in ["app", "opaque"] {
        let project = Project::new(&index, "");
        project
            .run(&format!("add {name}"))
            .exits(1)
            .says("opaque 9 has no wheel")
            .says("--build-metadata");
        assert!(!project.path("stack.lock").exists());
    }
}

#[test]
fn an_older_source_release_is_no_way_around_a_wheel_that_does_not_link() {
    let index = broken_pair();
    publish(
        &index,
        "sgl-kernel",
        "0.1",
        &[("sgl_kernel.egg-info/PKG-INFO", "")],
    );
    Project::new(&index, "sgl-kernel = '*'\ntorch = '2.10.0'")
        .run("lock")
        .exits(1)
        .says("c10_cuda_check_implementation");
}

#[test]
fn the_script_builds_against_the_locked_torch_with_either_installer() {
    let tool = Wheel::new("tool", "1")
        .file("tool.py", "")
        .requires("torch")
        .requires("numpy");
    let numpy =
        |version| Wheel::new("numpy", version).file("numpy.py", format!("version = {version}"));
    let index = with_setuptools(&[
        named_torch("1"),
        named_torch("2"),
        named_torch("3"),
        numpy("1"),
        numpy("2"),
        tool,
    ]);
    let code = "import os, setuptools, tool, torch, base, numpy\nassert numpy.version == 1\n\
        open('ext.py', 'w').write(f'built_for = {torch.version + os.environ[\"MARK\"]!r}')\n\
        setuptools.setup(name='ext', version='1', py_modules=['ext'])";
    publish(
        &index,
        "ext",
        "1",
        &[
            ("setup.py", code),
            ("ext.egg-info/requires.txt", "torch\nbase"),
        ],
    );
    let plain =
        "import setuptools; setuptools.setup(name='base', version='1', py_modules=['base'])";
    publish(
        &index,
        "base",
        "1",
        &[
            ("setup.py", plain),
            ("base.py", ""),
            ("base.egg-info/PKG-INFO", ""),
        ],
    );
    let project = Project::new(&index, "");
    for (installer, version) in [("uv", 1), ("uv", 2), ("pip", 1)] {
        project.manifest(
            "",
            &format!(
                "ext = '*'\nnumpy = '1'\ntorch = '{version}'\n[build.ext]\nrequires = ['tool']\nenv.MARK = \" it's $x\""
            ),
        );
        let install =
            format!("$SL lock && $SL export -o install.sh && INSTALLER={installer} sh install.sh");
        project.shell(&install).exits(0).says("base ext");
        project
            .import("ext; print(ext.built_for)")
            .exits(0)
            .says(&format!("{version} it's $x"));
        project.run("check --env .venv").exits(0);
    }
    project
        .shell("shellcheck --severity=warning install.sh")
        .exits(0);
}

#[test]
fn a_build_that_fails_or_does_not_import_leaves_no_environment() {
    let index = with_setuptools(&[named_torch("1"), Wheel::new("app", "1").requires("broken")]);
    let setup = |name| {
        format!(
            "import setuptools; setuptools.setup(name='{name}', version='1', py_modules=['{name}'])"
        )
    };
    publish(
        &index,
        "broken",
        "1",
        &[
            ("setup.py", &setup("broken")),
            ("broken.py", "import absent"),
            ("broken.egg-info/PKG-INFO", ""),
        ],
    );
    publish(
        &index,
        "needy",
        "1",
        &[
            ("setup.py", "import torch, absent"),
            ("needy.egg-info/requires.txt", "torch"),
        ],
    );
    let project = Project::new(&index, "");
    for (name, error) in [
        ("app", "the import test failed"),
        ("needy", "[build.needy]"),
    ] {
        project
            .manifest("", &format!("{name} = '*'"))
            .shell("$SL lock && $SL export -o install.sh && sh install.sh")
            .exits(1)
            .says(error);
        assert!(!project.path(".venv").exists());
    }
}

#[test]
fn init_takes_uvs_build_settings() {
    let project = Project::empty();
    let settings = "[project]\ndependencies = ['a', 'b']\n[tool.uv]\nno-build-isolation-package = ['b']\n\
        extra-build-dependencies.a = ['ninja>=1', { requirement = 'torch', match-runtime = true }]\n\
        extra-build-variables.a = { MAX_JOBS = '4' }";
    project
        .write("pyproject.toml", settings)
        .run("init --offline --from pyproject.toml")
        .exits(0);
    let written: serde_json::Value = toml::from_str(&project.read("stack.toml")).unwrap();
    assert_eq!(
        written["build"],
        json!({ "a": { "requires": ["ninja>=1", "torch"], "env": { "MAX_JOBS": "4" } }, "b": {} })
    );
}
