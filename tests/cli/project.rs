//! `pyproject.toml` as the manifest, and packages from folders and repositories.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel, tools};

fn head(dependencies: &str) -> String {
    format!("[project]\nname = 'me'\nversion = '1'\ndependencies = [{dependencies}]\n")
}

#[test]
fn the_first_lock_keeps_uvs_pins_unless_they_do_not_link() {
    let index = broken_pair();
    index.publish(&plain("quiet", "1"));
    index.publish(&plain("tool", "1"));
    let settings =
        head("'torch>=2.9', 'sgl-kernel', 'quiet'") + "[dependency-groups]\ndocs = ['tool']";
    let project = Project::with_pyproject(&index, &settings);
    project.shell("uv lock --python python3").exits(0);
    index.publish(&plain("quiet", "2"));
    index.publish(&plain("tool", "2"));
    project
        .run("lock")
        .exits(0)
        .says("the pins of uv.lock were kept");
    assert_eq!(
        project.pins(),
        "quiet==1 sgl-kernel==0.3.21 tool==1 torch==2.9.1"
    );
    project
        .shell("mkdir other; cd other; $SL init --from ../uv.lock; $SL lock")
        .exits(0)
        .says("Added quiet v1");
    assert_eq!(
        project.solve(),
        "quiet==2 sgl-kernel==0.3.21 tool==2 torch==2.9.1"
    );
}

#[test]
fn each_target_gets_what_its_markers_ask_for() {
    let index = Index::new(
        &[
            Wheel::new("dep", "1"),
            Wheel::new("dep", "2"),
            Wheel::new("app", "1").requires("dep"),
        ]
        .map(|it| it.tag("py3-none-any")),
    );
    let settings = head("'app', 'dep; python_version < \"3.12\"'")
        + "[tool.uv]\nconstraint-dependencies = ['dep<2; python_version < \"3.12\"']\nexclude-newer = '1 day'\n\
           [tool.stacklock.targets]\nold.python = 3.10\nnew.python = 3.13";
    let project = Project::with_pyproject(&index, &settings);
    assert_eq!(project.solve(), "app==1 dep==1 dep==2");
    project
        .run("export --format requirements --target old")
        .exits(0)
        .says("dep==1");
    project.run("check --deep").exits(0);
    project
        .replace("pyproject.toml", "dep<2", "dep<3")
        .run("check")
        .exits(1)
        .says("old.constraints.dep");
}

#[test]
fn a_project_without_a_target_keeps_that_of_its_first_lock() {
    let index = Index::new(&[plain("dep", "1")]);
    let project = Project::with_pyproject(&index, &head("'dep'"));
    project.solve();
    project
        .write("fake/getconf", "#!/bin/sh\necho glibc 2.19\n")
        .write("fake/python3", "#!/bin/sh\necho Python 3.8.1\n");
    project
        .shell("chmod +x fake/*; mkdir below; cd below; PATH=$PWD/../fake:$PATH $SL check")
        .exits(0);
    project
        .write(".python-version", "3.9\n")
        .run("check")
        .exits(1)
        .says("`target.python`");
}

#[test]
fn mistakes_are_told_in_the_projects_own_terms() {
    let index = broken_pair();
    let lock = |rest: &str| {
        Project::with_pyproject(&index, &(head("'torch==2.10.0', 'sgl-kernel'") + rest)).run("lock")
    };
    lock("")
        .exits(1)
        .says("pyproject.toml asks for")
        .says("[[tool.stacklock.waiver]]")
        .never_says("stack.toml");
    lock("[tool.stacklock.target]\npython = '3.12'\ngpu = 'H100'")
        .exits(2)
        .says("pyproject.toml:7")
        .says("did you mean `gpus`");
    lock("[tool.stacklock.packages]\na = '*'")
        .exits(2)
        .says("list these under [project]");
    lock("requires-python = '>=3.13'\n[tool.stacklock]\ntarget.python = '3.12'")
        .exits(2)
        .says("rules out Python 3.12");
    lock("[tool.uv.sources]\ntorch.index = 'absent'")
        .exits(2)
        .says("none has that name");
    lock("[tool.uv.sources]\ntorch.path = 'absent'")
        .exits(2)
        .says("folder absent: there is no such folder");
    lock("[tool.uv.sources]\ntorch.git = 'file:///absent/repository'")
        .exits(2)
        .says("cannot fetch file:///absent/repository");
    lock("[tool.uv.sources]\ntorch = { git = 'file:///a', rev = '--upload-pack=x' }")
        .exits(2)
        .says("is not a branch");
    lock("[dependency-groups]\ndev = [{ include-group = 'absent' }]")
        .exits(2)
        .says("names group `absent`");
}

#[test]
fn a_stack_toml_further_up_stays_the_manifest() {
    let index = Index::new(&[plain("dep", "1")]);
    let project = Project::new(&index, "dep = '*'");
    project
        .write("lib/pyproject.toml", head("'absent'"))
        .run("lock --directory lib")
        .exits(0);
    project
        .write("pyproject.toml", head("'absent'"))
        .shell("rm stack.toml; $SL export")
        .exits(0);
    project.run("check").exits(2).says("is for a stack.toml");
}

