//! A fix keeps to every constraint that the project has, and the whole stack passes with it.

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel};

/// `user` needs a name that `lib` 2 has dropped.
fn pair() -> Vec<Wheel> {
    vec![
        python("lib", "1", "old = 1"),
        python("lib", "2", "new = 1"),
        python("user", "1", "from lib import old").requires("lib"),
    ]
}

#[test]
fn no_fix_contradicts_a_constraint_wherever_that_is_written() {
    let index = Index::new(&pair());
    let head = "[project]\nname = 'me'\nversion = '1'\ndependencies = ['user', 'lib>=2']";
    for (file, text) in [
        ("constraints.txt", "lib>=2  # security fix\n"),
        ("requirements.in", "user\nlib>=2\n"),
        ("pyproject.toml", head),
        ("of-image.txt", "lib>=2\n"),
    ] {
        let project = Project::empty()
            .env("UV_DEFAULT_INDEX", &index.url())
            .env("PIP_CONSTRAINT", "of-image.txt");
        project
            .write("requirements.txt", "user==1\nlib==2\n")
            .write(file, text);
        project
            .run("audit --fix")
            .exits(1)
            .says("No change of versions passes")
            .says("lib>=2");
        assert_eq!(project.read(file), text);
        assert_eq!(
            project.path("constraints.txt").exists(),
            file == "constraints.txt"
        );
    }
}

#[test]
fn a_failure_in_the_users_own_file_is_mended() {
    let index = Index::new(&pair());
    let project = Project::with_pyproject(
        &index,
        "[project]\nname = 'me'\nversion = '1'\ndependencies = ['lib']",
    );
    project
        .write("main.py", "from lib import old")
        .shell("uv sync -q --python python3")
        .exits(0);
    project
        .run("doctor .venv")
        .exits(1)
        .says("main.py:1")
        .says("pip install lib==1");
    project
        .shell("$SL audit --fix; uv lock -q --python python3; $SL audit")
        .exits(0)
        .says("Wrote lib==1");
}

#[test]
fn a_move_that_would_break_another_package_is_no_fix() {
    // It does not declare `lib`, so only checking the whole stack again shows its need.
    let stranger = |version, name| python("stranger", version, &format!("from lib import {name}"));
    let installed = [&pair()[1..], &[stranger("2", "new")]].concat();
    for (other_releases, advice) in [
        (vec![], "no change of versions"),
        (vec![stranger("1", "old")], "pip install lib==1 stranger==1"),
    ] {
        let index = Index::new(&[pair(), vec![stranger("2", "new")], other_releases].concat());
        let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
        project
            .install(&installed)
            .run("doctor .venv")
            .exits(1)
            .says(advice);
    }
}

#[test]
fn doctor_keeps_to_the_projects_waivers_and_limits() {
    let index = Index::new(&pair());
    let project = Project::new(&index, "user = '*'\nlib = '>=2'");
    project
        .install(&pair()[1..])
        .run("doctor .venv")
        .exits(1)
        .says("no change of versions")
        .never_says("pip install");
    let waiver = "[[waiver]]\npackage = 'user'\nfiles = '__init__.py'\nreason = 'unused'";
    project
        .manifest("", &format!("user = '*'\n{waiver}"))
        .run("doctor .venv")
        .exits(0)
        .says("(waived: unused)");
}

/// uv takes the fix, and what it then locks passes.
fn fixed_with_uv(wheels: &[Wheel], rest: &str) -> String {
    let index = Index::new(wheels);
    let head = "[project]\nname = 'me'\nversion = '1'\nrequires-python = '>=3.9'";
    let project = Project::with_pyproject(&index, &format!("{head}\n{rest}"));
    project
        .shell("set -e; uv lock -q --python python3; $SL audit --fix; uv lock -q --python python3; $SL audit")
        .exits(0);
    project.read("pyproject.toml")
}

/// `pair`, with `lib` 1 as given, and a `dep` that has renamed `a` to `b`.
fn pair_with(old_lib: Wheel) -> Vec<Wheel> {
    let deps = [python("dep", "1", "a = 1"), python("dep", "2", "b = 1")];
    [&[old_lib], &pair()[1..], &deps].concat()
}

