//! `sync` and `run`, judged by uv, pip and the interpreter.

use crate::support::fixtures::*;
use crate::support::{Index, Project, tools};

/// A project with a group, a repository and its own package, from its first lock to its check.
fn daily_work(prepare: impl Fn(Project) -> Project) {
    let index = with_setuptools(&[
        plain("dep", "1"),
        plain("checker", "1"),
        plain("more", "1"),
        plain("more", "2"),
    ]);
    let project = prepare(Project::with_pyproject(&index, ""));
    project
        .write(
            "home/lib/pyproject.toml",
            pyproject("lib", "dependencies = ['dep']"),
        )
        .write("home/lib/lib.py", "version = 'first'");
    let (commit, url) = (
        project.commit("home/lib"),
        format!("file://{}", project.path("home/lib").display()),
    );
    let settings = format!(
        "dependencies = [\n  'lib',  # ours\n]\n[dependency-groups]\ntest = ['checker']\n[tool.uv.sources]\nlib = {{ git = '{url}' }}"
    );
    project
        .write("pyproject.toml", pyproject("app", &settings))
        .write("src/app/__init__.py", "word = 'one'");

    project
        .run("lock")
        .exits(0)
        .says("Added app v1.0 (folder .)")
        .says("the lock is for Python");
    assert_eq!(project.pins(), "app==1.0 checker==1 dep==1 lib==1.0");
    assert_eq!(project.locked("lib")["source"]["commit"], commit);

    project
        .write("home/lib/lib.py", "version = 'second'")
        .commit("home/lib");
    project.write("show.py", "import app, lib; print(app.word, lib.version)");
    assert_eq!(project.run("run show.py").exits(0).stdout, "one first\n");
    assert_eq!(project.installed(), "app dep lib");
    let again = project
        .write("src/app/__init__.py", "word = 'two!'")
        .run("run python show.py")
        .exits(0);
    assert_eq!(
        (again.stdout.as_str(), again.stderr.as_str()),
        ("two! first\n", "")
    );
    project.shell("$SL run python -c 'exit(7)'").exits(7);

    project
        .run("add more")
        .exits(0)
        .says("Added more v2")
        .says("Installing more")
        .says("Installing app");
    assert!(
        project
            .read("pyproject.toml")
            .contains("[\n  'lib',  # ours\n  \"more>=2\",\n]")
    );
    assert_eq!(project.locked("lib")["source"]["commit"], commit);

    project
        .run("sync --group test")
        .exits(0)
        .says("Installing checker\n");
    project.run("check --env .venv --group test").exits(0);
    project
        .run("check --env .venv")
        .exits(1)
        .says("checker 1 is installed, and is not in the lock");
    project
        .run("sync")
        .exits(0)
        .says("Removing checker 1")
        .never_says("Installing");

    project
        .run("lock --upgrade-package lib")
        .exits(0)
        .says("Updated lib");
    project
        .run("check --env .venv")
        .exits(1)
        .says("lib was not installed from git+file");
    assert_eq!(project.run("run show.py").exits(0).stdout, "two! second\n");
    project.run("remove more").exits(0).says("Removing more 2");
    project.run("check --env .venv --deep --online").exits(0);
    project
        .replace("pyproject.toml", "['checker']", "['checker<9']")
        .run("check")
        .exits(1)
        .says("`groups.test.checker` is \"<9\" in pyproject.toml");
    project.run("sync --locked").exits(1).says("stacklock lock");
}

#[test]
fn a_whole_project_goes_through_uv() {
    daily_work(|project| project);
}

#[test]
fn a_whole_project_goes_through_pip_alone() {
    daily_work(|project| {
        project
            .shell(&format!(
                "mkdir home/bin; ln -s '{}/bin/python3' home/bin",
                tools::folder().display()
            ))
            .exits(0);
        let path = format!("{}:/usr/bin:/bin", project.path("home/bin").display());
        let project = project.env("PATH", &path);
        project.shell("! command -v uv").exits(0);
        project
    });
}