#[test]
fn an_extra_index_hides_the_default_one_as_it_does_for_uv() {
    let (index, corp) = (
        Index::new(&[plain("inhouse", "9"), plain("public", "1")]),
        Index::new(&[plain("inhouse", "1").requires("public")]),
    );
    let settings =
        head("'inhouse'") + &format!("[[tool.uv.index]]\nname = 'corp'\nurl = '{}'", corp.url());
    let project = Project::with_pyproject(&index, &settings);
    assert_eq!(project.solve(), "inhouse==1 public==1");
    project
        .shell("$SL sync; uv lock --python python3; grep -A1 'name = \"inhouse\"' uv.lock")
        .exits(0)
        .says("version = \"1\"");
}

#[test]
fn a_workspaces_members_come_from_their_folders_and_their_edits_are_noticed() {
    let index = with_setuptools(&[plain("core", "9"), plain("dep", "1"), plain("other", "1")]);
    let project = Project::with_pyproject(&index, "[tool.uv.workspace]\nmembers = ['libs/*']");
    let tool = pyproject(
        "tool",
        "dependencies = ['core>=1']\n[tool.uv.sources]\ncore.workspace = true",
    );
    let core = pyproject(
        "core",
        "dependencies = ['dep']\n[tool.setuptools.dynamic]\nversion.file = 'VERSION'",
    )
    .replace("version = '1.0'", "dynamic = ['version']");
    project
        .write("libs/tool/pyproject.toml", tool)
        .write("libs/tool/tool.py", "import core");
    project
        .write("libs/the $core/pyproject.toml", core)
        .write("libs/the $core/core.py", "import dep");
    project.write("libs/the $core/VERSION", "1");
    project
        .shell("cd libs/tool; $SL run python -c 'import tool'")
        .exits(0)
        .says("Added core (folder libs/the $core)");
    assert_eq!(
        project.locked("core")["source"],
        json!({ "path": "libs/the $core", "editable": true })
    );
    project
        .shell(
            "cd libs/tool; $SL add other; grep other pyproject.toml; $SL check --env ../../.venv",
        )
        .exits(0);
    project
        .replace("libs/tool/pyproject.toml", "core>=1", "core>=2")
        .run("check")
        .exits(1)
        .says("what `libs/tool` says of itself");
}

#[test]
fn every_export_installs_a_commit_and_a_folder() {
    let index = with_setuptools(&[plain("dep", "1")]);
    let project = Project::new(&index, "");
    project
        .write(
            "home/repo/py/pyproject.toml",
            pyproject("lib", "dependencies = ['dep']"),
        )
        .write("home/repo/py/lib.py", "");
    let commit = project.commit("home/repo");
    project
        .write("my app/pyproject.toml", pyproject("app", ""))
        .write("my app/app.py", "import lib");
    let repository = format!(
        "git = 'file://{}', subdirectory = 'py'",
        project.path("home/repo").display()
    );
    project
        .manifest(
            "",
            &format!(
                "lib = {{ {repository}, rev = '{}' }}\napp = {{ path = 'my app', editable = true }}",
                &commit[..8]
            ),
        )
        .solve();
    project
        .shell("mkdir out; $SL export -o out/install.sh; $SL export -o out/pylock.toml; shellcheck out/install.sh")
        .exits(0);
    let fresh = "uv venv --python python3";
    for install in [
        "sh out/install.sh".to_owned(),
        format!("{fresh}; uv pip install -r out/pylock.toml"),
        format!("{fresh}; $SL export -o r.txt; uv pip install --no-deps -r r.txt"),
        format!(
            "{fresh}; $SL export --no-hashes -o r.txt; pip --python .venv/bin/python install --no-deps -r r.txt"
        ),
    ] {
        project
            .shell(&format!("rm -rf .venv; {install}; $SL check --env .venv"))
            .exits(0);
        project.import("app").exits(0);
    }
    project
        .run("download wheels")
        .exits(0)
        .says("lib is no file")
        .says("1 file verified");
}

#[test]
fn a_repository_runs_its_build_only_when_asked() {
    let index = with_setuptools(&[plain("dep", "1")]);
    let project = Project::new(&index, "");
    let setup = format!(
        "open({:?}, 'w')\nimport setuptools\nsetuptools.setup(name='lib', version='3', install_requires=['dep'])",
        project.path("ran")
    );
    project
        .write("home/repo/setup.py", setup)
        .commit("home/repo");
    project.manifest(
        "",
        &format!(
            "lib = {{ git = 'file://{}', branch = 'main' }}",
            project.path("home/repo").display()
        ),
    );
    project.run("lock").exits(1).says("--build-metadata");
    assert!(!project.path("ran").exists());
    project.run("lock --build-metadata").exits(0);
    assert_eq!(project.pins(), "dep==1 lib==3");
    project
        .run("why lib")
        .exits(0)
        .says("It comes from git+file://");
}

#[test]
fn dependencies_that_setuptools_takes_from_a_file_are_read() {
    let index = Index::new(&[plain("dep", "1")]);
    let settings = "dynamic = ['dependencies']\n[tool.setuptools.dynamic]\ndependencies.file = 'needs.txt'\n[tool.stacklock.target]\npython = ";
    let project = Project::with_pyproject(
        &index,
        &pyproject(
            "me",
            &format!(
                "{settings}'{}'\nplatform = '{}'",
                tools::python_series(),
                std::env::consts::ARCH
            ),
        ),
    );
    assert_eq!(project.write("needs.txt", "dep").solve(), "dep==1 me==1.0");
    project.write("needs.txt", "dep<2").run("check").exits(1);
}
