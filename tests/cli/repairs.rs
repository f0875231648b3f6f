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