#[test]
fn a_fix_names_every_package_that_metadata_would_not_move() {
    let old_lib = python("lib", "1", "old = 1").requires("dep<2");
    let old_tool = python("tool", "1", "").requires("dep");
    for new_tool in [
        python("tool", "2", "from dep import b").requires("dep"),
        python("tool", "2", "").requires("dep>=2"),
    ] {
        let wheels = [pair_with(old_lib.clone()), vec![old_tool.clone(), new_tool]].concat();
        let written = fixed_with_uv(&wheels, "dependencies = ['user', 'tool']");
        assert!(written.contains("tool==1"), "{written}");
    }
    let adds_one = python("lib", "1", "from dep import a as old").requires("dep");
    let written = fixed_with_uv(&pair_with(adds_one), "dependencies = ['user']");
    assert!(written.contains("dep==1"), "{written}");
}

#[test]
fn a_fix_leaves_other_platforms_and_pythons_a_lock() {
    let for_windows = "dependencies = ['user', 'lib', 'lib>=2; sys_platform == \"win32\"']";
    let needs_newer = python("lib", "1", "old = 1").header("Requires-Python", ">=3.10");
    for written in [
        fixed_with_uv(&pair(), for_windows),
        fixed_with_uv(&pair_with(needs_newer), "dependencies = ['user']"),
    ] {
        assert!(written.contains("sys_platform == 'linux'"), "{written}");
    }
    // uv gives Linux another version only if the project asks for the package there too.
    let older_user = python("user", "0.9", "import lib").requires("lib");
    let written = fixed_with_uv(
        &[pair(), vec![older_user]].concat(),
        &for_windows.replace("'lib', ", ""),
    );
    assert!(written.contains("user==0.9"), "{written}");
}

#[test]
fn a_fix_that_another_extra_objects_to_gives_way_to_the_next() {
    let others = vec![
        python("user", "0.9", "import lib").requires("lib"),
        python("other", "1", "").requires("lib>=2"),
    ];
    let written = fixed_with_uv(
        &[pair(), others].concat(),
        "dependencies = ['user']\noptional-dependencies = { more = ['other'] }",
    );
    assert!(written.contains("user==0.9"), "{written}");
}

#[test]
fn a_fix_keeps_to_extras_and_groups_that_are_in_use() {
    let big = Wheel::new("big", "1")
        .header("Provides-Extra", "more")
        .requires("lib>=2; extra == 'more'");
    let top = Wheel::new("top", "1").requires("big[more]");
    let wheels = [pair(), vec![big, top]].concat();
    let index = Index::new(&wheels);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project
        .write("requirements.in", "user\nbig[more]\n")
        .write("requirements.txt", "user==1\nlib==2\nbig==1\n")
        .run("audit --fix")
        .exits(1)
        .says("No change of versions passes");
    project
        .install(&wheels[1..])
        .run("doctor .venv")
        .exits(1)
        .says("no change of versions");
    let with_group = "[project]\nname = 'me'\nversion = '1'\ndependencies = ['user']\n\
        [dependency-groups]\ndev = ['lib>=2']";
    Project::with_pyproject(&index, with_group)
        .install(&pair()[1..])
        .run("doctor .venv")
        .exits(1)
        .says("no change of versions");
}

#[test]
fn an_import_that_begins_in_a_package_from_no_index_is_mended() {
    let index = Index::new(&pair());
    for private in [
        python("private", "1", "from lib import old").requires("lib"),
        python("private", "1", "import user").requires("user"),
    ] {
        let mut installed = vec![python("lib", "2", "new = 1")];
        if private.metadata().contains("user") {
            installed.push(pair().remove(2));
        }
        installed.push(private);
        Project::empty()
            .env("UV_DEFAULT_INDEX", &index.url())
            .install(&installed)
            .run("doctor .venv")
            .exits(1)
            .says("pip install lib==1");
    }
}
