//! Which of the user's files are read, and what is said about them.

use serde_json::json;

use crate::support::fixtures::python;
use crate::support::{Index, Project, Wheel, tools};

const USE: &str = "import lib\ndef main():\n    lib.area()\n";

fn libraries() -> [Wheel; 2] {
    [
        python(
            "lib",
            "1",
            "def area(): pass\ndef fetch(url, proxies=None): pass",
        ),
        python("lib", "2", "def fetch(url, proxy=None): pass"),
    ]
}

fn notebook(cells: &[&str]) -> String {
    let cell =
        |source| json!({ "cell_type": "code", "source": source, "outputs": [], "metadata": {} });
    json!({ "nbformat": 4, "metadata": {}, "cells": Vec::from_iter(cells.iter().map(cell)) })
        .to_string()
}

#[test]
fn all_of_the_users_code_counts_however_it_is_saved() {
    let index = Index::new(&libraries());
    let latin = [b"# coding: latin-1\n# caf\xe9\n", USE.as_bytes()].concat();
    let in_cells = notebook(&["%matplotlib inline\nimport lib", "!ls\nlib.area()"]);
    for (path, contents) in [
        ("train.py", USE.as_bytes()),
        (
            "train.py",
            b"import lib\nif __name__ == '__main__':\n    lib.area()",
        ),
        (
            "train.py",
            format!("\u{feff}{}", USE.replace('\n', "\r\n")).as_bytes(),
        ),
        ("train.py", &latin),
        ("my scripts/01-train.py", USE.as_bytes()),
        ("app/build/steps.py", USE.as_bytes()),
        ("explore.ipynb", in_cells.as_bytes()),
    ] {
        let project = Project::new(&index, "lib = '*'");
        project.write("app/__init__.py", "").write(path, contents);
        assert_eq!(project.solve(), "lib==1", "{path}");
    }
}

#[test]
fn a_link_to_a_file_is_followed() {
    let index = Index::new(&libraries());
    let project = Project::new(&index, "lib = '*'");
    project.write("train.txt", USE);
    std::os::unix::fs::symlink("train.txt", project.path("train.py")).unwrap();
    assert_eq!(project.solve(), "lib==1");
}

#[test]
fn what_tools_wrote_and_other_projects_do_not_count() {
    let index = Index::new(&libraries());
    let project = Project::new(&index, "lib = '*'");
    project
        .write("build/lib/train.py", USE)
        .write("other/train.py", USE)
        .write("other/uv.lock", "")
        .write(".gitignore", "scratch/")
        .write("scratch/train.py", USE)
        .write(
            "tool.py",
            format!("# /// script\n# dependencies = ['lib==1']\n# ///\n{USE}"),
        );
    assert_eq!(project.solve(), "lib==2");
}

#[test]
fn a_file_that_cannot_be_read_and_an_import_that_nothing_provides_are_named() {
    let index = Index::new(&libraries());
    let project = Project::new(&index, "lib = '*'");
    project
        .write("broken.py", "def (")
        .write("train.py", "import lib\nimport tensorboard");
    project
        .run("lock")
        .exits(0)
        .says("broken.py")
        .says("train.py:2 imports tensorboard, which no package has");
}

#[test]
fn each_finding_has_its_line_both_signatures_and_both_ways_out() {
    let index = Index::new(&libraries());
    let project = Project::new(&index, "");
    project
        .write("requirements.txt", "lib==2")
        .write("train.py", "import lib\nlib.fetch('', proxies=1)")
        .write(
            "explore.ipynb",
            notebook(&["import lib", "size = 1\nlib.area()"]),
        );
    project
        .run("audit requirements.txt")
        .exits(1)
        .says("train.py:2 passes `proxies` to lib.fetch, which lib 2 does not take")
        .says("fits   fetch(url, proxies=...)")
        .says("has    fetch(url, proxy=...)")
        .says("it was changed after lib 1")
        .says("edit the line, or require lib<=1")
        .says("explore.ipynb:cell 2:2 needs lib.area");
}

#[test]
fn a_lock_that_no_longer_serves_the_code_fails_the_deep_check_and_is_solved_again() {
    let index = Index::new(&libraries());
    let project = Project::new(&index, "lib = '*'");
    assert_eq!(project.solve(), "lib==2");
    project.write("train.py", "import lib\nlib.fetch('')");
    project.run("check --deep").exits(0);
    project.write("train.py", USE);
    project.run("check --deep").exits(1).says("train.py:3");
    project.run("lock").exits(0).says("train.py:3");
    assert_eq!(project.pins(), "lib==1");
    project.run("check --deep").exits(0);
}

#[test]
fn a_module_leaves_a_shared_folder_with_a_release_of_one_of_its_packages() {
    let part = |name, version| {
        Wheel::new(name, version).file(&format!("gpu/{}/__init__.py", &name[4..]), "")
    };
    let wheels = [
        part("gpu-bindings", "1").file("gpu/runtime.py", ""),
        part("gpu-bindings", "2"),
        part("gpu-finder", "1"),
    ];
    let index = Index::new(&wheels);
    let project = Project::new(&index, "gpu-bindings = '*'\ngpu-finder = '*'");
    project.write("train.py", "from gpu import runtime");
    assert_eq!(project.solve(), "gpu-bindings==1 gpu-finder==1");
}

#[test]
fn a_folder_that_a_pth_file_names_is_searched() {
    let wheel = |version, source| {
        Wheel::new("dsl", version)
            .file("dsl.pth", "dsl_files/python\n")
            .file("dsl_files/python/cute/__init__.py", source)
    };
    let index = Index::new(&[wheel("1", "def tile(): pass"), wheel("2", "")]);
    let project = Project::new(&index, "dsl = '*'");
    project.write("train.py", "from cute import tile");
    assert_eq!(project.solve(), "dsl==1");
}

#[test]
fn a_python_that_lacks_something_is_told_from_one_that_would_do() {
    let index = Index::new(&libraries());
    for (series, code, told) in [
        ("3.12", "import imp", "Python 3.8 to 3.11 has it"),
        ("3.10", "import tomllib", "Python 3.11 to"),
        (
            "3.11",
            "from collections import Mapping",
            "Python 3.8 to 3.9 has it",
        ),
        ("3.11", "type Size = int", "takes Python 3.12 or later"),
    ] {
        let project = Project::new(&index, "lib = '*'");
        project.replace("stack.toml", tools::python_series(), series);
        project.write("train.py", code);
        project.run("lock").exits(0).says(told);
    }
}

/// The table of what each Python lacks is generated, and one wrong line in it would fail every stack.
#[test]
fn what_every_python_has_is_missed_in_none() {
    let index = Index::new(&libraries());
    for minor in 9..=14 {
        let project = Project::new(&index, "lib = '*'");
        project.replace("stack.toml", tools::python_series(), &format!("3.{minor}"));
        project.write(
            "train.py",
            "from collections.abc import Sequence\nfrom os.path import join\nfrom pathlib import Path\n\
             from concurrent.futures import ThreadPoolExecutor\nfrom importlib.resources import files",
        );
        project.write("windows.py", "import winreg");
        project.run("lock").exits(0).never_says(".py");
    }
}

#[test]
fn a_package_that_needs_what_python_has_dropped_gives_way_to_a_release_that_does_not() {
    let wheels = [
        python("lib", "1", ""),
        python("lib", "2", "from collections import Mapping"),
    ];
    let index = Index::new(&wheels);
    assert_eq!(Project::new(&index, "lib = '*'").solve(), "lib==1");
}