#[test]
fn an_environment_that_another_tool_made_changes_only_where_it_differs() {
    let wheels = [
        plain("same", "1"),
        plain("older", "1"),
        plain("stranger", "1").file("same/shared.py", ""),
        plain("kept", "1"),
    ];
    let same = wheels[0].clone().file("same/shared.py", "");
    let index = Index::new(&[same.clone(), plain("older", "2"), wheels[3].clone()]);
    let project = Project::new(&index, "same = '*'\nolder = '*'\nkept = '*'");
    project
        .install([&same].into_iter().chain(&wheels[1..]))
        .run("lock")
        .exits(0);
    project
        .run("sync --dry-run")
        .exits(0)
        .says("Would remove stranger 1\nWould install older, same\n");
    project
        .run("sync --inexact")
        .exits(0)
        .says("Installing older\n");
    // The stranger takes the shared file along.
    project
        .run("sync")
        .exits(0)
        .says("Removing stranger 1\nInstalling same\n");
    project.import("same.shared").exits(0);
    assert_eq!(project.run("sync").exits(0).stderr, "");
}

#[test]
fn a_failed_import_test_is_not_forgotten() {
    let index = Index::new(&[
        plain("fine", "1"),
        plain("broken", "1").file("broken/__init__.py", "raise SystemError"),
    ]);
    let project = Project::new(&index, "fine = '*'");
    project.run("sync").exits(0);
    project
        .run("add broken")
        .exits(1)
        .says("the import test failed")
        .says("is as it was");
    project
        .shell("$SL add broken --no-sync; $SL sync")
        .exits(1)
        .says("the import test failed");
    project
        .run("run true")
        .exits(1)
        .says("the import test failed");
    project.run("run --skip-host-checks true").exits(0);
    project
        .run("run --no-sync absent-program")
        .exits(2)
        .says("cannot run absent-program");
}

#[test]
fn what_was_built_against_a_framework_is_built_again_for_the_next() {
    let index = with_setuptools(&[plain("torch", "1"), plain("torch", "2")]);
    let project = Project::new(&index, "torch = '1'\nops = { path = 'ops' }");
    let setup = "import setuptools, torch\nopen('ops.py', 'w').write(f'built = {torch.version}' + ' ' * int(torch.version))\nsetuptools.setup(py_modules=['ops'])";
    project
        .write(
            "ops/pyproject.toml",
            pyproject("ops", "dependencies = ['torch']"),
        )
        .write("ops/setup.py", setup);
    project.write("show.py", "import ops; print(ops.built)");
    assert_eq!(
        project
            .run("run show.py")
            .exits(0)
            .says("unproven: ops 1.0")
            .stdout,
        "1\n"
    );
    assert_eq!(
        project
            .replace("stack.toml", "'1'", "'2'")
            .shell("rm -r ops/build; $SL run show.py")
            .exits(0)
            .stdout,
        "2\n"
    );
}

#[test]
fn the_project_is_installed_again_when_its_settings_change() {
    let index = with_setuptools(&[]);
    let project = Project::with_pyproject(&index, &pyproject("one", ""));
    project
        .write("src/code_of_mine.py", "def main(): print('hello')")
        .run("sync")
        .exits(0);
    project
        .write(
            "pyproject.toml",
            pyproject("one", "scripts.greet = 'code_of_mine:main'"),
        )
        .run("run greet")
        .exits(0)
        .says("hello");
    project
        .run("sync --reinstall-package one")
        .exits(0)
        .says("Installing one");
    project
        .run("sync --no-project")
        .exits(0)
        .says("Removing one 1.0");
}

#[test]
fn a_second_environment_comes_from_uvs_cache_even_if_the_index_has_no_etags() {
    let index = Index::new(&[plain("app", "1")]);
    index.tamper(|_, mut reply| {
        reply.headers.retain(|(name, _)| name != "ETag");
        reply
    });
    let project = Project::new(&index, "app = '*'");
    project
        .shell("$SL lock; $SL export -o install.sh; sh install.sh first")
        .exits(0);
    assert!(index.take_bytes_of(".whl") > 0);
    project
        .shell("sh install.sh second; $SL sync")
        .exits(0)
        .says("Imported app");
    assert_eq!(index.take_bytes_of(".whl"), 0);
}
